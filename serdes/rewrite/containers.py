"""The pairings of lists, maps and unions."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from wiretag.serdes.codec.choice import Choice
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.rewrite.pairing import Leaf, Pairing
from wiretag.serdes.rewrite.raw import Raw
from wiretag.serdes.rewrite.trail import CONTAINERS, Trail, untraceable

Parts = Iterable[tuple[Pairing | None, Any, Any]]
AddStep = Callable[[EncodeError, Any], EncodeError]


@dataclass
class Unseen:
    """A hidden value, in a format that has no `Raw` for it."""

    value: Any


class Items(Pairing):
    """A list, whose items may have been moved, copied, added or removed."""

    def __init__(self, item: Pairing) -> None:
        self._item = item

    def merge(self, value: Any, was: Any, hidden: Any, trail: Trail) -> Any:
        if not isinstance(value, list | tuple):
            return value
        olds = self._olds(*trail.origin(self, value, was, hidden), trail)
        merged = []
        for item, old in zip(value, _line_up(value, olds, trail), strict=True):
            try:
                merged.append(self._item.merge(item, *old, trail))
            except EncodeError as error:
                raise error.in_item(len(merged)) from None
        return merged

    def parts(self, was: Any, hidden: Any, trail: Trail) -> Parts:
        return [(self._item, *old) for old in self._olds(was, hidden, trail)]

    def _olds(self, was: Any, hidden: Any, trail: Trail) -> list["Old"]:
        held = trail.held(was)
        if not isinstance(held, list) or hidden is None or len(held) != len(hidden):
            return []  # It is new, or a default that the message never had.
        return list(map(Old, held, hidden))


class Entries(Pairing):
    """A map. An entry keeps what was hidden under its key, unless it came from another."""

    def __init__(self, item: Pairing, at_key: AddStep = lambda e, _: e.in_entry()) -> None:
        self._item = item
        self._at_key = at_key

    def merge(self, value: Any, was: Any, hidden: Any, trail: Trail) -> Any:
        if not isinstance(value, Mapping):
            return value
        olds = self._olds(*trail.origin(self, value, was, hidden), trail)
        by_identity = {id(old.was): old for old in olds.values()}
        olds |= _renamed_symbols(value, olds, trail)
        merged = {}
        for key, item in value.items():
            old = olds.get(key, NEW)
            if old.was is not item and not isinstance(item, str):
                old = by_identity.get(id(item), old)
            try:
                merged[key] = self._item.merge(item, *old, trail)
            except EncodeError as error:
                raise self._at_key(error, key) from None
        return merged

    def parts(self, was: Any, hidden: Any, trail: Trail) -> Parts:
        return [(self._item, *old) for old in self._olds(was, hidden, trail).values()]

    def _olds(self, was: Any, hidden: Any, trail: Trail) -> dict[Any, "Old"]:
        held = trail.held(was)
        if not isinstance(held, dict) or hidden is None:
            return {}
        return {key: Old(item, hidden.get(key)) for key, item in held.items()}


class Option(NamedTuple):
    """A branch of the writer's that contains other values."""

    label: str | None
    """None where the writer's type is no union."""
    read_as: int
    pairing: Pairing | None


class Either(Pairing):
    """A union on either side. What is hidden is a scalar's `Raw`, or (option, hidden)."""

    def __init__(self, choice: Choice | None, scalars: Leaf, options: Sequence[Option]) -> None:
        self._choice = choice
        self._scalars = scalars
        self._options = options

    def merge(self, value: Any, was: Any, hidden: Any, trail: Trail) -> Any:
        if self._scalars.unchanged(value, hidden):
            return hidden
        read_as, bare = self._choice.choose(value) if self._choice else (0, value)
        able = [option for option in self._options if option.read_as == read_as]
        if not able:
            return self._scalars.merge(value, None, None, trail)
        was, hidden = trail.origin(self, bare, was, hidden)
        if isinstance(hidden, tuple) and self._options[hidden[0]] in able:
            option, hidden = self._options[hidden[0]], hidden[1]
        else:
            option, was, hidden = able[0], None, None
        if option.pairing is not None:
            bare = option.pairing.merge(bare, was, hidden, trail)
        return bare if option.label is None else (option.label, bare)

    def parts(self, was: Any, hidden: Any, trail: Trail) -> Parts:
        if not isinstance(hidden, tuple):
            return []
        return [(self._options[hidden[0]].pairing, was, hidden[1])]


