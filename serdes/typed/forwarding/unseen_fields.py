"""Gives flattened instances back the fields that their classes lack.

This comes before the format's own rewrite, and recognises moved and copied parts in the same way.
"""

from collections.abc import Iterable
from dataclasses import MISSING
from typing import Any, NamedTuple

from wiretag.serdes.errors import EncodeError
from wiretag.serdes.forwarding.container_pairings import ListPairing, Parts
from wiretag.serdes.forwarding.equality import same
from wiretag.serdes.forwarding.pairing import Pairing
from wiretag.serdes.forwarding.provenance import Provenance
from wiretag.serdes.typed.defaults import steady_default
from wiretag.serdes.typed.field_mapping import FieldMapping, Flattened
from wiretag.serdes.typed.flattening import flatten
from wiretag.serdes.typed.masked_fields import excluded_names
from wiretag.serdes.typed.origins import Origins
from wiretag.serdes.values.value_type import ValueType


class _Hidden(NamedTuple):
    """Of one record or map."""

    lacking: dict[str, Any]
    within: dict[Any, Any]


_NOTHING = _Hidden({}, {})


def restored(value: Any, value_type: ValueType, origins: Origins, records: list[Flattened]) -> Any:
    """`records` gets each instance that is in the value."""
    flat = flatten(value, value_type, origins, records)
    pairing = _AnyPart(origins, records)
    provenance = _InstanceProvenance(origins, flat, pairing)
    provenance.merged()
    # Only now, since the provenance must see the value as the handler left it.
    for record, fields in pairing.outcomes:
        record.clear()
        record.update(fields)
    for part, was in provenance.equal.values():
        origins.link(part, was)
    return flat


def _hidden(was: Any, origins: Origins) -> Any:
    """What the instances lack of it, or None."""
    held = origins.held.get(id(was))
    if isinstance(held, list):
        items = [_hidden(each, origins) for each in held]
        return items if any(items) else None
    if held is None:
        return None
    record = origins.records.get(id(was))
    known = record.written if record else held
    within = {key: part for key in held if key in known and (part := _hidden(held[key], origins))}
    lacking = {name: each for name, each in held.items() if name not in known}
    for name in excluded_names(record) if record and lacking else ():
        lacking.pop(name, None)
    return _Hidden(lacking, within) if lacking or within else None


class _AnyPart(Pairing):
    """Goes by what it meets, since a class has no tree of pairings."""

    def __init__(self, origins: Origins, flattened: Iterable[Flattened]) -> None:
        self.outcomes: list[tuple[dict[str, Any], dict[str, Any]]] = []
        self.mappings = {id(flat): mapping for flat, mapping, _, _ in flattened}
        self._origins = origins
        self._items = ListPairing(self)

    def merge(self, value: Any, was: Any, hidden: Any, provenance: Provenance) -> Any:
        if isinstance(value, list):
            if not isinstance(was, list):
                was = hidden = None
            self._items.merge(value, was, hidden, provenance)
        elif isinstance(value, dict):
            if not isinstance(was, dict) or not provenance.could_be(value, was):
                was = hidden = None
            self._merge_fields(value, *provenance.record(self, value, was, hidden), provenance)
        return value

    def _merge_fields(
        self, value: dict[Any, Any], was: Any, hidden: Any, provenance: Provenance
    ) -> None:
        mapping = self.mappings.get(id(value))
        held, (lacking, within) = provenance.held(was) or {}, hidden or _NOTHING
        for key, item in value.items():
            if isinstance(item, dict | list):
                try:
                    self.merge(item, held.get(key), within.get(key), provenance)
                except EncodeError as error:
                    raise (error.in_field(key) if mapping else error.in_entry()) from None
        if was is not None and (mapping or lacking):
            fields = lacking | (_without_unset(value, held, mapping) if mapping else value)
            self.outcomes.append((value, {k: fields[k] for k in held if k in fields} | fields))

    def parts(self, was: Any, hidden: Any, provenance: Provenance) -> Parts:
        if isinstance(was, list):
            return [("", self._items, was, hidden)]
        lacking, within = hidden or _NOTHING
        is_record = id(was) in self._origins.records
        return [
            (key if is_record else "[]", self, item, within.get(key))
            for key, item in (provenance.held(was) or {}).items()
            if key not in lacking and isinstance(item, dict | list)
        ]

    def hides(self, hidden: Any) -> bool:
        return isinstance(hidden, _Hidden) and bool(hidden.lacking)


class _InstanceProvenance(Provenance):
    """Compares a flattened instance with just that much of a record which its class has."""

    def __init__(self, origins: Origins, flat: Any, pairing: _AnyPart) -> None:
        super().__init__(origins, flat, pairing, _hidden(origins.root, origins))
        self._records, self._mappings = origins.records, pairing.mappings
        self._by_class = {each.record.cls: each for each in pairing.mappings.values()}

    def visible(self, record: Any, fields: dict[Any, Any]) -> dict[Any, Any]:
        read_as = self._records.get(id(record))
        mapping = self._by_class.get(read_as.cls) if read_as else self._mappings.get(id(record))
        if mapping is None:
            return fields
        # A field that was unset, and one that has the class's default, look the same.
        known = {k: v for k, v in fields.items() if k in mapping.record.fields and v is not None}
        return _without_unset(known, {}, mapping)

    def could_be(self, value: Any, was: Any) -> bool:
        mapping, read_as = self._mappings.get(id(value)), self._records.get(id(was))
        return not (mapping and read_as and mapping.has_rivals) or read_as.cls is mapping.record.cls

    def type_of(self, was: Any) -> object:
        return self._records.get(id(was))


def _without_unset(
    value: dict[str, Any], held: dict[str, Any], mapping: FieldMapping
) -> dict[str, Any]:
    """A field that the message left unset stays so, while it has the class's default."""
    fields = dict(value)
    for name, _, value_type, *_ in mapping.slots:
        unset = name not in held or (held[name] is None and not value_type.takes_none)
        if unset and name in mapping.optional and name in fields:
            member = mapping.record.written[name].member
            default = None if member.required else steady_default(member)
            if default is not MISSING and same(
                fields[name], flatten(default, value_type, as_held=True)
            ):
                del fields[name]
    return fields
