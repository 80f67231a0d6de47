"""Makes random values that keep to their types' bounds, required fields and choices."""

import math
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import replace
from random import Random
from string import ascii_lowercase
from typing import Any

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.by_name.bounds import Bound, tightest
from wiretag.serdes.formats.by_name.match import NUMBERS
from wiretag.serdes.formats.by_name.model import (
    OMITTED,
    Enumeration,
    Field,
    Group,
    Items,
    Nillable,
    Record,
    Scalar,
    Type,
)
from wiretag.serdes.values.graphs import least_heights
from wiretag.serdes.values.samples import Sampler
from wiretag.serdes.values.value_type import ValueType

MOST_LEVELS = 6
_MOST_CHOSEN_PARTS = 300
_MOST_PARTS = 100_000
_TRIES = 100


class Samples:
    """Makes one value at a time. `levels` is how much deeper it may go by choice."""

    def __init__(self, root: Type, random: Random) -> None:
        self._heights = least_heights(root, lambda kind: kind.parts(), _height)
        self._random, self._parts = random, 0

    def value(self, kind: Type, levels: int = 0, breaking: Bound | None = None) -> Any:
        self._parts += 1
        if self._heights[kind] == math.inf or self._parts > _MOST_PARTS:
            raise SchemaError(f"no small value fits {kind.name}, which may require itself")
        levels = levels if self._parts < _MOST_CHOSEN_PARTS else 0
        if isinstance(kind, Record):
            return self.record(kind, {}, set(), levels)
        if isinstance(kind, Nillable):
            return self.value(kind.item, levels) if self._goes_deeper(kind.item, levels) else None
        bounded = replace(kind, bounds=kind.bounds + kind.sample_bounds) if not breaking else kind
        if not isinstance(kind, Items):
            return _scalar(bounded, self._random, breaking)
        extra = 3 if self._goes_deeper(kind.item, levels) else 0
        count = _length(bounded, self._random, breaking, extra)
        return [self.value(kind.item, levels - 1) for _ in range(max(count, kind.is_repetition))]

    def record(
        self, kind: Record, given: Mapping[str, Any], wanted: Set[str], levels: int = 0
    ) -> dict[str, Any]:
        """With the `given` values, and with the `wanted` fields set."""
        chosen = set(self._chosen(kind.content, {*given, *wanted}, levels))
        record = {}
        for name, field in kind.fields.items():
            if field in chosen:
                record[name] = given[name] if name in given else self.value(field.type, levels - 1)
            elif (unset := kind.unset(field)) is not OMITTED:
                record[name] = unset
        return record

    def _goes_deeper(self, part: Type | Field | Group, levels: int) -> bool:
        height = self._heights[part] if isinstance(part, Type) else _needs(part, self._heights)
        return levels > 0 and height < math.inf and self._random.random() < 0.8

    def _chosen(self, part: Field | Group, wanted: Set[str], levels: int) -> Iterator[Field]:
        if part.may_be_empty and wanted.isdisjoint(part.names) and levels <= 0:
            return
        if part.optional and wanted.isdisjoint(part.names) and not self._goes_deeper(part, levels):
            return
        if isinstance(part, Field):
            yield part
            return
        parts = part.parts
        if part.is_choice and parts:
            able = [each for each in parts if not wanted.isdisjoint(each.names)]
            able = able or [each for each in parts if self._goes_deeper(each, levels)]
            lowest = min(parts, key=lambda each: _needs(each, self._heights))
            parts = [self._random.choice(able) if able else lowest]
        for each in parts:
            yield from self._chosen(each, wanted, levels)


def _scalar(kind: Type, random: Random, breaking: Bound | None = None) -> Any:
    for _ in range(_TRIES):
        for value in _candidates(kind, random, breaking):
            with suppress(TypeError, ArithmeticError):
                fits = all(each.holds(value) for each in kind.bounds)
                if fits and not (breaking and breaking.holds(value)):
                    return value
    raise SchemaError(f"no random value kept to the constraints of {kind.name}")


def _candidates(kind: Type, random: Random, breaking: Bound | None) -> Iterator[Any]:
    if isinstance(kind, Enumeration):
        yield from random.sample(list(kind.symbols), min(len(kind.symbols), 1))
        return
    assert isinstance(kind, Scalar)
    cls: type = kind.value.cls
    yield from (each.example(random) for each in reversed(kind.bounds) if each.example)
    yield Sampler().sample(ValueType.of(kind.value), random)
    if cls is bytes:
        yield random.randbytes(_length(kind, random, breaking, 8))
    elif cls is str:
        letters = sorted(
            tightest(kind.bounds, "alphabet", ascii_lowercase + " \t" * bool(breaking))
        )
        yield "".join(random.choices(letters or "a", k=_length(kind, random, breaking, 8)))
    elif kind.value.cls in NUMBERS:
        hints = (*kind.bounds, *filter(None, [breaking]))
        edges = [each.limit[0] for each in hints if each.kind in ("least", "most")] or [0]
        edge, far = cls(random.choice(edges)), 10 ** random.randrange(40)
        steps = [random.randint(-100, 100), random.randint(-1, 1), far]
        yield from (edge + cls(step) for step in steps)
        if cls is not int:
            yield edge + cls(random.choice([-1, 1])) / 10 ** random.randrange(1, 20)


def _length(kind: Type, random: Random, breaking: Bound | None, extra: int) -> int:
    low, high = tightest(kind.bounds, "shortest", 0), tightest(kind.bounds, "longest", math.inf)
    if breaking and breaking.kind == "longest":
        low = max(low, breaking.limit + 1)
    if low > _MOST_PARTS:
        raise SchemaError(f"no small value fits {kind.name}")
    is_exact = breaking and breaking.kind in ("shortest", "longest")
    return int(low) if is_exact else random.randint(low, max(low, min(high, low + extra)))


def _needs(part: Field | Group, heights: Mapping[Type, float]) -> float:
    """How deep its shallowest value is, if it is there."""
    if isinstance(part, Field):
        return heights[part.type]
    inner = [0 if each.optional else _needs(each, heights) for each in part.parts]
    return min(inner, default=math.inf) if part.is_choice else max(inner, default=0)


def _height(kind: Type, inner: list[float]) -> float:
    if isinstance(kind, Record):
        return 1 + _needs(kind.content, dict(zip(kind.parts(), inner, strict=True)))
    if isinstance(kind, Items) and (
        kind.is_repetition or tightest(kind.bounds + kind.sample_bounds, "shortest")
    ):
        return inner[0]
    return 0
