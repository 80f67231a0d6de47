"""Describes a schema to the engine's type checker, so that a wrong expression is refused at once.

At run time a misspelt field is never present, and a decimal never equals an integer, with no error.
The checker knows only Protobuf's types, so each record gets a message that exists for it alone.
"""

import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal
from types import NoneType
from uuid import UUID

from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    FieldDescriptorProto as Field,
    FileDescriptorProto,
)

from wiretag.serdes.rules.cel.descriptors import CONFLUENTS_DECIMAL, DECIMAL, FILE_NAMES, new_pool
from wiretag.serdes.rules.cel.engine import cel
from wiretag.serdes.rules.cel.reading import enum_constants
from wiretag.serdes.rules.cel.values import CLASSES
from wiretag.serdes.schema import Schema
from wiretag.serdes.values.value_type import (
    NULL,
    Alternative,
    EnumType,
    ListType,
    MapType,
    RecordType,
    ScalarType,
    ValueType,
)

_DYN, _STRING = "google.protobuf.Value", "google.protobuf.StringValue"
_SCALARS: dict[type, str] = {
    str: _STRING,
    UUID: _STRING,
    bytes: "google.protobuf.BytesValue",
    bool: "google.protobuf.BoolValue",
    datetime: "google.protobuf.Timestamp",
    timedelta: "google.protobuf.Duration",
    Decimal: DECIMAL,
    date: "google.protobuf.Int64Value",
    # Numbers have no type here, since the checker would not compare one kind with another.
    **dict.fromkeys((int, float, NoneType), _DYN),
}
_FREE_FORM = {f"google.protobuf.{name}" for name in ("Any", "ListValue", "Struct", "Value")}
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class StaticTypes:
    """The types of a schema's values. In Protobuf, an enum is a number."""

    def __init__(self, schema: Schema) -> None:
        root = schema.value_type()
        self._is_protobuf = schema.schema_type == "PROTOBUF"
        self._file = FileDescriptorProto(name="schema.proto", dependency=FILE_NAMES)
        self._names: dict[RecordType, str] = {}
        self._undefined: list[tuple[RecordType, DescriptorProto]] = []
        self.unusable: set[str] = set()
        """The fields that are left out, since an expression on them could be silently wrong."""
        self.constants = dict.fromkeys(enum_constants(schema), cel.Type.INT)
        self._types = {each: self._name(each) for each in _alternatives(root)}
        self.root = self._name_of(root)
        while self._undefined:
            self._define(*self._undefined.pop())
        self.pool = new_pool()
        self.pool.AddSerializedFile(self._file.SerializeToString())

    def of(self, part: Alternative) -> str | None:
        """The name of a message type; None if no expression may use the value."""
        return self._types[part]

    def _name_of(self, place: ValueType) -> str | None:
        branches = [each for each in place.branches if each != NULL]
        if len(branches) == 1 and not place.open:
            return self._name(branches[0])
        return _untyped(place)

    def _name(self, part: Alternative) -> str | None:
        match part:
            case ScalarType():
                return _SCALARS.get(part.read_as)
            case EnumType():
                return "google.protobuf.Int64Value" if self._is_protobuf else _STRING
            case RecordType() if part.name not in _FREE_FORM and _has_fixed_names(part):
                # Each use of this has its own type, since `==` would find 1.0 and 1.00 unequal.
                if part not in self._names or part.name == CONFLUENTS_DECIMAL:
                    short = re.sub(r"\W", "_", part.name.rpartition(".")[2], flags=re.ASCII)
                    name = f"record{len(self._file.message_type)}_{short}"
                    self._undefined.append((part, self._file.message_type.add(name=name)))
                    self._names[part] = name
                return self._names[part]
        return _untyped(ValueType.of(part))

    def _define(self, record: RecordType, message: DescriptorProto) -> None:
        taken = set(record.fields)  # The checker dictates the name of a map's entry.
        for number, (name, place) in enumerate(record.types.items(), 20_000):
            field = Field(name=name, number=number, json_name=f"f{number}")
            match place.branches:
                case [ListType(item=item)] if not place.open:
                    type_name, field.label = self._name_of(item), Field.LABEL_REPEATED
                case [MapType(key=key, value=value)] if (
                    not place.open and key.classes == {str} and _is_free(name, taken)
                ):
                    taken.add(_entry_name(name))
                    type_name, field.label = self._entry(message, name, value), Field.LABEL_REPEATED
                case _:
                    type_name = self._name_of(place)
            if type_name is None:
                self.unusable.add(name)
            else:
                field.type, field.type_name = Field.TYPE_MESSAGE, f".{type_name}"
                message.field.append(field)

    def _entry(self, message: DescriptorProto, field_name: str, value: ValueType) -> str | None:
        if (of_values := self._name_of(value)) is None:
            return None
        entry = message.nested_type.add(name=_entry_name(field_name))
        entry.options.map_entry = True
        entry.field.add(name="key", number=1, type=Field.TYPE_STRING)
        entry.field.add(name="value", number=2, type=Field.TYPE_MESSAGE, type_name=f".{of_values}")
        return f"{message.name}.{entry.name}"


def cel_type(name: str) -> cel.Type:
    """That of a variable, for a name that `StaticTypes` gave."""
    return _VARIABLES.get(name) or cel.Type(name)


_VARIABLES = {
    _DYN: cel.Type.DYN,
    _SCALARS[datetime]: cel.Type.TIMESTAMP,
    _SCALARS[timedelta]: cel.Type.DURATION,
}


def _entry_name(field_name: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in field_name.split("_")) + "Entry"


def _is_free(field_name: str, taken: set[str]) -> bool:
    name = _entry_name(field_name)
    return name not in taken and name.isidentifier()


def _has_fixed_names(record: RecordType) -> bool:
    return record.closed and all(map(_IDENTIFIER.fullmatch, record.fields))


def _untyped(place: ValueType) -> str | None:
    for each in _alternatives(place):
        if isinstance(each, ScalarType) and each.read_as not in CLASSES - {Decimal}:
            return None
        if isinstance(each, RecordType) and each.name == CONFLUENTS_DECIMAL:
            return None
        if isinstance(each, MapType) and not each.key.classes <= {str, int, bool, UUID}:
            return None
    return _DYN


def _alternatives(root: ValueType) -> Iterator[Alternative]:
    places, seen = [root], {root}
    for place in places:
        yield from place.branches
        fields = (each for record in place.records for each in record.types.values())
        for inner in filter(None, (place.item, place.entry, *fields)):
            if inner not in seen:
                seen.add(inner)
                places.append(inner)
