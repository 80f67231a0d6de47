"""Finds the properties that a writer declares and an open reader does not.

The handler gets them, but was written without them in mind. So `forward` guards them as it does
unseen ones.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any

from wiretag.serdes.formats.json_schema.match import Branches, CasePair, Match
from wiretag.serdes.forwarding.snapshot import Snapshot
from wiretag.serdes.schema_files import nesting_checked
from wiretag.serdes.values import graphs


class WithNewer(dict[str, Any]):
    """What is hidden of an object that has such properties."""

    names: list[str]


class NewerProperties:
    """Marks, in what a reader hid, the objects that have such properties."""

    @classmethod
    def of(cls, root: Match) -> NewerProperties | None:
        """None if there can be none."""
        if root.writer is root.reader:
            return None
        with nesting_checked():
            found = cls(root)
        return found if found._leading else None

    def __init__(self, root: Match) -> None:
        self._root = root
        self._branches = cache(Branches)
        self._names = cache(_newer_names)
        self._leading = graphs.leading_to(root, self._parts, self._has_some)

    def noted(self, snapshot: Snapshot, hidden: Any) -> Any:
        """`hidden`, with a `WithNewer` for each object that was read with some."""
        return self._noted(hidden, snapshot.root, self._root, snapshot)

    def _noted(self, hidden: Any, was: Any, match: Match, snapshot: Snapshot) -> Any:
        held = snapshot.held.get(id(was))
        is_written = hidden is None or isinstance(hidden, dict | list)  # and no reader's default
        if held is None or not is_written or match not in self._leading:
            return hidden
        pair = self._pair(match, was, snapshot)
        if pair is None:
            return hidden
        if isinstance(held, list):
            last = max(pair.writer.prefix, pair.reader.prefix)
            items = [
                self._noted(hidden and hidden[i], item, pair.part(min(i, last)), snapshot)
                for i, item in enumerate(held)
            ]
            return items if any(each is not None for each in items) else hidden
        newer, parts = self._names(pair), dict(hidden or dict.fromkeys(held))
        for key, item in held.items():
            if isinstance(item, dict | list) and key not in newer:
                parts[key] = self._noted(parts[key], item, pair.part(key), snapshot)
        names = [key for key in held if key in newer]
        # What an instance lacks is put back before this, and the rest is the class's own.
        if names and id(was) not in getattr(snapshot, "records", ()):
            parts = WithNewer(parts)
            parts.names = names
            return parts
        return parts if any(each is not None for each in parts.values()) else hidden

    def _pair(self, match: Match, was: Any, snapshot: Snapshot) -> CasePair | None:
        branches = self._branches(match, "array" if isinstance(was, list) else "object")
        cases = branches.written
        if len(cases) > 1:
            # As it was read it lacks what is unseen, so the writer's case may not accept it.
            value = _as_read(was, snapshot)
            cases = branches.by_tag[0].cases_for(value)
            cases = [each for each in cases if each.accepts(value)] or cases
            cases = sorted(cases, key=lambda each: each.nearness(value), reverse=True)
        return next((branches.pairs[each] for each in cases if each in branches.pairs), None)

    def _pairs(self, match: Match) -> list[CasePair]:
        kinds = () if match.writer.is_anything else ("object", "array")
        return [pair for kind in kinds for pair in self._branches(match, kind).pairs.values()]

    def _parts(self, match: Match) -> Iterator[tuple[str, Match]]:
        for pair in self._pairs(match):
            yield from (("", pair.part(key)) for key in pair.keys if key not in self._names(pair))

    def _has_some(self, match: Match) -> bool:
        return any(map(self._names, self._pairs(match)))


def _newer_names(pair: CasePair) -> frozenset[str]:
    names = pair.writer.declared.keys() - pair.reader.declared.keys() - pair.reader.required.keys()
    return frozenset(name for name in names if pair.kind == "object" and not pair.leaves_out(name))


def _as_read(was: Any, snapshot: Snapshot) -> Any:
    held = snapshot.held.get(id(was))
    if isinstance(held, dict):
        return {key: _as_read(item, snapshot) for key, item in held.items()}
    return was if held is None else [_as_read(item, snapshot) for item in held]
