"""Debezium's types become Python's where the reader asks, and go back as they came."""

import json
from dataclasses import make_dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal

import pytest

from tests.serdes.formats.avro.helpers import array, field, logical, record
from tests.serdes.typed.support import carried, module_of
from wiretag import Avro, DecodeError, Deserializer, Registry, Serializer, check
from wiretag.cli.class_generation.module_source import module_for
from wiretag.typed import AvroType

NAIVE = datetime(1969, 12, 31, 23, 59, 59)
AWARE = NAIVE.replace(tzinfo=UTC)
INFINITY = 9223372036825200000
AMOUNT = record("io.debezium.data.VariableScaleDecimal", scale="int", value="bytes")


def debezium(name, kind="long"):
    return {"type": kind, "connect.name": f"io.debezium.time.{name}"}


def row(kind):
    return Avro(record("Row", x=kind))


def class_of(hint):
    return make_dataclass("Row", [("x", hint)])


GENERATED = [
    (debezium("Date", "int"), -1, date, NAIVE.date()),
    (debezium("IsoDate", "string"), "1969-12-31Z", date, NAIVE.date()),
    (debezium("Time", "int"), 1000, time, time(0, 0, 1)),
    (debezium("MicroTime"), 1, time, time(0, 0, 0, 1)),
    (debezium("Timestamp"), -1000, Annotated[datetime, AvroType("local-timestamp-millis")], NAIVE),
    (debezium("ZonedTimestamp", "string"), "1969-12-31T23:59:59Z", datetime, AWARE),
    (debezium("IsoTimestamp", "string"), "1969-12-31T23:59:59Z", datetime, AWARE),
    (debezium("MicroDuration"), -5, timedelta, timedelta(microseconds=-5)),
    (AMOUNT, {"scale": 2, "value": b"\xff\x7f"}, Decimal, Decimal("-1.29")),
]
ASKED = [
    *GENERATED,
    (debezium("MicroTimestamp"), -(10**6), datetime, AWARE),
    (debezium("NanoTimestamp"), -(10**9), datetime, AWARE),
    (debezium("NanoTime"), 1000, time, time(0, 0, 0, 1)),
]


@pytest.mark.parametrize(("kind", "plain", "hint", "value"), ASKED)
def test_a_class_asks_alone_or_beside_the_schema(kind, plain, hint, value):
    for schema, cls in (row(kind), class_of(hint)), (row(["null", kind]), class_of(hint | None)):
        assert carried({"x": plain}, schema) == {"x": plain}
        assert carried({"x": plain}, schema, cls) == cls(value)
        assert carried({"x": plain}, schema, into=cls) == cls(value)
        assert carried(cls(value), schema, into=cls) == cls(value)


@pytest.mark.parametrize(("kind", "plain", "hint", "value"), ASKED)
@pytest.mark.parametrize("is_beside", [False, True])
def test_forward_keeps_the_writers_form(kind, plain, hint, value, is_beside):
    registry, cls = Registry("memory://", compatibility="NONE"), class_of(hint | None)
    serialize = Serializer(registry, schema := row(["null", kind]), subject="s")
    deserialize = Deserializer(registry, schema if is_beside else cls, into=cls)
    assert serialize.forward(deserialize.read(data := serialize({"x": plain}))) == data
    event = deserialize.read(serialize({"x": None}))
    event.value.x = value
    assert (edited := serialize.forward(event))[:5] == data[:5]
    assert deserialize(edited) == cls(value)


@pytest.mark.parametrize(
    ("kind", "plain", "hint", "value"),
    [
        (debezium("ZonedTime", "string"), "01:02:03Z", time, time(1, 2, 3, tzinfo=UTC)),
        (debezium("NanoDuration"), 1000, timedelta, timedelta(microseconds=1)),
    ],
)
def test_what_only_a_class_beside_the_schema_can_ask_for(kind, plain, hint, value):
    assert carried({"x": plain}, row(kind), into=class_of(hint)).x == value


@pytest.mark.parametrize(
    ("kind", "plain", "read"),
    [
        (debezium("ZonedTimestamp", "string"), "1970-01-01T00:00:00.0000001Z", datetime),
        (debezium("ZonedTimestamp", "string"), "1970-01-01T00:00:00", datetime),
        (debezium("IsoDate", "string"), "1970-01-01Z", datetime),
        ("string", "1970-01-01T00:00:00Z", datetime),
        (AMOUNT, {"scale": 10, "value": b"\x01"}, Decimal),
        (AMOUNT, {"scale": 0, "value": b"\x01" * 100_000}, Decimal),
    ],
)
def test_a_value_that_would_change(kind, plain, read):
    with pytest.raises(DecodeError, match=": x: "):
        carried({"x": plain}, row(kind), class_of(read))


def test_infinity():
    ends = Enum("Infinity", {"FUTURE": INFINITY})
    for kind, plain, listed, special in [
        (debezium("MicroTimestamp"), INFINITY, ends, ends.FUTURE),
        (debezium("ZonedTimestamp", "string"), "infinity", Literal["infinity"], "infinity"),
    ]:
        with pytest.raises(DecodeError, match="PostgreSQL's infinity"):
            carried({"x": plain}, row(kind), class_of(datetime))
        with pytest.raises(DecodeError):
            carried({"x": plain}, row(kind), into=class_of(datetime))
        assert carried({"x": plain}, row(kind), class_of(type(plain))).x == plain
        cls = class_of(datetime | listed)
        for value in special, AWARE:
            assert carried(cls(value), row(kind), into=cls).x == value
        assert carried(cls(special), row(kind)) == {"x": plain}
    assert carried(INFINITY, Avro(debezium("Timestamp")), Avro("long")) == INFINITY


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (debezium("ZonedTimestamp", "string"), logical("timestamp-micros")),
        (AMOUNT, logical("big-decimal", "bytes")),
    ],
)
def test_check_reports_what_other_readers_do_not_convert(written, read):
    [finding] = check(row(read), [row(written)], level="BACKWARD").findings
    assert (finding.rule.id, finding.path) == ("type-changed", "x")
    assert finding.example is not None


def test_generated_classes_ask():
    def default(plain):
        return json.loads(json.dumps(plain, default=lambda data: data.decode("latin-1")))

    kinds = {
        f"x{n}": field([kind, "null"], default=default(plain))
        for n, (kind, plain, *_) in enumerate(GENERATED)
    }
    schema = Avro(
        record(
            "db.Row",
            **kinds,
            days=field(array(debezium("Date", "int")), default=[-1]),
            until=field(debezium("MicroTimestamp"), default=INFINITY),
            fine=field(debezium("NanoTimestamp"), default=1),
        )
    )
    source = module_for(schema)
    assert "class VariableScaleDecimal" not in source
    cls = module_of(source).Row
    expected = [*(value for *_, value in GENERATED), [NAIVE.date()], INFINITY, 1]
    for read in cls(), carried({}, schema, cls), carried({}, schema, into=cls):
        assert list(vars(read).values()) == expected
    assert carried(cls(), schema, into=cls) == cls()
