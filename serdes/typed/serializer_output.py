"""Turns the JSON data that a class's own serializers gave into the plain value of a schema.

A part that they left alone is written from its attribute, so that it keeps its type, its branch of
a union and, for `forward`, its identity.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import MISSING, dataclass
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from wiretag.serdes.codec.branch import Branch
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.forwarding.equality import fingerprint, same
from wiretag.serdes.typed.field_mapping import FieldMapping, mapping_of
from wiretag.serdes.values.json_scalars import scalar_from_json
from wiretag.serdes.values.value_type import ANYTHING, ValueType

_FROM_TEXT = (date, datetime, time, UUID, Decimal)


@dataclass
class SerializerOutput:
    """Converts one instance's output.

    In its methods, `held` is what the instance has in the place of `data`, or MISSING.
    """

    flatten: Callable[..., Any]
    """Takes a value, its type and, for a whole field, the classes in its annotation."""

    def of_instance(self, instance: Any, mapping: FieldMapping, value_type: ValueType) -> Any:
        assert mapping.serializers is not None
        dump, attributes = mapping.serializers
        data = dump(instance)
        if not isinstance(data, dict) or not (
            value_type.records or value_type.entry or value_type.open
        ):
            return self._plain(data, MISSING, value_type)
        return self._record(data, instance, mapping, attributes)

    def _record(
        self,
        data: dict[str, Any],
        instance: Any,
        mapping: FieldMapping,
        dumped: frozenset[str] | None,
    ) -> dict[str, Any]:
        """`dumped` are the attributes that `data` answers for, or None for all."""
        fields, others = {}, dict(data)
        for name, attribute, value_type, omits, annotated in mapping.slots:
            held = getattr(instance, attribute)
            alias = mapping.record.written[name].member.name
            key = alias if alias in others else attribute
            try:
                if dumped is not None and attribute not in dumped:
                    item = held if held is omits else self.flatten(held, value_type, annotated)
                elif key in others:
                    item = self._plain(others.pop(key), held, value_type)
                elif held is None and value_type.takes_none and name not in mapping.optional:
                    item = None
                else:
                    continue
            except EncodeError as error:
                raise error.in_field(name) from None
            if item is not omits:
                fields[name] = item
        for each in mapping.record.computed.values():  # Those that the schema has no field for.
            others.pop(each.member.name, None)
        extras = instance.model_extra if mapping.has_extras else {}
        if dumped is not None:
            fields |= self.flatten(extras, ANYTHING)
        fields |= self._entries(others, extras, mapping.types, ANYTHING)
        return fields if mapping.branch is None else Branch(mapping.branch, fields)

    def _plain(self, data: Any, held: Any, value_type: ValueType) -> Any:
        if data is None:
            return None
        is_container = isinstance(data, dict | list)
        is_as_good = isinstance(held, Enum) or type(held) in value_type.classes
        if (is_container or is_as_good or not _takes(value_type, data)) and _is_json_of(held, data):
            return self.flatten(held, value_type)
        if isinstance(data, list):
            return value_type.listed_in(self._items(data, held, value_type.item or ANYTHING))
        return self._dict(data, held, value_type) if is_container else _scalar(data, value_type)

    def _items(self, data: list[Any], held: Any, value_type: ValueType) -> list[Any]:
        """They may have been sorted or filtered, so only its value says which item one was."""
        by_value = defaultdict[Hashable, dict[int, Any]](dict)
        for each in held if isinstance(held, list | tuple | set | frozenset) else ():
            by_value[fingerprint(_json_of(each))][id(each)] = each
        items: list[Any] = []
        for each in data:
            equal = by_value[fingerprint(each)].values()
            was = next(iter(equal)) if len(equal) == 1 else MISSING
            try:
                items.append(self._plain(each, was, value_type))
            except EncodeError as error:
                raise error.in_item(len(items)) from None
        return items

    def _dict(self, data: dict[str, Any], held: Any, value_type: ValueType) -> dict[Any, Any]:
        if (value_type.records or value_type.open) and (
            mapping := mapping_of(held.__class__, value_type)
        ):
            return self._record(data, held, mapping, None)
        held = held if isinstance(held, Mapping) else {}
        records = [each for each in value_type.records if data.keys() <= each.types.keys()]
        if value_type.labelled and len(records) + bool(value_type.entry) > 1:
            raise EncodeError("the class's own serializer gave a dict that fits several branches")
        if value_type.entry and not records:
            entries = self._entries(data, held, {}, value_type.entry)
            return {_key(key, value_type.key or ANYTHING): item for key, item in entries.items()}
        return self._entries(data, held, records[0].types if records else {}, ANYTHING)

    def _entries(
        self, data: dict[str, Any], held: Any, known: Mapping[str, ValueType], other: ValueType
    ) -> dict[str, Any]:
        entries = {}
        for key, item in data.items():
            try:
                entries[key] = self._plain(item, held.get(key, MISSING), known.get(key, other))
            except EncodeError as error:
                raise (error.in_field(key) if key in known else error.in_entry()) from None
        return entries


def _scalar(data: Any, value_type: ValueType) -> Any:
    """A format would take a bare number for a time in its own unit, or for an enum's number."""
    if _takes(value_type, data):
        return data
    if isinstance(data, str):
        for cls in (each for each in _FROM_TEXT if each in value_type.classes):
            with suppress(EncodeError):
                return scalar_from_json(data, cls)
    elif type(data) in (int, float) and Decimal in value_type.classes:
        return Decimal(repr(data))
    raise EncodeError(
        f"the class's own serializer gave a {type(data).__name__} that the schema cannot hold "
        "here. Have it return the field's own type, or give the serializer a schema that has this"
    )


def _key(text: str, value_type: ValueType) -> Any:
    """JSON has spelled every key as text."""
    if int in value_type.classes and text.removeprefix("-").isdecimal():
        return int(text)
    if bool in value_type.classes and text in ("true", "false"):
        return text == "true"
    return _scalar(text, value_type)


def _takes(value_type: ValueType, data: Any) -> bool:
    return (
        value_type.open
        or type(data) in value_type.classes
        or (type(data) is str and bool(value_type.enums))
        or (type(data) is int and float in value_type.classes)
    )


def _is_json_of(held: Any, data: Any) -> bool:
    return same(_json_of(held), data) or same(_json_of(held, by_alias=False), data)


def _json_of(held: Any, *, by_alias: bool = True) -> Any:
    """What pydantic gives for it where no field has a say, or MISSING."""
    if held is not MISSING:
        with suppress(ValueError):
            return sys.modules["pydantic_core"].to_jsonable_python(held, by_alias=by_alias)
    return MISSING
