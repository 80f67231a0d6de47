"""Pairs each of the writer's cases with the reader's version of it, for reading and checking."""

from __future__ import annotations

from functools import cache, cached_property, lru_cache, partial
from random import Random
from typing import Any, NamedTuple

from wiretag.serdes.formats.json_schema.branch_index import (
    BranchIndex,
    ByTag,
    Likeness,
    are_tagged_apart,
    names_in,
)
from wiretag.serdes.formats.json_schema.model import NO_DEFAULT, Case, Key, Node
from wiretag.serdes.formats.json_schema.patterns import matches
from wiretag.serdes.values.pattern_samples import text_for


class Match(NamedTuple):
    """The writer's node and the reader's node for one place in a value."""

    writer: Node
    reader: Node


class CasePair(NamedTuple):
    """A writer's case and the reader's case that reads it, for values of one JSON type."""

    kind: str
    writer: Case
    reader: Case

    @property
    def declared(self) -> dict[str, None]:
        return self.writer.declared | self.reader.declared

    @property
    def patterns(self) -> list[str]:
        return list(dict.fromkeys(self.writer.patterns + self.reader.patterns))

    @property
    def keys(self) -> list[Key]:
        """At least one key for each of the rules that its parts can come under."""
        if self.kind == "array":
            return list(range(max(self.writer.prefix, self.reader.prefix) + 1))
        made_up = [key for pattern in self.patterns for key in keys_for(pattern)]
        return [*(self.declared | dict.fromkeys(made_up)), None]

    @property
    def changed(self) -> list[Key]:
        """The keys, less those whose rules are plainly the same."""
        written, read = self.writer.texts, self.reader.texts
        same = dict(written.items() & read.items())
        return [key for key in self.keys if key not in same]

    def step(self, key: Key) -> str:
        """How a path shows the key."""
        if isinstance(key, int):
            return f"[{key}]" if key < max(self.writer.prefix, self.reader.prefix) else "[]"
        declared = key in self.writer.declared or key in self.reader.declared
        return key if key is not None and declared else "[]"

    def made_up(self, key: Key) -> str:
        """A name for the key, which may be None."""
        names = map("other{}".format, ["", *range(len(self.declared) + 1)])
        return key if isinstance(key, str) else next(n for n in names if n not in self.declared)

    def part(self, key: Key) -> Match:
        return Match(self.writer.part(key), self.reader.part(key))

    def leaves_out(self, key: Key) -> bool:
        """Whether the writer may write the property, and the reader has no place for it."""
        closed = self.reader.part(key).is_nothing and key not in self.reader.required
        return closed and not self.writer.part(key).is_nothing

    @property
    def defaults(self) -> dict[str, Any]:
        defaults = {name: self.reader.part(name).default for name in self.reader.declared}
        return {name: each for name, each in defaults.items() if each is not NO_DEFAULT}


class Branches:
    """Pairs the writer's cases with the reader's, for one JSON type at one place."""

    def __init__(self, match: Match, kind: str) -> None:
        self.kind = kind
        self.written = match.writer.cases_of(kind)
        self.read = match.reader.cases_of(kind)
        self._best = cache(self._best_likeness)

    @cached_property
    def pairs(self) -> dict[Case, CasePair]:
        """By the writer's case. A new branch has none, lest it be cut down to an old one."""
        if len(self.written) == len(self.read) == 1:
            return {self.written[0]: CasePair(self.kind, self.written[0], self.read[0])}
        pairs, index = {}, BranchIndex(self.read, self.kind)
        for written in self.written if self.read else ():
            nearest = index.nearest(written, partial(_likeness, self.kind, written))
            if _likeness(self.kind, written, nearest)[:3] == self._best(nearest)[:3]:
                pairs[written] = CasePair(self.kind, written, nearest)
        return pairs

    @cached_property
    def options(self) -> list[CasePair]:
        """The ways in which a value can be read. The reader's own defaults have no writer."""
        if len(self.written) == len(self.read) == 1:
            return list(self.pairs.values())
        return [*self.pairs.values(), *map(self.alone, self.read)]

    @cached_property
    def by_tag(self) -> tuple[ByTag, ByTag]:
        return ByTag(self.written), ByTag(self.read)

    def alone(self, read: Case) -> CasePair:
        return CasePair(self.kind, read, read)

    def lacking(self, written: Case) -> str:
        name = " ".join([*sorted(written.labels)[:3], written.type_name(self.kind)])
        return f"the reader has no branch for the writer's {name:.200}"

    def is_stranger(self, written: Case) -> bool:
        """Whether its name says that it is none of the reader's, even if its values fit one."""
        return (
            self.kind == "object"
            and bool(self.read)
            and written not in self.pairs
            and all(len(written.labels & read.labels) < self._best(read)[1] for read in self.read)
        )

    def _best_likeness(self, read: Case) -> Likeness:
        likeness = partial(_likeness, self.kind, read=read)
        return likeness(self._written_index.nearest(read, likeness))

    @cached_property
    def _written_index(self) -> BranchIndex:
        return BranchIndex(self.written, self.kind)


@lru_cache(maxsize=1_000)
def keys_for(pattern: str) -> list[str]:
    random = Random(0)
    return [key for _ in range(4) if matches(pattern, key := text_for(pattern, random, matches))]


def _likeness(kind: str, written: Case, read: Case) -> Likeness:
    """The first three say which branch it is, and the others break ties."""
    ours, theirs = names_in(written, kind), names_in(read, kind)
    return (
        kind != "object" or not are_tagged_apart(written, read),
        len(written.labels & read.labels),
        len(ours & theirs) / len(ours | theirs) if ours or theirs else 1,
        written.members[-1:] == read.members[-1:],
        (written.kinds, written.type_name(kind)) == (read.kinds, read.type_name(kind)),
        written.required.keys() == read.required.keys(),
        read.listed is None,
    )
