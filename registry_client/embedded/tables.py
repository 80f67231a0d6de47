"""The embedded store's file format, and all the SQL that reads and writes it."""

import sqlite3
import zlib
from itertools import count
from typing import Any, NamedTuple
from uuid import UUID

from wiretag.registry_client.content_ids import derive_guid, derive_id
from wiretag.registry_client.contexts import qualify, split
from wiretag.registry_client.store import Reference, SchemaDocument
from wiretag.serdes.compatibility.checker import Level

APPLICATION_ID = int.from_bytes(b"wtag")
FORMAT_VERSION = 2

# Files in these formats must stay readable for ever. A change needs a new FORMAT_VERSION.
_TABLES = (
    """CREATE TABLE ids (  -- Never deleted, so that an id can never come to mean another schema.
    context TEXT NOT NULL,  -- '.' is the default context.
    id INTEGER NOT NULL,
    guid BLOB NOT NULL,
    digest BLOB NOT NULL,  -- Not unique: imported ids may share one.
    schema_digest BLOB NOT NULL,  -- Without the metadata and rule set.
    PRIMARY KEY (context, id))""",
    "CREATE INDEX ids_by_digest ON ids (context, digest)",
    "CREATE INDEX ids_by_guid ON ids (guid)",
    """CREATE TABLE documents (
    context TEXT NOT NULL,
    id INTEGER NOT NULL,
    schema_type TEXT NOT NULL,
    text TEXT NOT NULL,
    checksum INTEGER NOT NULL,  -- CRC-32 of the text in UTF-8.
    metadata TEXT,  -- Confluent's, as JSON.
    rule_set TEXT,  -- Likewise.
    PRIMARY KEY (context, id),
    FOREIGN KEY (context, id) REFERENCES ids)""",
    """CREATE TABLE versions (
    context TEXT NOT NULL,
    subject TEXT NOT NULL,
    version INTEGER NOT NULL,
    id INTEGER NOT NULL,
    deleted INTEGER NOT NULL,  -- 1 once soft-deleted.
    PRIMARY KEY (context, subject, version),
    FOREIGN KEY (context, id) REFERENCES documents)""",
    "CREATE INDEX versions_by_id ON versions (context, id)",
    """CREATE TABLE refs (
    context TEXT NOT NULL,
    id INTEGER NOT NULL,
    position INTEGER NOT NULL,
    name TEXT NOT NULL,
    target_context TEXT NOT NULL,
    subject TEXT NOT NULL,
    version INTEGER NOT NULL,
    PRIMARY KEY (context, id, position),
    FOREIGN KEY (context, id) REFERENCES documents ON DELETE CASCADE,
    FOREIGN KEY (target_context, subject, version) REFERENCES versions
        DEFERRABLE INITIALLY DEFERRED)""",
    "CREATE INDEX refs_by_target ON refs (target_context, subject, version)",
    """CREATE TABLE settings (
    context TEXT NOT NULL,
    subject TEXT NOT NULL,  -- Empty for the context's default.
    name TEXT NOT NULL,  -- As Confluent names them: compatibility, mode, normalize.
    value TEXT NOT NULL,
    PRIMARY KEY (context, subject, name))""",
)
# What format 2 adds.
_KEY_TABLES = (
    """CREATE TABLE keks (
    name TEXT NOT NULL PRIMARY KEY,
    kms_type TEXT NOT NULL,
    kms_key_id TEXT NOT NULL,
    kms_props TEXT NOT NULL,  -- A JSON object.
    doc TEXT,
    created_ms INTEGER NOT NULL,
    deleted INTEGER NOT NULL)  -- 1 if it was soft-deleted where it was copied from.
    """,
    """CREATE TABLE deks (
    kek TEXT NOT NULL REFERENCES keks,
    context TEXT NOT NULL,
    subject TEXT NOT NULL,
    algorithm TEXT NOT NULL,
    version INTEGER NOT NULL,
    wrapped BLOB NOT NULL,
    created_ms INTEGER NOT NULL,
    deleted INTEGER NOT NULL,
    PRIMARY KEY (kek, context, subject, algorithm, version))""",
)


class DamagedDatabase(Exception):
    """The database is corrupt, or was not written by wiretag."""


class VersionRow(NamedTuple):
    """One version of a subject, as the tables hold it."""

    context: str
    subject: str
    number: int
    id: int
    guid: bytes
    digest: bytes
    schema_digest: bytes
    deleted: bool


def create_tables(connection: sqlite3.Connection, level: Level) -> None:
    """In format 1, which a file keeps until its first key, so that older code can share it."""
    for statement in _TABLES:
        connection.execute(statement)
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute("PRAGMA user_version = 1")
    Tables(connection, ".").set_setting(None, "compatibility", level)


def has_key_tables(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute("PRAGMA user_version").fetchone()[0] >= 2)


def add_key_tables(connection: sqlite3.Connection) -> None:
    """Migrates to format 2. That shuts out older code, which would neither encrypt nor decrypt."""
    if not has_key_tables(connection):
        for statement in _KEY_TABLES:
            connection.execute(statement)
        connection.execute("PRAGMA user_version = 2")


