"""Gives flattened instances back the fields that their classes lack.

This comes before the format's own rewrite, and follows moved and copied items in the same way.
"""

from collections.abc import Iterable
from dataclasses import MISSING
from typing import Any, NamedTuple

from wiretag.serdes.errors import EncodeError
from wiretag.serdes.rewrite.containers import Entries, Items, Parts
from wiretag.serdes.rewrite.pairing import Pairing, same
from wiretag.serdes.rewrite.trail import Trail
from wiretag.serdes.typed.defaults import steady_default
from wiretag.serdes.typed.flattening import flatten
from wiretag.serdes.typed.layouts import Layout
from wiretag.serdes.typed.origins import Origins
from wiretag.serdes.typed.outline import Outline


class _Hidden(NamedTuple):
    """Of one record."""

    lacking: dict[str, Any]
    within: dict[str, Any]


def restored(value: Any, outline: Outline, origins: Origins) -> Any:
    records: list[tuple[dict[str, Any], Layout]] = []
    flat = flatten(value, outline, origins, records)
    root, hidden = _AnyPart(origins, records), _hidden(origins.root, origins)
    root.merge(flat, origins.root, hidden, Trail(origins, flat, root, hidden))
    # Only now, since the trail must see the value as the handler left it.
    for record, fields in root.records.outcomes:
        record.clear()
        record.update(fields)
    return flat


def _hidden(was: Any, origins: Origins) -> Any:
    """What the instances lack of it, or None."""
    held = origins.held.get(id(was))
    if isinstance(held, list):
        items = [_hidden(each, origins) for each in held]
        return items if any(items) else None
    if held is None:
        return None
    known = origins.records[id(was)].fields if id(was) in origins.records else held
    within = {key: part for key in held if key in known and (part := _hidden(held[key], origins))}
    if known is held:
        return within or None
    lacking = {name: each for name, each in held.items() if name not in known}
    return _Hidden(lacking, within) if lacking or within else None


class _AnyPart(Pairing):
    """Goes by what it meets, since a class has no tree of pairings."""

    def __init__(self, origins: Origins, flattened: Iterable[tuple[Any, Layout]]) -> None:
        self.records = _Records(self, origins, {id(flat): layout for flat, layout in flattened})
        self._items, self._entries = Items(self), Entries(self)

    def merge(self, value: Any, was: Any, hidden: Any, trail: Trail) -> Any:
        if (pairing := self._pairing(value)) is not self._pairing(was):
            was = hidden = None
        return pairing.merge(value, was, hidden, trail) if pairing else value

    def parts(self, was: Any, hidden: Any, trail: Trail) -> Parts:
        return [(self._pairing(was), was, hidden)]

    def _pairing(self, value: Any) -> Pairing | None:
        if isinstance(value, dict):
            return self.records if self.records.has(value) else self._entries
        return self._items if isinstance(value, list) else None


class _Records(Pairing):
    def __init__(self, part: Pairing, origins: Origins, layouts: dict[int, Layout]) -> None:
        self.outcomes: list[tuple[dict[str, Any], dict[str, Any]]] = []
        self._part, self._origins, self._layouts = part, origins, layouts

    def has(self, value: dict[str, Any]) -> bool:
        return id(value) in self._layouts or id(value) in self._origins.records

    def merge(self, value: Any, was: Any, hidden: Any, trail: Trail) -> Any:
        layout = self._layouts[id(value)]
        was, hidden = trail.origin(self, value, was, hidden)
        was = trail.source(value) if was is None else was
        read_as = self._origins.records.get(id(was))
        if read_as is None or (layout.has_rivals and read_as.cls is not layout.record.cls):
            was = hidden = None
        held, (lacking, within) = trail.held(was) or {}, hidden or ({}, {})
        for name, item in value.items():
            try:
                self._part.merge(item, held.get(name), within.get(name), trail)
            except EncodeError as error:
                raise error.in_field(name) from None
        if was is not None:
            fields = lacking | _without_unset(value, held, layout)
            self.outcomes.append((value, {k: fields[k] for k in held if k in fields} | fields))
        return value

    def parts(self, was: Any, hidden: Any, trail: Trail) -> Parts:
        return [(self._part, trail.held(was)[name], each) for name, each in hidden.within.items()]


def _without_unset(value: dict[str, Any], held: dict[str, Any], layout: Layout) -> dict[str, Any]:
    """A field that the message left unset stays so, while it has the class's default."""
    fields = dict(value)
    for name, _, outline, _ in layout.slots:
        unset = name not in held or (held[name] is None and not outline.takes_none)
        if unset and name in layout.optional and name in fields:
            member = layout.record.fields[name].member
            default = None if member.required else steady_default(member)
            if default is not MISSING and same(fields[name], flatten(default, outline)):
                del fields[name]
    return fields
