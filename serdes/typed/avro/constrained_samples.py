"""Finds values within a class's constraints, and just outside them."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import chain, combinations
from random import Random
from typing import Any
from uuid import UUID

from wiretag.serdes.codec.branch import Branch
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.formats.avro.model import PRIMITIVES, Collection, Record, Type, Union
from wiretag.serdes.formats.avro.scalar_nodes import leaf_reader, leaf_writer
from wiretag.serdes.formats.avro.value_types import ValueTypes
from wiretag.serdes.formats.avro.writing import Writers
from wiretag.serdes.typed.avro.constraints import KEYS, STEPS, Constraints, constraint_at
from wiretag.serdes.typed.constraints import (
    BOUNDS,
    LENGTHS,
    UNCONSTRAINED,
    Constraint,
    allows,
    exact,
    operands,
)
from wiretag.serdes.values.pattern_samples import text_for
from wiretag.serdes.values.samples import Sampler

LONGEST = 100_000
"""Past this length, a `range` stands for a value, which is never made."""

_TEXTS_PER_PATTERN = 30
_NUMBERS = (int, float, Decimal)


class ConstrainedSampler:
    """Changes random values of an Avro type until they meet a class's constraints."""

    def __init__(self, root: Type, constraints: Constraints) -> None:
        self._root = root
        self._constraints = constraints
        self._types, self._sampler = ValueTypes(), Sampler()
        self._writers = Writers()

    def unconstrained(self, kind: Type, random: Random, *, smallest: bool = False) -> Any:
        return self._sampler.sample(self._types.of(kind), random, smallest=smallest)

    def conformed(self, event: Any, random: Random) -> Any:
        """`event`, with another value in each place where its own is not allowed."""
        return self._conformed(event, self._root, "", random)

    def candidates(self, kind: Type, near: Constraint, random: Random) -> Iterator[Any]:
        """Values at and around each limit in `near`. For a collection, a `range` of each length."""
        lengths = [
            n + step for n in operands(near, *LENGTHS) for step in (0, 1, -1) if n + step >= 0
        ]
        if isinstance(kind, Collection):
            yield from map(range, [*lengths, 0])
            return
        usual = self.unconstrained(kind, random)
        if isinstance(usual, str | bytes):
            others = _texts(usual, near, lengths, random)
        elif isinstance(usual, date | time):
            others = _times(near)
        else:
            others = _numbers(usual, kind, near, random) if type(usual) in _NUMBERS else iter(())
        encode, decode = leaf_writer(kind).encode, leaf_reader(kind, kind).decode
        for each in chain(*operands(near, "one_of"), others, [usual]):
            with suppress(EncodeError):
                yield each if isinstance(each, range) else decode(encode(each))

    def resized(self, kind: Collection, value: Any, length: int, random: Random) -> Any:
        def more() -> Any:
            return self.unconstrained(kind.item, random)

        if kind.kind == "array":
            return [*value, *(more() for _ in range(length - len(value)))][:length]
        added = ((f"key-{n}", more()) for n in range(length - len(value)))
        return dict([*value.items(), *added][:length])

    def _conformed(self, value: Any, kind: Type, place: str, random: Random) -> Any:
        if isinstance(kind, Union):
            index, bare = self._writers.choice(kind).choose(value)
            branch = kind.branches[index]
            inner = self._conformed(bare, branch, place, random)
            if isinstance(value, Branch):
                return Branch(value.branch, inner)
            return inner if bare is value else (branch.label, inner)
        if isinstance(kind, Record):
            return {
                f.name: self._conformed(value[f.name], f.type, f"{kind.name}.{f.name}", random)
                for f in kind.fields
                if f.name in value
            }
        constraint = constraint_at(self._constraints, place, kind)
        if constraint != UNCONSTRAINED and not allows(constraint, value):
            value = self._allowed(value, kind, constraint, random)
        if not isinstance(kind, Collection):
            return value
        inside = place + STEPS[kind.kind]
        if kind.kind == "array":
            return [self._conformed(each, kind.item, inside, random) for each in value]
        keys = [self._conformed(key, PRIMITIVES["string"], place + KEYS, random) for key in value]
        items = [self._conformed(each, kind.item, inside, random) for each in value.values()]
        return dict(zip(keys, items, strict=True))

    def _allowed(self, value: Any, kind: Type, constraint: Constraint, random: Random) -> Any:
        """`value` itself if there is none, for the class to refuse."""
        able = [
            each for each in self.candidates(kind, constraint, random) if allows(constraint, each)
        ]
        if not isinstance(kind, Collection):
            return random.choice([each for each in able if not isinstance(each, range)] or [value])
        length = min(map(len, able), key=lambda n: abs(n - len(value)), default=len(value))
        return value if length > LONGEST else self.resized(kind, value, length, random)


def _numbers(usual: Any, kind: Type, near: Constraint, random: Random) -> Iterator[Any]:
    cls = type(usual)
    limits = [exact(each) for each in chain(operands(near, *BOUNDS), *operands(near, "one_of"))]
    limits = [each for each in limits if each.is_finite()]
    limits += [Decimal(10) ** digits for digits in operands(near, "max_digits")]
    scale = kind.logical.scale if kind.logical and kind.logical.precision else 6
    least = Decimal(10) ** -scale
    between = [a + (b - a) * exact(round(random.random(), 2)) for a, b in combinations(limits, 2)]
    for anchor in (*limits, *between, Decimal(0)):
        numbers = [anchor + step for step in (0, 1, -1, least, -least, exact(usual))]
        for step in map(exact, operands(near, "multiple_of")):
            numbers += [step * (math.floor(anchor / step) + count) for count in (1, 0, 2, -1)]
        yield from map(cls, numbers)
    if cls is float and operands(near, "finite"):
        yield math.inf


def _times(near: Constraint) -> Iterator[Any]:
    for limit in operands(near, *BOUNDS):
        yield limit
        if isinstance(limit, time):
            yield from (time(), time(23, 59, 59))
        elif isinstance(limit, date):
            for step in (timedelta(days=1), timedelta(seconds=1)):
                with suppress(OverflowError):
                    yield from (limit + step, limit - step)


def _texts(usual: Any, near: Constraint, lengths: list[int], random: Random) -> Iterator[Any]:
    patterns = operands(near, "pattern")
    texts = [text_for(p, random, _matches) for p in patterns for _ in range(_TEXTS_PER_PATTERN)]
    if operands(near, "text_of"):
        day = date.fromordinal(random.randrange(737_000, 741_000))
        texts += [str(UUID(int=random.getrandbits(128), version=4)), day.isoformat()]
        texts.append(str(random.randrange(100_000)))
    yield from texts
    for text in (*texts, usual):
        filler: Any = text[-1:] or ("x" if isinstance(text, str) else b"x")
        yield from (text.ljust(n, filler)[:n] if n <= LONGEST else range(n) for n in lengths)


def _matches(pattern: str, text: str) -> bool:
    with suppress(re.error):
        return re.search(pattern, text) is not None
    return text.isalpha()  # It is one of Rust's classes, such as \p{L}.
