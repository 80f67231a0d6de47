"""Makes random values of a `ValueType` that look like data, in the form that a reader gives."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import compress
from random import Random
from types import NoneType
from typing import Any, TypeVar
from uuid import UUID

from wiretag.serdes.codec.branch import Branch
from wiretag.serdes.errors import DecodeError, SchemaError
from wiretag.serdes.values.graphs import least_heights
from wiretag.serdes.values.times import Duration
from wiretag.serdes.values.value_type import (
    Alternative,
    EnumType,
    ListType,
    MapType,
    RecordField,
    RecordType,
    ScalarType,
    ValueType,
)

T = TypeVar("T")
Heights = dict[ValueType | Alternative, float]
"""How deep the shallowest value of each type is. It is infinite for a type that has no value."""

# Past either limit, the rest of a value is as small as it can be, so that recursive types end.
_MOST_LEVELS = 6
_MOST_CONTAINERS = 500

COST_OF_A_REFUSED_OVERRIDE = 100
"""In redraws. Drawing the other fields again helps only where a validator compares them."""

_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9, None: 1}
_PRIMITIVES = {NoneType: "null", bool: "boolean", bytes: "bytes", str: "string"}
_WORDS = ("amber", "birch", "café", "delta", "ember", "fjord", "grove", "harbor", "indigo", "東京")

_MAKERS: dict[str, Callable[[Random], Any]] = {
    "null": lambda random: None,
    "boolean": lambda random: random.random() < 0.5,
    "int": lambda random: random.randrange(-100, 1000),
    # One in four needs more than 32 bits, so that a narrower reader is found out.
    "long": lambda random: random.randrange(2**40 if random.random() < 0.25 else 100_000),
    "float": lambda random: random.randrange(-400, 4000) / 4,
    "double": lambda random: random.randrange(-10_000, 100_000) / 100,
    "bytes": lambda random: random.randbytes(random.randrange(6)),
    "string": lambda random: f"{random.choice(_WORDS)}-{random.randrange(100)}",
}


def sample_primitive(kind: str, random: Random) -> Any:
    """`kind` is null, boolean, int, long, float, double, bytes or string."""
    return _MAKERS[kind](random)


def no_sample(refusal: DecodeError, is_override: bool) -> SchemaError:
    if is_override:
        return SchemaError(f"the class refuses an override: {refusal.located}")
    return SchemaError(
        f"no random sample passed the class's validators: {refusal.located}. "
        "Give the field valid values with pydantic's Field(examples=[...]), "
        "or a value in the overrides= of samples"
    )


class Sampler:
    """Samples the types of one schema. It caches which of them have any value at all."""

    def __init__(self) -> None:
        self._heights: Heights = {}

    def has_values(self, value_type: ValueType) -> bool:
        if value_type not in self._heights:
            found: Heights = least_heights(value_type, _contained, _height)
            self._heights |= found
        return self._heights[value_type] < math.inf

    def sample(self, value_type: ValueType, random: Random, *, smallest: bool = False) -> Any:
        """With `smallest`, lists are empty, and fields are unset wherever they may be."""
        if not self.has_values(value_type):
            raise SchemaError(
                "no value fits this schema: a record requires itself, or an enum or union is empty"
            )
        return _Sample(self._heights, random).value(value_type, 0 if smallest else _MOST_LEVELS)


class _Sample:
    """Makes one value. `levels` is how much deeper it may go by choice."""

    def __init__(self, heights: Heights, random: Random) -> None:
        self._heights, self._random = heights, random
        self._containers = 0

    def value(self, value_type: ValueType, levels: int) -> Any:
        if value_type.open:
            return sample_primitive("string", self._random)
        if self._containers > _MOST_CONTAINERS:
            levels = 0
        branch = self._one_of(value_type.branches, self._heights.__getitem__, levels)
        if isinstance(branch, ScalarType):
            return _scalar(branch, self._random)
        if isinstance(branch, EnumType):
            return self._random.choice(list(branch.symbols))
        self._containers += 1
        if isinstance(branch, ListType):
            return self._list(branch, levels)
        if isinstance(branch, MapType):
            label, entries = "map", self._map(branch, levels)
        else:
            label, entries = branch.name, self._record(branch, levels)
        return Branch(label, entries) if branch in value_type.needs_label else entries

    def _list(self, listed: ListType, levels: int) -> Any:
        count = self._count(levels, listed.item)
        if listed.unique and listed.cls is list:
            count = min(count, 1)  # Two items that look different may be written alike.
        return listed.cls(self.value(listed.item, levels - 1) for _ in range(count))

    def _map(self, mapped: MapType, levels: int) -> dict[Any, Any]:
        return {
            self.value(mapped.key, levels - 1): self.value(mapped.value, levels - 1)
            for _ in range(self._count(levels, mapped.key, mapped.value))
        }

    def _record(self, record: RecordType, levels: int) -> dict[str, Any]:
        fields = list(record.fields.values())
        if record.is_choice:
            member = self._one_of(fields, lambda each: self._heights[each.type], levels)
            return {member.name: self.value(member.type, levels - 1)}
        oneofs = defaultdict[str, list[RecordField]](list)
        for field in fields:
            if field.oneof:
                oneofs[field.oneof].append(field)
        chosen = {self._random.choice(members) for members in oneofs.values()}
        value = {}
        for field in fields:
            if (not field.oneof or field in chosen) and self._is_set(field, levels):
                value[field.name] = self.value(field.type, levels - 1)
            elif field.default or record.closed:
                value[field.name] = field.default() if field.default else None
        return value

    def _is_set(self, field: RecordField, levels: int) -> bool:
        if _is_required(field):
            return True
        can_be = levels > 0 and self._heights[field.type] < math.inf
        return can_be and (not field.optional or self._random.random() < 0.8)

    def _count(self, levels: int, *parts: ValueType) -> int:
        can_have_some = levels > 0 and all(self._heights[each] < math.inf for each in parts)
        return self._random.randrange(4) if can_have_some else 0

    def _one_of(self, options: Sequence[T], height: Callable[[T], float], levels: int) -> T:
        if len(options) == 1 or levels <= 0:
            return min(options, key=height)
        return self._random.choice([each for each in options if height(each) < math.inf])


def _is_required(field: RecordField) -> bool:
    return not field.optional and field.default is None


def _contained(node: ValueType | Alternative) -> Sequence[ValueType | Alternative]:
    match node:
        case ValueType():
            return node.branches
        case RecordType():
            return list(node.types.values())
        case ListType():
            return [node.item]
        case MapType():
            return [node.key, node.value]
    return []


def _height(node: ValueType | Alternative, inner: list[float]) -> float:
    match node:
        case ValueType(open=False):
            return min(inner, default=math.inf)
        case RecordType(is_choice=True):
            return 1 + min(inner, default=math.inf)
        case RecordType():
            return 1 + max(compress(inner, map(_is_required, node.fields.values())), default=0)
        case EnumType() if not node.symbols:
            return math.inf
    return 0


def _scalar(scalar: ScalarType, random: Random) -> Any:
    cls = scalar.cls
    if cls is int:
        return _integer(scalar, random)
    if cls is float:
        return sample_primitive("float" if scalar.bits == 32 else "double", random)
    if scalar.size is not None:
        return random.randbytes(scalar.size)
    if cls is Decimal:
        digits, scale = (scalar.precision, scalar.scale or 0) if scalar.precision else (6, 2)
        return Decimal(f"{random.randrange(10 ** min(digits, scale + 4, 100))}e-{scale}")
    if cls is UUID:
        return UUID(int=random.getrandbits(128), version=4)
    if cls is Duration:
        return Duration(random.randrange(12), random.randrange(28), random.randrange(86_400_000))
    if cls in (date, time, datetime, timedelta):
        return _time(scalar, random)
    return sample_primitive(_PRIMITIVES[cls], random)


def _integer(scalar: ScalarType, random: Random) -> int:
    bits = scalar.bits or 64
    if bits < 16:
        return random.getrandbits(bits) - (2 ** (bits - 1) if scalar.signed else 0)
    number: int = sample_primitive("int" if bits < 64 else "long", random)
    return number if scalar.signed else abs(number)


def _time(scalar: ScalarType, random: Random) -> date | time | timedelta | int:
    per_second = _PER_SECOND[scalar.unit]
    seconds, fraction = random.randrange(1_500_000_000, 2_000_000_000), random.randrange(per_second)
    if scalar.as_int:
        return seconds * per_second + fraction
    microseconds = fraction * 10**6 // per_second
    if scalar.cls is timedelta:
        return timedelta(0, seconds % 100_000, microseconds)
    moment = datetime(1970, 1, 1) + timedelta(0, seconds, microseconds)
    if scalar.cls is datetime:
        return moment if scalar.local else moment.replace(tzinfo=UTC)
    return moment.date() if scalar.cls is date else moment.time()
