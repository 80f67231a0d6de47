"""Compares a table's rows with the values of a plain read, by Arrow's types alone."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa

from wiretag.serdes.codec.branch import Branch, Symbol
from wiretag.serdes.values.times import Duration

NANOS = {"ms": 10**6, "us": 10**3, "ns": 1}
LABELS = {
    bool: "boolean", int: "int", float: "float", str: "string", bytes: "bytes", UUID: "uuid",
    Decimal: "decimal", date: "date", time: "time", datetime: "timestamp", Duration: "duration",
    list: "list", dict: "map",
}  # fmt: skip


def assert_rows(table, values):
    imported = pa.table(table)
    imported.validate(full=True)
    rows = imported.to_struct_array() if imported.num_columns else []
    assert len(imported) == len(values)
    for row, value in zip(rows, values, strict=True):
        assert holds(row, value if imported.column_names != ["value"] else {"value": value}), value


def holds(cell, value):
    kind = cell.type
    if value is None or not cell.is_valid:
        return value is None and not cell.is_valid
    if pa.types.is_struct(kind):
        return _struct_holds(cell, value._asdict() if isinstance(value, Duration) else value, value)
    if pa.types.is_map(kind):
        entries = cell.values
        return (
            isinstance(value, dict)
            and entries.field(0).to_pylist() == list(value)
            and all(map(holds, entries.field(1), value.values()))
        )
    if pa.types.is_list(kind):
        return len(cell) == len(value) and all(map(holds, cell.values, value))
    if pa.types.is_timestamp(kind):
        if isinstance(value, datetime):
            epoch = datetime(1970, 1, 1, tzinfo=UTC if kind.tz else None)
            micros = (value - epoch) // timedelta(microseconds=1)
            value = micros * 1000 + getattr(value, "nanosecond", 0)
        return cell.value * NANOS[kind.unit] == value
    if pa.types.is_duration(kind):
        nanos = value // timedelta(microseconds=1) * 1000 + getattr(value, "nanoseconds", 0)
        return cell.value * NANOS[kind.unit] == nanos
    held = cell.as_py()
    if isinstance(value, Decimal):
        return Decimal(held) == value
    if value == {}:
        return held is True
    return isinstance(value, type(held)) and (held == value or (held != held and value != value))


def _struct_holds(cell, fields, value):
    names = [each.name for each in cell.type]
    if isinstance(fields, dict) and names == list(fields):
        return all(holds(cell[name], item) for name, item in fields.items())
    chosen = [name for name in names if cell[name].is_valid]
    if len(chosen) != 1:
        return False
    if isinstance(value, Branch | Symbol) and chosen != ["string"]:
        if chosen[0] not in (value.branch, value.branch.rpartition(".")[2]):
            return False
    elif chosen[0] in LABELS.values() and type(value) in LABELS:
        is_nanos = type(value) is int and chosen == ["timestamp"]
        if chosen[0] != LABELS[type(value)] and not is_nanos:
            return False
    return holds(cell[chosen[0]], value)
