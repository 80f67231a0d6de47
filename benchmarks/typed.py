"""Avro into and out of classes, beside our own time for the same event as dicts."""

import dataclasses
import enum
import json
from collections.abc import Callable, Iterator
from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

import attrs
import msgspec
import pydantic

from benchmarks.timing import Race, call
from benchmarks.workloads import WORKLOADS
from benchmarks.workloads.values import VALUES
from wiretag import Avro, Deserializer, MessageContext, Registry, Serializer

Maker = Callable[[str, dict[str, Any]], type]

MAKERS: dict[str, Maker] = {
    "dataclass": lambda name, hints: dataclasses.make_dataclass(name, hints.items()),
    "with slots": lambda name, hints: dataclasses.make_dataclass(
        name, hints.items(), slots=True, frozen=True
    ),
    "Struct": lambda name, hints: msgspec.defstruct(name, hints.items()),
    "attrs": lambda name, hints: attrs.define(type(name, (), {"__annotations__": hints})),
    "pydantic": lambda name, hints: pydantic.create_model(name, **hints),
}
SCALARS = {
    "null": None,
    "boolean": bool,
    "int": int,
    "long": int,
    "double": float,
    "string": str,
    "uuid": UUID,
    "timestamp-micros": datetime,
    "decimal": Decimal,
}


def races() -> Iterator[Race]:
    for workload, value in VALUES.items():
        schema, ctx = Avro.load(WORKLOADS / f"{workload}_v1.avsc"), MessageContext(workload)
        registry = Registry("memory://")
        serializer = partial(Serializer, registry, schema)
        data = serializer()(value, ctx)
        encoders, decoders = {}, {}
        for label, maker in MAKERS.items():
            cls = hint_for(json.loads(schema.text), maker)
            decoders[label] = call(Deserializer(registry, schema, into=cls), data, ctx)
            encoders[label] = call(serializer(), _by_constructor(decoders[label].result()), ctx)
            assert encoders[label].result() == data
        yield Race("encode", workload, call(serializer(), value, ctx), encoders)
        yield Race("decode", workload, call(Deserializer(registry, schema), data, ctx), decoders)


def hint_for(node: Any, maker: Maker) -> Any:
    match node:
        case ["null", other]:
            return hint_for(other, maker) | None
        case {"type": "record", "name": name, "fields": fields}:
            return maker(name, {each["name"]: hint_for(each["type"], maker) for each in fields})
        case {"type": "enum", "name": name, "symbols": symbols}:
            return enum.Enum(name, symbols)
        case {"items": item}:
            return list[hint_for(item, maker)]
        case {"values": item}:
            return dict[str, hint_for(item, maker)]
    return SCALARS[node if isinstance(node, str) else node["logicalType"]]


def _by_constructor(value: Any) -> Any:
    """As a producer would make it, since a decoded dataclass keeps its attributes another way."""
    if isinstance(value, list):
        return list(map(_by_constructor, value))
    if not dataclasses.is_dataclass(value):
        return value
    names = [each.name for each in dataclasses.fields(value)]
    return type(value)(*[_by_constructor(getattr(value, name)) for name in names])
