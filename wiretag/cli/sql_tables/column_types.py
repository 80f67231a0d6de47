"""The Avro type of each column.

Nothing about a column depends on the others, so adding or dropping one changes no more than that.
"""

import re
from typing import Any

from sqlalchemy import types as sql
from sqlalchemy.dialects import postgresql
from sqlalchemy.engine.interfaces import ReflectedColumn

from wiretag.cli.sql_tables.reflection import Table
from wiretag.serdes.formats.avro import Avro
from wiretag.serdes.formats.avro.model import PRIMITIVES
from wiretag.serdes.typed.shapes import is_symbol

_SQLITE_ANY = ["long", "double", "string", "bytes"]
_BINARY = sql.LargeBinary | sql.BINARY | sql.VARBINARY


def schema_of(table: Table, name: str | None) -> Avro:
    columns = _Columns(table)
    record = {"type": "record", "name": name or _type_name(table.schema, table.name)}
    record |= {"doc": table.comment} if table.comment else {}
    return Avro(record | {"fields": list(map(columns.field, table.columns))})


class _Columns:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._enums: set[str] = set()

    def field(self, column: ReflectedColumn) -> dict[str, Any]:
        name = column["name"]
        kind = self._type(column["type"], name)
        field: dict[str, Any] = {"name": _avro_name(name), "type": kind}
        if column["nullable"] and name not in self._table.primary_key:
            field |= {"type": _or_null(kind), "default": None}
        field |= {"doc": column["comment"]} if column.get("comment") else {}
        return field | ({"column": name} if field["name"] != name else {})

    def _type(self, kind: Any, column: str) -> Any:
        if isinstance(kind, postgresql.DOMAIN):
            return self._type(kind.data_type, column)
        if isinstance(kind, sql.ARRAY):
            return {"type": "array", "items": _or_null(self._type(kind.item_type, column))}
        if isinstance(kind, postgresql.HSTORE):
            return {"type": "map", "values": ["null", "string"]}
        if isinstance(kind, sql.Enum) and kind.enums and all(map(is_symbol, kind.enums)):
            return self._enum(kind, column)
        if self._table.dialect == "sqlite":  # Its numbers all have 64 bits.
            if isinstance(kind, sql.Integer | sql.Float):
                return "long" if isinstance(kind, sql.Integer) else "double"
            if isinstance(kind, sql.NullType):
                return _SQLITE_ANY
        return scalar_type(kind)

    def _enum(self, kind: sql.Enum, column: str) -> Any:
        name = _type_name(kind.schema, kind.name or f"{self._table.name}_{column}")
        if name in self._enums:
            return name
        self._enums.add(name)
        return {"type": "enum", "name": name, "symbols": kind.enums}


def scalar_type(kind: Any) -> Any:
    """What Avro has no type for, such as JSON or an interval, is its text."""
    match kind:
        case sql.Boolean():
            return "boolean"
        case sql.BigInteger() if getattr(kind, "unsigned", False):
            return _decimal(20, 0)
        case sql.BigInteger() | postgresql.OID():
            return "long"
        case sql.Integer():
            return "long" if getattr(kind, "unsigned", False) else "int"
        case sql.Float():
            return "double"
        case sql.Numeric():
            return _decimal(kind.precision, kind.scale or 0)
        case sql.DateTime():
            return _logical("long", f"{'' if kind.timezone else 'local-'}timestamp-micros")
        case sql.Date():
            return _logical("int", "date")
        case sql.Time(timezone=False):
            return _logical("long", "time-micros")
        case sql.Uuid():
            return _logical("string", "uuid")
    return "bytes" if isinstance(kind, _BINARY) or "BLOB" in type(kind).__name__ else "string"


def _decimal(precision: int | None, scale: int) -> dict[str, Any]:
    """PostgreSQL allows a scale below 0, or above the precision. Avro does not."""
    if precision is None:
        return _logical("bytes", "big-decimal")
    digits = max(precision - min(scale, 0), scale)
    return _logical("bytes", "decimal") | {"precision": digits, "scale": max(scale, 0)}


def _logical(kind: str, name: str) -> dict[str, Any]:
    return {"type": kind, "logicalType": name}


def _or_null(kind: Any) -> list[Any]:
    return ["null", *kind] if isinstance(kind, list) else ["null", kind]


def _type_name(schema: str | None, name: str) -> str:
    short = f"{name}_" if name in PRIMITIVES else _avro_name(name)
    return f"{_avro_name(schema)}.{short}" if schema else short


def _avro_name(name: str) -> str:
    """`order date` becomes `order_x20_date`, so that it cannot clash with an `order_date`."""
    return re.sub(r"^[0-9]|[^A-Za-z0-9_]", lambda found: f"_x{ord(found[0]):X}_", name) or "_"
