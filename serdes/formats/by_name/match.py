"""Pairs each part of a writer's type with the reader's. Reading, `forward` and `check` use this."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from wiretag.serdes.formats.by_name.bounds import Bound, longest, most_decimals, one_of, shortest
from wiretag.serdes.formats.by_name.model import (
    Enumeration,
    Field,
    Group,
    Items,
    Nillable,
    Record,
    Scalar,
    Type,
    fewest,
)
from wiretag.serdes.mismatches import Rule
from wiretag.serdes.values.graphs import paths

NUMBERS = (int, Decimal, float)
"""From the narrowest."""


class FieldMatch(NamedTuple):
    """A writer's field and the reader's."""

    written: Field
    read: Field
    match: Match


class Unmet(NamedTuple):
    """A part of the reader's record that the writer breaks, by setting just these `names`."""

    part: Field | Group
    names: frozenset[str]
    is_overfull: bool = False


class Misreading(NamedTuple):
    """Some values that fit the reader's type, but would mean something else. They are refused."""

    rule: Rule
    reason: str
    applies: Callable[[Any], bool]
    """To a value of the writer's type."""
    make: Callable[[Any], Any] | None = None
    """Makes such a value, from a `Samples`."""
    name: str = ""
    """The reader's field, in a record."""


@dataclass(eq=False, repr=False)
class Match:
    """A writer's type and the reader's."""

    writer: Type
    reader: Type
    fault: str | None = None
    """Why no value can be read."""
    is_renamed: bool = False
    item: Match | None = None
    """Of what is inside, if either is a list or nillable."""
    shared: list[FieldMatch] = field(default_factory=list)
    unseen: list[Field] = field(default_factory=list)
    added: list[Field] = field(default_factory=list)
    misreadings: list[Misreading] = field(default_factory=list)

    def parts(self) -> Iterator[tuple[str, Match]]:
        if self.item:
            yield "[]" if self.to_list else "", self.item
        yield from ((each.read.name, each.match) for each in self.shared)

    def paths(self, chosen: Callable[[Match], list[Field]]) -> tuple[str, ...]:
        return paths(self, Match.parts, lambda match: [each.name for each in chosen(match)])

    @property
    def from_list(self) -> bool:
        """Whether `item` is about each of the writer's items."""
        return isinstance(self.writer, Items) and (self.item or self).writer is not self.writer

    @property
    def to_list(self) -> bool:
        return isinstance(self.reader, Items) and (self.item or self).reader is not self.reader

    @cached_property
    def is_reshaped(self) -> bool:
        """Whether a value must change at this level, or may not be readable."""
        writer, reader = self.writer, self.reader
        if self.fault or self.unseen or self.added or self.misreadings:
            return True
        if type(writer) is not type(reader):
            return True
        if isinstance(writer, Enumeration) and isinstance(reader, Enumeration):
            return not writer.symbols.keys() <= reader.symbols.keys()
        if isinstance(writer, Record) and isinstance(reader, Record):
            return list(writer.fields) != list(reader.fields) or any(
                one.name != other.name or writer.unset(one) != reader.unset(other)
                for one, other, _ in self.shared
            )
        return self.from_list != self.to_list or class_of(writer) is not class_of(reader)

    @cached_property
    def unmet_bounds(self) -> tuple[Bound, ...]:
        """The reader's, which the writer does not promise."""
        writer, known = self.writer, list(self.writer.bounds)
        if self.item and not self.to_list:
            return ()  # They are the item's.
        if self.to_list:
            known = [*known, shortest(0)] if self.from_list else [longest(1)]
        elif isinstance(writer, Enumeration):
            known.append(one_of(writer.symbols))
        elif class_of(writer) is int:
            known.append(most_decimals(0))
        return tuple(each for each in self.reader.bounds if not each.follows_from(known))

    @cached_property
    def unmet_groups(self) -> list[Unmet]:
        writer, reader = self.writer, self.reader
        if writer is reader or not (isinstance(writer, Record) and isinstance(reader, Record)):
            return []
        theirs = {each.read.name: each.written.name for each in self.shared}
        return [
            *_lacking(writer, reader.content, None, theirs),
            *_overfull(writer, reader.content, theirs),
        ]


def class_of(kind: Type) -> type | None:
    if isinstance(kind, Scalar):
        return kind.value.cls
    return str if isinstance(kind, Enumeration) else None


