"""Makes random values of an Avro type."""

import math
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from random import Random
from typing import Any
from uuid import UUID

from wiretag.serdes.codec.branch import Branch
from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.avro.logical import Duration, Logical
from wiretag.serdes.formats.avro.model import Collection, Enum, Fixed, Record, Type, Union
from wiretag.serdes.values.graphs import least_heights
from wiretag.serdes.values.random_scalars import sample_primitive

_PLAIN_FROM_DEPTH = 5


class Sampler:
    def __init__(self, root: Type) -> None:
        self._heights = least_heights(root, _contained, _height)

    def sample(self, kind: Type, random: Random, *, plain: bool = False) -> Any:
        """`kind` is the root, or a part of it. A `plain` value is as small as it can be."""
        if self._heights[kind] == math.inf:
            raise SchemaError("no value fits this schema: it contains itself, or an empty choice")
        return self.value(kind, random, _PLAIN_FROM_DEPTH if plain else 0)

    def value(self, kind: Type, random: Random, depth: int = _PLAIN_FROM_DEPTH) -> Any:
        """From some depth on, takes the shortest way out, so that recursive types end."""
        plain = depth >= _PLAIN_FROM_DEPTH
        if isinstance(kind, Record):
            return {each.name: self.value(each.type, random, depth + 1) for each in kind.fields}
        if isinstance(kind, Union):
            able = [each for each in kind.branches if self._heights[each] < math.inf]
            branch = min(able, key=self._heights.__getitem__) if plain else random.choice(able)
            value = self.value(branch, random, depth)
            return Branch(branch.label, value) if branch in kind.confusable else value
        if isinstance(kind, Collection):
            count = 0 if plain or self._heights[kind.item] == math.inf else random.randrange(4)
            items = [self.value(kind.item, random, depth + 1) for _ in range(count)]
            if kind.kind == "array":
                return items
            return {sample_primitive("string", random): item for item in items}
        return _leaf(kind, random)


def _contained(kind: Type) -> list[Type]:
    if isinstance(kind, Record):
        return [each.type for each in kind.fields]
    if isinstance(kind, Collection):
        return [kind.item]
    return list(kind.branches) if isinstance(kind, Union) else []


def _height(kind: Type, inner: list[float]) -> float:
    if isinstance(kind, Record):
        return 1 + max(inner, default=0)
    if isinstance(kind, Union):
        return min(inner, default=math.inf)
    return math.inf if isinstance(kind, Enum) and not kind.symbols else 0


def _leaf(kind: Type, random: Random) -> Any:
    if kind.logical:
        return _logical(kind.logical, random)
    if isinstance(kind, Enum):
        return random.choice(kind.symbols)
    if isinstance(kind, Fixed):
        return random.randbytes(kind.size)
    return sample_primitive(kind.kind, random)


def _logical(logical: Logical, random: Random) -> date | time | Decimal | UUID | Duration | int:
    if logical.meaning == "uuid":
        return UUID(int=random.getrandbits(128), version=4)
    if logical.meaning == "duration":
        return Duration(random.randrange(12), random.randrange(28), random.randrange(86_400_000))
    if logical.meaning == "amount":
        digits, scale = (logical.precision, logical.scale) if logical.precision else (6, 2)
        return Decimal(f"{random.randrange(10 ** min(digits, scale + 4, 100))}e-{scale}")
    since_1970 = timedelta(seconds=random.randrange(1_500_000_000, 2_000_000_000))
    fraction = random.randrange(logical.per_second)
    if logical.per_second == 10**9:
        return int(since_1970.total_seconds()) * 10**9 + fraction
    moment = datetime(1970, 1, 1, microsecond=fraction * 10**6 // logical.per_second) + since_1970
    if logical.meaning == "timestamp":
        return moment.replace(tzinfo=UTC)
    if logical.meaning == "time":
        return moment.time()
    return moment.date() if logical.meaning == "date" else moment
