"""`Table`, which hands finished columns to other libraries through Arrow's PyCapsule interface."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any
from uuid import UUID

from wiretag.serdes.arrow.appenders import Appender
from wiretag.serdes.arrow.column_types import ColumnType, ColumnTypes, struct_of
from wiretag.serdes.arrow.rows import Rows
from wiretag.serdes.errors import MissingExtra, SchemaError
from wiretag.serdes.values.value_type import ScalarType, ValueType

try:
    import nanoarrow  # type: ignore[import-untyped]
    from nanoarrow.c_array_stream import CArrayStream  # type: ignore[import-untyped]
except ImportError as error:
    raise MissingExtra.of("to_arrow", "arrow", error) from error

LAST_OFFSET = 2**31 - 1
"""Strings and lists have 32-bit offsets, since maps have no others and DuckDB stops at 4 GiB."""

_UUID = {"ARROW:extension:name": "arrow.uuid", "ARROW:extension:metadata": ""}


class Table:
    """Rows in Arrow's format. Pass it to `pyarrow.table`, `polars.DataFrame` or DuckDB.

    It can be read any number of times, and no reading copies its buffers.
    """

    def __init__(self, schema: Any, batches: Sequence[Any], tombstones: Sequence[int] = ()) -> None:
        self._schema, self._batches = schema, list(batches)
        self.tombstones = tuple(tombstones)
        """The positions of the rows that are all null because their messages were tombstones."""

    @property
    def column_names(self) -> list[str]:
        return [each.name for each in self._schema.children]

    def __len__(self) -> int:
        return sum(map(len, self._batches))

    def __repr__(self) -> str:
        return f"<Table of {len(self)} rows: {', '.join(self.column_names)}>"

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The interface lets a producer pass over `requested_schema`; the consumer then casts."""
        stream = CArrayStream.from_c_arrays(self._batches, self._schema, validate=False)
        return stream.__arrow_c_stream__()

    def with_columns(self, columns: Mapping[str, tuple[ValueType, Sequence[Any]]]) -> Table:
        """This table with more columns, each given as its type and a value for every row."""
        if taken := columns.keys() & set(self.column_names):
            raise SchemaError(f"the table already has a column named {min(taken)}")
        types = ColumnTypes()
        layout = Layout(struct_of({name: types.of(c[0], name) for name, c in columns.items()}))
        rows = layout.rows()
        for _, *values in zip(range(len(self)), *(c[1] for c in columns.values()), strict=True):
            rows.append(dict(zip(columns, values, strict=True)))
        tables = self, layout.table(rows)
        schema = self._schema.modify(children=[c for t in tables for c in t._schema.children])
        ends = sorted({end for each in tables for end in accumulate(map(len, each._batches))})
        batches = [
            _array(schema, stop - start, [None], [c for t in tables for c in t._cut(start, stop)])
            for start, stop in pairwise([0, *ends])
        ]
        return Table(schema, batches, self.tombstones)

    def _cut(self, start: int, stop: int) -> Iterator[Any]:
        """The columns for a range of rows that lies within one record batch."""
        for batch in self._batches:
            if stop <= len(batch):
                is_whole = stop - start == len(batch)
                yield from (each if is_whole else each[start:stop] for each in batch.children)
                return
            start, stop = start - len(batch), stop - len(batch)


class Layout:
    """What all tables with the same columns share."""

    def __init__(self, root: ColumnType) -> None:
        self._root, self._appender = root, Appender(root)
        self._schema = _schema("", root, nullable=False)

    def rows(self) -> Rows:
        return Rows(self._root, self._appender, LAST_OFFSET)

    def table(self, rows: Rows) -> Table:
        """Leaves `rows` empty."""
        tombstones = rows.tombstones
        # A record batch has no nulls of its own. Those of a null row are in its columns too.
        batches = [_built(self._schema, length, [None], parts) for length, _, parts in rows.take()]
        return Table(self._schema, batches, tombstones)


def _schema(name: str, column: ColumnType, *, nullable: bool = True) -> Any:
    is_map = column.kind == "map"
    children = [
        _schema(inner, each, nullable=not (is_map and inner == "key"))
        for inner, each in column.children.items()
    ]
    blank = nanoarrow.c_schema(nanoarrow.null())
    if is_map:
        children = [blank.modify(format="+s", name="entries", nullable=False, children=children)]
    is_uuid = isinstance(column.source, ScalarType) and column.source.cls is UUID
    return blank.modify(
        format=column.format,
        name=name,
        nullable=nullable,
        children=children,
        metadata=_UUID if is_uuid else None,
    )


def _built(schema: Any, length: int, buffers: list[Any], parts: list[Any]) -> Any:
    if schema.format == "+m":
        parts = [(parts[0][0], [None], parts)]
    children = [_built(child, *part) for child, part in zip(schema.children, parts, strict=True)]
    return _array(schema, length, buffers, children, move=True)


def _array(
    schema: Any, length: int, buffers: list[Any], children: list[Any], *, move: bool = False
) -> Any:
    null_count = -1 if buffers else length
    return nanoarrow.c_array_from_buffers(
        schema, length, buffers, null_count, children=children, move=move
    )
