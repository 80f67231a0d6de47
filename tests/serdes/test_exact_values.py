"""What a reader gets is what the writer meant."""

import json
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any

import pytest

from tests.serdes.formats.protobuf.helpers import generated
from tests.serdes.support import record
from wiretag import (
    DecodeError,
    Deserializer,
    EncodeError,
    JsonSchema,
    MessagePack,
    Protobuf,
    Registry,
    Serializer,
    Thrift,
    check,
)


class Stream:
    def __init__(self, writer, reader=None, **options):
        registry, reader = Registry("memory://", compatibility="NONE"), reader or writer
        self.serialize = Serializer(registry, writer, subject="s")
        self.deserialize = Deserializer(registry, reader, **options)
        self.relay = Serializer(registry, reader, subject="s", auto_register=False)
        self.as_written = Deserializer(registry)
        self.prefix = b"\0" + registry.register("s", writer).to_bytes(4)

    def event(self, value):
        """Bytes are the body itself."""
        data = self.prefix + value if isinstance(value, bytes) else self.serialize(value)
        return self.deserialize.read(data)

    def carry(self, value):
        return self.event(value).value


def document(**properties):
    return {"title": "Pay", "type": "object", "properties": properties}


NUMBER = {"type": "number"}
AMOUNTS = ["99999999999999.99", "612.123456789012345678", "1E-400", "0.1", "1.10", "7"]


@dataclass
class Pay:
    amount: Decimal
    rate: float = 0
    extra: Any = None


PAY = JsonSchema(document(amount=NUMBER, rate=NUMBER, extra={}))


@pytest.mark.parametrize("amount", AMOUNTS)
def test_a_json_number_is_an_exact_decimal(amount):
    stream, body = Stream(PAY, into=Pay, fallback=json.loads), b'{"amount":%b}' % amount.encode()
    assert str(stream.carry(body).amount) == str(stream.deserialize(body).amount) == amount
    assert stream.carry(Pay(Decimal(amount))).amount == Decimal(amount)


def test_the_floats_beside_it_are_plain_and_keep_their_digits_when_forwarded():
    stream, body = Stream(PAY, into=Pay), b'{"amount":1.10,"rate":2.50,"extra":{"a":[1e3]}}'
    event = stream.event(body)
    assert type(event.value.rate) is type(event.value.extra["a"][0]) is float
    assert stream.relay.forward(event) == stream.prefix + body
    event.value.amount += Decimal("99999999999999.89")
    assert stream.relay.forward(event)[5:] == body.replace(b"1.10", b"100000000000000.99")


def test_an_upgrade_gets_and_gives_exact_decimals():
    old = JsonSchema(document(text={"type": "string"}))
    upgrades = {old: lambda pay: {"amount": Decimal(pay["text"])}}
    stream = Stream(old, PAY, into=Pay, upgrades=upgrades)
    assert stream.carry({"text": AMOUNTS[1]}).amount == Decimal(AMOUNTS[1])


def test_a_json_number_is_an_exact_int_or_an_error():
    @dataclass
    class Count:
        amount: int

    stream = Stream(JsonSchema(document(amount={})), into=Count)
    assert stream.carry(b'{"amount": 9007199254740993.0}').amount == 2**53 + 1
    with pytest.raises(DecodeError, match="amount"):
        stream.carry(b'{"amount": 1.0000000000000000001}')


def connect(name, kind="long"):
    return {"type": kind, "connect.name": name if "." in name else f"io.debezium.time.{name}"}


def logical(name, kind="long"):
    return {"type": kind, "logicalType": name}


MOMENT, SECONDS = datetime(2026, 12, 31, tzinfo=UTC), 1_798_675_200
MICROS = logical("timestamp-micros")


@pytest.mark.parametrize(
    ("written", "ticks", "read", "value"),
    [
        (connect("Timestamp"), SECONDS * 10**3, MICROS, MOMENT),
        (connect("NanoTimestamp"), SECONDS * 10**9, MICROS, MOMENT),
        (connect("org.apache.kafka.connect.data.Timestamp"), SECONDS * 10**3, MICROS, MOMENT),
        (
            connect("MicroTimestamp"),
            SECONDS * 10**6,
            logical("local-timestamp-millis"),
            MOMENT.replace(tzinfo=None),
        ),
        (connect("Time", "int"), 1000, logical("time-micros"), time(0, 0, 1)),
        (connect("Date", "int"), 1, logical("date", "int"), date(1970, 1, 2)),
        (connect("Timestamp"), 5, "long", 5),
    ],
)
def test_connects_units_are_converted_there_and_back(written, ticks, read, value):
    stream = Stream(record("Row", at=written), record("Row", at=read))
    assert stream.carry({"at": ticks}) == {"at": value}
    event = stream.event({"at": 0})
    event.value["at"] = value
    assert stream.as_written(stream.relay.forward(event)) == {"at": ticks}


SCALE_2 = connect("org.apache.kafka.connect.data.Decimal", "bytes") | {
    "connect.parameters": {"scale": "2"}
}


