"""Chooses the Arrow type for each part of a `ValueType`.

Only types that pyarrow, polars, DuckDB and Parquet all have are used. Every column is nullable.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Literal
from uuid import UUID

from wiretag.serdes.errors import SchemaError, join_path
from wiretag.serdes.values.times import Duration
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

MOST_COLUMNS = 20_000
MOST_LEVELS = 60  # pyarrow imports no type that is nested 64 deep.
MOST_DIGITS = 38  # Neither polars nor DuckDB reads decimal256.

Kind = Literal["null", "boolean", "fixed", "variable", "list", "map", "struct"]
Source = Alternative | ValueType


@dataclass(eq=False, frozen=True)
class ColumnType:
    """One column, or one part of a nested column."""

    kind: Kind
    """Which buffers it has."""
    format: str
    """Its Arrow type, as the C data interface spells it."""
    source: Source
    """What it holds. That is a `ValueType` for a union's struct, and for JSON text."""
    width: int = 0
    """The bytes in each value, if `kind` is "fixed"."""
    children: Mapping[str, ColumnType] = field(default_factory=dict)
    """A struct's fields, a list's "item", or a map's "key" and "value"."""
    branches: Mapping[Alternative, int] = field(default_factory=dict)
    """For a union's struct, the position of the child that holds each branch."""
    truncates: bool = False
    """Whether it holds the microseconds of a timestamp that has nanoseconds."""


_BRANCH_NAMES = {
    bool: "boolean", int: "int", float: "float", str: "string", bytes: "bytes", UUID: "uuid",
    Decimal: "decimal", date: "date", time: "time", datetime: "timestamp", timedelta: "duration",
    Duration: "duration",
}  # fmt: skip
_INTEGERS = {8: "c", 16: "s", 32: "i", 64: "l"}
_UINT32 = ScalarType(int, bits=32, signed=False)


class ColumnTypes:
    """Makes the types of one table's columns. Raises `SchemaError` for what Arrow cannot hold."""

    def __init__(self, *, truncate_timestamps: bool = False) -> None:
        self._truncates = truncate_timestamps
        self._count = 0
        self._enclosing: list[Alternative] = []

    def of(self, value_type: ValueType, path: str = "") -> ColumnType:
        self._count += 1
        if self._count > MOST_COLUMNS:
            raise _refusal("", f"the schema has over {MOST_COLUMNS} columns, nested ones included")
        if _is_json(value_type):
            return ColumnType("variable", "u", value_type)
        groups = _groups(value_type)
        columns = [self._one(_widest(group, path), path) for group in groups]
        if len(columns) < 2:
            return columns[0] if columns else ColumnType("null", "n", NULL)
        names = distinct_names([_branch_name(each.source) for each in columns])
        children = dict(zip(names, columns, strict=True))
        branches = {each: place for place, group in enumerate(groups) for each in group}
        return ColumnType("struct", "+s", value_type, children=children, branches=branches)

    def _one(self, kind: Alternative, path: str) -> ColumnType:
        if isinstance(kind, ScalarType):
            if self._truncates and kind.cls is datetime and kind.unit == "ns":
                return replace(_scalar(replace(kind, unit="us")), source=kind, truncates=True)
            return _scalar(kind)
        if isinstance(kind, EnumType):
            return ColumnType("variable", "u", kind)
        if isinstance(kind, RecordType) and kind in self._enclosing:
            raise _refusal(path, f"{kind.name or 'it'} contains itself, which no Arrow type can")
        if 2 * len(self._enclosing) >= MOST_LEVELS:  # A map or a union takes two of Arrow's levels.
            raise _refusal(path, f"it is nested over {MOST_LEVELS // 2} deep")
        self._enclosing.append(kind)
        column = self._container(kind, path)
        self._enclosing.pop()
        return column

    def _container(self, kind: ListType | MapType | RecordType, path: str) -> ColumnType:
        if isinstance(kind, ListType):
            item = self.of(kind.item, f"{path}[]")
            return ColumnType("list", "+l", kind, children={"item": item})
        if isinstance(kind, MapType):
            key, value = self.of(kind.key, f"{path}[]"), self.of(kind.value, f"{path}[]")
            return ColumnType("map", "+m", kind, children={"key": key, "value": value})
        if not kind.fields:  # Parquet has no empty struct.
            return ColumnType("boolean", "b", kind)
        if any("\0" in name for name in kind.fields):
            raise _refusal(path, "a field's name has a NUL, where Arrow would end it")
        fields = {name: self.of(each, join_path(path, name)) for name, each in kind.types.items()}
        return ColumnType("struct", "+s", kind, children=fields)


