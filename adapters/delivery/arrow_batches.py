"""Collects a consumer's messages into Arrow tables, with no Python value for each.

The state hands over a `Row` where it would an `Event`. Making one takes every check but the
reading of the body, which is done for the whole batch. A row whose body then fails goes back to the
state, which gets that error when it next reads the message, and so treats it like any other.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Generic

from wiretag.adapters.delivery import interceptors
from wiretag.adapters.delivery.metadata_columns import Getter, Metadata, MetadataColumns, chosen
from wiretag.adapters.delivery.state import ConsumerState
from wiretag.serdes.bounded_cache import remember
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import BrokerError
from wiretag.serdes.event import Event, Plan
from wiretag.serdes.subjects import MessageContext
from wiretag.serdes.type_variables import Message

if TYPE_CHECKING:
    from wiretag.serdes.arrow.table import Table


class Row(Generic[Message]):
    """A message in an `ArrowBatch`. `done` and `reject` take it as they do an event."""

    __slots__ = ("_data", "_event", "_plan", "_topic", "key", "message", "schema_id", "writer")

    key: Any
    message: Message

    def __init__(self, plan: Plan | None, data: object, topic: str | None) -> None:
        """`data` is what a `TableBuilder` takes."""
        self._plan, self._data, self._topic = plan, data, topic
        self._event: Event | None = None
        """Set if it was also read in full."""
        self.schema_id = plan and plan.schema_id
        self.writer = plan and plan.writer

    @property
    def name(self) -> str | None:
        return self._plan.name if self._plan else None

    @property
    def unseen(self) -> tuple[str, ...]:
        return self._plan.unseen if self._plan else ()

    @property
    def _held(self) -> Any:
        """What the state has handed over for it."""
        return self._event or self


class ArrowBatch(Generic[Message]):
    """Messages as a table. Pass it to `pyarrow.table`, `polars.DataFrame` or DuckDB."""

    def __init__(self, table: Table, rows: Sequence[Row[Message]]) -> None:
        self._table = table
        self.rows = tuple(rows)
        """In the table's order, each with its `key`, `message` and `schema_id`."""
        self.column_names = table.column_names
        self.tombstones = table.tombstones
        """The positions of the rows whose values are all null because they were tombstones."""

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<ArrowBatch of {len(self)} rows: {', '.join(self.column_names)}>"

    def __arrow_c_schema__(self) -> object:
        return self._table.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.__arrow_c_stream__(requested_schema)


Finishable = Event | Row[Message] | ArrowBatch[Message]
"""What `done` and `reject` take."""


def held_as(item: Finishable[Any]) -> list[Any]:
    """What the state has for an event, for a row, or for each row of a batch."""
    if isinstance(item, ArrowBatch):
        return [row._held for row in item.rows]
    return [item._held if isinstance(item, Row) else item]


