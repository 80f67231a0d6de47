"""Decides which part of the old message each list and dict of an edited value is.

A part is recognised if it is the same object, a marked copy, the subject of `event.carry`, or equal
to exactly one removed part. Any other part is new, and `merged` refuses the event if a new part
could be a removed one, rebuilt, whose unseen data would be lost.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from wiretag.serdes.codec.branch import Branch
from wiretag.serdes.errors import join_path
from wiretag.serdes.forwarding.equality import fingerprint, same
from wiretag.serdes.forwarding.errors import (
    UnrecognisedPart,
    left_out_of_a_copy,
    possibly_rebuilt,
)
from wiretag.serdes.forwarding.snapshot import DECLARED_NEW, Snapshot

CONTAINERS = (dict, list, tuple, Mapping)


class Merger(Protocol):
    """What this module needs of a `Pairing`, which calls back into it."""

    def merge(self, value: Any, was: Any, hidden: Any, provenance: Provenance) -> Any: ...
    def parts(
        self, was: Any, hidden: Any, provenance: Provenance
    ) -> Iterable[tuple[str, Merger | None, Any, Any]]: ...
    def hides(self, hidden: Any) -> bool: ...


class OldPart(NamedTuple):
    """A list or dict as it was read, with its hidden data and its path."""

    pairing: Merger
    was: Any
    hidden: Any
    path: str


class _LookAlikes:
    """Removed parts of one type that this reader sees as equal."""

    def __init__(self, first: OldPart) -> None:
        self.first = first
        self.count = 1
        self.unclaimed = deque([first])
        self.hide_the_same = True

    def add(self, other: OldPart) -> None:
        self.count += 1
        self.unclaimed.append(other)
        self.hide_the_same &= other.hidden == self.first.hidden


class Provenance:
    """Identifies the parts of one edited value. It indexes nothing unless a part was moved."""

    def __init__(self, snapshot: Snapshot, edited: Any, pairing: Merger, hidden: Any) -> None:
        self.equal: dict[int, tuple[Any, Any]] = {}
        """By id, each part that was recognised by its value, and the part that it equals."""
        self._snapshot = snapshot
        self._edited = edited
        self._root = OldPart(pairing, snapshot.root, hidden, "")
        self._kept: set[tuple[Merger, int]] = set()
        self._new: list[tuple[Merger, Any]] = []
        self._within_new: set[int] = set()
        self._known_by_place: list[tuple[Any, Any]] = []
        self._refused: tuple[Any, UnrecognisedPart] | None = None
        self._as_read: dict[int, Any] = {}

    def merged(self) -> Any:
        """The edited value with all that was hidden."""
        pairing, was, hidden, _ = self._root
        merged = pairing.merge(self._edited, was, hidden, self)
        if self._new and (refused := next(self._refusals(), None)):
            # The error gets its path as any other does, on its way out through the pairings.
            self._refused = refused
            pairing.merge(self._edited, was, hidden, self)
            raise refused[1]
        return merged

    def held(self, was: Any) -> Any:
        """What a list or dict held when it was read."""
        return self._snapshot.held.get(id(was))

    def source(self, value: Any) -> Any:
        """The list or dict that `value` is known to stand for, DECLARED_NEW, or None."""
        known = self._snapshot.source(value)
        if known is None and id(value) in self.equal:
            return self.equal[id(value)][1]
        return DECLARED_NEW if known is None and id(value) in self._within_new else known

    def record(self, pairing: Merger, value: Any, was: Any, hidden: Any) -> tuple[Any, Any]:
        """The `was` and `hidden` of a record, given those of the place where it stands."""
        if was is not None and self._snapshot.source(value) is was:
            self._kept.add((pairing, id(was)))
            return was, hidden
        return self._identify(pairing, value, was, hidden, by_place=was is self._root.was)

    def collection(self, pairing: Merger, value: Any, was: Any, hidden: Any) -> tuple[Any, Any]:
        """The same for a list or map. It has no fields, so its place is enough to know it by."""
        if was is not None and self._snapshot.source(value) is was:
            self._kept.add((pairing, id(was)))
            return was, hidden
        by_place = was is not None and id(was) not in self._present
        return self._identify(pairing, value, was, hidden, by_place=by_place)

    def completed(self, value: Mapping[Any, Any], was: Any, names: Iterable[str]) -> Any:
        """`value` with those of `was`'s entries that the handler saw, but may know nothing of.

        It removed one on purpose only if the very dict that had it now lacks it.
        """
        lacked = (self._snapshot.carried or {}).get(id(value))
        if lacked is None:
            lacked = {} if id(value) in self._snapshot.sources else was
        missing = {name: lacked[name] for name in names if name in lacked and name not in value}
        if missing and lacked is was and self._snapshot.source(value) is not None:
            raise left_out_of_a_copy(next(iter(missing)))
        return {**value, **missing} if missing else value

    def visible(self, record: Any, fields: dict[Any, Any]) -> dict[Any, Any]:
        """Those of a record's fields by which it equals another."""
        return fields

    def could_be(self, value: Any, was: Any) -> bool:
        """False for two parts of different types, where one pairing serves several."""
        return True

    def type_of(self, was: Any) -> object:
        """All that `could_be` asks of an old part."""
        return None

    def _identify(
        self, pairing: Merger, value: Any, was: Any, hidden: Any, *, by_place: bool
    ) -> tuple[Any, Any]:
        source = self.source(value)
        if source is DECLARED_NEW:
            if id(value) not in self._within_new:
                self._within_new.update(id(part) for part, _ in _walk(value))
            return None, None
        found = None if source is None else self._originals.get((pairing, id(source)))
        if found is not None and not self.could_be(value, found.was):
            found = None
        if found is None and by_place and was is not None:
            found = self._in_place(OldPart(pairing, was, hidden, ""), value)
        if found is None and source is None:
            found = self._equal_to(pairing, value)
        if found is not None:
            self._kept.add((pairing, id(found.was)))
            return found.was, found.hidden
        if self._refused is not None and self._refused[0] is value:
            raise self._refused[1]
        self._new.append((pairing, value))
        return None, None

    def _in_place(self, place: OldPart, value: Any) -> OldPart | None:
        if not self.could_be(value, place.was):
            return None
        self._known_by_place.append((value, place.was))
        if place.was is not self._root.was and self._hides(place):
            # It may be a copy of another list, whose symbols only look like this one's.
            equal = self._removed_and_equal(place.pairing, value)
            if [each.count for each in equal] == [1]:
                return equal[0].first
        return place

    def _equal_to(self, pairing: Merger, value: Any) -> OldPart | None:
        equal = self._removed_and_equal(pairing, value)
        if [each.count for each in equal] == [1]:
            self._link_equal(value, equal[0].first.was)
            return equal[0].first
        # Look-alikes are told apart by their positions, within a whole that did not change.
        while equal and self._known_by_place:
            whole, was = self._known_by_place.pop()
            if same(self._now(whole), self._then(was)):
                self._link_equal(whole, was)
        if id(value) in self.equal:
            return self._originals.get((pairing, id(self.source(value))))
        if not all(e.hide_the_same and e.first.hidden == equal[0].first.hidden for e in equal):
            return None
        for alike in equal:
            while alike.unclaimed:
                if self._is_dropped(old := alike.unclaimed.popleft()):
                    return old
        return equal[0].first if equal else None

    def _removed_and_equal(self, pairing: Merger, value: Any) -> list[_LookAlikes]:
        if pairing not in self._removed:
            return []
        now = self._now(value)
        return [
            each
            for each in self._removed[pairing].get(fingerprint(now), ())
            if same(now, self._then(each.first.was)) and self.could_be(value, each.first.was)
        ]

    def _link_equal(self, value: Any, was: Any) -> None:
        held = self.held(was)
        if held is None or self._snapshot.source(value) is not None or id(was) in self._present:
            return
        self.equal.setdefault(id(value), (value, was))
        for key, part in held.items() if isinstance(held, dict) else enumerate(held):
            if isinstance(held, list) or key in value:
                self._link_equal(value[key], part)

    def _refusals(self) -> Iterator[tuple[Any, UnrecognisedPart]]:
        # One that was matched by value counts too, since an edit can make a part equal another.
        matched = {id(was) for _, was in self.equal.values()}
        gone = defaultdict[Merger, list[OldPart]](list)
        for key, each in self._originals.items():
            if key not in self._kept or id(each.was) in matched:
                gone[each.pairing].append(each)
        lossy = {
            pairing
            for pairing, olds in gone.items()
            if any(map(self._hides, olds)) and any(map(self._is_dropped, olds))
        }
        for pairing, value in self._new:
            if pairing in lossy:
                olds = [each for each in gone[pairing] if self._may_be_rebuilt(value, each.was)]
                dropped = list(filter(self._is_dropped, olds))
                if dropped and any(map(self._hides, olds)):
                    old = next(filter(self._hides, dropped), dropped[0])
                    yield value, possibly_rebuilt(old.path)

    def _is_dropped(self, old: OldPart) -> bool:
        return (old.pairing, id(old.was)) not in self._kept

    def _may_be_rebuilt(self, value: Any, was: Any) -> bool:
        """Whether it stands in the old part's field or list, or has its fields elsewhere."""
        if isinstance(value, Mapping) != isinstance(was, dict) or not self.could_be(value, was):
            return False
        if self._places_now.get(id(value)) == self._places_then.get(id(was)):
            return True
        if not isinstance(was, dict):
            return False
        now, then = set(value), set(self.held(was))
        return bool(now and then) and (now <= then or then <= now)

    def _hides(self, old: OldPart) -> bool:
        """Whether anything is unseen of it or of its scalars. Other parts answer for themselves."""
        return old.pairing.hides(old.hidden) or any(
            self._hides(OldPart(pairing, was, hidden, ""))
            for _, pairing, was, hidden in old.pairing.parts(old.was, old.hidden, self)
            if pairing is not None and not isinstance(was, dict | list)
        )

    def _now(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return _like(value, self.visible(value, {k: self._now(v) for k, v in value.items()}))
        return list(map(self._now, value)) if isinstance(value, list | tuple) else value

    def _then(self, was: Any) -> Any:
        """A part as it was read, whatever has been done to it since."""
        if (held := self.held(was)) is None:
            return was
        if id(was) not in self._as_read:
            self._as_read[id(was)] = (
                list(map(self._then, held))
                if isinstance(held, list)
                else _like(was, self.visible(was, {k: self._then(v) for k, v in held.items()}))
            )
        return self._as_read[id(was)]

    @cached_property
    def _present(self) -> set[int]:
        return {id(self._snapshot.source(part)) for part, _ in _walk(self._edited)}

    @cached_property
    def _places_now(self) -> dict[int, tuple[Any, ...]]:
        return {id(part): place for part, place in _walk(self._edited)}

    @cached_property
    def _places_then(self) -> dict[int, tuple[Any, ...]]:
        return {id(part): place for part, place in _walk(self._root.was, self._snapshot.held)}

    @cached_property
    def _originals(self) -> dict[tuple[Merger, int], OldPart]:
        places = [self._root] if isinstance(self._root.was, dict | list) else []
        for pairing, was, hidden, path in places:
            places += [
                OldPart(inner, part, its_hidden, join_path(path, step))
                for step, inner, part, its_hidden in pairing.parts(was, hidden, self)
                if inner is not None and isinstance(part, dict | list)
            ]
        return {(each.pairing, id(each.was)): each for each in places}

    @cached_property
    def _removed(self) -> dict[Merger, dict[Hashable, list[_LookAlikes]]]:
        """By their values."""
        removed: dict[Merger, dict[Hashable, list[_LookAlikes]]] = {}
        for old in self._originals.values():
            if id(old.was) not in self._present and old.was is not self._root.was:
                by_value = removed.setdefault(old.pairing, {})
                self._group(old, by_value.setdefault(fingerprint(self._then(old.was)), []))
        return removed

    def _group(self, old: OldPart, groups: list[_LookAlikes]) -> None:
        for group in groups:
            one, other = old.was, group.first.was
            if self.type_of(one) is self.type_of(other) and same(*map(self._then, (one, other))):
                return group.add(old)
        return groups.append(_LookAlikes(old))


def _walk(root: Any, held: Mapping[int, Any] | None = None) -> list[tuple[Any, tuple[Any, ...]]]:
    """Each container once, with the keys that lead to it. The items of a list share one place."""
    found: list[tuple[Any, tuple[Any, ...]]] = [(root, ())] if isinstance(root, CONTAINERS) else []
    seen = {id(root)}
    for container, place in found:
        parts = container if held is None else held.get(id(container), ())
        is_keyed = not isinstance(parts, list | tuple)
        for key, part in parts.items() if is_keyed else enumerate(parts):
            if isinstance(part, CONTAINERS) and id(part) not in seen:
                seen.add(id(part))
                found.append((part, (*place, key) if is_keyed else place))
    return found


def _like(record: Any, fields: dict[Any, Any]) -> dict[Any, Any]:
    return Branch(record.branch, fields) if isinstance(record, Branch) else fields
