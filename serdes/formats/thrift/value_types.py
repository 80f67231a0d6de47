"""Describes a Thrift type as a `ValueType`."""

from copy import deepcopy
from functools import partial
from uuid import UUID

from wiretag.serdes.formats.thrift.model import WIDTHS, Field, Type, UnknownNumber
from wiretag.serdes.values.value_type import (
    Alternative,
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
    **{name: ScalarType(int, bits=8 * width) for name, width in WIDTHS.items()},
    "double": ScalarType(float, bits=64),
    "string": ScalarType(str),
    "binary": ScalarType(bytes),
    "uuid": ScalarType(UUID),
}


class ValueTypes:
    """Makes one `ValueType` for each Thrift type."""

    def __init__(self) -> None:
        self._made: dict[Type, ValueType] = {}
        self._undefined: list[Type] = []

    def of(self, kind: Type) -> ValueType:
        made = self._of(kind)
        while self._undefined:  # A chain of structs may be too long to follow by recursion.
            struct = self._undefined.pop()
            fields = [self._field(each, struct) for each in struct.fields.values()]
            self._made[struct].records[0].define(fields)
        return made

    def _of(self, kind: Type) -> ValueType:
        if kind not in self._made:
            self._made[kind] = ValueType.of(self._one(kind))
        return self._made[kind]

    def _one(self, kind: Type) -> Alternative:
        if kind.is_struct:
            self._undefined.append(kind)
            return RecordType(kind.name, is_choice=kind.kind == "union")
        if kind.kind == "enum":
            symbols = {name: number for number, name in sorted(kind.names.items())}
            return EnumType(kind.name, symbols, unknown=UnknownNumber)
        if kind.is_scalar:
            return _SCALARS[kind.kind]
        parts = [self._of(each) for each in kind.parts]
        if kind.kind != "map":
            return ListType(parts[0], set if kind.is_keyed else list, unique=kind.kind == "set")
        if kind.is_keyed:
            return MapType(*parts)
        entry = RecordType("").define(map(RecordField, ("key", "value"), parts))
        return ListType(ValueType.of(entry), unique=True)

    def _field(self, field: Field, struct: Type) -> RecordField:
        has_default = field.default is not None
        return RecordField(
            field.name,
            self._of(field.type),
            optional=struct.kind == "union" or not (field.required or has_default),
            default=partial(deepcopy, field.default) if has_default else None,
            number=field.id,
        )