def struct_of(columns: Mapping[str, ColumnType]) -> ColumnType:
    return ColumnType("struct", "+s", RecordType(""), children=columns)


def distinct_names(full_names: Sequence[str]) -> list[str]:
    """Each without its namespace, unless another then has the same name."""
    short = [name.rpartition(".")[2] for name in full_names]
    counts = Counter(short)
    names = [s if counts[s] == 1 else full for s, full in zip(short, full_names, strict=True)]
    if len(set(names)) < len(names):
        raise _refusal("", f"two branches of the union of {', '.join(names)} have the same name")
    return names


def _is_json(value_type: ValueType) -> bool:
    """Whether the schema leaves its shape open, or does not say which record a dict is."""
    records = value_type.records
    is_undeclared = any(not each.closed and not each.fields for each in records)
    return value_type.open or is_undeclared or (len(records) > 1 and not value_type.labelled)


def _groups(value_type: ValueType) -> list[list[Alternative]]:
    """Branches share a column where a value that was read does not show which one it is."""
    groups: dict[object, list[Alternative]] = {}
    for each in value_type.branches:
        key: object = each.read_as if isinstance(each, ScalarType) else each
        if isinstance(each, EnumType) and str in value_type.classes:
            key = str
        elif key is int and float in value_type.classes and not value_type.labelled:
            key = float  # JSON's number
        if each != NULL:
            groups.setdefault(key, []).append(each)
    return list(groups.values())


def _widest(group: Sequence[Alternative], path: str) -> Alternative:
    scalars = [each for each in group if isinstance(each, ScalarType)]
    if len(set(scalars)) < 2:
        return (scalars or group)[0]
    if any(each.as_int for each in scalars) or len({each.local for each in scalars}) > 1:
        raise _refusal(path, "a value of this union does not show which kind of time it is")
    if any(each.cls is float for each in scalars):
        return ScalarType(float, bits=64)
    first = scalars[0]
    return replace(first, unit="us") if first.cls in (time, datetime) else ScalarType(first.cls)


def _scalar(scalar: ScalarType) -> ColumnType:
    def fixed(format: str, width: int) -> ColumnType:
        return ColumnType("fixed", format, scalar, width)

    cls, unit = scalar.cls, (scalar.unit or "us")[0]
    if cls is bool:
        return ColumnType("boolean", "b", scalar)
    if cls is int:
        bits = next((each for each in _INTEGERS if each >= (scalar.bits or 64)), 64)
        return fixed(_INTEGERS[bits] if scalar.signed else _INTEGERS[bits].upper(), bits // 8)
    if cls is float:
        return fixed("f", 4) if scalar.bits == 32 else fixed("g", 8)
    if cls is bytes:
        size = scalar.size
        return fixed(f"w:{size}", size) if size else ColumnType("variable", "z", scalar)
    if cls is UUID:
        return fixed("w:16", 16)
    if cls is Decimal and scalar.scale is not None and 0 < (scalar.precision or 0) <= MOST_DIGITS:
        return fixed(f"d:{scalar.precision},{scalar.scale}", 16)
    if cls is date:
        return fixed("tdD", 4)
    if cls is time:
        return fixed(f"tt{unit}", 4 if unit == "m" else 8)
    if cls is datetime:
        return fixed(f"ts{unit}:{'' if scalar.local else 'UTC'}", 8)
    if cls is timedelta:
        return fixed(f"tD{unit}", 8)
    if cls is Duration:  # Arrow's intervals are signed, and polars lacks them.
        parts = dict.fromkeys(Duration._fields, _scalar(_UINT32))
        return ColumnType("struct", "+s", scalar, children=parts)
    return ColumnType("variable", "u", scalar)


def _branch_name(source: Source) -> str:
    if isinstance(source, ScalarType):
        return _BRANCH_NAMES[source.cls]
    if isinstance(source, EnumType | RecordType):
        return source.name or ("string" if isinstance(source, EnumType) else "object")
    return "list" if isinstance(source, ListType) else "map"


def _refusal(path: str, reason: str) -> SchemaError:
    place = f" of {path}" if path else ""
    return SchemaError(
        f"cannot make Arrow columns{place}: {reason}. Read with a schema that leaves that part out"
    )
