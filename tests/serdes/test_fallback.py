"""Messages with no prefix: nothing but the fallback can say what they are."""

import json
from dataclasses import dataclass, field
from typing import Literal

import pytest
from confluent_kafka.serialization import SerializationContext

from tests.serdes.support import record
from wiretag import (
    Avro,
    DecodeError,
    Deserializer,
    EncodeError,
    MessageContext,
    Registry,
    SchemaError,
    Serializer,
    UnknownType,
)


@dataclass
class Line:
    sku: str


@dataclass
class Placed:
    id: int
    lines: dict[str, list[Line]] = field(default_factory=dict)


@dataclass
class Cancelled:
    id: int


@pytest.fixture
def registry():
    return Registry("memory://")


def by_type(data, ctx):
    return ctx.type or ctx.routing_key or ctx.topic, json.loads(data)


@pytest.mark.parametrize("data", [b'{"id": 1}', b'{"id": 1, "lines": {}}', b'{"id": 1, "x": 2}'])
def test_fitting_a_class_does_not_make_it_that_type(registry, data):
    for options in {"fallback": json.loads}, {"fallback_with_context": by_type}:
        with pytest.raises(DecodeError, match=r"return \(name, value\)") as caught:
            Deserializer(registry, [Placed, Cancelled], **options)(data)
        assert not isinstance(caught.value, UnknownType)  # which a consumer may skip


@pytest.mark.parametrize(
    "ctx",
    [
        MessageContext(None, type="Cancelled"),
        MessageContext(None, routing_key="shop.Cancelled"),
        SerializationContext("Cancelled", "value"),
    ],
)
def test_the_context_can_name_the_type(registry, ctx):
    read = Deserializer(registry, [Placed, Cancelled], fallback_with_context=by_type).read
    event = read(b'{"id": 1}', ctx)
    assert (event.value, event.name, event.writer) == (Cancelled(1), "Cancelled", None)
    with pytest.raises(UnknownType):
        read(b'{"id": 1}', MessageContext("Shipped"))


def test_a_class_or_an_instance_names_the_type(registry):
    for fallback in lambda _: (Cancelled, {"id": 1}), lambda _: Cancelled(1):
        event = Deserializer(registry, [Placed, Cancelled], fallback=fallback).read(b"{}")
        assert (event.value, event.name) == (Cancelled(1), "Cancelled")


def test_a_literal_in_every_class_names_the_type(registry):
    @dataclass
    class On:
        kind: Literal["on"]

    @dataclass
    class Off:
        kind: Literal["off"] = "off"

    deserialize = Deserializer(registry, [On, Off], fallback=json.loads)
    assert deserialize(b'{"kind": "on"}') == On("on")
    for data in b"{}", b'{"kind": "dim"}', b'{"kind": []}':
        with pytest.raises(DecodeError):
            deserialize(data)


def test_extra_fields_are_unseen_and_stop_forward(registry):
    read = Deserializer(registry, Placed, fallback=json.loads).read
    event = read(b'{"id": 1, "lines": {"a": [{"sku": "p", "tax": 1}]}, "note": ""}')
    assert event.unseen == ("lines[][].tax", "note")
    serialize = Serializer(registry, Placed)
    with pytest.raises(EncodeError, match=r"event\.unseen"):
        serialize.forward(event)
    assert serialize.forward(read(b'{"id": 1}')) == serialize(Placed(1))


def test_a_named_dict_is_forwarded_as_its_type(registry):
    schemas = [record("Placed", id="long", note=("string", "")), record("Cancelled", id="long")]
    deserialize = Deserializer(registry, schemas, fallback_with_context=by_type)
    event = deserialize.read(b'{"id": 1}', MessageContext("Placed"))
    assert deserialize.read(Serializer(registry, schemas).forward(event)).name == "shop.Placed"


def test_there_is_one_fallback(registry):
    with pytest.raises(SchemaError, match="not both"):
        Deserializer(registry, fallback=json.loads, fallback_with_context=by_type)


@pytest.mark.parametrize(("name", "problem"), [("Paid", "could be"), ("Payed", "is not")])
def test_an_error_points_at_the_name(registry, name, problem):
    schemas = [Avro(record("Paid", id="long").text.replace("shop", each)) for each in "ab"]
    with pytest.raises(EncodeError, match=rf"the name in \(name, value\) {problem} a.Paid or b"):
        Serializer(registry, schemas)((name, {"id": 1}))
    with pytest.raises(DecodeError, match=rf"the name in the .* {problem} a.Paid or b") as caught:
        Deserializer(registry, schemas, fallback=lambda _: (name, {"id": 1}))(b"{}")
    assert "producer" not in str(caught.value)
