"""What is particular to MessagePack. The tests of JSON Schema run in both encodings."""

import json
import tracemalloc
from decimal import Decimal
from functools import partial
from random import Random

import msgpack
import pytest

from tests.serdes.formats.json_schema.helpers import (
    BYTES,
    INT,
    NULL,
    NUMBER,
    PREFIX,
    TEXT,
    Stream,
    array,
    closed,
    default,
    record,
)
from wiretag import (
    DecodeError,
    Deserializer,
    EncodeError,
    IncompatibleSchema,
    JsonSchema,
    MessagePack,
    Registry,
    SchemaError,
    Serializer,
    check,
)

stream = partial(Stream, MessagePack)


def test_the_textbook_record_takes_66_bytes():
    person = {"userName": "Martin", "favoriteNumber": 1337, "interests": ["daydreaming", "hacking"]}
    schema = closed(userName=TEXT, favoriteNumber=INT, interests=array(TEXT))
    body = stream(schema).serialize(person)[PREFIX:]
    assert (body, len(body)) == (msgpack.packb(person), 66)


def test_the_stored_form_never_changes():
    schema = MessagePack(JsonSchema({"title": "A"}))
    assert schema.schema_type == "JSON"
    assert schema.text == '{"title":"A","contentMediaType":"application/vnd.msgpack"}'
    with pytest.raises(SchemaError, match="MessagePack"):
        JsonSchema(schema.text)


@pytest.mark.parametrize("size", [0, 15, 16, 31, 32, 255, 256, 65_535, 65_536])
def test_every_width_agrees_with_the_reference_library(size):
    numbers = [size, -size, size << 16, -size << 16, size << 47, size / 3, -(2**63), 2**64 - 1]
    value = ["a" * size, b"\xff" * size, [None] * size, dict.fromkeys(map(str, range(size)), True)]
    pair, body = stream({}), msgpack.packb([*value, numbers])
    assert pair.serialize([*value, numbers])[PREFIX:] == body
    assert pair.read(body) == [*value, numbers]
    assert pair.read(msgpack.packb(1.5, use_single_float=True)) == 1.5


def test_bytes_are_bytes_and_text_is_text():
    pair = stream(record(blob=BYTES, maybe={"anyOf": [BYTES, NULL]}, text=TEXT))
    assert pair.write({"blob": bytearray(b"\xff"), "maybe": None}) == {
        "blob": b"\xff",
        "maybe": None,
    }
    assert pair.read({"maybe": b"\0", "undeclared": b"a"}) == {"maybe": b"\0", "undeclared": b"a"}
    for value, reason in [
        ({"blob": "YQ=="}, "blob: expected bytes, got str"),
        ({"maybe": 1}, "maybe: expected bytes or null, got int"),
        ({"text": b"a"}, "text: expected string, got bytes"),
    ]:
        with pytest.raises(EncodeError, match=reason):
            pair.write(value)
        with pytest.raises(DecodeError, match=reason):
            pair.read(value)


def test_the_schema_speaks_of_bytes_in_base64():
    pair = stream(record("a", a=default(BYTES, "/w=="), b=BYTES | {"maxLength": 4}))
    assert pair.write({}) == pair.read({}) == {"a": b"\xff"}
    assert pair.write({"b": b"123"})["b"] == b"123"
    with pytest.raises(EncodeError, match="at most 4"):
        pair.write({"b": b"1234"})


def test_the_json_form_tells_bytes_from_text():
    schema = MessagePack(record("a", a=BYTES, b=array({"anyOf": [BYTES, TEXT]})))
    value = {"a": b"\xff", "b": [b"\xff", "/w=="], "c": b"\xff"}
    marked = {"$bytes": "/w=="}
    assert schema.to_json(value) == {"a": "/w==", "b": [marked, "/w=="], "c": marked}
    assert schema.from_json(json.loads(json.dumps(schema.to_json(value)))) == value
    assert type(schema.sample(Random(0))["a"]) is bytes
    with pytest.raises(EncodeError, match="a: the text is not base64"):
        schema.from_json({"a": "?"})


def test_unseen_bytes_are_forwarded():
    pair = stream(closed(a=BYTES, b=BYTES), closed(a=BYTES))
    event = pair.event({"b": b"\xff", "a": b"1"})
    event.value["a"] = b"2"
    assert pair.forward(event) == msgpack.packb({"b": b"\xff", "a": b"2"})


def test_text_and_bytes_do_not_evolve_into_each_other():
    report = check(MessagePack(record(a=BYTES)), MessagePack(record(a=TEXT)))
    errors = ["a: expected bytes, got str", "a: expected string, got bytes"]
    assert [finding.example.error for finding in report.findings] == errors
    assert not check(JsonSchema(record(a=BYTES)), JsonSchema(record(a=TEXT))).findings


@pytest.mark.parametrize("number", [2**64, -(2**63) - 1, Decimal("0.1234567890123456789")])
def test_a_number_that_it_cannot_hold_is_refused(number):
    with pytest.raises(EncodeError) as caught:
        stream(array(NUMBER)).write([number])
    assert caught.value.path == "[0]"


@pytest.mark.parametrize(
    "value",
    [
        *({1: 2}, {b"a": 1}, float("nan"), msgpack.ExtType(1, b"a"), msgpack.Timestamp(1, 1)),
        *(b"\xc1", b"\x01\x01", b"\xa1\xff"),
    ],
)
def test_what_no_schema_describes_is_refused(value):
    with pytest.raises(DecodeError):
        stream({}).read(value)


@pytest.mark.parametrize(
    "body",
    [bytes([tag]) + b"\x7f\xff\xff\xff" for tag in b"\xc6\xc9\xdb\xdd\xdf"]
    + [b"\xdd\x00\x0f\x00\x00" * 90 + bytes(2**20)],
    ids=range(6),
)
def test_a_declared_length_allocates_nothing(body):
    pair = stream({})
    pair.read(1)
    tracemalloc.start()
    try:
        with pytest.raises(DecodeError):
            pair.read(body)
        assert tracemalloc.get_traced_memory()[1] < 3 * len(body) + 100_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("form", [JsonSchema, MessagePack])
def test_a_foreign_registry_stores_it_with_its_references(foreign_registry, form):
    subject, name = f"{form.__name__}-files", f"{form.__name__}-part.json"
    document = record(name=TEXT, part={"$ref": name})
    schema = form(document, imports={name: JsonSchema(record(data=BYTES))})
    value = {"part": {"data": b"\xff" if form is MessagePack else "/w=="}}
    with Registry(foreign_registry.url) as registry:
        message = Serializer(registry, schema, subject=subject)(value)
    with Registry(foreign_registry.url) as registry:
        event = Deserializer(registry).read(message)
    assert (event.value, event.writer) == (value, schema)


def test_we_judge_for_a_foreign_registry(foreign_registry):
    with Registry(foreign_registry.url) as registry:
        registry.register("text-then-bytes", MessagePack(record(a=TEXT)))
        registry.set_compatibility("BACKWARD", "text-then-bytes")
        with pytest.raises(IncompatibleSchema, match="type-changed"):
            registry.register("text-then-bytes", MessagePack(record(a=BYTES)))
