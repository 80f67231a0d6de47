"""Pairs each part of a writer's type with the reader's part that has its id.

Readers, writers, rewrites and compatibility findings are all made from this one tree.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from wiretag.serdes.formats.thrift.model import WIDTHS, Field, Type
from wiretag.serdes.values.graphs import paths


class FieldMatch(NamedTuple):
    """The writer's field and the reader's field that have one id."""

    written: Field
    read: Field
    match: "Match"

    @property
    def takes_writers_default(self) -> bool:
        """Whether the field, if it is unset, stands for a value that the writer's schema gives."""
        return self.written.default is not None and not (
            self.written.required or self.read.required
        )


@dataclass(eq=False, repr=False, slots=True)
class Match:
    """A writer's type and the reader's: their shared fields, and those that only one has."""

    writer: Type
    reader: Type
    readable: bool
    shared: list[FieldMatch] = field(default_factory=list)
    unseen: list[Field] = field(default_factory=list)
    added: list[Field] = field(default_factory=list)

    @property
    def reason(self) -> str:
        """Why it is not readable."""
        return f"the writer's {self.writer} cannot be read as {self.reader}"

    @property
    def is_retyped(self) -> bool:
        """Whether the two differ on the wire. Only wiretag reads one width as another."""
        return self.writer.wire != self.reader.wire

    @property
    def moved(self) -> str | None:
        """A field or symbol that the two give different numbers, so that neither can be trusted."""
        theirs = self.writer.ids
        return next((name for name, n in self.reader.ids.items() if theirs.get(name, n) != n), None)

    @property
    def is_union(self) -> bool:
        return "union" in (self.writer.kind, self.reader.kind)

    def parts(self) -> Iterator[tuple[str, "Match"]]:
        return ((each.read.name, each.match) for each in self.shared)

    def paths(self, chosen: Callable[["Match"], list[Field]]) -> tuple[str, ...]:
        return paths(self, Match.parts, lambda match: [each.name for each in chosen(match)])


class Matcher:
    """Makes one `Match` for each pair of types, so that recursive structs end."""

    def __init__(self) -> None:
        self._made: dict[tuple[Type, Type], Match] = {}

    def events(self, writer: Type, reader: Type) -> Match:
        """Names count here alone, since the name of a message's struct says what happened."""
        if writer.short_name != reader.short_name:
            return Match(writer, reader, readable=False)
        return self.match(writer, reader)

    def match(self, writer: Type, reader: Type) -> Match:
        match = self._made.get((writer, reader))
        if match is None:
            readable = writer.wire == reader.wire or {writer.kind, reader.kind} <= WIDTHS.keys()
            # Known before its fields are matched, since they may lead back to it.
            match = self._made[writer, reader] = Match(writer, reader, readable)
            if readable:
                self._pair_fields(match)
        return match

    def _pair_fields(self, match: Match) -> None:
        unfilled = dict(match.reader.fields)
        for written in match.writer.fields.values():
            if read := unfilled.pop(written.id, None):
                match.shared.append(FieldMatch(written, read, self.match(written.type, read.type)))
            else:
                match.unseen.append(written)
        match.added = list(unfilled.values())
