"""Makes random values of a Thrift type."""

import math
from copy import deepcopy
from operator import attrgetter
from random import Random
from typing import Any
from uuid import UUID

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.thrift.model import Field, Type
from wiretag.serdes.values.graphs import least_heights
from wiretag.serdes.values.random_scalars import sample_primitive

_PRIMITIVES = {"bool": "boolean", "i16": "int", "i32": "int", "i64": "long", "binary": "bytes"}


class Sampler:
    def __init__(self, root: Type) -> None:
        self._heights = least_heights(root, attrgetter("parts"), _height)

    def has_values(self, kind: Type) -> bool:
        return self._heights[kind] < math.inf

    def sample(self, kind: Type, random: Random, room: int = 10_000) -> Any:
        """`kind` is the root, or a part of it. With no `room`, a value is as small as it can be."""
        if not self.has_values(kind):
            raise SchemaError("no value fits this schema: it requires itself, or an empty choice")
        return self._value(kind, random, room)

    def _value(self, kind: Type, random: Random, room: int) -> Any:
        if kind.is_scalar:
            return _scalar(kind, random)
        inner = room // (4 + len(kind.fields))  # so that wide and recursive types end soon
        if kind.kind == "struct":
            return {f.name: self._field(f, random, room > 0, inner) for f in kind.fields.values()}
        if kind.kind == "union":
            able = [each for each in kind.fields.values() if self.has_values(each.type)]
            member = random.choice(able) if room else min(able, key=lambda f: self._heights[f.type])
            return {member.name: self._value(member.type, random, inner)}
        count = random.randrange(4) if room and all(map(self.has_values, kind.parts)) else 0
        rows = [[self._value(part, random, inner) for part in kind.parts] for _ in range(count)]
        return filled(kind, rows)

    def _field(self, field: Field, random: Random, has_room: bool, room: int) -> Any:
        if field.required or (has_room and self.has_values(field.type) and random.random() < 0.8):
            return self._value(field.type, random, room)
        return deepcopy(field.default)


def filled(kind: Type, rows: list[list[Any]]) -> Any:
    """A container's value. A row is an item, or a key and a value."""
    if kind.kind == "list":
        return [item for [item] in rows]
    if kind.is_keyed:
        return {item for [item] in rows} if kind.kind == "set" else dict(rows)
    rows = rows[:1]  # Two keys that look different may be written alike.
    return [row[0] if kind.kind == "set" else {"key": row[0], "value": row[1]} for row in rows]


def _height(kind: Type, inner: list[float]) -> float:
    if kind.kind == "struct":
        required = zip(inner, kind.fields.values(), strict=True)
        return 1 + max((height for height, each in required if each.required), default=0)
    if kind.kind == "union":
        return 1 + min(inner, default=math.inf)
    return math.inf if kind.kind == "enum" and not kind.symbols else 0


def _scalar(kind: Type, random: Random) -> Any:
    if kind.kind == "enum":
        return random.choice(list(kind.names.values()))
    if kind.kind == "uuid":
        return UUID(int=random.getrandbits(128), version=4)
    if kind.kind == "i8":
        return random.randrange(-128, 128)
    return sample_primitive(_PRIMITIVES.get(kind.kind, kind.kind), random)
