import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import aio_pika
import confluent_kafka
import pyarrow as pa
import pytest
from aiokafka import ConsumerRecord

from tests.serdes.formats.protobuf.helpers import generated
from tests.serdes.support import PAID, REFUND, Sequential, record
from tests.serdes.versions import FORMATS, new_order, old_order, version
from wiretag import (
    AsyncDeserializer,
    Avro,
    DecodeError,
    Deserializer,
    JsonSchema,
    MessageContext,
    Protobuf,
    Registry,
    SchemaError,
    Serializer,
    UnknownSchema,
    UnknownType,
)
from wiretag.serdes.arrow import table as tables
from wiretag.serdes.values.value_type import TEXT
from wiretag.transforms import Transform


@pytest.fixture
def registry():
    return Registry("memory://")


def writer(registry, schema, **options):
    return Serializer(registry, schema, subject=schema.digest.hex(), **options)


def rows(table):
    imported = pa.table(table)
    imported.validate(full=True)
    assert len(table) == len(imported)
    return imported.to_pylist(maps_as_pydicts="strict")


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(each) for each in value] if isinstance(value, list) else value


@pytest.mark.parametrize("form", FORMATS)
def test_mixed_versions_give_the_readers_rows_in_order(registry, form):
    old, new = writer(registry, version(form, 1)), writer(registry, version(form, 2))
    messages = [
        new(new_order(form) | {"id": n}) if n % 3 else old(old_order(form) | {"id": n})
        for n in range(100)
    ]
    deserialize = Deserializer(registry, version(form, 3))
    table = deserialize.to_arrow(iter(messages))
    assert without_nulls(rows(table)) == without_nulls([deserialize(each) for each in messages])
    assert "note" in table.column_names
    assert pa.table(deserialize.to_arrow([])).schema == pa.table(table).schema


@pytest.mark.parametrize("place", [0, 70, 199])
def test_the_first_bad_message_raises_with_its_index(registry, place):
    good = writer(registry, PAID)({"id": 1})
    deserialize = Deserializer(registry, PAID)
    messages = [good] * 200 + [b"\0\0\0\0\x09"]
    with pytest.raises(UnknownSchema, match="at index 200"):
        deserialize.to_arrow(messages)
    messages[place] += b"!"
    with pytest.raises(DecodeError, match="1 bytes are left") as caught:
        deserialize.to_arrow(messages)
    assert caught.value.index == place


def test_a_builder_goes_on_after_a_bad_message(registry):
    write = writer(registry, REFUND)
    messages = [write({"id": n, "reason": "late"}) for n in range(5)]
    messages[2] = messages[2][:-1]
    builder = Deserializer(registry, REFUND)._table_builder()
    with pytest.raises(DecodeError) as caught:
        builder.extend(messages)
    builder.extend(messages, start=caught.value.index + 1)
    assert [row["id"] for row in rows(builder.finish())] == [0, 1, 3, 4]


def test_a_tombstone_is_a_row_of_nulls(registry):
    message = writer(registry, PAID)({"id": 1})
    table = Deserializer(registry, PAID).to_arrow([None, message, None, bytearray(message)])
    assert rows(table) == [{"id": None}, {"id": 1}] * 2
    assert table.tombstones == (0, 2)


def kafka_message(value, key=None, headers=()):
    """From a delivery report, since older clients let nobody else make one."""
    producer, reports = confluent_kafka.Producer({"test.mock.num.brokers": 1}), []
    producer.produce("orders", value, key, on_delivery=lambda _, message: reports.append(message))
    producer.flush(60)
    [message] = reports
    message.set_headers(list(headers))
    return message


def test_clients_messages_bring_their_ids_in_headers(registry):
    ctx = MessageContext("orders", headers=[])
    body = writer(registry, PAID, schema_id="header")({"id": 7}, ctx)
    messages = [
        kafka_message(body, headers=ctx.headers),
        ConsumerRecord("orders", 0, 0, 0, 0, None, body, None, 0, 0, tuple(ctx.headers)),
        (body, ctx),
        aio_pika.Message(body, headers=dict(ctx.headers)),
    ]
    deserialize = Deserializer(registry, PAID)
    assert rows(deserialize.to_arrow(messages)) == [{"id": 7}] * 4
    assert rows(deserialize.to_arrow([body, body], ctx)) == [{"id": 7}] * 2


def test_the_context_can_ask_for_keys(registry):
    write = writer(registry, Avro("string"))
    message = kafka_message(write("v"), key=write("k"))
    table = Deserializer(registry, Avro("string")).to_arrow([message], MessageContext(None, "key"))
    assert rows(table) == [{"value": "k"}]


def test_each_event_type_is_a_column(registry):
    refund = {"id": 2, "reason": "late"}
    messages = [writer(registry, PAID)({"id": 1}), writer(registry, REFUND)(refund)]
    assert rows(Deserializer(registry, [PAID, REFUND]).to_arrow(messages)) == [
        {"Paid": {"id": 1}, "Refund": None},
        {"Paid": None, "Refund": refund},
    ]
    with pytest.raises(UnknownType, match="at index 1"):
        Deserializer(registry, PAID).to_arrow(messages)


def test_what_is_no_list_of_messages_or_has_no_reader_is_refused(registry):
    with pytest.raises(SchemaError, match="reader's schema"):
        Deserializer(registry).to_arrow([])
    for wrong in (b"\0\0\0\0\1", ["text"]):
        with pytest.raises(TypeError, match="to_arrow takes"):
            Deserializer(registry, PAID).to_arrow(wrong)


