"""The embedded store: a registry's rules, over SQLite."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wiretag.registry_client.admission import admit, key_warning
from wiretag.registry_client.database import Access, Database
from wiretag.registry_client.references import Resolver
from wiretag.registry_client.store import Code, Document, Entry, Refused, VersionNumber
from wiretag.registry_client.tables import Row, Tables
from wiretag.serdes.compatibility import LEVELS, Level
from wiretag.serdes.errors import SchemaError
from wiretag.serdes.limits import limits
from wiretag.serdes.schema import Schema

log = logging.getLogger("wiretag.registry")

DEFAULT_LEVEL: Level = "FULL_TRANSITIVE"


class EmbeddedStore:
    """A `Store` in a file, or with no path in memory. Each call is one transaction."""

    def __init__(self, path: Path | None, level: Level | None, timeout: float) -> None:
        if level is not None:
            _check_level(level)
        self._database = Database(path, level or DEFAULT_LEVEL, timeout)
        self._expected_level = level

    def register(self, subject: str, document: Document) -> int:
        _check_text(document)
        with self._tables("create", subject) as tables:
            schema = _resolver(tables, deleted=False).schema(document)
            live = tables.rows(subject)
            if same := _matching(live, schema):
                return same.id
            self._note_default(tables.level(None))
            warnings = _admit(tables, subject, schema, live)
            schema_id = tables.add_version(subject, document, schema.digest)
        for warning in warnings:
            log.warning("%s", warning)
        return schema_id

    def lookup(self, subject: str, document: Document) -> Entry:
        _check_text(document)
        with self._tables("read", subject) as tables:
            live = _known_rows(tables, subject, deleted=False)
            if same := _matching(live, _resolver(tables, deleted=True).schema(document)):
                return Entry(subject, same.number, same.id, tables.document_of(same))
        raise Refused(Code.UNKNOWN_SCHEMA, f"the schema is not a version of {subject!r}")

    def document(self, schema_id: int) -> Document:
        possible = isinstance(schema_id, int) and 0 <= schema_id < 2**31
        with self._tables("read") as tables:
            if possible and (document := tables.document(schema_id)):
                return document
        raise Refused(Code.UNKNOWN_SCHEMA, f"there is no schema with id {schema_id!r}")

    def subjects(self) -> list[str]:
        with self._tables("read") as tables:
            return tables.subjects()

    def versions(self, subject: str) -> list[int]:
        with self._tables("read", subject) as tables:
            return [row.number for row in _known_rows(tables, subject, deleted=False)]

    def entry(self, subject: str, version: VersionNumber, *, deleted: bool = False) -> Entry:
        with self._tables("read", subject) as tables:
            row = _known_row(tables, subject, version, deleted=deleted)
            return Entry(subject, row.number, row.id, tables.document_of(row))

    def delete_subject(self, subject: str, *, permanent: bool) -> list[int]:
        with self._tables("write", subject) as tables:
            rows = _known_rows(tables, subject, deleted=True)
            live = [row for row in rows if not row.deleted]
            if permanent and live:
                raise Refused(Code.SUBJECT_NOT_SOFT_DELETED, f"soft-delete {subject!r} first")
            if not permanent and not live:
                raise Refused(Code.SUBJECT_SOFT_DELETED, f"{subject!r} is already soft-deleted")
            if permanent:
                tables.clear_settings(subject)
            return _delete(tables, subject, live or rows, permanent=permanent)

    def delete_version(self, subject: str, version: VersionNumber, *, permanent: bool) -> int:
        with self._tables("write", subject) as tables:
            deleted = permanent or version not in ("latest", -1)
            row = _known_row(tables, subject, version, deleted=deleted)
            named = f"version {row.number} of {subject!r}"
            if permanent and not row.deleted:
                raise Refused(Code.VERSION_NOT_SOFT_DELETED, f"soft-delete {named} first")
            if not permanent and row.deleted:
                raise Refused(Code.VERSION_SOFT_DELETED, f"{named} is already soft-deleted")
            return _delete(tables, subject, [row], permanent=permanent)[0]

    def level(self, subject: str | None) -> Level:
        with self._tables("read", *_optional(subject)) as tables:
            return tables.level(subject)

    def set_level(self, subject: str | None, level: Level) -> None:
        _check_level(level)
        with self._tables("create", *_optional(subject)) as tables:
            tables.set_level(subject, level)
        if subject is None:
            self._expected_level = None

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _tables(self, access: Access, *subjects: str) -> Iterator[Tables]:
        for subject in subjects:
            _check_subject(subject)
        with self._database.transaction(access) as connection:
            yield Tables(connection)

    def _note_default(self, stored: Level) -> None:
        """Others rely on the stored default, so a constructor's argument does not replace it."""
        expected = self._expected_level
        if expected not in (None, stored):
            self._expected_level = None
            log.warning(
                "%s keeps its default level %s: compatibility=%r applies only to a new store. "
                "To change it for everyone, call set_compatibility.",
                self._database.name,
                stored,
                expected,
            )


