"""Reads a table's definition. It writes nothing, and never shows the URL's password."""

import re
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from sqlalchemy import (
    CHAR,
    URL,
    Connection,
    Engine,
    NullPool,
    Numeric,
    create_engine,
    inspect,
    make_url,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, DOMAIN
from sqlalchemy.engine.interfaces import ReflectedColumn
from sqlalchemy.exc import ArgumentError, NoSuchModuleError

from wiretag.adapters.tools.errors import UsageError
from wiretag.serdes.errors import WiretagError

_CONNECT_SECONDS = 10
_URL_FORMS = (
    "sqlite:///file.db or postgresql://user:password@host/database, with @ in a password as %40"
)
_DOMAIN_TYPE = text(
    "SELECT format_type(typbasetype, typtypmod) FROM pg_type WHERE oid = to_regtype(:name)"
)
_WITH_MODIFIERS = re.compile(
    r"(?P<name>.+)\((?P<sizes>[^()]+)\)(?: (?P<zone>with|without) time zone)?(?P<array>\[\])?"
)


class Table(NamedTuple):
    """The definition of a table or a view."""

    dialect: str
    schema: str | None
    """None for the database's default one."""
    name: str
    comment: str | None
    columns: list[ReflectedColumn]
    primary_key: list[str]


def reflect(address: str, table: str) -> Table:
    with connected(address) as connection:
        return table_named(connection, table)


@contextmanager
def connected(address: str) -> Iterator[Connection]:
    """Any error inside it becomes a `UsageError` without the URL's secrets."""
    url = _parsed(address)
    with _hiding_secrets(url), warnings.catch_warnings(), _engine(url).connect() as connection:
        warnings.simplefilter("ignore")  # It warns of unknown types, which become text.
        yield connection


def table_named(connection: Connection, given: str) -> Table:
    """A name with a dot is a table's own, or else a schema's and a table's."""
    inspector = inspect(connection)
    schema: str | None = None
    name = given
    if "." in given and not inspector.has_table(given):
        schema, _, name = given.partition(".")
    if (schema and schema not in inspector.get_schema_names()) or not inspector.has_table(
        name, schema
    ):
        raise UsageError(f"the database has no table or view {given!r}")
    comment = None
    with suppress(NotImplementedError):
        comment = inspector.get_table_comment(name, schema)["text"]
    columns = inspector.get_columns(name, schema)
    for each in columns:
        _restore_modifiers(connection, each["type"])
    return Table(
        inspector.dialect.name,
        None if schema == inspector.default_schema_name else schema,
        name,
        comment,
        columns,
        inspector.get_pk_constraint(name, schema)["constrained_columns"],
    )


def _restore_modifiers(connection: Connection, kind: Any) -> None:
    """Of a domain's own type, SQLAlchemy keeps only what comes before the parentheses."""
    if isinstance(kind, ARRAY):
        _restore_modifiers(connection, kind.item_type)
    elif isinstance(kind, DOMAIN):
        name = connection.dialect.identifier_preparer.quote_identifier
        full_name = ".".join(name(each) for each in (kind.schema, kind.name) if each)
        declared = connection.scalar(_DOMAIN_TYPE, {"name": full_name})
        if found := _WITH_MODIFIERS.fullmatch(declared or ""):
            item = _modified(getattr(kind.data_type, "item_type", kind.data_type), found)
            kind.data_type = ARRAY(item) if found["array"] else item
        else:
            _restore_modifiers(connection, kind.data_type)


def _modified(kind: Any, declared: re.Match[str]) -> Any:
    if declared["name"] in ("numeric", "character"):
        sizes: list[Any] = [int(each) for each in declared["sizes"].split(",")]
        return Numeric(*sizes) if declared["name"] == "numeric" else CHAR(*sizes)
    if declared["zone"]:
        kind.timezone = declared["zone"] == "with"
    return kind


def _parsed(address: str) -> URL:
    with suppress(ArgumentError, ValueError):
        url = make_url(address.strip())
        # After a stray @, the rest of the password would pass for the host.
        if url.password is None or address.count("@") <= 1 + (url.username or "").count("@"):
            return url.set(drivername="postgresql") if url.drivername == "postgres" else url
    raise UsageError(f"the database's URL is not valid; it is like {_URL_FORMS}")


def _engine(url: URL) -> Engine:
    if url.get_backend_name() == "sqlite":
        name = url.database or ""
        path = Path(unquote(name.removeprefix("file:")) if "uri" in url.query else name).absolute()
        if not path.is_file():
            raise UsageError(f"there is no SQLite file {name!r}")
        read_only = f"{path.as_uri()}?mode=ro"
        return create_engine(
            "sqlite://", creator=lambda: sqlite3.connect(read_only, uri=True), poolclass=NullPool
        )
    if url.get_dialect().is_async:
        raise UsageError(f"{url.get_driver_name()} is a driver for asyncio; name a blocking one")
    if url.get_driver_name().startswith("psycopg") and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": str(_CONNECT_SECONDS)})
    return create_engine(url, poolclass=NullPool)


@contextmanager
def _hiding_secrets(url: URL) -> Iterator[None]:
    try:
        yield
    except WiretagError:
        raise
    except NoSuchModuleError:
        raise UsageError(f"SQLAlchemy knows no database called {url.drivername}") from None
    except ModuleNotFoundError as error:
        raise UsageError(f"this database needs its driver: install {error.name}") from None
    except Exception as error:  # Each driver has errors of its own.
        reason = str(getattr(error, "orig", error)).strip()
        named = [
            value
            for key, values in url.normalized_query.items()
            if _is_secret(key)
            for value in values
        ]
        for secret in filter(None, [url.password, *named]):
            reason = reason.replace(secret, "***")
        raise UsageError(f"cannot read the database: {reason}") from None


def _is_secret(option: str) -> bool:
    return any(word in option.lower() for word in ("pass", "pwd", "secret", "token", "odbc"))
