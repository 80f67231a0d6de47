"""The outline of an Avro schema."""

from __future__ import annotations

from datetime import date, datetime, time
from decimal import Decimal
from types import NoneType
from typing import TYPE_CHECKING
from uuid import UUID

from wiretag.serdes.formats.avro.logical import Duration
from wiretag.serdes.formats.avro.model import Collection, Enum, Record, Type, Union
from wiretag.serdes.typed.outline import TEXT, Enumeration, Fields, Outline

if TYPE_CHECKING:
    from wiretag.serdes.formats.avro.schema import Avro

_CLASSES: dict[str, type] = {
    "null": NoneType,
    "boolean": bool,
    **dict.fromkeys(["int", "long"], int),
    **dict.fromkeys(["float", "double"], float),
    **dict.fromkeys(["bytes", "fixed"], bytes),
    "string": str,
    "amount": Decimal,
    "uuid": UUID,
    "date": date,
    "time": time,
    **dict.fromkeys(["timestamp", "local-timestamp"], datetime),
    "duration": Duration,
}


def outline(schema: Avro) -> Outline:
    return Outlines().of(schema._root)


def class_of(leaf: Type) -> type:
    """What a reader gives for it."""
    if leaf.logical is None:
        return _CLASSES[leaf.kind]
    return int if leaf.logical.name.endswith("nanos") else _CLASSES[leaf.logical.meaning]


class Outlines:
    def __init__(self) -> None:
        self._records: dict[Record, Fields] = {}

    def of(self, kind: Type) -> Outline:
        branches = kind.branches if isinstance(kind, Union) else (kind,)
        items = {each.kind: self.of(each.item) for each in branches if isinstance(each, Collection)}
        leaves = [each for each in branches if not isinstance(each, Collection | Enum | Record)]
        return Outline(
            scalars=frozenset(map(class_of, leaves)),
            enums=tuple(
                Enumeration(each.name, frozenset(each.symbols), each.aliases)
                for each in branches
                if isinstance(each, Enum)
            ),
            records=tuple(self._fields(each) for each in branches if isinstance(each, Record)),
            item=items.get("array"),
            key=TEXT,
            entry=items.get("map"),
            labelled=sum(each.kind != "null" for each in branches) > 1,
        )

    def _fields(self, record: Record) -> Fields:
        if record not in self._records:
            fields = self._records[record] = Fields(record.name, record.aliases)
            fields.outlines.update((each.name, self.of(each.type)) for each in record.fields)
        return self._records[record]