@pytest.mark.parametrize(
    ("written", "value", "read"),
    [
        (connect("Date", "int"), 1, MICROS),
        (connect("MicroDuration"), 1, logical("time-micros")),
        (connect("MicroTimestamp"), 1, connect("Timestamp")),
        (MICROS, 1, connect("Timestamp")),
        (connect("NanoTimestamp"), 1, MICROS),
        (SCALE_2, b"\1", logical("decimal", "bytes") | {"precision": 9, "scale": 4}),
    ],
)
def test_or_else_refused(written, value, read):
    writer, reader = record("Row", at=written), record("Row", at=read)
    with pytest.raises(DecodeError, match="at: "):
        Stream(writer, reader).carry({"at": value})
    assert not check(reader, writer, level="BACKWARD").compatible


class NotATime(datetime):
    """Like pandas' NaT."""

    def __ne__(self, other):
        return True

    def isoformat(self):
        return "NaT"


TIMESTAMP = """syntax = "proto3"; import "google/protobuf/timestamp.proto";
    message Row { google.protobuf.Timestamp at = 1; }"""


@dataclass
class Row:
    at: datetime


@pytest.mark.parametrize("hold", [dict, Row])
@pytest.mark.parametrize(
    "schema",
    [
        record("Row", at=MICROS),
        record("Row", at=["null", logical("local-timestamp-micros")]),
        JsonSchema(document(at={"type": ["string", "null"]})),
        MessagePack(document(at={"type": "string"})),
        Protobuf(TIMESTAMP),
        Thrift("struct Row { 1: string at }"),
    ],
)
def test_a_missing_time_is_not_written(schema, hold):
    with pytest.raises(EncodeError, match="at: "):
        Stream(schema).serialize(hold(at=NotATime(1, 1, 1)))


def proto2(fields):
    return f'syntax = "proto2"; package shop; message M {{ {fields} }}'


def as_dicts(text):
    return Protobuf(proto2(text))


def as_class(text):
    return Protobuf(generated(proto2(text)))


def thrift(text):
    return Thrift(text)


FIELDS = "optional int32 debit = %d; optional int32 credit = %d;"
SYMBOLS = "optional E e = 1; enum E { NONE = 0; PAID = %d; REFUNDED = %d; }"


@pytest.mark.parametrize("numbers", [(2, 1), (2, 3), (1, 3)])
@pytest.mark.parametrize(
    ("writer", "reader", "text", "value"),
    [
        *((as_dicts, each, FIELDS, {"debit": 1, "credit": 2}) for each in (as_dicts, as_class)),
        *((as_dicts, each, SYMBOLS, {"e": "PAID"}) for each in (as_dicts, as_class)),
        (thrift, thrift, "struct M { %d: i32 debit, %d: i32 credit }", {"debit": 1, "credit": 2}),
        (thrift, thrift, "enum E { PAID = %d, REFUNDED = %d } struct M { 1: E e }", {"e": "PAID"}),
    ],
)
def test_a_name_with_another_number_is_not_read_by_either(writer, reader, text, value, numbers):
    with pytest.raises(DecodeError, match="number"):
        Stream(writer(text % (1, 2)), reader(text % numbers)).carry(value)


DAYS = {
    "protobuf": lambda n: as_dicts(f"optional int32 days = 1 {f'[default = {n}]' if n else ''};"),
    "thrift": lambda n: Thrift(f"struct M {{ 1: optional i32 days {f'= {n}' if n else ''} }}"),
    "json": lambda n: JsonSchema(
        document(days={"type": "integer"} | ({"default": n} if n else {}))
    ),
    "msgpack": lambda n: MessagePack(DAYS["json"](n)),
}


@dataclass
class Trial:
    days: int = 9


@pytest.mark.parametrize("form", DAYS)
@pytest.mark.parametrize("readers", [7, None])
def test_an_unset_field_means_its_writers_default(form, readers):
    writer, reader = DAYS[form](5), DAYS[form](readers)
    stream, unset = Stream(writer, reader), {} if writer.self_describing else {"days": None}
    assert Stream(writer, reader, into=Trial).carry(unset) == Trial(5)
    event = stream.event(unset)
    assert event.value == {"days": 5}
    assert stream.relay.forward(event) == stream.serialize(unset)
    event.value["days"] = 7
    assert stream.as_written(stream.relay.forward(event)) == {"days": 7}


def test_also_in_a_branch_of_a_union():
    def version(days):
        trial = {"properties": {"days": {"default": days}}, "required": ["plan"]}
        return JsonSchema({"title": "M", "oneOf": [trial, {"required": ["card"]}]})

    assert Stream(version(5), version(7)).carry({"plan": 1}) == {"plan": 1, "days": 5}


def test_an_edit_inside_the_writers_default_keeps_the_rest_of_it():
    writer = Thrift('struct P { 1: i32 a, 2: i32 b } struct M { 1: P p = {"a": 1, "b": 2} }')
    stream = Stream(writer, Thrift("struct P { 1: i32 a } struct M { 1: P p }"))
    event = stream.event({"p": None})
    event.value["p"]["a"] += 10
    assert stream.as_written(stream.relay.forward(event)) == {"p": {"a": 11, "b": 2}}


def test_a_class_default_does_not_stand_in_for_an_unknown_symbol():
    @dataclass
    class M:
        e: str = "OK"

    new, old = (as_dicts(f"optional E e = 1; enum E {{ OK = 0; {s} }}") for s in ("FRAUD = 1;", ""))
    with pytest.raises(DecodeError, match="lacks the symbol"):
        Stream(new, old, into=M).carry({"e": "FRAUD"})
