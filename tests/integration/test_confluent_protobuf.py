"""Confluent's Protobuf serdes and ours read each other, through our server and a foreign one."""

from uuid import uuid4

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import SerializationContext

from tests.serdes.formats.protobuf.helpers import generated
from tests.services.served import ServerProcess
from wiretag import Deserializer, Protobuf, Registry, Serializer

MONEY = 'syntax = "proto3"; package shop; message Money { sint64 cents = 1; }'
ORDER = """syntax = "proto3";
package shop;
import "shop/money.proto";
import "google/protobuf/wrappers.proto";
message Order {
  map<string, int32> counts = 1;
  message Line { string sku = 1; Money price = 2; }
  message Note { google.protobuf.StringValue text = 1; }
  repeated Line lines = 2;
}
message Refund { Money total = 1; }
"""
LINE = {"sku": "größe", "price": {"cents": -1999}}
# Each message's dict, and the same as the runtime takes it.
VALUES = {
    "shop.Order": [{"counts": {"a": 1}, "lines": [LINE]}] * 2,
    "shop.Order.Line": [LINE] * 2,
    "shop.Order.Note": [{"text": "late"}, {"text": {"value": "late"}}],
    "shop.Refund": [{"total": {"cents": 5}}] * 2,
}


def each_message():
    """Its schema as text, its dict, and the same as a generated message."""
    for name, (value, fields) in VALUES.items():
        text = Protobuf(ORDER, name, imports={"shop/money.proto": Protobuf(MONEY)})
        yield text, value, generated(ORDER, name, ("shop/money.proto", MONEY))(**fields)


@pytest.mark.parametrize("first", ["text", "class", "Confluent"])
def test_through_our_server_whoever_registers_first(tmp_path, first):
    context = SerializationContext("orders", "value")
    with (
        ServerProcess(tmp_path / "schemas.db") as server,
        Registry(server.url) as registry,
        SchemaRegistryClient({"url": server.url}) as client,
    ):
        for text, value, message in each_message():
            cls = type(message)
            writers = {
                "text": (Serializer(registry, text), value),
                "class": (Serializer(registry, cls), message),
                "Confluent": (ProtobufSerializer(cls, client), message),
            }
            for serialize, given in [writers.pop(first), *writers.values()]:
                data = serialize(given, context)
                with SchemaRegistryClient({"url": server.url}) as cold:
                    assert ProtobufDeserializer(cls, None, cold)(data, context) == message
                assert Deserializer(registry, cls)(data) == message
                assert Deserializer(registry, text)(data) == value == Deserializer(registry)(data)
        # Confluent's descriptor numbers the nested messages otherwise, so it is its own version.
        assert [len(registry.history(name)) for name in registry.subjects()] == [2, 1]


@pytest.mark.parametrize("auto_register", [True, False])
def test_a_class_gets_the_id_that_confluent_registered(served_registry, auto_register):
    context, registry = SerializationContext("orders", "value"), Registry(served_registry.url)
    with SchemaRegistryClient({"url": served_registry.url}) as client:
        for _, _, message in each_message():
            theirs = ProtobufSerializer(type(message), client)(message, context)
            ours = Serializer(registry, type(message), auto_register=auto_register)
            assert ours(message, context) == theirs
    assert len(registry.history("orders-value")) == 1


def test_a_class_keeps_its_own_id_where_the_subject_has_both(served_registry):
    context, registry = SerializationContext("orders", "value"), Registry(served_registry.url)
    text, _, message = next(each_message())
    own_id = registry.register("orders-value", type(message))
    with SchemaRegistryClient({"url": served_registry.url}) as client:
        ProtobufSerializer(type(message), client)(message, context)
    assert own_id == Registry("memory://").register("s", text)
    assert Serializer(registry, type(message))(message, context)[1:5] == own_id.to_bytes(4)


@pytest.mark.parametrize("form", ["text", "class"])
def test_a_foreign_registry_takes_what_we_register(foreign_registry, form):
    subject = f"orders-{uuid4()}"
    with Registry(foreign_registry.url) as ours, Registry(foreign_registry.url) as cold:
        for text, value, message in each_message():
            schema, given = (text, value) if form == "text" else (type(message), message)
            event = Deserializer(cold).read(Serializer(ours, schema, subject=subject)(given))
            assert (event.name, event.value) == (text.name, value)