def _admit(tables: Tables, subject: str, schema: Schema, live: list[Row]) -> list[str]:
    level = tables.level(subject)
    judged = [] if level == "NONE" else live if level.endswith("TRANSITIVE") else live[-1:]
    resolver = _resolver(tables, deleted=True)
    history = {row.number: resolver.schema(tables.document_of(row)) for row in judged}
    warnings = admit(subject, schema, history, level)
    earlier = tables.rows(subject, deleted=True)
    if subject.endswith("-key") and any(row.digest != schema.digest for row in earlier):
        warnings.append(key_warning(subject))
    return warnings


def _delete(tables: Tables, subject: str, rows: list[Row], *, permanent: bool) -> list[int]:
    for row in reversed(rows):  # A version can refer to an earlier one of its own subject.
        # A soft-deleted version is still read by id, so what it refers to must stay for as long.
        if referrers := tables.referrers(subject, row.number, deleted=permanent):
            names = ", ".join(f"version {number} of {name!r}" for name, number in referrers)
            raise Refused(
                Code.STILL_REFERENCED,
                f"version {row.number} of {subject!r} is referred to; first delete {names}",
            )
        tables.delete_version(subject, row, permanent=permanent)
    return [row.number for row in rows]


def _resolver(tables: Tables, *, deleted: bool) -> Resolver:
    def fetch(subject: str, number: int) -> Document:
        try:
            _check_subject(subject)
            return tables.document_of(_known_row(tables, subject, number, deleted=deleted))
        except Refused as refusal:
            raise SchemaError(f"a schema reference leads nowhere: {refusal}") from refusal

    return Resolver(fetch)


def _matching(rows: list[Row], schema: Schema) -> Row | None:
    return next((row for row in rows if row.digest == schema.digest), None)


def _known_rows(tables: Tables, subject: str, *, deleted: bool) -> list[Row]:
    if rows := tables.rows(subject, deleted=deleted):
        return rows
    raise Refused(Code.UNKNOWN_SUBJECT, f"there is no subject {subject!r}")


def _known_row(tables: Tables, subject: str, version: VersionNumber, *, deleted: bool) -> Row:
    if version in ("latest", -1):
        return _known_rows(tables, subject, deleted=deleted)[-1]
    if type(version) is not int or not 0 < version < 2**31:
        raise Refused(Code.BAD_VERSION, f"a version is 'latest' or counts from 1, not {version!r}")
    for row in _known_rows(tables, subject, deleted=deleted):
        if row.number == version:
            return row
    raise Refused(Code.UNKNOWN_VERSION, f"{subject!r} has no version {version}")


def _optional(subject: str | None) -> list[str]:
    return [] if subject is None else [subject]


def _check_subject(subject: object) -> None:
    if not (isinstance(subject, str) and subject and subject.isprintable()):
        raise Refused(Code.BAD_SUBJECT, f"a subject must be printable text, not {subject!r:.200}")
    if subject.startswith(":."):
        raise Refused(Code.BAD_SUBJECT, f"{subject!r} names a context; use a plain subject")


def _check_level(level: object) -> None:
    if level not in LEVELS:
        message = f"unknown compatibility level {level!r}; use one of {', '.join(LEVELS)}"
        raise Refused(Code.BAD_LEVEL, message)


def _check_text(document: Document) -> None:
    try:
        size = len(document.text.encode())
    except UnicodeEncodeError as error:
        raise SchemaError(f"the schema is not valid Unicode: {error}") from error
    if size > limits.schema_bytes:
        raise SchemaError(
            f"the schema has {size:,} bytes, over limits.schema_bytes ({limits.schema_bytes:,})"
        )