class Matcher:
    """Makes one `Match` for each pair of types, so that recursive records end."""

    def __init__(self, misreadings: Callable[[Type, Type], Iterable[Misreading]]) -> None:
        self._misreadings = misreadings
        self._made: dict[tuple[Type, Type], Match] = {}

    def match(self, writer: Type, reader: Type) -> Match:
        if (writer, reader) not in self._made:
            made = self._made[writer, reader] = Match(writer, reader)
            if inside := _inside(writer, reader):
                made.item = self.match(*inside)
            elif not _is_readable(writer, reader):
                made.fault = f"the writer's {writer.name} cannot be read as {reader.name}"
            else:
                made.misreadings += () if writer is reader else self._misreadings(writer, reader)
                if isinstance(writer, Record) and isinstance(reader, Record):
                    self._pair_fields(made, writer, reader)
        return self._made[writer, reader]

    def _pair_fields(self, made: Match, writer: Record, reader: Record) -> None:
        written = {each.key: each for each in writer.fields.values()}
        keys = {each.key for each in reader.fields.values()}
        spare = {slot: key for key, f in written.items() if key not in keys for slot in f.slots}
        for read in reader.fields.values():
            if found := written.pop(read.key, None):
                made.shared.append(FieldMatch(found, read, self.match(found.type, read.type)))
            elif rivals := [spare[each] for each in read.slots if spare.get(each) in written]:
                found = written.pop(min(rivals))
                fault = f"the writer has {found.key} in the place of {read.key}"
                doubt = Match(found.type, read.type, fault, is_renamed=True)
                made.shared.append(FieldMatch(found, read, doubt))
            else:
                made.added.append(read)
        made.unseen = list(written.values())


def _inside(writer: Type, reader: Type) -> tuple[Type, Type] | None:
    """Without the outermost list or nil of either, if the other can do without it."""
    if (
        isinstance(writer, Items)
        and isinstance(reader, Items)
        and (writer.is_repetition == reader.is_repetition)
    ):
        return writer.item, reader.item
    if isinstance(writer, Items) and writer.is_repetition:
        return None if isinstance(reader, Nillable) else (writer.item, reader)
    if isinstance(reader, Items) and reader.is_repetition:
        return None if isinstance(writer, Nillable) else (writer, reader.item)
    one, other = (each.item if isinstance(each, Nillable) else each for each in (writer, reader))
    return None if one is writer and other is reader else (one, other)


def _is_readable(writer: Type, reader: Type) -> bool:
    if isinstance(writer, Record) and isinstance(reader, Record):
        return writer.is_choice == reader.is_choice
    one, other = class_of(writer), class_of(reader)
    return one is not None and (one is other or (one in NUMBERS and other in NUMBERS))


def _lacking(
    writer: Record, group: Group, within: Group | None, theirs: dict[str, str]
) -> Iterator[Unmet]:
    """What `group` requires, always or if any field `within` is set, and the writer may omit."""
    for part in group.parts:
        is_sequence = isinstance(part, Group) and not part.is_choice
        if not (group.is_choice or part.may_be_empty or is_sequence):
            banned = {theirs[name] for name in part.names & theirs.keys()}
            if not any(writer.requires(writer.fields[name]) for name in banned):
                others = sorted((within.names - part.names) & theirs.keys()) if within else []
                causes = [{theirs[name]} for name in others] if within else [set()]
                found = (fewest(writer.content, wanted, banned) for wanted in causes)
                if (names := next((each for each in found if each is not None), None)) is not None:
                    yield Unmet(part, names)
        if isinstance(part, Group):
            is_apart = group.is_choice or part.optional
            yield from _lacking(writer, part, part if is_apart else within, theirs)


def _overfull(writer: Record, group: Group, theirs: dict[str, str]) -> Iterator[Unmet]:
    """Each choice of which the writer may set two branches."""
    if group.is_choice and not writer.is_choice:
        ours, rivals = _branches(group), _branches(writer.content)
        names = sorted(group.names & theirs.keys())
        together = (
            {theirs[one], theirs[other]}
            for place, one in enumerate(names)
            for other in names[:place]
            if ours[one][group] is not ours[other][group]
            and not _exclude(rivals[theirs[one]], rivals[theirs[other]])
        )
        if (wanted := next(together, None)) and (found := fewest(writer.content, wanted, set())):
            yield Unmet(group, found, is_overfull=True)
    for part in group.parts:
        if isinstance(part, Group):
            yield from _overfull(writer, part, theirs)


def _branches(part: Field | Group) -> dict[str, dict[Group, Field | Group]]:
    """For each field, the branch that it takes of each choice that it is in."""
    if isinstance(part, Field):
        return {part.name: {}}
    return {
        name: taken | {part: inner} if part.is_choice else taken
        for inner in part.parts
        for name, taken in _branches(inner).items()
    }


def _exclude(one: dict[Group, Field | Group], other: dict[Group, Field | Group]) -> bool:
    return any(other.get(choice, branch) is not branch for choice, branch in one.items())
