"""Notices an edit to a value that the user kept after its row had expired.

The user may keep just one list or record of a value, so each part is followed on its own. Lists and
dicts take no weak reference: only a count of references tells that a part is out of use.
"""

from collections.abc import Iterator, Mapping, MutableSequence
from dataclasses import dataclass
from sys import getrefcount
from typing import Any
from weakref import WeakValueDictionary

from wiretag.adapters import origins
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.forwarding import other_events
from wiretag.serdes.forwarding.equality import same
from wiretag.serdes.typed.json_schema.instance_parts import is_record, names_of

PARTS_PER_COMMIT = 1000
"""How many older parts a commit compares on average, so that keeping all is not quadratic."""
_SCALARS = {str, int, float, bool, bytes, type(None)}
_OWN_REFERENCES = 2
"""A `KeptPart`'s, and the argument of `getrefcount`."""


@dataclass(eq=False)
class KeptPart:
    """A list, dict or record, with what it held when its row expired or it was last saved."""

    part: Any
    contents: list[Any]
    column: str

    def is_edited(self) -> bool:
        return not same(_contents(self.part), self.contents)

    def is_in_use(self) -> bool:
        # Those two tables go by counts of references too, and would wait for this one.
        if getrefcount(self.part) > _OWN_REFERENCES:
            origins.release(id(self.part))
            other_events.release(id(self.part))
        return getrefcount(self.part) > _OWN_REFERENCES


_by_id: WeakValueDictionary[int, KeptPart] = WeakValueDictionary()
"""Of all sessions, since one may save what another has kept."""


def kept_parts(value: Any, column: str) -> list[KeptPart]:
    """Outermost first."""
    found = []
    for part, contents in _walk(value):
        found.append(kept := _by_id.setdefault(id(part), KeptPart(part, contents, column)))
        kept.contents = contents
    return found


def note_saved(value: Any) -> None:
    """Its edits so far have gone into a row."""
    for part, contents in _walk(value) if _by_id else ():
        if kept := _by_id.get(id(part)):
            kept.contents = contents


class KeptValues:
    """The parts of one session's expired values, for as long as they are in use."""

    def __init__(self) -> None:
        self.is_behind = False
        """Whether a commit has passed since they were last compared."""
        self._parts: dict[KeptPart, None] = {}
        self._allowance = 0
        self._sweep_at = PARTS_PER_COMMIT

    def add(self, parts: list[KeptPart]) -> None:
        if len(self._parts) > self._sweep_at:
            self.sweep()
        self._parts.update(dict.fromkeys(parts))
        self._allowance += 2 * len(parts)

    def edited_if_due(self) -> list[KeptPart]:
        """At the end of a transaction."""
        self._allowance += PARTS_PER_COMMIT
        self.is_behind = self._allowance < len(self._parts)
        edited = [] if self.is_behind else self.sweep()
        if not (self.is_behind or edited):
            self._allowance = 0
        return edited

    def sweep(self) -> list[KeptPart]:
        """Those that were edited. Letting go of an unused part frees the ones after it."""
        edited, pending = [], list(reversed(self._parts))
        while pending:
            if (kept := pending.pop()).is_edited():
                edited.append(kept)
            elif not kept.is_in_use():
                del self._parts[kept]
        # An unused part can outlast a few sweeps, so with doubling their number would run away.
        self._sweep_at = len(self._parts) * 9 // 8 + PARTS_PER_COMMIT
        return edited


def refuse(edited: list[KeptPart]) -> None:
    if edited:
        raise EncodeError(
            f"a value of {edited[0].column} was edited after its row had expired, as rows do at a "
            "commit, or had been loaded anew. The edit was not saved. To save it, assign the value "
            "to the row; or roll back, read the attribute again and edit that. For any other use, "
            "edit a copy.deepcopy() of it"
        )


def discard(edited: list[KeptPart]) -> None:
    for kept in edited:
        kept.contents = _contents(kept.part) or []


def _walk(value: Any) -> Iterator[tuple[Any, list[Any]]]:
    pending, seen = [value], set()
    for part in pending:
        if id(part) not in seen and (contents := _contents(part)) is not None:
            seen.add(id(part))
            pending += [each for each in contents if type(each) not in _SCALARS]
            yield part, contents


def _contents(part: Any) -> list[Any] | None:
    """What it holds directly. None for a scalar."""
    if isinstance(part, dict | Mapping):
        return [*part, *part.values()]
    if isinstance(part, list | tuple | set | frozenset | MutableSequence):
        return list(part)
    if is_record(cls := type(part)):
        names = (*names_of(cls).attributes.values(), "__pydantic_extra__")
        return [getattr(part, name, None) for name in names]
    if hasattr(part, "SerializePartialToString"):
        # Only the bytes show which fields are set. An empty message may contain itself for ever.
        data = part.SerializePartialToString(deterministic=True)
        return [data, *(getattr(part, each.name) for each in part.DESCRIPTOR.fields if data)]
    return None
