"""The embedded store's encryption keys. None is ever changed or deleted, even with its subject."""

import json
import sqlite3
import time
from typing import Any

from wiretag.registry_client.contexts import qualify, split
from wiretag.registry_client.embedded.database import Database
from wiretag.registry_client.embedded.settings import in_force, require_mode
from wiretag.registry_client.embedded.tables import Tables, add_key_tables, has_key_tables
from wiretag.registry_client.store import Code, Refused, VersionNumber
from wiretag.registry_client.validation import (
    LATEST,
    check_algorithm,
    check_context,
    check_kek_name,
    check_number,
    check_subject,
)
from wiretag.serdes.key_store import Algorithm, Dek, Kek

MAX_KEY_BYTES = 16_384
"""For a wrapped key, and for a KEK's description."""

_VISIBLE = "(:deleted OR NOT deleted)"
_OF_SUBJECT = "kek = :kek AND context = :context AND subject = :subject AND algorithm = :algorithm"


class EmbeddedKeys:
    """The `StoredKeys` of an `EmbeddedStore`. All contexts share the KEKs, as in Confluent's."""

    def __init__(self, database: Database, context: str) -> None:
        self._database = database
        self._context = context

    def kek(self, name: str, subject: str, *, deleted: bool = False) -> Kek | None:
        found = self.dated_kek(name, deleted=deleted)
        return found[0] if found else None

    def dated_kek(self, name: str, *, deleted: bool) -> tuple[Kek, int] | None:
        """With the time at which it was added, in milliseconds."""
        check_kek_name(name)
        for kms_type, key_id, props, doc, created_ms in self._select(
            "kms_type, kms_key_id, kms_props, doc, created_ms"
            f" FROM keks WHERE name = :name AND {_VISIBLE}",
            name=name,
            deleted=deleted,
        ):
            return Kek(name, kms_type, key_id, False, json.loads(props), doc), created_ms
        return None

    def add_kek(self, kek: Kek, subject: str, *, deleted: bool = False) -> bool:
        _check_kek(kek)
        context, plain = self._place(subject) if subject else (self._context, None)
        with self._database.transaction("create") as connection:
            add_key_tables(connection)
            if _has_kek(connection, kek.name):
                return False
            require_mode(Tables(connection, context), plain, "READWRITE", "IMPORT")
            described = kek.kms_type, kek.kms_key_id, json.dumps(dict(kek.kms_props)), kek.doc
            connection.execute(
                "INSERT INTO keks VALUES (?, ?, ?, ?, ?, ?, ?)",
                (kek.name, *described, _now_ms(), deleted),
            )
        return True

    def dek(
        self,
        kek_name: str,
        subject: str,
        algorithm: Algorithm,
        version: VersionNumber,
        *,
        deleted: bool = False,
    ) -> Dek | None:
        if version not in LATEST:
            check_number(version)
        only = "" if version in LATEST else "AND version = :version"
        for number, wrapped, created_ms in self._select(
            f"version, wrapped, created_ms FROM deks WHERE {_OF_SUBJECT} AND {_VISIBLE} {only}"
            " ORDER BY version DESC LIMIT 1",
            **self._owner(kek_name, subject, algorithm),
            version=version,
            deleted=deleted,
        ):
            return Dek(kek_name, subject, number, algorithm, wrapped, created_ms)
        return None

    def add_dek(self, dek: Dek, *, deleted: bool = False) -> bool:
        check_number(dek.version)
        row = self._owner(dek.kek_name, dek.subject, dek.algorithm)
        row["version"] = dek.version
        if not dek.wrapped or len(dek.wrapped) > MAX_KEY_BYTES:
            message = f"a data key must come wrapped, in 1 to {MAX_KEY_BYTES:,} bytes"
            raise Refused(Code.BAD_KEY, message)
        with self._database.transaction("write") as connection:
            if not (has_key_tables(connection) and _has_kek(connection, dek.kek_name)):
                raise Refused(Code.UNKNOWN_KEY, f"there is no KEK {dek.kek_name!r}")
            same = f"SELECT 1 FROM deks WHERE {_OF_SUBJECT} AND version = :version"
            if connection.execute(same, row).fetchall():
                return False
            tables = Tables(connection, row["context"])
            require_mode(tables, row["subject"], "READWRITE", "IMPORT")
            # A copied key keeps its age, so that it expires when it would have.
            importing = in_force(tables, row["subject"])["mode"] == "IMPORT"
            created_ms = dek.created_ms if importing and dek.created_ms else _now_ms()
            connection.execute(
                "INSERT INTO deks VALUES"
                " (:kek, :context, :subject, :algorithm, :version, :wrapped, :ms, :deleted)",
                row | {"wrapped": dek.wrapped, "ms": created_ms, "deleted": deleted},
            )
        return True

    def kek_names(self, *, deleted: bool = False) -> list[str]:
        found = self._select(f"name FROM keks WHERE {_VISIBLE} ORDER BY 1", deleted=deleted)
        return [name for (name,) in found]

    def dek_subjects(self, kek_name: str, *, deleted: bool = False) -> list[str]:
        found = self._select(
            f"DISTINCT context, subject FROM deks WHERE kek = :kek AND {_VISIBLE} ORDER BY 1, 2",
            kek=kek_name,
            deleted=deleted,
        )
        return [name if home == self._context else qualify(name, home) for home, name in found]

    def dek_versions(
        self, kek_name: str, subject: str, algorithm: Algorithm, *, deleted: bool = False
    ) -> list[int]:
        found = self._select(
            f"version FROM deks WHERE {_OF_SUBJECT} AND {_VISIBLE} ORDER BY 1",
            **self._owner(kek_name, subject, algorithm),
            deleted=deleted,
        )
        return [number for (number,) in found]

    def _select(self, sql: str, **values: object) -> list[Any]:
        with self._database.transaction("read") as connection:
            if not has_key_tables(connection):
                return []
            return connection.execute(f"SELECT {sql}", values).fetchall()

    def _owner(self, kek_name: str, subject: str, algorithm: Algorithm) -> dict[str, Any]:
        check_kek_name(kek_name)
        check_algorithm(algorithm)
        context, plain = self._place(subject)
        return {"kek": kek_name, "context": context, "subject": plain, "algorithm": algorithm}

    def _place(self, subject: str) -> tuple[str, str]:
        context, plain = split(subject, self._context)
        check_context(context)
        check_subject(plain)
        return context, plain


def _has_kek(connection: sqlite3.Connection, name: str) -> bool:
    return bool(connection.execute("SELECT 1 FROM keks WHERE name = ?", (name,)).fetchall())


def _check_kek(kek: Kek) -> None:
    check_kek_name(kek.name)
    if kek.shared:
        raise Refused(
            Code.BAD_KEY,
            f"the KEK {kek.name!r} cannot be shared: this registry holds only wrapped keys, and "
            "never calls a key management service",
        )
    if not (kek.kms_type and kek.kms_key_id and kek.uri.isprintable()):
        raise Refused(Code.BAD_KEY, "a KEK needs a KMS type and a key id, as printable text")
    if len(json.dumps([kek.uri, dict(kek.kms_props), kek.doc])) > MAX_KEY_BYTES:
        raise Refused(Code.BAD_KEY, f"a KEK's description is at most {MAX_KEY_BYTES:,} bytes")


def _now_ms() -> int:
    return int(time.time() * 1000)
