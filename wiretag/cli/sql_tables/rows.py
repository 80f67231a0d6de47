"""Streams a table's rows as records of its schema. A value that would change is refused."""

import json
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    cast,
    column,
    func,
    select,
    table,
    types as sql,
)
from sqlalchemy.dialects import postgresql
from sqlalchemy.exc import DataError, ProgrammingError

from wiretag.adapters.tools.errors import UsageError
from wiretag.cli.sql_tables.column_types import scalar_type
from wiretag.cli.sql_tables.reflection import Table
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.formats.avro import Avro

Convert = Callable[[Any], Any]

_BATCH_ROWS = 200
_ADVICE = "Correct the value, or dump a view that casts its column to text."
# A role's or a database's own settings could round floats, or change how a value is spelled.
_POSTGRES_SETTINGS = (
    "TRANSACTION READ ONLY",
    "extra_float_digits = 3",
    "TimeZone = 'UTC'",
    "DateStyle = 'ISO'",
    "IntervalStyle = 'postgres'",
)
# As in pg_dump, unless the connection's own options say otherwise.
_ALL_ROWS_OR_AN_ERROR = (
    "SELECT set_config(name, 'off', true) FROM pg_settings "
    "WHERE name = 'row_security' AND source <> 'client'"
)
_HIDDEN_ROWS = (
    "row-level security may hide rows from this role. Use a role that bypasses it, or add "
    "?options=-crow_security=on to the URL to dump only the rows that this one sees"
)
_ISO_PARSERS: list[tuple[type, Convert]] = [
    (sql.DateTime, datetime.fromisoformat),
    (sql.Date, date.fromisoformat),
    (sql.Time, time.fromisoformat),
]
# Python would read the offset in `2024-05-17+02:00` as a time, `12:30.5` as 12:30:00.5, and
# from 3.14 `24:00` as the start of the day.
_DAY = r"\d{4}-\d\d-\d\d"
_CLOCK = r"(?!24)\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-][\d:]+)?"
_ISO = re.compile(f"{_DAY}|(?:{_DAY}[ T])?{_CLOCK}")
_BEYOND_MICROSECONDS = re.compile(r"[.,]\d{6}0*[1-9]")


def encoded_rows(connection: Connection, source: Table, schema: Avro) -> Generator[bytes]:
    """They are the result of one query, and so of one moment."""
    names = [each["name"] for each in json.loads(schema.text)["fields"]]
    kinds = [each["type"] for each in source.columns]
    converter = {"sqlite": _from_sqlite, "postgresql": _from_postgres}.get(source.dialect)
    if converter is None:  # SQLAlchemy reads MySQL's time 30:00 as 06:00, for one.
        raise UsageError(
            f"dump reads only PostgreSQL and SQLite, since {source.dialect}'s driver may change "
            "a value without saying so"
        )
    converters = zip(names, map(converter, kinds), strict=True)
    converted = [(name, convert) for name, convert in converters if convert]
    encode = schema.writer().encode
    for row in _rows(connection, source):
        record = dict(zip(names, row, strict=True))
        try:
            for name, convert in converted:
                record[name] = _converted(name, record[name], convert)
            yield encode(record)
        except EncodeError as error:
            problem = f"the schema cannot hold {_described(row, source)}: {error.located}"
            raise UsageError(f"{problem}. {_ADVICE}") from None


def _rows(connection: Connection, source: Table) -> Iterator[Row[Any]]:
    if source.dialect == "postgresql":
        for setting in _POSTGRES_SETTINGS:
            connection.exec_driver_sql(f"SET {setting}")
        connection.exec_driver_sql(_ALL_ROWS_OR_AN_ERROR)
        columns = [_selected(each["name"], each["type"]) for each in source.columns]
    else:  # SQLAlchemy's own types would round SQLite's numbers, and read any number as a boolean.
        columns = [column(each["name"]) for each in source.columns]
    labelled = (each.label(f"c{place}") for place, each in enumerate(columns))
    query = select(*labelled).select_from(table(source.name, schema=source.schema))
    try:
        with connection.execute(query.execution_options(yield_per=_BATCH_ROWS)) as result:
            yield from result
    except DataError as error:
        raise UsageError(f"cannot read a value: {error.orig}. {_ADVICE}") from None
    except ProgrammingError as error:
        if "row-level security" not in str(error.orig):
            raise
        raise UsageError(_HIDDEN_ROWS) from None


def _selected(name: str, kind: Any) -> ColumnElement[Any]:
    plain = _plain_type(kind)
    if _from_postgres(kind):
        is_array = isinstance(plain, sql.ARRAY)
        return cast(column(name), postgresql.ARRAY(sql.Text()) if is_array else sql.Text())
    if isinstance(getattr(plain, "item_type", plain), postgresql.HSTORE):
        return func.to_json(column(name))
    return column(name, kind) if plain is kind else cast(column(name), plain)


def _plain_type(kind: Any) -> Any:
    """The type in which the driver gives just the value that the schema has."""
    kind = _without_domain(kind)
    if isinstance(kind, sql.ARRAY):
        return postgresql.ARRAY(_plain_type(kind.item_type))
    if isinstance(kind, sql.REAL):
        return sql.Double()  # The driver would read a real's shortest digits as another double.
    if isinstance(kind, sql.CHAR | postgresql.HSTORE):  # As text, a char would lose its padding.
        return kind
    return sql.Text() if scalar_type(kind) == "string" else kind


def _without_domain(kind: Any) -> Any:
    return _without_domain(kind.data_type) if isinstance(kind, postgresql.DOMAIN) else kind


def _from_postgres(kind: Any) -> Convert | None:
    """Dates and times come as text, since a driver that cannot read one does not say which."""
    kind = _without_domain(kind)
    if not isinstance(kind, sql.ARRAY):
        return None if scalar_type(kind) == "string" else _from_iso(kind)
    if (convert := _from_postgres(kind.item_type)) is None:
        return None
    return lambda items: [None if each is None else convert(each) for each in items]


def _from_sqlite(kind: Any) -> Convert | None:
    """SQLite stores any value in any column, and has no booleans, decimals or times of its own."""
    match kind:
        case sql.Boolean():
            return {0: False, 1: True}.__getitem__
        case sql.Float():
            return None
        case sql.Numeric():
            return lambda number: Decimal(repr(number))
        case sql.JSON():  # It stores the JSON text of a number as that number.
            return lambda value: repr(value) if isinstance(value, int | float) else value
    return _from_iso(kind)


def _from_iso(kind: Any) -> Convert | None:
    parse = next((each for known, each in _ISO_PARSERS if isinstance(kind, known)), None)
    if parse is None:
        return None

    def convert(text: str) -> Any:
        if _BEYOND_MICROSECONDS.search(text):
            raise EncodeError("it has more digits than microseconds hold")
        if _ISO.fullmatch(text):
            with suppress(ValueError):
                return parse(text)
        raise EncodeError("it is not a YYYY-MM-DD of the years 1 to 9999, or HH:MM:SS before 24:00")

    return convert


def _converted(name: str, value: Any, convert: Convert) -> Any:
    try:
        return None if value is None else convert(value)
    except EncodeError as error:
        raise error.in_field(name) from None
    except (ArithmeticError, LookupError, TypeError, ValueError):
        raise EncodeError(f"this {type(value).__name__} does not fit its column", name) from None


def _described(row: Row[Any], source: Table) -> str:
    values = {each["name"]: value for each, value in zip(source.columns, row, strict=True)}
    key = ", ".join(f"{name}={values[name]!s:.80}" for name in source.primary_key)
    return f"the row with {key}" if key else "a row"
