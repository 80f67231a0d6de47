"""Builds the steps that turn what a writer wrote into what the reader expects."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from functools import cache, partial
from threading import Lock
from typing import Any

from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.formats.json_schema import steps
from wiretag.serdes.formats.json_schema.allowed_types import place_of
from wiretag.serdes.formats.json_schema.json_form import from_json
from wiretag.serdes.formats.json_schema.match import Branches, CasePair, Match, keys_for
from wiretag.serdes.formats.json_schema.model import NO_DEFAULT, Key, kind_of
from wiretag.serdes.formats.json_schema.steps import KEEP, LEAVE_OUT, Step
from wiretag.serdes.forwarding.equality import same
from wiretag.serdes.values import graphs

Site = Match | CasePair

_CONTAINERS = ("object", "array")


class Defaults(Enum):
    """Which properties get a default. A required one always does."""

    REQUIRED = auto()
    WRITERS = auto()
    """Those whose writer's default is not the reader's, for a class that fills in its own."""
    ALL = auto()


class Steps:
    """The steps for two schemas."""

    def __init__(self, root: Match, *, defaults: Defaults) -> None:
        self._root: Site = root
        self._filled = defaults
        self._branches = cache(Branches)
        self._start_at = cache(self._start)
        self._lock = Lock()  # Steps for keys that match a pattern are made while reading.
        self._busy: set[Site] = set()
        self._made: dict[CasePair, Step] = {}
        self.first = self._start_at(root)

    @property
    def unseen(self) -> tuple[str, ...]:
        return self._paths(lambda pair: filter(pair.leaves_out, pair.writer.declared))

    @property
    def defaulted(self) -> tuple[str, ...]:
        return self._paths(lambda pair: [n for n in pair.defaults if n not in pair.writer.declared])

    @property
    def may_leave_out_others(self) -> bool:
        """Whether a message can have unseen properties that its schema does not name."""
        pairs = (
            site for site in self._busy if isinstance(site, CasePair) and site.kind == "object"
        )
        return any(p.leaves_out(k) for p in pairs for k in p.keys if k not in p.writer.declared)

    def _start(self, match: Match) -> Step:
        with self._lock:
            self._busy |= graphs.leading_to(match, self._parts, self._has_work)
            return self._of_match(match)

    def _of_match(self, match: Match) -> Step:
        if match not in self._busy:
            return KEEP
        made = {pair: self._of_pair(pair) for pair in self._pairs(match)}
        busy = [pair for pair, step in made.items() if step is not KEEP]
        if len(busy) == 1 and self._branches(match, busy[0].kind).options == busy:
            return made[busy[0]]
        return steps.ChosenStep(partial(self._choose, match, made))

    def _of_pair(self, pair: CasePair) -> Step:
        if pair not in self._busy:
            return KEEP
        if pair not in self._made and pair.kind == "array":
            array = self._made[pair] = steps.ArrayStep()
            array.define([self._of_match(pair.part(key)) for key in pair.keys])
        elif pair not in self._made:
            self._made[pair] = step = steps.ObjectStep()
            unseen = set(filter(pair.leaves_out, pair.declared))
            inner = [name for name in pair.declared if pair.part(name) in self._busy]
            others = pair.patterns or pair.leaves_out(None) or pair.part(None) in self._busy
            step.define(
                unseen=unseen,
                defaults=self._defaults(pair),
                inner={name: self._of_match(pair.part(name)) for name in inner},
                known=pair.declared,
                other=partial(self._of_other, pair) if others else None,
            )
        return self._made[pair]

    def _of_other(self, pair: CasePair, key: Key) -> Step:
        return LEAVE_OUT if pair.leaves_out(key) else self._start_at(pair.part(key))

    def _choose(self, match: Match, made: dict[CasePair, Step], value: Any) -> Step:
        """A value is cut down to the reader's version of its branch only if it fits none whole."""
        branches = self._branches(match, kind_of(value))
        if len(branches.options) <= 1:
            return made[branches.options[0]] if branches.options else KEEP
        written, read = (side.cases_for(value) for side in branches.by_tag)
        if len(written) == 1 and (pair := branches.pairs.get(written[0])) and read == [pair.reader]:
            return made[pair]
        written = [] if match.writer is match.reader else [c for c in written if c.accepts(value)]
        if written and all(map(branches.is_stranger, written)):
            raise DecodeError(branches.lacking(written[0]))
        pairs = [branches.pairs[case] for case in written if case in branches.pairs]
        if fitting := [case for case in read if case.accepts(value)]:
            pairs = [pair for pair in pairs if pair.reader in fitting]
            read = fitting
        pairs = pairs or list(map(branches.alone, read))
        return made[max(pairs, key=lambda pair: pair.writer.nearness(value))]

    def _has_work(self, site: Site) -> bool:
        if isinstance(site, Match):
            objects = self._branches(site, "object")
            return any(map(objects.is_stranger, objects.written))
        return site.kind == "object" and (
            bool(self._defaults(site))
            or any(map(site.leaves_out, site.keys))
            or not all(map(keys_for, site.patterns))  # There is no telling.
        )

    def _defaults(self, pair: CasePair) -> dict[str, Any]:
        """A property that was left out means what its writer's schema says, if that says."""
        shared = (name for name in pair.reader.declared if name in pair.writer.declared)
        written = {name: pair.writer.part(name).default for name in shared}
        meant = {name: each for name, each in written.items() if each is not NO_DEFAULT}
        defaults = {}
        for name, default in (pair.defaults | meant).items():
            if pair.reader.part(name).is_nothing:
                continue
            is_writers = not same(default, pair.reader.part(name).default)
            if (
                self._filled is Defaults.ALL
                or (self._filled is Defaults.WRITERS and is_writers)
                or name in pair.reader.required
            ):
                with suppress(EncodeError):
                    defaults[name] = from_json(default, place_of(pair.reader.part(name)))
        return defaults

    def _pairs(self, match: Match) -> list[CasePair]:
        kinds = () if match.reader.is_anything else _CONTAINERS
        return [pair for kind in kinds for pair in self._branches(match, kind).options]

    def _parts(self, site: Site) -> Iterator[tuple[str, Site]]:
        if isinstance(site, Match):
            return (("", pair) for pair in self._pairs(site))
        return ((site.step(key), site.part(key)) for key in site.keys)

    def _paths(self, names: Callable[[CasePair], Iterable[str]]) -> tuple[str, ...]:
        def of(site: Site) -> Iterable[str]:
            return names(site) if isinstance(site, CasePair) and site.kind == "object" else ()

        def parts(site: Site) -> Iterable[tuple[str, Site]]:
            return (part for part in self._parts(site) if part[1] in self._busy)

        return graphs.paths(self._root, parts, of)
