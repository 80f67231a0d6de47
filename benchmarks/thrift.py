"""Thrift through the public call, beside Apache's accelerated codec: as usual, and bare.

Version 2 widens no int here, since Apache's readers would pass over the field.
"""

from collections.abc import Iterator
from dataclasses import field, make_dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from confluent_kafka.serialization import MessageField, SerializationContext
from thrift.protocol.TBase import TBase
from thrift.protocol.TBinaryProtocol import TBinaryProtocolAcceleratedFactory
from thrift.protocol.TCompactProtocol import TCompactProtocolAcceleratedFactory
from thrift.transport.TTransport import TMemoryBuffer
from thrift.TSerialization import deserialize, serialize

from benchmarks.timing import Race, call
from benchmarks.workloads import WORKLOADS
from benchmarks.workloads.values import VALUES
from wiretag import Deserializer, Registry, Serializer, Thrift
from wiretag.serdes.formats.thrift.model import BINARY, Type

FACTORIES = {
    "compact": TCompactProtocolAcceleratedFactory(fallback=False),
    "binary": TBinaryProtocolAcceleratedFactory(fallback=False),
}


def races() -> Iterator[Race]:
    for protocol in FACTORIES:
        for workload, value in VALUES.items():
            yield from _races(workload, in_thrifts_types(value), protocol)


def _races(workload: str, value: Any, protocol: Any) -> Iterator[Race]:
    v1, v2 = (Thrift.load(WORKLOADS / f"{workload}_v{n}.thrift", protocol=protocol) for n in (1, 2))
    ctx, registry = SerializationContext(workload, MessageField.VALUE), Registry("memory://")
    ours, label = call(Serializer(registry, v1), value, ctx), f"{workload}, {protocol}"
    message = ours.result()
    body, factory = message[5:], FACTORIES[protocol]
    codec = factory.getProtocol(None)

    spec = _spec(v1._root)
    struct = deserialize(spec[0](), body, factory)
    peers = {
        "Apache": call(serialize, struct, factory),
        "its C call alone": call(codec._fast_encode, struct, spec),
    }
    assert all(each.result() == body for each in peers.values())
    yield Race("encode", label, ours, peers)

    def usual(spec: list[Any]) -> Any:
        return deserialize(spec[0](), body, factory)

    def bare(spec: list[Any]) -> Any:
        codec.trans, struct = TMemoryBuffer(body), spec[0]()
        codec._fast_decode(struct, codec, spec)
        return struct

    for work, reader in [("decode", v1), ("evolved", v2)]:
        ours, spec = call(Deserializer(registry, reader), message, ctx), _spec(reader._root)
        peers = {"Apache": call(usual, spec), "its C call alone": call(bare, spec)}
        expected = reader.writer().encode(ours.result())
        assert all(serialize(each.result(), factory) == expected for each in peers.values())
        yield Race(work, label, ours, peers)


def _spec(kind: Type) -> Any:
    """What Apache's compiler would generate for the type. Its codes are the binary protocol's."""
    if kind.is_scalar:
        return "UTF8" if kind.kind == "string" else None
    if not kind.is_struct:
        return *(item for part in kind.parts for item in (BINARY.code(part), _spec(part))), False
    specs: list[Any] = [None] * (max(kind.fields) + 1)
    for each in kind.fields.values():
        specs[each.id] = each.id, BINARY.code(each.type), each.name, _spec(each.type), each.default
    members = [(each.name, Any, field(default=each.default)) for each in kind.fields.values()]
    cls = make_dataclass(kind.name, members, bases=(TBase,))
    cls.thrift_spec = tuple(specs)
    return [cls, cls.thrift_spec]


def in_thrifts_types(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: in_thrifts_types(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(in_thrifts_types, value))
    if isinstance(value, datetime):
        return round(value.timestamp() * 10**6)
    return int(value * 100) if isinstance(value, Decimal) else value
