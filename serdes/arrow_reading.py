"""Implements `to_arrow`: decides for each message how it gets into the reader's columns."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from wiretag.serdes.arrow.column_types import ColumnType, ColumnTypes, distinct_names, struct_of
from wiretag.serdes.arrow.rows import Route, Rows
from wiretag.serdes.arrow.table import Layout, Table
from wiretag.serdes.bounded_cache import remember
from wiretag.serdes.broker_messages import as_batch, unpacked
from wiretag.serdes.codec.nodes import Reader
from wiretag.serdes.errors import DecodeError, EncodeError, SchemaError
from wiretag.serdes.event import Plan
from wiretag.serdes.fast_path import FastDeserializer
from wiretag.serdes.schema import Schema
from wiretag.serdes.subjects import SerializationContext
from wiretag.serdes.typed.writing import encoder_as_held
from wiretag.serdes.values.field_paths import types_at

_BYTES = bytes | bytearray | memoryview | None


class ReaderColumns:
    """The columns of a deserializer's tables, and what it has worked out for each writer."""

    def __init__(self, schemas: Sequence[Schema], *, truncate_timestamps: bool = False) -> None:
        if not schemas:
            raise SchemaError(
                "to_arrow takes its columns from the reader's schema, and this deserializer has "
                "none. Pass one, as in Deserializer(registry, schema)"
            )
        self.schemas = schemas
        types = ColumnTypes(truncate_timestamps=truncate_timestamps)
        columns = [types.of(_for_dicts(each).value_type()) for each in schemas]
        self._columns: dict[Schema, ColumnType] = dict(zip(schemas, columns, strict=True))
        if len(columns) == 1 and columns[0].kind == "struct":
            self.layout, self.children = Layout(columns[0]), {schemas[0]: -1}
        else:
            names = distinct_names([s.name or "" for s in schemas]) if columns[1:] else ["value"]
            self.layout = Layout(struct_of(dict(zip(names, columns, strict=True))))
            self.children = {each: place for place, each in enumerate(schemas)}
        self._routes: dict[Plan, Route | None] = {}
        self._readers: dict[tuple[Schema, Schema], Reader] = {}
        self._encoder = cache(encoder_as_held)

    def route(self, plan: Plan) -> Route | None:
        """None if its messages go by way of dicts."""
        if plan.rewrite is None:  # It is upgraded, transformed, refused or from the fallback.
            return None
        try:
            return self._routes[plan]
        except KeyError:
            route = self._route(plan)
            remember(self._routes, plan, route)
            return route

    def _route(self, plan: Plan) -> Route | None:
        reader = plan.reader_schema
        if reader is None or plan.writer is None or plan.binding is not None:
            return None
        filler = reader.arrow_filler(plan.writer, self._columns[reader])
        return None if filler is None else Route(filler, self.children[reader], plan)

    def plain(self, plan: Plan, message: bytes, value: Any) -> tuple[Any, int]:
        """What a read gave, as the schema's own dict; and which column is its type's."""
        reader = plan.reader_schema
        if reader is None:
            if len(self.schemas) > 1:
                known = " or ".join(each.described for each in self.schemas)
                raise DecodeError(f"nothing says whether it is {known}").advising(
                    "Have the fallback return (name, value), or name the upgrade's schema alike."
                )
            reader = self.schemas[0]
        has_class = plan.binding or reader.source_class or reader.value_class is not dict
        if plan.writer is not None and plan.rewrite is not None:
            if has_class:
                value = self._reader(reader, plan.writer).decode(message, plan.start)
        elif has_class or plan.writer is None or plan.reader_schema is None:
            for path in plan.unseen if plan.writer is None else ():
                if types_at(reader.value_type(), path):
                    reason = "the reader's class lacks this field, so its column would lose it"
                    raise DecodeError(reason, path).advising("Call to_arrow without into=.")
            try:
                value = self._reader(reader, reader).decode(self._encoder(reader)(value))
            except EncodeError as error:
                reason = f"its value does not fit {reader.described}: {error.reason}"
                raise DecodeError(reason, error.path).advising(
                    "Have the fallback or the upgrade give a value of the reader's schema."
                ) from None
        return value, self.children[reader]

    def _reader(self, reader: Schema, writer: Schema) -> Reader:
        if (found := self._readers.get((reader, writer))) is None:
            found = _for_dicts(reader).resolve(writer).reader
            remember(self._readers, (reader, writer), found)
        return found


class TableBuilder:
    """Collects messages as rows. It is for one thread."""

    def __init__(self, deserializer: FastDeserializer[Any], columns: ReaderColumns) -> None:
        self._deserializer, self._columns = deserializer, columns
        self._rows = columns.layout.rows()

    def __len__(self) -> int:
        return len(self._rows)

    def extend(
        self, messages: Iterable[Any], ctx: SerializationContext | None = None, *, start: int = 0
    ) -> None:
        """Adds a row for each message from `start` on.

        After any error it has the rows of the messages before the one that failed, and can go on.
        A `DecodeError` has that message's position as `index`.
        """
        self._rows.extend(as_batch(messages), start, self, ctx)

    def finish(self) -> Table:
        """The rows so far. The builder is then empty."""
        return self._columns.layout.table(self._rows)

    def locate(self, given: Any, ctx: Any) -> tuple[Plan | None, bytes | None, Route | None]:
        """For `Rows`: a message's plan, its bytes with the id first, and its compiled route."""
        data, ctx = (given, ctx) if isinstance(given, _BYTES) else unpacked(given, ctx)
        if data is None:
            return None, None, None
        plan, message = self._deserializer._locate(data, ctx)
        return plan, message, self._columns.route(plan)

    def append(self, rows: Rows, plan: Plan | None, message: bytes) -> None:
        """For `Rows`: adds a message by way of a plain read."""
        if plan is not None:
            plan, message, value = self._deserializer._read_located(plan, message)
        if plan is None or (value is None and plan.writer is None):
            rows.append(None)
            rows.tombstones.append(len(rows) - 1)
            return
        try:
            rows.append(*self._columns.plain(plan, message, value))
        except SchemaError:
            raise
        except Exception as error:
            fault = DecodeError.of(error)
            fault.schema_id = plan.schema_id
            raise fault from fault.__cause__


def _for_dicts(schema: Schema) -> Schema:
    if schema.value_class is dict:
        return schema.without_class()
    return schema.from_registry(schema.text, schema.imports).select(schema.marker)[0]
