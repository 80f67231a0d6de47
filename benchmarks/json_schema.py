"""JSON Schema through the public call, beside Confluent's serdes and the bare libraries."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import jsonschema_rs
import msgspec
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from benchmarks.timing import Race, call
from benchmarks.workloads import WORKLOADS
from benchmarks.workloads.values import VALUES
from wiretag import Deserializer, JsonSchema, Registry, Serializer

BARE = "msgspec and jsonschema-rs"


def races() -> Iterator[Race]:
    client = SchemaRegistryClient.new_client({"url": "mock://"})
    for race in races_with_bare(JsonSchema, msgspec.json):
        given, ctx = race.ours.arguments
        serialize = JSONSerializer(_text(race.workload, 1), client)
        if race.work == "encode":
            race.peers["Confluent"] = call(serialize, given, ctx)
            assert race.peers["Confluent"].result()[5:] == race.ours.result()[5:]
        elif race.work == "decode":  # Confluent's closed reader cannot read the other version.
            message = serialize(race.ours.result(), ctx)
            deserialize = JSONDeserializer(None, schema_registry_client=client)
            race.peers["Confluent"] = call(deserialize, message, ctx)
        yield race


def races_with_bare(schema: type[JsonSchema], encoding: Any) -> Iterator[Race]:
    """The bare libraries make the same checks of the schema, and neither fill in nor leave out."""
    for workload, typed in VALUES.items():
        value = msgspec.to_builtins(typed)  # The peers take no datetime, Decimal or UUID.
        v1, v2 = _text(workload, 1), _text(workload, 2)
        ctx = SerializationContext(workload, MessageField.VALUE)
        registry = Registry("memory://")
        ours = call(Serializer(registry, schema(v1)), value, ctx)
        bare = call(_bare_encoder(v1, encoding), value)
        message, body = ours.result(), bare.result()
        assert message[5:] == body
        yield Race("encode", workload, ours, {BARE: bare})

        bare = call(_bare_decoder(v1, encoding), body)
        for work, reader in [("decode", v1), ("evolved", v2)]:
            ours = call(Deserializer(registry, schema(reader)), message, ctx)
            assert (ours.result() == value) == (reader == v1)
            yield Race(work, workload, ours, {BARE: bare})


def _text(workload: str, version: int) -> str:
    return (WORKLOADS / f"{workload}_v{version}.json").read_text()


def _bare_encoder(text: str, encoding: Any) -> Callable[[object], bytes]:
    validate = jsonschema_rs.Draft202012Validator(json.loads(text), validate_formats=True).validate
    dumps = encoding.Encoder().encode

    def encode(value: object) -> bytes:
        validate(value)
        return dumps(value)

    return encode


def _bare_decoder(text: str, encoding: Any) -> Callable[[bytes], object]:
    validate = jsonschema_rs.Draft202012Validator(json.loads(text), validate_formats=False).validate
    loads = encoding.Decoder().decode

    def decode(body: bytes) -> object:
        validate(value := loads(body))
        return value

    return decode
