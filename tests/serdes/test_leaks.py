"""Errors go into logs and dead letters, so nothing of the payload may be in them."""

import json
import pickle
import traceback
from dataclasses import dataclass

import pydantic
import pytest

from tests.serdes import versions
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
)

SECRET, NUMBER = "ada_lovelace", 4111_1111


def json_map(kind, **rules):
    by = {"type": "object", "additionalProperties": {"type": kind}, **rules}
    return JsonSchema({"title": "shop.Tally", "type": "object", "properties": {"by": by}})


def maps(wide):
    """A map of text to text, or if not `wide` to numbers."""
    proto = 'syntax = "proto3"; package shop; message Tally { map<string, %s> by = 1; }'
    return [
        record("Tally", by={"type": "map", "values": "string" if wide else "int"}),
        Protobuf(proto % ("string" if wide else "int32")),
        Thrift("struct Tally { 1: map<string, %s> by }" % ("string" if wide else "i32")),
        json_map("string" if wide else "integer"),
        MessagePack(json_map("string" if wide else "integer")),
    ]


@pytest.fixture
def registry():
    return Registry("memory://", compatibility="NONE")


def assert_discreet(error):
    shown = "".join(traceback.format_exception(error))
    pending = [error]
    for each in pending:
        shown += f"{each} {each!r}"
        pending += filter(None, [each.__cause__, each.__context__])
    assert SECRET not in shown + error.located
    assert str(NUMBER) not in shown + error.located


@pytest.mark.parametrize("schema", maps(wide=False))
@pytest.mark.parametrize("item", [SECRET, object(), "\ud800" + SECRET])
def test_writing_shows_no_key(registry, schema, item):
    with pytest.raises(EncodeError) as caught:
        Serializer(registry, schema)({"by": {SECRET: item}})
    assert caught.value.path == "by[]"
    assert_discreet(caught.value)


@pytest.mark.parametrize(("writer", "reader"), list(zip(maps(True), maps(False), strict=True)))
def test_reading_shows_no_key(registry, writer, reader):
    data = Serializer(registry, writer)({"by": {SECRET: SECRET}})
    for schema, message in (reader, data), (writer, data.replace(b"ace", b"ac\xff")):
        with pytest.raises(DecodeError) as caught:
            Deserializer(registry, schema)(message)
        assert_discreet(caught.value)


def test_a_number_as_a_key_is_no_index(registry):
    with pytest.raises(EncodeError) as caught:
        Serializer(registry, Thrift("struct A { 1: map<i32, i32> by }"))({"by": {NUMBER: ""}})
    assert_discreet(caught.value)


def test_a_key_that_a_map_refuses(registry):
    schema = json_map("string", patternProperties={"^x": {}}, additionalProperties=False)
    serialize = Serializer(registry, schema)
    with pytest.raises(EncodeError) as caught:
        serialize({"by": {SECRET: ""}})
    assert_discreet(caught.value)
    with pytest.raises(DecodeError) as caught:
        Deserializer(registry)(serialize({})[:5] + json.dumps({"by": {SECRET: ""}}).encode())
    assert_discreet(caught.value)


def test_an_unseen_path_has_no_map_key(registry):
    def tally(**rules):
        return json_map("object", additionalProperties={"type": "object", **rules})

    data = Serializer(registry, tally())({"by": {SECRET: {"note": 1}}})
    event = Deserializer(registry, tally(additionalProperties=False)).read(data)
    assert event.unseen == ("by[].note",)


@dataclass
class Card:
    text: str

    def __post_init__(self):
        int(self.text)


@dataclass
class Wallet:
    cards: dict[str, Card]


class Checked(pydantic.BaseModel):
    text: str = pydantic.Field(max_length=3)


@pytest.mark.parametrize(
    ("cls", "value"), [(Wallet, {"cards": {SECRET: {"text": SECRET}}}), (Checked, {"text": SECRET})]
)
def test_a_validators_words_are_only_in_original(registry, cls, value):
    framed, bare = Serializer(registry, cls)(value), json.dumps(value).encode()
    for data in framed, bare:
        with pytest.raises(DecodeError) as caught:
            Deserializer(registry, cls, fallback=json.loads)(data)
        assert_discreet(caught.value)
        assert SECRET in str(caught.value.original)
        assert pickle.loads(pickle.dumps(caught.value)).original is None


def test_a_traceback_still_leads_to_the_function_that_failed(registry):
    def parse(data):
        return int(data)

    with pytest.raises(DecodeError, match="the fallback raised ValueError") as caught:
        Deserializer(registry, fallback=parse)(SECRET.encode())
    assert_discreet(caught.value)
    assert "return int(data)" in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("form", versions.FORMATS)
def test_forward_does_not_name_a_key_of_a_bare_message(form):
    registry, schema = Registry("memory://"), versions.version(form, 1)
    bare = json.dumps(versions.order_of(form, [{"sku": "pen", "tok_live_4eC39": 1}])).encode()
    event = Deserializer(registry, schema, fallback=json.loads).read(bare)
    with pytest.raises(EncodeError, match=r"(items\[0\]| )\[\]: the schema has no such") as caught:
        Serializer(registry, schema).forward(event)
    assert "tok_live" not in str(caught.value)


def test_forward_does_not_name_a_key_that_an_open_writer_did_not_declare():
    registry, schema = Registry("memory://"), JsonSchema({"title": "R", "type": "object"})
    registry.register("out", JsonSchema({"title": "R", "additionalProperties": False}))
    event = Deserializer(registry).read(Serializer(registry, schema)({"tok_live_4eC39": 1}))
    with pytest.raises(EncodeError, match="the schema has no such field") as caught:
        Serializer(registry, schema, subject="out", auto_register=False).forward(event)
    assert "tok_live" not in str(caught.value)


@pytest.mark.parametrize("form", versions.FORMATS)
def test_no_damage_to_a_message_shows_its_values(registry, form):
    order = versions.order_of(form, [{"sku": SECRET, "tax": NUMBER}], currency=SECRET)
    data = Serializer(registry, versions.version(form, 2))(order)
    deserialize, errors = Deserializer(registry, versions.version(form, 1)), []
    for place in range(5, len(data)):
        for byte in b"\xff", b"x", b"":
            try:
                deserialize(data[:place] + byte + data[place + 1 :])
            except DecodeError as error:
                errors.append(error)
    for error in errors[:: len(errors) // 20 + 1]:
        assert_discreet(error)
    assert errors
    assert not any(SECRET in str(error) or str(NUMBER) in str(error) for error in errors)