@dataclass
class Positive:
    id: int

    def __post_init__(self):
        if self.id < 0:
            raise ValueError


@pytest.mark.parametrize("derive", [Avro.from_type, JsonSchema.from_type])
def test_a_class_still_checks_each_message(registry, derive):
    schema = derive(Positive)
    write = writer(registry, schema.without_class())
    deserialize = Deserializer(registry, schema, into=Positive)
    assert rows(deserialize.to_arrow([write({"id": 1})])) == [{"id": 1}]
    with pytest.raises(DecodeError, match="at index 1"):
        deserialize.to_arrow([write({"id": 1}), write({"id": -1})])


def test_a_generated_class_gives_its_schemas_columns(registry):
    text = 'syntax = "proto3"; package shop; message M { int32 n = 1; }'
    message = writer(registry, Protobuf(text))({"n": 3})
    assert rows(Deserializer(registry, generated(text)).to_arrow([message])) == [{"n": 3}]


def test_upgrades_and_the_fallback_mix_with_compiled_rows(registry):
    old, new = record("Price", euros="string"), record("Price", cents="long", note=("string", "-"))
    deserialize = Deserializer(
        registry,
        new,
        upgrades={old: lambda value: {"cents": int(value["euros"]) * 100}},
        fallback=json.loads,
    )
    messages = [writer(registry, new)({"cents": 1}), writer(registry, old)({"euros": "2"})]
    messages.append(b'{"cents": 3}')
    expected = [{"cents": each, "note": "-"} for each in (1, 200, 3)]
    assert rows(deserialize.to_arrow(messages * 2)) == expected * 2
    with pytest.raises(DecodeError, match=r"index 3: cents: its value does not fit"):
        deserialize.to_arrow([*messages, b'{"cents": "3"}'])


def test_a_column_that_the_class_lacks_never_gets_its_default_in_place_of_a_value(registry):
    old, new = record("Old", n="long"), record("Positive", id="long", note=("string", "-"))
    upgrades = {old: lambda value: {"id": value["n"], "note": "upgraded"}}
    deserialize = Deserializer(registry, new, into=Positive, upgrades=upgrades, fallback=json.loads)
    messages = [writer(registry, new)({"id": 1, "note": "new"}), writer(registry, old)({"n": 2})]
    assert [row["note"] for row in rows(deserialize.to_arrow(messages))] == ["new", "upgraded"]
    with pytest.raises(DecodeError, match="note: the reader's class lacks"):
        deserialize.to_arrow([b'{"id": 3, "note": "bare"}'])


def test_transforms_are_undone(registry):
    class Reversing(Transform):
        def bind_body(self, context):
            return (lambda body: body[::-1],) * 2

    refund = {"id": 2, "reason": "late"}
    message = writer(registry, REFUND, transforms=[Reversing()])(refund)
    deserialize = Deserializer(registry, REFUND, transforms=[Reversing()])
    assert message.endswith(b"\4")
    assert rows(deserialize.to_arrow([message] * 3)) == [refund] * 3


def test_threads_share_a_deserializer(registry):
    write, deserialize = writer(registry, PAID), Deserializer(registry, PAID)
    ids = [list(range(start, start + 20_000)) for start in range(4)]
    with ThreadPoolExecutor(4) as pool:
        made = pool.map(deserialize.to_arrow, [[write({"id": n}) for n in each] for each in ids])
    assert [pa.table(each)["id"].to_pylist() for each in made] == ids


def test_the_async_call_fetches_each_schema_once():
    source = Sequential()
    old, new = (writer(source, version("avro", number)) for number in (1, 2))
    messages = [old(old_order()), old(old_order()), new(new_order()), None] * 2
    before = source.requests
    table = asyncio.run(AsyncDeserializer(source, version("avro", 2)).to_arrow(messages))
    assert source.requests == before + 2
    assert [row["currency"] for row in rows(table)] == ["", "", "NOK", None] * 2


def test_an_overridden_call_is_not_bypassed(registry):
    class Decrypting(Deserializer):
        def __call__(self, data, ctx=None):
            return super().__call__(data[::-1], ctx)

    with pytest.raises(TypeError, match="to_arrow would bypass"):
        Decrypting(registry, PAID).to_arrow([])


def test_a_full_column_starts_a_new_record_batch(registry, monkeypatch):
    monkeypatch.setattr(tables, "LAST_OFFSET", 100)
    schema = record("Log", id="long", text="string", codes={"type": "array", "items": "int"})
    write, deserialize = writer(registry, schema), Deserializer(registry, schema)
    values = [{"id": n, "text": "x" * (n % 31), "codes": [n] * (n % 43)} for n in range(300)]
    table = deserialize.to_arrow(map(write, values))
    assert rows(table) == values
    assert pa.table(table)["text"].num_chunks > 60
    keys = [str(n) * 7 for n in range(300)]
    keyed = table.with_columns({"key": (TEXT, keys)})
    assert rows(keyed) == [value | {"key": key} for value, key in zip(values, keys, strict=True)]
    with pytest.raises(DecodeError, match=r"index 1 .* more in one column"):
        deserialize.to_arrow([write(values[1]), write(values[1] | {"text": "x" * 101})])


def test_an_added_column_needs_a_name_of_its_own(registry):
    table = Deserializer(registry, PAID).to_arrow([])
    assert table.with_columns({"key": (TEXT, [])}).column_names == ["id", "key"]
    with pytest.raises(SchemaError, match="already has a column named id"):
        table.with_columns({"id": (TEXT, [])})
