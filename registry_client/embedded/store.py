"""The embedded implementation of `Store`."""

import copy
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, cast
from uuid import UUID

from wiretag.registry_client.contexts import exported, qualify, split
from wiretag.registry_client.embedded.database import Access, Database
from wiretag.registry_client.embedded.keys import EmbeddedKeys
from wiretag.registry_client.embedded.settings import DEFAULT_LEVEL, change_settings, in_force
from wiretag.registry_client.embedded.subject_history import SubjectHistory
from wiretag.registry_client.embedded.tables import Tables, VersionRow
from wiretag.registry_client.store import (
    Code,
    Mode,
    Refused,
    SchemaDocument,
    Verdict,
    VersionEntry,
    VersionNumber,
)
from wiretag.registry_client.validation import check_choice, check_context, check_subject, is_id
from wiretag.serdes.compatibility.checker import Level
from wiretag.serdes.errors import IncompatibleSchema

log = logging.getLogger("wiretag.registry")


class EmbeddedStore:
    """A `Store` in a SQLite file, or with no path in memory. Each call is one transaction.

    The methods that `Store` does not have are for the server.
    """

    def __init__(
        self, path: Path | None, level: Level | None, timeout: float, context: str = "."
    ) -> None:
        if level is not None:
            check_choice("compatibility", level)
        check_context(context)
        self.path = path
        self.context = context
        self._database = Database(path, level or DEFAULT_LEVEL, timeout)
        self._expected_level = level

    @property
    def keys(self) -> EmbeddedKeys:
        return EmbeddedKeys(self._database, self.context)

    def within(self, context: str) -> Self:
        """Another context of the same registry."""
        check_context(context)
        other = copy.copy(self)
        other.context, other._expected_level = context, None
        return other

    def create(self) -> None:
        """Make the file if there is none. From now on its loss is an outage, not a fresh start."""
        with self._tables("create") as tables:
            self._note_default(tables)
        self._database.may_create = False

    def make_file(self) -> None:
        """Create the file if it does not exist, as a registration would."""
        with self._tables("create"):
            pass

    def register(self, subject: str, document: SchemaDocument, number: int | None = None) -> int:
        return self.enter(subject, document, number).id

    def enter(
        self, subject: str, document: SchemaDocument, number: int | None = None
    ) -> VersionEntry:
        """As `register`, but gives the whole version."""
        with self._history("create", subject) as history:
            new = history.candidate(document, deleted=False)
            if (same := history.matching(new)) and number in (None, same.number):
                return _entry(history.tables, same)
            self._note_default(history.tables)
            warnings = history.append(history.inheriting(new), number)
            entry = _entry(history.tables, history.row("latest", deleted=False))
        for warning in warnings:
            log.warning("%s", warning)
        return entry

    def restore(self, entry: VersionEntry) -> None:
        self.enter_with_id(entry.subject, entry.document, entry.id, entry.version)

    def enter_with_id(
        self, subject: str, document: SchemaDocument, schema_id: int, number: int | None
    ) -> VersionEntry:
        """As `restore`. With no `number`, it becomes the next version."""
        with self._history("write", subject) as history:
            number = history.restore(history.candidate(document, deleted=True), schema_id, number)
            return _entry(history.tables, history.row(number, deleted=True))

    def lookup(
        self, subject: str, document: SchemaDocument, *, deleted: bool = False
    ) -> VersionEntry:
        with self._history("read", subject) as history:
            history.rows(deleted=deleted)
            if same := history.matching(history.candidate(document, deleted=True), deleted=deleted):
                return _entry(history.tables, same)
        raise Refused(Code.UNKNOWN_SCHEMA, f"the schema is not a version of {subject!r}")

    def verdict(
        self, subject: str, document: SchemaDocument, against: VersionNumber | None = None
    ) -> Verdict:
        """With `against`, that version alone is compared."""
        with self._history("read", subject) as history:
            new = history.candidate(document, deleted=False)
            if against is None and history.matching(new):
                return Verdict(True)
            new.schema.validate()
            try:
                history.judge(new, against)
            except IncompatibleSchema as refusal:
                return Verdict(False, (str(refusal),))
        return Verdict(True)

    def document(self, schema_id: int | UUID, subjects: Sequence[str] = ()) -> SchemaDocument:
        row, document = self.find(schema_id, subjects)
        return document if row.context == self.context else exported(document, row.context)

    def find(
        self, schema_id: int | UUID, subjects: Sequence[str] = ()
    ) -> tuple[VersionRow, SchemaDocument]:
        """A version that has this id, in this context if there is one, and its document."""
        with self._tables("read") as tables:
            rows = _uses(tables, schema_id, subjects)
            row = min(rows, key=lambda r: (r.context != self.context, r.subject not in subjects))
            return row, tables.document(row)

    def subjects_of(self, schema_id: int | UUID, subjects: Sequence[str] = ()) -> list[str]:
        rows = self.uses(schema_id, subjects)
        return sorted(
            {
                r.subject if r.context == self.context else qualify(r.subject, r.context)
                for r in rows
            }
        )

    def uses(self, schema_id: int | UUID, subjects: Sequence[str] = ()) -> list[VersionRow]:
        """The versions that have this id, soft-deleted ones too."""
        with self._tables("read") as tables:
            return _uses(tables, schema_id, subjects)

    def referrers(self, subject: str, version: VersionNumber) -> list[VersionRow]:
        """The versions that refer to this one, soft-deleted ones too."""
        with self._history("read", subject) as history:
            return history.tables.referrers(history.row(version, deleted=True))

    def rows(self, subject: str | None = None) -> list[VersionRow]:
        """The versions of one subject or of all, in order, soft-deleted ones too."""
        with self._tables("read", subject) as tables:
            return tables.rows(subject)

    def contexts(self) -> list[str]:
        with self._tables("read") as tables:
            return tables.contexts()

    def subjects(self, *, deleted: bool = False) -> list[str]:
        return sorted({row.subject for row in self.rows() if deleted or not row.deleted})

    def versions(self, subject: str, *, deleted: bool = False) -> list[int]:
        with self._history("read", subject) as history:
            return [row.number for row in history.rows(deleted=deleted)]

    def entry(self, subject: str, version: VersionNumber, *, deleted: bool = False) -> VersionEntry:
        # A reference may name another context, and its own references then belong there too.
        context, plain = split(subject, self.context)
        with self.within(context)._history("read", plain) as history:
            entry = _entry(history.tables, history.row(version, deleted=deleted))
        if context == self.context:
            return entry
        return replace(entry, document=exported(entry.document, context))

    def delete_subject(self, subject: str, *, permanent: bool) -> list[int]:
        with self._history("write", subject) as history:
            return history.delete_all(permanent=permanent)

    def delete_version(self, subject: str, version: VersionNumber, *, permanent: bool) -> int:
        with self._history("write", subject) as history:
            return history.delete(version, permanent=permanent)

    def level(self, subject: str | None) -> Level:
        return cast(Level, self.settings(subject, inherited=True)["compatibility"])

    def set_level(self, subject: str | None, level: Level) -> None:
        check_choice("compatibility", level)
        self.configure(subject, {"compatibility": level})
        if subject is None:
            self._expected_level = None

    def inherits_level(self, subject: str) -> bool:
        return "compatibility" not in self.settings(subject, inherited=False)

    def inherit_level(self, subject: str) -> None:
        self.configure(subject, {"compatibility": None})

    def mode(self, subject: str | None) -> Mode:
        return cast(Mode, self.settings(subject, inherited=True)["mode"])

    def set_mode(self, subject: str | None, mode: Mode, *, force: bool = False) -> None:
        check_choice("mode", mode)
        self.configure(subject, {"mode": mode}, force=force)

    def inherits_mode(self, subject: str) -> bool:
        return "mode" not in self.settings(subject, inherited=False)

    def inherit_mode(self, subject: str) -> None:
        self.configure(subject, {"mode": None})

    def settings(self, subject: str | None, *, inherited: bool) -> dict[str, Any]:
        """Those set on this very subject, or with `inherited` all that are in force."""
        with self._tables("read", subject) as tables:
            return in_force(tables, subject) if inherited else tables.settings(subject)

    def configure(
        self, subject: str | None, changes: Mapping[str, str | None], *, force: bool = False
    ) -> None:
        """Change settings, whose values the caller has checked. None clears one."""
        with self._tables("create", subject) as tables:
            change_settings(tables, subject, changes, force=force)

    def ping(self) -> None:
        with self._tables("read"):
            pass

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _tables(self, access: Access, subject: str | None = None) -> Iterator[Tables]:
        if subject is not None:
            check_subject(subject)
        with self._database.transaction(access) as connection:
            yield Tables(connection, self.context)

    @contextmanager
    def _history(self, access: Access, subject: str) -> Iterator[SubjectHistory]:
        check_subject(subject)
        with self._tables(access) as tables:
            yield SubjectHistory(tables, subject)

    def _note_default(self, tables: Tables) -> None:
        """Others rely on the stored default, so a constructor's argument does not replace it."""
        expected, stored = self._expected_level, in_force(tables, None)["compatibility"]
        if expected not in (None, stored):
            self._expected_level = None
            log.warning(
                "%s keeps its default level %s: compatibility=%r applies only to a new store. "
                "To change it for everyone, call set_compatibility.",
                self._database.name,
                stored,
                expected,
            )


def _entry(tables: Tables, row: VersionRow) -> VersionEntry:
    return VersionEntry(row.subject, row.number, row.id, tables.document(row), UUID(bytes=row.guid))


def _uses(tables: Tables, schema_id: int | UUID, subjects: Sequence[str]) -> list[VersionRow]:
    if isinstance(schema_id, UUID) or is_id(schema_id):
        for context in tables.contexts() if subjects and tables.context == "." else ():
            rows = tables.within(context).uses(schema_id)
            if any(row.subject in subjects for row in rows):
                return rows
        if rows := tables.uses(schema_id):
            return rows
    raise Refused(Code.UNKNOWN_SCHEMA, f"there is no schema with id {schema_id}")
