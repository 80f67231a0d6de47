"""`wiretag schema`: prints the schema of a class or a database table."""

import json
from typing import Annotated

import typer

from wiretag.adapters.tools.errors import UsageError
from wiretag.cli import terminal
from wiretag.cli.schema_names import of_class
from wiretag.serdes.errors import MissingExtra
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_arguments import as_schema, is_generated

EXAMPLE = (
    "Examples: wiretag schema shop.events:Order; wiretag schema --table sqlite:///shop.db orders"
)

# A list, since the usual complaint about a stray argument would show a URL's password.
Sources = Annotated[
    list[str],
    typer.Argument(
        metavar="SOURCE",
        help="module:Class or file.py:Class, and +json for its JSON Schema; with --table, a table.",
    ),
]
Database = Annotated[
    str | None, typer.Option("--table", metavar="URL", help="The database, as a SQLAlchemy URL.")
]
Name = Annotated[
    str | None, typer.Option("--name", metavar="NAME", help="The full name of a table's record.")
]


def schema(sources: Sources, url: Database = None, name: Name = None) -> None:
    """Print the Avro schema or JSON Schema of a class, or the Avro schema of a database table."""
    if len(sources) != 1 or "://" in sources[0]:
        raise UsageError("give one module:Class, or --table URL TABLE")
    if url is None and name is not None:
        raise UsageError("--name is for a table; a class has the decorator wiretag.typed.Name")
    found = _of_class(sources[0]) if url is None else _of_table(url, sources[0], name)
    terminal.out.out(json.dumps(json.loads(found.text), indent=2))


def _of_class(reference: str) -> Schema:
    if is_generated(given := of_class(reference)):
        raise UsageError(f"{reference} was generated from a schema file; use that file")
    return as_schema(given)


def _of_table(url: str, table: str, name: str | None) -> Schema:
    try:
        from wiretag.cli.sql_tables import column_types, reflection
    except ModuleNotFoundError as error:
        raise MissingExtra.of("--table", "sql", error) from None
    return column_types.schema_of(reflection.reflect(url, table), name)
