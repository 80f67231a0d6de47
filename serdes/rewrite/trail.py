"""Traces each list and dict of an edited value back to the one that was read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING, Any

from wiretag.serdes.errors import EncodeError
from wiretag.serdes.rewrite.snapshot import Snapshot

if TYPE_CHECKING:
    from wiretag.serdes.rewrite.pairing import Pairing

CONTAINERS = (dict, list, tuple)


def untraceable() -> EncodeError:
    return EncodeError(
        "it cannot be told which part of the old message this was, so what this service cannot "
        "see of it has no place; use event.carry(old, new), or event.carry(None, new) if it is new"
    )


class Trail:
    """Serves one rewrite. Nothing is indexed unless something was moved or replaced."""

    def __init__(self, snapshot: Snapshot, edited: Any, pairing: Pairing, hidden: Any) -> None:
        self.marked = snapshot.marked
        self._snapshot = snapshot
        self._edited = edited
        self._root = pairing, snapshot.root, hidden
        self._guesses: dict[int, Any] = {}

    def held(self, was: Any) -> Any:
        """What a list or dict held when it was read."""
        return self._snapshot.held.get(id(was))

    def source(self, value: Any) -> Any:
        """The list or dict that `value` is, or was made from; else None."""
        known = self._snapshot.source(value)
        if known is not None or not isinstance(value, CONTAINERS):
            return known
        if id(value) not in self._guesses:
            self._guesses[id(value)] = self._guess(value)
        return self._guesses[id(value)]

    def origin(self, pairing: Pairing, value: Any, was: Any, hidden: Any) -> tuple[Any, Any]:
        """The `was` and `hidden` of `value`, given those of the place where it stands."""
        source = self.source(value)
        if source is not None:
            if source is was:
                return was, hidden
            if found := self._origins.get((pairing, id(source))):
                return found
            if self.is_marked(value):
                return None, None
        return (None, None) if self.is_taken(was) else (was, hidden)

    @property
    def is_cold(self) -> bool:
        """Whether the edited value shares nothing with the one that was read, as after a pickle."""
        return self.source(self._edited) is None

    def is_marked(self, value: Any) -> bool:
        """Whether its source is known, and no guess."""
        return self._snapshot.source(value) is not None

    def is_taken(self, was: Any) -> bool:
        """Whether anything in the edited value stands for this list or dict."""
        return isinstance(was, CONTAINERS) and id(was) in self._taken

    def _guess(self, value: Any) -> Any:
        """A copy shares its unchanged parts with the original, as the very same objects."""
        parts = (self.source(p) if isinstance(p, CONTAINERS) else p for p in _parts(value))
        votes = Counter(self._owners.get(id(part)) for part in parts)
        likely = [
            (count, owner)
            for owner, count in votes.most_common()
            if owner is not None and self._could_be_copy(value, owner, count)
        ]
        if len(likely) > 1 and likely[0][0] == likely[1][0] and isinstance(value, dict):
            return None
        return self._snapshot.sources[likely[0][1]] if likely else None

    def _could_be_copy(self, value: Any, owner: int, shared: int) -> bool:
        held = self._snapshot.held[owner]
        if isinstance(value, dict) != isinstance(held, dict):
            return False
        if isinstance(value, dict) and not value.keys() <= held.keys():
            return False
        # While the original is still there, a new item may just have borrowed a value from it.
        return owner not in self._present or 2 * shared > self._owned[owner]

    @cached_property
    def _owners(self) -> dict[int, int | None]:
        """For each object that was read at only one place, its container. Both are ids."""
        owners: dict[int, int | None] = {}
        for owner, held in self._snapshot.held.items():
            for part in filter(_is_distinctive, _parts(held)):
                owners[id(part)] = None if id(part) in owners else owner
        return owners

    @cached_property
    def _owned(self) -> Counter[int | None]:
        return Counter(self._owners.values())

    @cached_property
    def _containers(self) -> list[Any]:
        found, seen = [self._edited], set()
        for container in found:
            for part in _parts(container):
                if isinstance(part, CONTAINERS) and id(part) not in seen:
                    seen.add(id(part))
                    found.append(part)
        return found

    @cached_property
    def _present(self) -> set[int]:
        return {id(self._snapshot.source(each)) for each in self._containers}

    @cached_property
    def _taken(self) -> set[int]:
        return {id(self.source(each)) for each in self._containers}

    @cached_property
    def _origins(self) -> dict[tuple[Pairing, int], tuple[Any, Any]]:
        origins = {}
        places: list[tuple[Pairing | None, Any, Any]] = [self._root]
        for pairing, was, hidden in places:
            if pairing is not None and hidden is not None and isinstance(was, CONTAINERS):
                origins[pairing, id(was)] = was, hidden
                places += pairing.parts(was, hidden, self)
        return origins


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, CONTAINERS) else ()


def _is_distinctive(value: Any) -> bool:
    """False for the objects that Python shares between all who use that value."""
    if isinstance(value, str | bytes):
        return len(value) > 1
    if isinstance(value, int):
        return not -5 <= value <= 1024
    return value is not None and not isinstance(value, Enum)
