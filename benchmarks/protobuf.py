"""Protobuf through the public call, beside Confluent's serdes and Google's bare runtime.

In the rows for dicts, the peers get there by the runtime's constructor and `MessageToDict`.
"""

import base64
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any
from uuid import UUID

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, message_factory, timestamp_pb2
from google.protobuf.json_format import MessageToDict

from benchmarks.timing import Race, call
from benchmarks.workloads import WORKLOADS
from benchmarks.workloads.values import VALUES
from wiretag import Deserializer, Protobuf, Registry, Serializer


def races() -> Iterator[Race]:
    for workload, value in VALUES.items():
        yield from _races(workload, in_protobufs_types(value))


def _races(workload: str, value: Any) -> Iterator[Race]:
    v1, v2 = (Protobuf.load(WORKLOADS / f"{workload}_v{number}.proto") for number in (1, 2))
    old, new = generated(v1), generated(v2)
    ctx = SerializationContext(workload, MessageField.VALUE)
    registry = Registry("memory://")
    client = SchemaRegistryClient.new_client({"url": "mock://"})
    message, confluent = old(**value), ProtobufSerializer(old, client)
    ours, confluents = Serializer(registry, old)(message, ctx), confluent(message, ctx)
    body = message.SerializeToString()
    assert ours[6:] == confluents[6:] == body

    peers = {
        "Confluent": call(confluent, message, ctx),
        "runtime": call(old.SerializeToString, message),
    }
    encode = call(Serializer(registry, old), message, ctx)
    assert encode.result() == ours  # Also warms it, or the first call would shorten every turn.
    yield Race("encode", workload, encode, peers)
    for work, cls in [("decode", old), ("evolved", new)]:
        decode = call(Deserializer(registry, cls), ours, ctx)
        peers = {
            "Confluent": call(ProtobufDeserializer(cls, None, client), confluents, ctx),
            "runtime": call(cls.FromString, body),
        }
        assert all(each.result() == decode.result() for each in peers.values())
        yield Race(work, workload, decode, peers)

    encode = call(Serializer(registry, v1), value, ctx)
    assert old.FromString(encode.result()[6:]) == message
    peers = {
        "Confluent": call(lambda: confluent(old(**value), ctx)),
        "runtime": call(lambda: old(**value).SerializeToString()),
    }
    yield Race("encode a dict", workload, encode, peers)
    decode = call(Deserializer(registry, v1), ours, ctx)
    assert decode.result() == value
    peers = {
        "Confluent": call(_to_dict(ProtobufDeserializer(old, None, client)), confluents, ctx),
        "runtime": call(_to_dict(old.FromString), body),
    }
    yield Race("decode a dict", workload, decode, peers)


def _to_dict(decode: Callable[..., Any]) -> Callable[..., object]:
    return lambda *arguments: MessageToDict(decode(*arguments), preserving_proto_field_name=True)


def generated(schema: Protobuf) -> Any:
    """In a pool of its own, since both versions have one name."""
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    pool.AddSerializedFile(base64.b64decode(schema.text_as("serialized")))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(schema.name))


def in_protobufs_types(value: Any) -> Any:
    """Protobuf has no decimal and no UUID."""
    if isinstance(value, dict):
        return {key: in_protobufs_types(item) for key, item in value.items()}
    if isinstance(value, list):
        return [in_protobufs_types(item) for item in value]
    return str(value) if isinstance(value, Decimal | UUID) else value
