"""Avro through the public call, beside Confluent's serdes, fastavro and cavro."""

import json
from collections.abc import Callable, Iterator
from decimal import Decimal
from io import BytesIO
from typing import Any, TypedDict
from uuid import UUID

import cavro
import fastavro
import msgspec
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from benchmarks.timing import Call, Race, call
from benchmarks.workloads import WORKLOADS
from benchmarks.workloads.values import VALUES
from wiretag import Avro, Deserializer, Registry, Serializer

CAVRO_OPTIONS = cavro.Options(record_decodes_to_dict=True)


def races() -> Iterator[Race]:
    for workload, value in VALUES.items():
        yield from _races(workload, value)


def _races(workload: str, value: object) -> Iterator[Race]:
    v1, v2 = ((WORKLOADS / f"{workload}_v{number}.avsc").read_text() for number in (1, 2))
    ctx = SerializationContext(workload, MessageField.VALUE)
    registry = Registry("memory://")
    client = SchemaRegistryClient.new_client({"url": "mock://"})
    cavro_writer = cavro.Schema(v1, options=CAVRO_OPTIONS)

    encode = Race(
        "encode",
        workload,
        call(Serializer(registry, Avro(v1)), value, ctx),
        {
            "Confluent": call(AvroSerializer(client, v1), value, ctx),
            "fastavro": call(_fastavro_encoder(v1), value),
            "cavro": call(cavro_writer.binary_encode, value),
        },
    )
    ours, confluents = encode.ours.result(), encode.peers["Confluent"].result()
    body = ours[5:]
    assert all(each.result().endswith(body) for each in encode.peers.values())
    yield encode

    cavro_evolved = cavro.Schema(v2, options=CAVRO_OPTIONS).reader_for_writer(cavro_writer)
    for work, reader, cavro_reader in [
        ("decode", v1, cavro_writer),
        ("evolved", v2, cavro_evolved),
    ]:
        decode = Race(
            work,
            workload,
            call(Deserializer(registry, Avro(reader)), ours, ctx),
            {
                "Confluent": call(AvroDeserializer(client, reader), confluents, ctx),
                "fastavro": call(_fastavro_decoder(v1, reader), body),
                "cavro": call(cavro_reader.binary_decode, body),
            },
        )
        decode.peers["msgspec's dicts"] = _same_dicts_by_msgspec(decode.ours.result())
        assert all(each.result() == decode.ours.result() for each in decode.peers.values())
        yield decode


def _same_dicts_by_msgspec(value: dict[str, Any]) -> Call:
    """About the least that building these objects can cost, with no schema to resolve."""
    needs_types = any(isinstance(each, UUID | Decimal) for each in value.values())
    decoder = msgspec.msgpack.Decoder(_type_of(value) if needs_types else Any)
    return call(decoder.decode, msgspec.msgpack.encode(value))


def _type_of(value: object) -> Any:
    if isinstance(value, dict):
        return TypedDict("Record", {key: _type_of(each) for key, each in value.items()})
    return list[_type_of(value[0])] if isinstance(value, list) else type(value)


def _fastavro_encoder(text: str) -> Callable[[object], bytes]:
    schema = fastavro.parse_schema(json.loads(text))

    def encode(value: object) -> bytes:
        out = BytesIO()
        fastavro.schemaless_writer(out, schema, value)
        return out.getvalue()

    return encode


def _fastavro_decoder(writer_text: str, reader_text: str) -> Callable[[bytes], object]:
    writer = fastavro.parse_schema(json.loads(writer_text))
    reader = None if reader_text == writer_text else fastavro.parse_schema(json.loads(reader_text))
    return lambda body: fastavro.schemaless_reader(BytesIO(body), writer, reader)