class Tables:
    """The queries for one context of the store, within one transaction."""

    def __init__(self, connection: sqlite3.Connection, context: str) -> None:
        self._connection = connection
        self.context = context

    def within(self, context: str) -> "Tables":
        return Tables(self._connection, context)

    def contexts(self) -> list[str]:
        found = self._run("SELECT '.' UNION SELECT context FROM versions ORDER BY 1")
        return [context for (context,) in found]

    def rows(self, subject: str | None = None) -> list[VersionRow]:
        """The versions of one subject or of all, in order, soft-deleted ones too."""
        only = "" if subject is None else "AND subject = :subject"
        return self._rows(f"context = :context {only}", subject=subject)

    def uses(self, schema_id: int | UUID) -> list[VersionRow]:
        """The versions that have this id. A GUID is looked for in every context."""
        if isinstance(schema_id, UUID):
            return self._rows("guid = :guid", guid=schema_id.bytes)
        return self._rows("context = :context AND id = :id", id=schema_id)

    def referrers(self, row: VersionRow) -> list[VersionRow]:
        """The versions, in any context, whose documents refer to this one."""
        return self._rows(
            "(context, id) IN (SELECT context, id FROM refs"
            " WHERE target_context = :context AND subject = :subject AND version = :number)",
            **row._asdict(),
        )

    def document(self, row: VersionRow) -> SchemaDocument:
        where, key = "WHERE context = :context AND id = :id", row._asdict()
        found = self._run(
            "SELECT schema_type, CAST(text AS BLOB), checksum, metadata, rule_set"
            f" FROM documents {where}",
            **key,
        )
        if not found:
            raise DamagedDatabase(f"schema {row.id} is missing")
        [(schema_type, text, checksum, *extras)] = found
        if zlib.crc32(text) != checksum:
            raise DamagedDatabase(f"the text of schema {row.id} fails its checksum")
        targets = self._run(
            f"SELECT name, target_context, subject, version FROM refs {where} ORDER BY position",
            **key,
        )
        references = tuple(
            Reference(name, subject if home == row.context else qualify(subject, home), version)
            for name, home, subject, version in targets
        )
        return SchemaDocument(schema_type, text.decode(), references, *extras)

    def owner(self, schema_id: int) -> bytes | None:
        """The digest that this id stands for, or once stood for."""
        found = self._run(
            "SELECT digest FROM ids WHERE context = :context AND id = :id", id=schema_id
        )
        return found[0][0] if found else None

    def choose_id(self, digest: bytes) -> int:
        owned = "SELECT id FROM ids WHERE context = :context AND digest = :digest ORDER BY id"
        if found := self._run(owned, digest=digest):
            return int(found[0][0])
        candidates = (derive_id(digest, clashes) for clashes in count())
        return next(each for each in candidates if self.owner(each) is None)

    def choose_guid(self, document: SchemaDocument, digest: bytes) -> bytes:
        taken = "SELECT 1 FROM ids WHERE guid = :guid AND digest != :digest"
        candidates = (derive_guid(document, clashes) for clashes in count())
        return next(each for each in candidates if not self._run(taken, guid=each, digest=digest))

    def add_version(self, row: VersionRow, document: SchemaDocument) -> None:
        """What the row's id already has, such as its text and GUID, stays as it is."""
        self._run(
            "INSERT OR IGNORE INTO ids VALUES (:context, :id, :guid, :digest, :schema_digest)",
            **row._asdict(),
        )
        if not self._run(
            "SELECT 1 FROM documents WHERE context = :context AND id = :id", id=row.id
        ):
            self._add_document(row.id, document)
        self._run(
            "INSERT INTO versions VALUES (:context, :subject, :number, :id, :deleted)",
            **row._asdict(),
        )

    def delete_version(self, row: VersionRow, *, permanent: bool) -> None:
        action = "DELETE FROM versions" if permanent else "UPDATE versions SET deleted = 1"
        self._run(
            f"{action} WHERE context = :context AND subject = :subject AND version = :number",
            **row._asdict(),
        )
        self._run(
            "DELETE FROM documents WHERE context = :context AND id = :id"
            " AND NOT EXISTS (SELECT 1 FROM versions WHERE context = :context AND id = :id)",
            id=row.id,
        )

    def settings(self, subject: str | None) -> dict[str, str]:
        """Those set on this very subject; for None, on the context."""
        return dict(
            self._run(
                "SELECT name, value FROM settings WHERE context = :context AND subject = :subject",
                subject=subject or "",
            )
        )

    def set_setting(self, subject: str | None, name: str, value: str | None) -> None:
        self._run(
            "DELETE FROM settings WHERE context = :context AND subject = :subject AND name = :name"
            if value is None
            else "REPLACE INTO settings VALUES (:context, :subject, :name, :value)",
            subject=subject or "",
            name=name,
            value=value,
        )

    def _add_document(self, schema_id: int, document: SchemaDocument) -> None:
        self._run(
            "INSERT INTO documents"
            " VALUES (:context, :id, :schema_type, :text, :checksum, :metadata, :rule_set)",
            id=schema_id,
            checksum=zlib.crc32(document.text.encode()),
            **vars(document),
        )
        for position, reference in enumerate(document.references):
            home, subject = split(reference.subject, self.context)
            self._run(
                "INSERT INTO refs"
                " VALUES (:context, :id, :position, :name, :home, :subject, :version)",
                id=schema_id,
                position=position,
                name=reference.name,
                home=home,
                subject=subject,
                version=reference.version,
            )

    def _rows(self, where: str, **values: object) -> list[VersionRow]:
        found = self._run(
            "SELECT context, subject, version, id, guid, digest, schema_digest, deleted"
            f" FROM versions JOIN ids USING (context, id) WHERE {where} ORDER BY 1, 2, 3",
            **values,
        )
        return [VersionRow(*each) for each in found]

    def _run(self, sql: str, **values: object) -> list[Any]:
        return self._connection.execute(sql, {"context": self.context, **values}).fetchall()
