"""Finds values that a writer's class allows and a reader's refuses, though their schemas agree."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from random import Random
from typing import Any

from wiretag.serdes.errors import DecodeError, join_path
from wiretag.serdes.formats.avro.match import ItemsMatch, Match, RecordMatch, parts
from wiretag.serdes.formats.avro.mismatch_examples import MatchPath
from wiretag.serdes.formats.avro.model import PRIMITIVES, Collection, Type
from wiretag.serdes.formats.avro.scalar_nodes import leaf_reader, leaf_writer
from wiretag.serdes.formats.avro.value_types import scalar_type
from wiretag.serdes.mismatches import (
    BOUND_EXCEEDED,
    LITERAL_MISSING,
    MEANING_CHANGED,
    PATTERN_CHANGED,
    Example,
    Mismatch,
)
from wiretag.serdes.typed.avro.constrained_samples import LONGEST, ConstrainedSampler
from wiretag.serdes.typed.avro.constraints import (
    KEYS,
    STEPS,
    Constraints,
    constraint_at,
    flag_members_at,
)
from wiretag.serdes.typed.constraints import UNCONSTRAINED, Constraint, allows, operands

Show = Callable[[MatchPath, Callable[[Random], Any], str, str], Example | None]
"""Takes the way to a place, a maker of what is refused there, the path and the reason."""

_KEY = Match(PRIMITIVES["string"], PRIMITIVES["string"])


@dataclass
class ClassRules:
    """Compares the two classes' constraints at each place of a match."""

    root: Match
    written: Constraints
    read: Constraints
    show: Show
    _judged: set[Match] = field(default_factory=set)

    def mismatches(self) -> Iterator[Mismatch]:
        return self._walk(((self.root, ""),), "", "", "")

    def _walk(self, way: MatchPath, path: str, written: str, read: str) -> Iterator[Mismatch]:
        """`written` and `read` are the place as each side calls it."""
        match = way[-1][0]
        if isinstance(match, RecordMatch):
            if match not in self._judged:
                self._judged.add(match)
                for each in match.shared.values():
                    name = each.reader.name
                    places = (
                        f"{match.writer.name}.{each.writer.name}",
                        f"{match.reader.name}.{name}",
                    )
                    yield from self._walk(
                        (*way, (each.match, name)), join_path(path, name), *places
                    )
            return
        if type(match) is Match and (detail := self._other_meaning(match, written, read)):
            yield Mismatch(MEANING_CHANGED, path, detail)
        if type(match) in (Match, ItemsMatch):
            yield from self._compare(match, way, path, written, read)
        if isinstance(match, ItemsMatch):
            if match.writer.kind == "map":
                yield from self._compare(_KEY, way, path, written + KEYS, read + KEYS)
            written, read = (each + STEPS[match.writer.kind] for each in (written, read))
        for step, part in parts(match):
            yield from self._walk((*way, (part, step)), join_path(path, step), written, read)

    def _other_meaning(self, match: Match, written: str, read: str) -> str | None:
        """How a number that both classes take would be misread."""
        if _is_timedelta(match.writer) != _is_timedelta(match.reader):
            if _is_timedelta(match.reader):
                return "the writer's number would be read as a timedelta of that many microseconds"
            return "the writer's timedelta would be read as a number of microseconds"
        taken = flag_members_at(self.read, read)
        for name, value in flag_members_at(self.written, written).items():
            if taken.get(name, value) != value:
                return f"the Flag's {name} is {value} to the writer, {taken[name]} to the reader"
        return None

    def _compare(
        self, match: Match, way: MatchPath, path: str, written: str, read: str
    ) -> Iterator[Mismatch]:
        allowed = constraint_at(self.written, written, match.writer)
        taken = constraint_at(self.read, read, match.reader)
        if taken in (UNCONSTRAINED, allowed):
            return
        sampler = ConstrainedSampler(self.root.writer, self.written)
        for value in sampler.candidates(match.writer, allowed + taken, Random(0)):
            if allows(allowed, value) and (unmet := _unmet(taken, value, match)):
                reason = f"the reader's class takes only {unmet}"
                what = f"the key {value!r:.80}" if match is _KEY else _spelled(value)
                make = partial(self._part, sampler, way[-1][0], value)
                yield Mismatch(
                    LITERAL_MISSING if operands(taken, "one_of") else BOUND_EXCEEDED,
                    path,
                    f"the writer's class allows {what}, and {reason}",
                    partial(self.show, way, make, path, reason) if _can_be_made(value) else None,
                )
                return
        if patterns := sorted({*operands(taken, "pattern")} - {*operands(allowed, "pattern")}):
            detail = f"the reader's class asks for {patterns[0]}, and the writer's does not"
            yield Mismatch(PATTERN_CHANGED, path, detail)

    def _part(self, sampler: ConstrainedSampler, match: Match, value: Any, random: Random) -> Any:
        """For a collection, `value` is its length or one of its keys."""
        kind = match.writer
        if not isinstance(kind, Collection):
            return value
        if isinstance(value, range):
            return sampler.resized(kind, [] if kind.kind == "array" else {}, len(value), random)
        return {value: sampler.unconstrained(kind.item, random, smallest=True)}


def _is_timedelta(kind: Type) -> bool:
    return kind.kind == "long" and scalar_type(kind).stands_for is timedelta


def _unmet(taken: Constraint, value: Any, match: Match) -> str | None:
    """What the reader asks for, if the value that it reads is not that."""
    with suppress(DecodeError):  # Then the schemas' own rules have said so.
        if not isinstance(value, range):
            body = leaf_writer(match.writer).encode(value)
            value = leaf_reader(match.writer, match.reader).decode(body)
        if not allows(taken, value):
            return ", or ".join(str(next(c for c in each if not c.holds(value))) for each in taken)
    return None


def _can_be_made(value: Any) -> bool:
    return not isinstance(value, range) or len(value) <= LONGEST


def _spelled(value: Any) -> str:
    if isinstance(value, range) or (isinstance(value, str | bytes) and len(value) > 40):
        return f"a length of {len(value)}"
    return repr(value) if isinstance(value, str | bytes) else str(value)