class Old(NamedTuple):
    was: Any
    hidden: Any


NEW = Old(None, None)


def _renamed_symbols(
    entries: Mapping[Any, Any], olds: dict[Any, Old], trail: Trail
) -> dict[Any, Old]:
    """Equal symbols are one object, so they are traced only from a key that went to a new one."""
    gone = [old for key, old in olds.items() if key not in entries and isinstance(old.was, str)]
    if not gone:
        return {}
    new = {key: item for key, item in entries.items() if key not in olds and isinstance(item, str)}
    try:
        return dict(zip(new, _line_up(list(new.values()), gone, trail), strict=True))
    except EncodeError:
        raise untraceable() from None  # Its path has an index, which a map does not.


def _line_up(items: Sequence[Any], olds: list[Old], trail: Trail) -> list[Old]:
    """The old item that each item is: by its source, else by being equal to it."""
    if len(items) == len(olds) and all(i is old.was for i, old in zip(items, olds, strict=True)):
        return olds
    found = [NEW] * len(items)
    unmatched, unclaimed = dict(enumerate(items)), dict(enumerate(olds))

    def pair_up(item_key: Callable[[Any], Hashable], old_key: Callable[[Any], Hashable]) -> None:
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for index, item in unmatched.items():
            groups[item_key(item)][0].append(index)
        for place, old in unclaimed.items():
            groups[old_key(old.was)][1].append(place)
        for indexes, places in groups.values():
            alike = all(olds[place].hidden == olds[places[0]].hidden for place in places)
            if 0 < len(indexes) < len(places) and not alike:
                raise untraceable().in_item(indexes[0])
            for index, place in zip(indexes, places, strict=False):
                found[index] = unclaimed.pop(place)
                del unmatched[index]

    pair_up(lambda item: id(item if (source := trail.source(item)) is None else source), id)
    # Those that came from another list, or went to one, are traced by their own pairing.
    unmatched = {index: item for index, item in unmatched.items() if trail.source(item) is None}
    unclaimed = {place: old for place, old in unclaimed.items() if not trail.is_taken(old.was)}
    if unmatched and unclaimed:
        pair_up(repr, repr)
    if unmatched and unclaimed:
        _refuse_possible_copies(items, unmatched, unclaimed.values(), len(olds), trail)
    return found


def _refuse_possible_copies(
    items: Sequence[Any], new: dict[int, Any], removed: Iterable[Old], count: int, trail: Trail
) -> None:
    """An item that was rebuilt with a change bears no mark, and may look just like a new one."""
    olds = [old for old in removed if isinstance(old.was, CONTAINERS)]
    if trail.marked:
        olds = [old for old in olds if _holds_data(old.hidden)]
        kept = [each for index, each in enumerate(items) if index not in new]
        marks = [trail.is_marked(each) for each in kept if isinstance(each, CONTAINERS)]
        rebuilt = trail.is_cold or not all(marks)
        if marks and not rebuilt:
            return  # The handler passes on its items as they are, so these are new.
    else:
        rebuilt = len(new) == len(items) == count
    fields = {field for old in olds for field in _telling_fields(old.was)}
    for index, item in new.items():
        replaces_one = rebuilt and olds and isinstance(item, CONTAINERS)
        if replaces_one or not fields.isdisjoint(_telling_fields(item)):
            raise untraceable().in_item(index)


def _holds_data(hidden: Any) -> bool:
    if isinstance(hidden, CONTAINERS):
        return any(map(_holds_data, hidden.values() if isinstance(hidden, dict) else hidden))
    return isinstance(hidden, Unseen) or (isinstance(hidden, Raw) and bool(hidden.data))


def _telling_fields(value: Any) -> list[tuple[Any, str]]:
    parts = value.items() if isinstance(value, dict) else ()
    return [(name, repr(part)) for name, part in parts if part]
