"""Describes an Avro type as a `ValueType`."""

from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

from wiretag.serdes.formats.avro.match import Matcher
from wiretag.serdes.formats.avro.model import Collection, Enum, Field, Fixed, Record, Type, Union
from wiretag.serdes.formats.avro.reading import Readers
from wiretag.serdes.values.times import Duration
from wiretag.serdes.values.value_type import (
    NULL,
    TEXT,
    Alternative,
    EnumType,
    ListType,
    MapType,
    RecordField,
    RecordType,
    ScalarType,
    TimeUnit,
    ValueType,
)

_SCALARS = {
    "null": NULL,
    "boolean": ScalarType(bool),
    "int": ScalarType(int, bits=32),
    "long": ScalarType(int, bits=64),
    "float": ScalarType(float, bits=32),
    "double": ScalarType(float, bits=64),
    "bytes": ScalarType(bytes),
    "string": ScalarType(str),
    "amount": ScalarType(Decimal),
    "uuid": ScalarType(UUID),
    "date": ScalarType(date),
    "duration": ScalarType(Duration),
}
_TIMES = {"date": date, "time": time, "timestamp": datetime, "duration": timedelta}
_UNITS: dict[int, TimeUnit] = {10**3: "ms", 10**6: "us", 10**9: "ns"}


class ValueTypes:
    """Makes one `ValueType` for each Avro type."""

    def __init__(self) -> None:
        self._made: dict[Type, ValueType] = {}
        self.sources: dict[ValueType, Type] = {}
        """The Avro type that each one describes."""
        self._undefined: list[Record] = []

    def of(self, kind: Type) -> ValueType:
        made = self._of(kind)
        while self._undefined:  # A chain of records may be too long to follow by recursion.
            record = self._undefined.pop()
            self._made[record].records[0].define(map(self._field, record.fields))
        return made

    def _of(self, kind: Type) -> ValueType:
        if kind not in self._made:
            made = self._union(kind) if isinstance(kind, Union) else ValueType.of(self._one(kind))
            self._made[kind], self.sources[made] = made, kind
        return self._made[kind]

    def _union(self, union: Union) -> ValueType:
        branches = {each: self._of(each).branches[0] for each in union.branches}
        return ValueType(
            tuple(branches.values()),
            labelled=sum(each.kind != "null" for each in branches) > 1,
            needs_label=frozenset(branches[each] for each in union.confusable),
        )

    def _one(self, kind: Type) -> Alternative:
        if isinstance(kind, Record):
            self._undefined.append(kind)
            return RecordType(kind.name, kind.aliases, is_decimal=kind.connect is not None)
        if isinstance(kind, Enum):
            return EnumType(kind.name, {s: n for n, s in enumerate(kind.symbols)}, kind.aliases)
        if isinstance(kind, Collection):
            item = self._of(kind.item)
            return ListType(item) if kind.kind == "array" else MapType(TEXT, item)
        return scalar_type(kind)

    def _field(self, field: Field) -> RecordField:
        default = None if field.default is None else partial(_decoded, field.type, field.default)
        return RecordField(
            field.name,
            self._of(field.type),
            default=default,
            tags=field.tags,
            aliases=field.aliases,
        )


def scalar_type(leaf: Type) -> ScalarType:
    logical = leaf.logical
    if leaf.connect and (cls := _TIMES.get(leaf.connect.meaning)):
        resolution = _UNITS.get(leaf.connect.per_second)
        return replace(_SCALARS[leaf.kind], stands_for=cls, unit=resolution)
    if logical is None:
        return ScalarType(bytes, size=leaf.size) if isinstance(leaf, Fixed) else _SCALARS[leaf.kind]
    if logical.precision:
        return ScalarType(Decimal, precision=logical.precision, scale=logical.scale)
    if logical.meaning in _SCALARS:
        return _SCALARS[logical.meaning]
    unit = _UNITS[logical.per_second]
    if logical.meaning == "time":
        return ScalarType(time, unit=unit)
    return ScalarType(
        datetime, unit=unit, local=logical.meaning != "timestamp", as_int=unit == "ns"
    )


def _decoded(kind: Type, encoded: bytes) -> Any:
    return Readers(Matcher()).as_written(kind).decode(encoded)
