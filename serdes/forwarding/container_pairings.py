"""The pairings of lists, maps and unions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from wiretag.serdes.codec.choice import Choice
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.forwarding.item_alignment import NEW, OldItem, aligned, renamed_scalars
from wiretag.serdes.forwarding.pairing import Pairing, ScalarPairing
from wiretag.serdes.forwarding.provenance import Provenance

Parts = Iterable[tuple[str, Pairing | None, Any, Any]]
AddStep = Callable[[EncodeError, Any], EncodeError]


@dataclass
class Unseen:
    """A hidden value, in a format that has no `Raw` for it."""

    value: Any


class ListPairing(Pairing):
    """A list, whose items may have been moved, copied, added or removed."""

    def __init__(self, item: Pairing) -> None:
        self._item = item

    def merge(self, value: Any, was: Any, hidden: Any, provenance: Provenance) -> Any:
        if not isinstance(value, list | tuple):
            return value
        olds = self._olds(*provenance.collection(self, value, was, hidden), provenance)
        merged = []
        for item, old in zip(value, aligned(value, olds, self._item, provenance), strict=True):
            try:
                merged.append(self._item.merge(item, *old, provenance))
            except EncodeError as error:
                raise error.in_item(len(merged)) from None
        return merged

    def parts(self, was: Any, hidden: Any, provenance: Provenance) -> Parts:
        olds = self._olds(was, hidden, provenance)
        return [(f"[{index}]", self._item, *old) for index, old in enumerate(olds)]

    def _olds(self, was: Any, hidden: Any, provenance: Provenance) -> list[OldItem]:
        held = provenance.held(was)
        if not isinstance(held, list):
            return []
        if hidden is None or len(held) != len(hidden):  # as in a default that the message never had
            return [OldItem(item, None) for item in held]
        return list(map(OldItem, held, hidden))


class MapPairing(Pairing):
    """A map. A scalar keeps its hidden data under its key, or under the key that it moved to."""

    def __init__(self, item: Pairing, at_key: AddStep = lambda e, _: e.in_entry()) -> None:
        self._item = item
        self._at_key = at_key

    def merge(self, value: Any, was: Any, hidden: Any, provenance: Provenance) -> Any:
        if not isinstance(value, Mapping):
            return value
        return self.merge_entries(
            value, *provenance.collection(self, value, was, hidden), provenance
        )

    def merge_entries(
        self, value: Mapping[Any, Any], was: Any, hidden: Any, provenance: Provenance
    ) -> dict[Any, Any]:
        """`merge`, once it is known that `value` stands for `was`."""
        olds = self._olds(was, hidden, provenance)
        if not olds.keys() <= value.keys():
            olds |= renamed_scalars(value, olds, self._item)
        merged = {}
        for key, item in value.items():
            try:
                merged[key] = self._item.merge(item, *olds.get(key, NEW), provenance)
            except EncodeError as error:
                raise self._at_key(error, key) from None
        return merged

    def parts(self, was: Any, hidden: Any, provenance: Provenance) -> Parts:
        return [
            (self._step(key) if isinstance(old.was, dict | list) else "", self._item, *old)
            for key, old in self._olds(was, hidden, provenance).items()
        ]

    def _step(self, key: Any) -> str:
        return self._at_key(EncodeError(""), key).path

    def _olds(self, was: Any, hidden: Any, provenance: Provenance) -> dict[Any, OldItem]:
        held = provenance.held(was)
        if not isinstance(held, dict):
            return {}
        return {
            key: OldItem(item, hidden.get(key) if hidden else None) for key, item in held.items()
        }


class BranchPairing(NamedTuple):
    """A branch of the writer's union that is a record, a list or a map."""

    label: str | None
    """None where the writer's type is no union."""
    read_as: int
    pairing: Pairing | None


class UnionPairing(Pairing):
    """A union in either schema. Its hidden data is a scalar's `Raw`, or (branch, hidden)."""

    def __init__(
        self, choice: Choice | None, scalars: ScalarPairing, options: Sequence[BranchPairing]
    ) -> None:
        self._choice = choice
        self._scalars = scalars
        self._options = options

    def merge(self, value: Any, was: Any, hidden: Any, provenance: Provenance) -> Any:
        if self._scalars.unchanged(value, hidden):
            return hidden
        read_as, bare = self._choice.choose(value) if self._choice else (0, value)
        able = [option for option in self._options if option.read_as == read_as]
        if not able:
            return self._scalars.merge(value, None, None, provenance)
        if len(able) > 1:  # Then the branch itself is unseen.
            identify = (
                provenance.collection if isinstance(bare, list | tuple) else provenance.record
            )
            was, hidden = identify(self, bare, was, hidden)
        if isinstance(hidden, tuple) and self._options[hidden[0]] in able:
            option, hidden = self._options[hidden[0]], hidden[1]
        else:
            option, was, hidden = able[0], None, None
        if option.pairing is not None:
            bare = option.pairing.merge(bare, was, hidden, provenance)
        return bare if option.label is None else (option.label, bare)

    def parts(self, was: Any, hidden: Any, provenance: Provenance) -> Parts:
        if not isinstance(hidden, tuple):
            return []
        return [("", self._options[hidden[0]].pairing, was, hidden[1])]

    def hides(self, hidden: Any) -> bool:
        if not isinstance(hidden, tuple):
            return self._scalars.hides(hidden)
        read_as = self._options[hidden[0]].read_as
        return sum(option.read_as == read_as for option in self._options) > 1
