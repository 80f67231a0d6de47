"""Matches the items of an edited list or map with the items that were read."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from operator import is_
from typing import Any, NamedTuple

from wiretag.serdes.forwarding.equality import fingerprint, same
from wiretag.serdes.forwarding.errors import indistinguishable_scalars
from wiretag.serdes.forwarding.pairing import Pairing
from wiretag.serdes.forwarding.provenance import CONTAINERS, Provenance


class OldItem(NamedTuple):
    """An item as it was read, and the data that was hidden from the reader in it."""

    was: Any
    hidden: Any


NEW = OldItem(None, None)


def aligned(
    items: Sequence[Any], olds: list[OldItem], pairing: Pairing, provenance: Provenance
) -> list[OldItem]:
    """A position says nothing of a list or dict, so `Provenance` must find any that is NEW."""
    if len(items) == len(olds) and all(map(is_, items, [old.was for old in olds])):
        return olds
    parts = {id(old.was): old for old in olds if isinstance(old.was, dict | list)}
    old_scalars = [old for old in olds if id(old.was) not in parts]
    scalars = [item for item in items if not isinstance(item, CONTAINERS)]
    found = iter(_aligned_scalars(scalars, old_scalars, pairing, ordered=True))
    return [
        parts.get(id(provenance.source(item)), NEW) if isinstance(item, CONTAINERS) else next(found)
        for item in items
    ]


def renamed_scalars(
    entries: Mapping[Any, Any], olds: dict[Any, OldItem], pairing: Pairing
) -> dict[Any, OldItem]:
    """For the scalars under new keys, those under the keys that are gone."""
    gone = [old for key, old in olds.items() if key not in entries]
    gone = [old for old in gone if not isinstance(old.was, CONTAINERS)]
    new = {k: v for k, v in entries.items() if k not in olds and not isinstance(v, CONTAINERS)}
    found = _aligned_scalars(list(new.values()), gone, pairing, ordered=False)
    return dict(zip(new, found, strict=True))


def _aligned_scalars(
    items: list[Any], olds: list[OldItem], pairing: Pairing, *, ordered: bool
) -> list[OldItem]:
    """Equal scalars can differ in what was written, as when two symbols are read as one default."""
    if all(old.hidden is None for old in olds):
        return [NEW] * len(items)
    # An Avro reader gives a string of its own for each symbol that it reads as the default.
    symbols = {id(old.was): old for old in olds if type(old.was) is str}
    if all(id(item) in symbols for item in items) and all(
        old.hidden == symbols.get(id(old.was), old).hidden for old in olds
    ):
        return [symbols[id(item)] for item in items]
    if ordered and same(items[: len(olds)], [old.was for old in olds]):
        return olds + [NEW] * (len(items) - len(olds))
    groups = defaultdict[Hashable, tuple[list[int], list[int]]](lambda: ([], []))
    for side, values in enumerate((items, [old.was for old in olds])):
        for index, value in enumerate(values):
            groups[fingerprint(value), isinstance(value, bool)][side].append(index)
    places = {i: p for now, then in groups.values() for i, p in zip(now, then, strict=False)}
    in_order = ordered and sorted(places.values()) == [places[i] for i in sorted(places)]
    for now, then in groups.values():
        hidden = [olds[place].hidden for place in then]
        alike = len(now) <= len(then) and all(each == hidden[0] for each in hidden)
        is_certain = not now or alike or (in_order and len(now) == len(then))
        if not is_certain and any(map(pairing.hides, hidden)):
            raise indistinguishable_scalars()
    return [olds[places[index]] if index in places else NEW for index in range(len(items))]
