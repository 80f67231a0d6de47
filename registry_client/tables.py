"""The embedded store's file format, and all the SQL that reads and writes it."""

import hashlib
import sqlite3
import zlib
from typing import Any, NamedTuple

from wiretag.registry_client.store import Document, Reference
from wiretag.serdes.compatibility import Level

APPLICATION_ID = int.from_bytes(b"wtag")
FORMAT_VERSION = 1
FIRST_ID, END_ID = 2**24, 2**30

# Files in this format must stay readable for ever. A change needs a new FORMAT_VERSION.
_TABLES = (
    """CREATE TABLE ids (  -- Never deleted, so that an id can never come to mean another schema.
    context TEXT NOT NULL,  -- '.' is the default context.
    id INTEGER NOT NULL,
    digest BLOB NOT NULL,  -- Not unique: imported ids may share one.
    PRIMARY KEY (context, id))""",
    "CREATE INDEX ids_by_digest ON ids (context, digest)",
    """CREATE TABLE documents (
    context TEXT NOT NULL,
    id INTEGER NOT NULL,
    guid BLOB NOT NULL,
    schema_type TEXT NOT NULL,
    text TEXT NOT NULL,
    checksum INTEGER NOT NULL,  -- CRC-32 of the text in UTF-8.
    metadata TEXT,  -- Confluent's, as JSON.
    rule_set TEXT,  -- Likewise.
    PRIMARY KEY (context, id),
    FOREIGN KEY (context, id) REFERENCES ids)""",
    "CREATE INDEX documents_by_guid ON documents (guid)",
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


class Damaged(Exception):
    """The database does not hold what this module would have written."""


class Row(NamedTuple):
    """One version of a subject."""

    number: int
    id: int
    digest: bytes
    deleted: bool


def create_tables(connection: sqlite3.Connection, level: Level) -> None:
    for statement in _TABLES:
        connection.execute(statement)
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    Tables(connection).set_level(None, level)


def derive_id(digest: bytes, clashes: int) -> int:
    """Stores that were filled separately agree because of this, so it must never change."""
    hashed = hashlib.sha256(digest + clashes.to_bytes(4)).digest() if clashes else digest
    return FIRST_ID + int.from_bytes(hashed[:8]) % (END_ID - FIRST_ID)


def derive_guid(document: Document) -> bytes:
    """As Confluent derives it from a stored document."""
    guid = hashlib.md5(document.text.encode(), usedforsecurity=False)
    for each in document.references:
        guid.update(each.name.encode() + each.subject.encode() + each.version.to_bytes(4))
    return guid.digest()


class Tables:
    """One context of the store, within one transaction."""

    def __init__(self, connection: sqlite3.Connection, context: str = ".") -> None:
        self._connection = connection
        self._context = context

    def document(self, schema_id: int) -> Document | None:
        where = "WHERE context = :context AND id = :id"
        found = self._run(
            f"SELECT schema_type, CAST(text AS BLOB), checksum FROM documents {where}", id=schema_id
        )
        if not found:
            return None
        [(schema_type, text, checksum)] = found
        if zlib.crc32(text) != checksum:
            raise Damaged(f"the text of schema {schema_id} fails its checksum")
        references = self._run(
            f"SELECT name, subject, version FROM refs {where} ORDER BY position", id=schema_id
        )
        return Document(schema_type, text.decode(), tuple(Reference(*each) for each in references))

    def document_of(self, row: Row) -> Document:
        document = self.document(row.id)
        if document is None:
            raise Damaged(f"schema {row.id} is missing")
        return document

    def subjects(self) -> list[str]:
        found = self._run(
            "SELECT DISTINCT subject FROM versions WHERE context = :context AND NOT deleted"
            " ORDER BY subject"
        )
        return [subject for (subject,) in found]

    def rows(self, subject: str, *, deleted: bool = False) -> list[Row]:
        found = self._run(
            "SELECT version, id, digest, deleted FROM versions JOIN ids USING (context, id)"
            " WHERE context = :context AND subject = :subject AND deleted <= :deleted"
            " ORDER BY version",
            subject=subject,
            deleted=deleted,
        )
        return [Row(*each) for each in found]

    def referrers(self, subject: str, number: int, *, deleted: bool) -> list[tuple[str, int]]:
        """The versions whose documents refer to this one."""
        return self._run(
            "SELECT versions.subject, versions.version FROM refs JOIN versions USING (context, id)"
            " WHERE target_context = :context AND refs.subject = :subject"
            " AND refs.version = :number AND deleted <= :deleted ORDER BY 1, 2",
            subject=subject,
            number=number,
            deleted=deleted,
        )

    def add_version(self, subject: str, document: Document, digest: bytes) -> int:
        """Append a version to `subject`, and return its id."""
        schema_id = self._claim_id(digest)
        if self.document(schema_id) is None:
            self._add_document(schema_id, document)
        self._run(
            "INSERT INTO versions SELECT :context, :subject, coalesce(max(version), 0) + 1, :id, 0"
            " FROM versions WHERE context = :context AND subject = :subject",
            subject=subject,
            id=schema_id,
        )
        return schema_id

    def delete_version(self, subject: str, row: Row, *, permanent: bool) -> None:
        action = "DELETE FROM versions" if permanent else "UPDATE versions SET deleted = 1"
        self._run(
            f"{action} WHERE context = :context AND subject = :subject AND version = :number",
            subject=subject,
            number=row.number,
        )
        self._run(
            "DELETE FROM documents WHERE context = :context AND id = :id"
            " AND NOT EXISTS (SELECT 1 FROM versions WHERE context = :context AND id = :id)",
            id=row.id,
        )

    def level(self, subject: str | None) -> Level:
        found = self._run(
            "SELECT value FROM settings WHERE context = :context AND subject IN (:subject, '')"
            " AND name = 'compatibility' ORDER BY subject DESC",
            subject=subject,
        )
        if not found:
            raise Damaged("it has no default compatibility level")
        level: Level = found[0][0]
        return level

    def set_level(self, subject: str | None, level: Level) -> None:
        self._run(
            "REPLACE INTO settings VALUES (:context, :subject, 'compatibility', :level)",
            subject=subject or "",
            level=level,
        )

    def clear_settings(self, subject: str) -> None:
        self._run(
            "DELETE FROM settings WHERE context = :context AND subject = :subject", subject=subject
        )

    def _claim_id(self, digest: bytes) -> int:
        owned = "SELECT id FROM ids WHERE context = :context AND digest = :digest ORDER BY id"
        claim = "INSERT OR IGNORE INTO ids VALUES (:context, :id, :digest)"
        clashes = 0
        while not (found := self._run(owned, digest=digest)):
            self._run(claim, id=derive_id(digest, clashes), digest=digest)
            clashes += 1
        return int(found[0][0])

    def _add_document(self, schema_id: int, document: Document) -> None:
        self._run(
            "INSERT INTO documents (context, id, guid, schema_type, text, checksum)"
            " VALUES (:context, :id, :guid, :schema_type, :text, :checksum)",
            id=schema_id,
            guid=derive_guid(document),
            schema_type=document.schema_type,
            text=document.text,
            checksum=zlib.crc32(document.text.encode()),
        )
        for position, reference in enumerate(document.references):
            self._run(
                "INSERT INTO refs"
                " VALUES (:context, :id, :position, :name, :context, :subject, :version)",
                id=schema_id,
                position=position,
                **vars(reference),
            )

    def _run(self, sql: str, **values: object) -> list[Any]:
        return self._connection.execute(sql, {"context": self._context, **values}).fetchall()
