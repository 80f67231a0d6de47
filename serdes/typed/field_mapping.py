"""Works out which attribute of a class is written to which field of a schema."""

from collections.abc import Mapping
from dataclasses import MISSING
from functools import lru_cache
from typing import Any, NamedTuple

from wiretag.serdes.errors import EncodeError
from wiretag.serdes.typed.class_fields import Member, is_named_tuple
from wiretag.serdes.typed.own_serializers import OwnSerializers, own_serializers
from wiretag.serdes.typed.shapes import (
    ClassField,
    ClassShape,
    has_integer_keys,
    options_within,
    records_within,
)
from wiretag.serdes.typed.tags import undeclared_tags
from wiretag.serdes.typed.type_hints import record_of
from wiretag.serdes.typed.type_lookup import named_after
from wiretag.serdes.values.value_type import ANYTHING, RecordType, ValueType


class MappedField(NamedTuple):
    """A schema's field, and the attribute that it is written from."""

    name: str
    attribute: str
    value_type: ValueType
    omits: object
    """The value for which the field is left out."""
    annotated: frozenset[type]
    """The classes in a pydantic field's annotation. pydantic sends only their fields."""


class FieldMapping(NamedTuple):
    """How the instances of one class become the dict of one record type."""

    record: ClassShape
    slots: tuple[MappedField, ...]
    branch: str | None
    """The name that its dict must bear."""
    optional: frozenset[str]
    has_rivals: bool
    """Whether a record of another type can stand in the same place."""
    has_extras: bool
    types: Mapping[str, ValueType]
    """Of all the fields that the schema declares."""
    serializers: OwnSerializers | None
    integer_keyed: frozenset[str]
    """The fields whose annotations have a dict with `int` keys, which may be written as text."""
    undeclared_tags: list[str]
    is_simple: bool
    """Whether it has none of those three, so that each write looks up only this."""


class Flattened(NamedTuple):
    """An instance, and the dict that was made of it."""

    fields: dict[str, Any]
    mapping: FieldMapping
    instance: Any
    value_type: ValueType


@lru_cache(maxsize=10_000)
def mapping_of(cls: type, value_type: ValueType, as_held: bool = False) -> FieldMapping | None:
    """None unless the class has fields. `as_held` passes over the class's own serializers."""
    if (record := record_of(cls)) is None:
        return None
    fields = _fields_for(record, value_type)
    record = record.named_as(fields.types)
    declares_fields = fields.closed or bool(fields.types)
    slots = []
    for name, field in record.written.items():
        if name in record.fields or name in fields.types or not declares_fields:
            inner = fields.types.get(name, value_type.entry or ANYTHING)
            omits = _omitted(field.member, name in fields.optional and not inner.takes_none)
            slots.append(
                MappedField(name, field.member.attribute, inner, omits, _annotated(record, field))
            )
    serializers = None if as_held else own_serializers(record)
    integer_keyed = frozenset(name for name, f in record.written.items() if _is_integer_keyed(f))
    tags = list(undeclared_tags(record, fields))
    return FieldMapping(
        record,
        tuple(slots),
        branch=fields.name if value_type.labelled and value_type.records else None,
        optional=frozenset(fields.optional if declares_fields else record.fields),
        has_rivals=value_type.open or len(value_type.records) > 1,
        has_extras=takes_extras(cls),
        types=fields.types,
        serializers=serializers,
        integer_keyed=integer_keyed,
        undeclared_tags=tags,
        is_simple=not (serializers or integer_keyed or tags),
    )


def _is_integer_keyed(field: ClassField) -> bool:
    shapes = [
        field.shape,
        *(f.shape for r in records_within(field.shape) for f in r.fields.values()),
    ]
    return any(has_integer_keys(option) for shape in shapes for option in options_within(shape))


@lru_cache(maxsize=10_000)
def is_tuple_of_fields(cls: type, value_type: ValueType) -> bool:
    """Whether it is a NamedTuple that has a record here. Any other is written as a list."""
    return is_named_tuple(cls) and named_after(cls, value_type.records) is not None


def refuse_fields_of_a_subclass(mapping: FieldMapping, annotated: frozenset[type]) -> None:
    """An open JSON object would take the password of a `UserInDb` that stands for a `User`."""
    cls = mapping.record.cls
    base = next((record_of(each) for each in cls.__mro__ if each in annotated), None)
    for slot in mapping.slots:
        if base and slot.name not in base.written and slot.name not in mapping.types:
            raise EncodeError(
                f"{cls.__name__} has this field, and neither the schema nor the annotation, "
                f"{base.cls.__name__}, does. Give a {base.cls.__name__}, or declare the field",
                slot.name,
            )


def _annotated(record: ClassShape, field: ClassField) -> frozenset[type]:
    options = options_within(field.shape) if hasattr(record.cls, "__pydantic_fields__") else ()
    return frozenset(each.cls for each in options if isinstance(each, ClassShape))


def _omitted(member: Member, none_is_unset: bool) -> object:
    """Only a value that the class would get back from a message without the field."""
    if member.can_be_unset:
        return member.default
    return None if none_is_unset and (member.required or member.default is None) else MISSING


def takes_extras(cls: type) -> bool:
    """Whether it is a pydantic model that keeps the keys that it has no field for."""
    return getattr(cls, "model_config", {}).get("extra") == "allow"


def _fields_for(record: ClassShape, value_type: ValueType) -> RecordType:
    if len(value_type.records) <= 1:
        return value_type.records[0] if value_type.records else RecordType("", closed=False)
    if named := named_after(record.cls, value_type.records):
        return named
    if value_type.labelled:
        expected = " or ".join(each.name for each in value_type.records)
        raise EncodeError(f"expected {expected}, got {record.cls.__name__}")
    return min(value_type.records, key=lambda each: len(each.types.keys() ^ record.fields.keys()))
