"""Describes the dict form of a Protobuf message as a `ValueType`."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from wiretag.serdes.formats.protobuf.model import Field, Message, reachable
from wiretag.serdes.values.value_type import (
    EnumType,
    ListType,
    MapType,
    RecordField,
    RecordType,
    ScalarType,
    ValueType,
)

_SCALARS = {
    "bool": ScalarType(bool),
    "float": ScalarType(float, bits=32),
    "double": ScalarType(float, bits=64),
    "string": ScalarType(str),
    "bytes": ScalarType(bytes),
    **{
        f"{name}{bits}": ScalarType(int, bits=bits, signed=name not in ("uint", "fixed"))
        for name in ("int", "uint", "sint", "fixed", "sfixed")
        for bits in (32, 64)
    },
}
_TIMES = {
    "google.protobuf.Timestamp": ScalarType(datetime, unit="ns"),
    "google.protobuf.Duration": ScalarType(timedelta, unit="ns"),
}
# The field numbers in confluent/meta.proto.
_FIELD_META, _TAGS = 1088, 3


class ValueTypes:
    """Makes one `ValueType` for a message, and for each that it contains."""

    def __init__(self, root: Message) -> None:
        self._made = {each: ValueType.of(RecordType(each.name)) for each in reachable(root)}
        for message, made in self._made.items():
            made.records[0].define(self._field(each, message) for each in message.fields)

    def of(self, message: Message) -> ValueType:
        return self._made[message]

    def _field(self, field: Field, message: Message) -> RecordField:
        if field.is_map and field.message:
            value_type = ValueType.of(MapType(*map(self._item, field.message.fields)))
        elif field.repeated:
            value_type = ValueType.of(ListType(self._item(field)))
        else:
            value_type = self._item(field)
        default = _default(field)
        return RecordField(
            field.name,
            value_type,
            optional=default is None and not field.required,
            default=default,
            tags=_tags(field, message),
            number=field.number,
            oneof=field.oneof,
        )

    def _item(self, field: Field) -> ValueType:
        if enum := field.enum:
            symbols = {name: number for number, name in sorted(enum.symbols.items())}
            return ValueType.of(EnumType(enum.name, symbols, unknown=None if enum.closed else int))
        if field.message is None:
            return ValueType.of(_SCALARS[field.type_name])
        if field.form is None:
            return self.of(field.message)
        scalar = _TIMES.get(field.message.name) or _SCALARS[field.message.fields[0].type_name]
        return ValueType.of(replace(scalar, stored_as=self.of(field.message).records[0]))


def _default(field: Field) -> Callable[[], Any] | None:
    if field.repeated:
        return dict if field.is_map else list
    return None if field.absent is None else lambda: field.absent


def _tags(field: Field, message: Message) -> frozenset[str]:
    """From `(confluent.field_meta).tags`. The runtime may not know that option, so we parse it."""
    owner = message.descriptor
    descriptor = owner.fields_by_number.get(field.number)
    descriptor = descriptor or owner.file.pool.FindExtensionByNumber(owner, field.number)
    return _meta_tags(descriptor)


def message_tags(root: Message) -> frozenset[str]:
    """From `(confluent.message_meta).tags`, which has the same numbers."""
    return frozenset(tag for each in reachable(root) for tag in _meta_tags(each.descriptor))


def _meta_tags(descriptor: Any) -> frozenset[str]:
    if not descriptor.has_options:
        return frozenset()
    metas = _parts(descriptor.GetOptions().SerializePartialToString(), _FIELD_META)
    return frozenset(tag.decode(errors="replace") for meta in metas for tag in _parts(meta, _TAGS))


def _parts(body: bytes, number: int) -> Iterator[bytes]:
    """The strings or messages that a body has under one field number."""
    empty = Empty()
    with suppress(DecodeError):  # Somebody else's option has the same number.
        empty.ParseFromString(body)
    fields: Any = UnknownFieldSet(empty)
    for each in fields:
        if each.field_number == number and isinstance(each.data, bytes):
            yield each.data