class ArrowBatcher:
    """Makes the batches of one loop. The driver gives it what the state has handed over."""

    def __init__(
        self,
        state: ConsumerState[Any],
        readers: Sequence[Deserializer],
        size: int,
        metadata: MetadataColumns,
        truncate_timestamps: bool,
    ) -> None:
        if len({id(each._plans) for each in readers}) != 1:  # Copies of one share their plans.
            raise BrokerError(
                "arrow_batches makes one table, so all its topics need the same deserializer"
            )
        self._state, self._size = state, size
        self._builder = readers[0]._table_builder(truncate_timestamps)
        fields = self._builder.finish().column_names
        self._metadata = chosen(metadata, _row_getters(state.source.metadata), fields)
        self._read_row = state.source.reader_with(_RowReader)
        self._rows: list[Row[Any]] = []
        """Those that the builder has."""
        self._row_of: dict[int, Row[Any]] = {}
        """By the identity of its event, if it has one."""
        self._proven: dict[Plan | None, bool] = {}
        """The plans with which a message has been read in full."""
        self._faults: dict[int, tuple[object, Exception]] = {}
        """By the identity of the message, which is kept so that no other gets that identity."""

    def read(self, message: Any) -> Any:
        """For the state, instead of `Source.read`."""
        if self._faults and (fault := self._faults.pop(id(message), None)):
            raise fault[1]
        row: Row[Any] = self._read_row(message)
        if row._plan in self._proven and not interceptors.active:
            return row
        # Interceptors are promised events, and the counts need one for a message with no id.
        # Reading each writer's first shows at once if they are all of an unknown type.
        row._event = event = self._state.source.read(message)
        self._row_of[id(event)] = row
        if row.schema_id is not None:
            remember(self._proven, row._plan, True)
        return event

    def add(self, taken: Sequence[Any]) -> int:
        """Reads their bodies. If that sets some aside, it returns how many more rows now fit."""
        rows = [self._row_of.get(id(each), each) for each in taken]
        return self._size - len(self._rows) if self._convert(self._still_held(rows)) else 0

    def finish(self) -> ArrowBatch[Any] | None:
        """None if no row is left."""
        if len(held := self._still_held(self._rows)) < len(self._rows):
            self._rows = []
            self._builder.finish()
            self._convert(held)
        rows, self._rows, self._row_of = self._rows, [], {}
        table = self._builder.finish()
        if rows and self._metadata:
            table = table.with_columns(
                {name: (of, list(map(get, rows))) for name, (of, get) in self._metadata.items()}
            )
        return ArrowBatch(table, rows) if rows else None

    def _still_held(self, rows: list[Row[Any]]) -> list[Row[Any]]:
        """The broker may take a message back while its batch fills."""
        handling = self._state.handling
        return [row for row in rows if id(row._held) in handling]

    def _convert(self, rows: list[Row[Any]]) -> bool:
        """Whether some failed, and the batch can go on without them."""
        if not rows:
            return False
        self._faults.clear()  # The state has come past their messages, or they were revoked.
        failed, can_go_on = self._build(rows)
        left_out = set(failed)
        self._rows += [row for row in rows if row not in left_out]
        self._state.put_back([row._held for row in failed])
        return bool(failed) and can_go_on

    def _build(self, rows: list[Row[Any]]) -> tuple[list[Row[Any]], bool]:
        """The rows that the builder did not get, and whether it came to the end."""
        builder, failed, first = self._builder, list[Row[Any]](), 0
        for topic, same in groupby(rows, attrgetter("_topic")):
            messages, start = tuple(map(attrgetter("_data"), same)), 0
            while start < len(messages):
                before = len(builder)
                try:
                    builder.extend(messages, MessageContext(topic), start=start)
                    break
                except Exception as error:
                    start += len(builder) - before
                    row = rows[first + start]
                    self._faults[id(row.message)] = row.message, _on_its_own(error)
                    if not self._state.sets_aside(error):
                        return failed + rows[first + start :], False
                    failed.append(row)
                    start += 1
            first += len(messages)
        return failed, True


class _RowReader:
    """Stands in for a deserializer. It finds a message's schema, and leaves its body unread."""

    def __init__(self, deserializer: Deserializer) -> None:
        self._locate, self._writer_of = deserializer._locate, deserializer._writer_of

    def read(self, data: bytes | None, context: MessageContext) -> Row[Any]:
        if data is None:
            return Row(None, None, context.topic)
        plan, with_prefix = self._locate(data, context)
        if plan.schema_id is None:  # A fallback may look at the context, which its decoder reuses.
            return Row(plan, (data, copy(context)), context.topic)
        return Row(plan, with_prefix, context.topic)


def _row_getters(of_messages: Mapping[Metadata, Getter]) -> dict[Metadata, Getter]:
    def of_row(get: Getter) -> Getter:
        return lambda row: get(row.message)

    getters = {fact: of_row(get) for fact, get in of_messages.items()}
    getters["tombstone"] = lambda row: row._plan is None
    return getters


def _on_its_own(error: Exception) -> Exception:
    """The consumer says where the message is. A place in a table that nobody sees would mislead."""
    vars(error).pop("index", None)
    return error
