"""How large each workload's message is, and how time and memory follow a message's size."""

import json
import pickle
import tracemalloc
from collections.abc import Callable
from typing import Any

import msgspec

from benchmarks import protobuf, thrift
from benchmarks.timing import call
from benchmarks.workloads import WORKLOADS
from benchmarks.workloads.values import VALUES
from wiretag import (
    Avro,
    Deserializer,
    JsonSchema,
    MessagePack,
    Protobuf,
    Registry,
    Serializer,
    Thrift,
)

SIZES = {"1 KB": 10**3, "100 KB": 10**5, "10 MB": 10**7}

_LINE = {"type": "object", "properties": {"sku": {"type": "string"}, "count": {"type": "integer"}}}
_JSON = {
    "title": "Lines",
    "type": "object",
    "properties": {"lines": {"type": "array", "items": _LINE}},
}
_FIELDS = [{"name": "sku", "type": "string"}, {"name": "count", "type": "int"}]
_LINES = {"type": "array", "items": {"type": "record", "name": "Line", "fields": _FIELDS}}
LISTS = [
    Avro({"type": "record", "name": "Lines", "fields": [{"name": "lines", "type": _LINES}]}),
    Protobuf(
        'syntax = "proto3"; message Lines { repeated Line lines = 1; }'
        "message Line { string sku = 1; int32 count = 2; }"
    ),
    Thrift("struct Line { 1: string sku, 2: i32 count } struct Lines { 1: list<Line> lines }"),
    JsonSchema(_JSON),
    MessagePack(_JSON),
]


def report() -> None:
    print(f"\n| Bytes | {' | '.join(VALUES)} |\n|---|" + "--:|" * len(VALUES))
    for name, encode in _encoders().items():
        print(f"| {name} | {' | '.join(str(len(encode(w, v))) for w, v in VALUES.items())} |")
    print(f"\n| Per byte: ns, bytes held | {' | '.join(SIZES)} |\n|---|" + "--:|" * len(SIZES))
    for schema in LISTS:
        cells = (_per_byte(schema, size) for size in SIZES.values())
        print(f"| {type(schema).__name__} | {' | '.join(cells)} |", flush=True)


def _encoders() -> dict[str, Callable[[str, Any], Any]]:
    def ours(load: Callable[[Any], Any], suffix: str, adapt: Callable[[Any], Any]) -> Any:
        def encode(workload: str, value: Any) -> bytes | None:
            schema = load(WORKLOADS / f"{workload}_v1.{suffix}")
            return Serializer(Registry("memory://"), schema)(adapt(value))

        return encode

    return {
        "Avro": ours(Avro.load, "avsc", dict),
        "Protobuf": ours(Protobuf.load, "proto", protobuf.in_protobufs_types),
        "Thrift, compact": ours(Thrift.load, "thrift", thrift.in_thrifts_types),
        "MessagePack": ours(MessagePack.load, "json", msgspec.to_builtins),
        "JSON Schema": ours(JsonSchema.load, "json", msgspec.to_builtins),
        "`json.dumps`, with no id": lambda _, value: json.dumps(msgspec.to_builtins(value)),
        "`pickle.dumps`, with no id": lambda _, value: pickle.dumps(value),
    }


def _per_byte(schema: Any, size: int) -> str:
    registry, line = Registry("memory://"), {"sku": "SKU-1000-2000-3000-4000", "count": 1000}
    serialize, deserialize = Serializer(registry, schema), Deserializer(registry, schema)
    value = {"lines": [line] * (size * 100 // len(serialize({"lines": [line] * 100})))}
    round_trip = call(lambda: deserialize(serialize(value)))
    assert round_trip.result() == value
    tracemalloc.start()
    round_trip.result()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    seconds = min(round_trip.timer().repeat(3, count := max(1, 10**6 // size))) / count
    return f"{seconds / size * 1e9:.0f}, {peak / size:.0f}"
