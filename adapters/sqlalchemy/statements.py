"""Refuses a statement that would overwrite records unread, and offers one that does not."""

import re
from collections.abc import Iterator
from typing import Any

from sqlalchemy import (
    Column,
    ColumnExpressionArgument,
    Connection,
    Engine,
    Insert,
    TypeDecorator,
    Update,
    event,
    update,
)
from sqlalchemy.orm import QueryableAttribute, Session
from sqlalchemy.orm.exc import StaleDataError

from wiretag.adapters.sqlalchemy.column import Checked, VersionedRecord
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.event import Event

_REPLACING = re.compile(r"\bINSERT\s+OR\s+REPLACE\b", re.IGNORECASE)


def update_record(
    connection: Connection | Session,
    column: Column[Any] | QueryableAttribute[Any],
    record: Event,
    *where: ColumnExpressionArgument[bool],
) -> None:
    """Stores an edited `Event` that a query gave, in the rows of `where` that still hold it.

    Raises `StaleDataError` if there is none.
    """
    target: Any = column.expression
    if type(record) is not Event or not isinstance(record.message, bytes) or not where:
        raise TypeError("update_record takes an Event from this column, and its row's condition")
    written = Checked(target.type.write(record.value, record))
    statement = update(target.table).where(*where, target == Checked(record.message))
    result: Any = connection.execute(statement.values({target.key: written}))
    if result.rowcount == 0:
        raise StaleDataError(f"{column} has changed since it was read. Read it again, and retry.")
    record.message = written.data


@event.listens_for(Engine, "before_cursor_execute", named=True)
def _refuse_overwriting(context: Any, statement: str, **_: Any) -> None:
    compiled = getattr(context, "compiled", None)
    if compiled is None or context.execution_options.get("overwrite_records"):
        return
    for part in _compiled_parts(compiled):
        if isinstance(part, Insert | Update) and (name := _overwritten(part, statement, context)):
            raise EncodeError(
                f"this statement would overwrite {name}, and erase the fields that a newer version "
                "stored there. Save the edited row with session.add() or session.merge(), or use "
                "update_record(). To erase them, add .execution_options(overwrite_records=True)"
            )


def _compiled_parts(compiled: Any) -> Iterator[Any]:
    """SQL changes rows only at the top or in a CTE. The compiler saw both, whatever wraps them."""
    if top := getattr(compiled, "dml_compile_state", None):
        yield top.statement
    for cte in getattr(compiled, "ctes", None) or ():
        yield cte.element


def _overwritten(statement: Insert | Update, text: str, context: Any) -> str | None:
    records = [each for each in statement.table.c if _holds_records(each.type)]
    if not records:
        return None
    keys = {getattr(each, "key", each) for each in _assigned(statement, context)}
    for column in records:
        is_checked = isinstance(statement, Update) and all(
            type(each.get(column.key)) is Checked for each in context.compiled_parameters
        )
        if _REPLACING.search(text) or (keys & {column.key, column.name} and not is_checked):
            return str(column)
    return None


def _assigned(statement: Any, context: Any) -> Iterator[Any]:
    """The columns or keys after SET. SQLAlchemy has no public way to ask."""
    if isinstance(statement, Update):
        yield from dict(statement._values or getattr(statement, "_ordered_values", None) or ())
        yield from context.compiled.column_keys or ()
        return
    upsert = statement._post_values_clause
    for clause in getattr(upsert, "clauses", [upsert]):
        yield from dict(getattr(clause, "update_values_to_set", getattr(clause, "update", ())))


def _holds_records(kind: Any) -> bool:
    is_wrapped = isinstance(kind, TypeDecorator) and _holds_records(kind.impl_instance)
    return is_wrapped or isinstance(kind, VersionedRecord)
