"""`Store`, the interface of embedded and remote registries, and the types that it uses.

They follow Confluent's REST API.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, Protocol
from uuid import UUID

from wiretag.serdes.compatibility.checker import Level
from wiretag.serdes.errors import RegistryError
from wiretag.serdes.key_store import Algorithm, Dek, Kek, KeyStore
from wiretag.serdes.schema import Schema

VersionNumber = int | Literal["latest"]
Mode = Literal["READWRITE", "READONLY", "IMPORT"]

VERSION_PROPERTY = "confluent:version"
"""In a version's metadata, its own number. It sets the version apart from equal ones."""


@dataclass(frozen=True)
class Reference:
    """A schema reference: the subject and version that an imported `name` stands for."""

    name: str
    subject: str
    version: int


@dataclass(frozen=True)
class SchemaDocument:
    """A schema as a registry stores it: unparsed text, references, metadata and rule set."""

    schema_type: str
    text: str
    references: tuple[Reference, ...] = ()
    metadata: str | None = None
    """Confluent's, as JSON. A new version that has none takes the latest one's."""
    rule_set: str | None = None
    """Confluent's, as JSON, and inherited like the metadata."""
    origin: Schema | None = field(default=None, compare=False, repr=False, kw_only=True)
    """The schema that it was made from, if it is on its way to a registry."""

    def as_json(self) -> dict[str, Any]:
        body: dict[str, Any] = {"schemaType": self.schema_type, "schema": self.text}
        if self.references:
            body["references"] = [vars(each) for each in self.references]
        extras = {"metadata": self.metadata, "ruleSet": self.rule_set}
        return body | {name: json.loads(text) for name, text in extras.items() if text}


@dataclass(frozen=True)
class VersionEntry:
    """One version of a subject, with its id and its unparsed schema."""

    subject: str
    version: int
    id: int
    document: SchemaDocument
    guid: UUID | None = field(default=None, compare=False)
    """None if the registry has no GUIDs."""


@dataclass(frozen=True)
class Verdict:
    """The result of a registry's compatibility check, with the registry's own messages."""

    compatible: bool
    messages: tuple[str, ...] = ()


class Code(IntEnum):
    """Confluent's error codes. The first three digits are the HTTP status."""

    UNKNOWN_SUBJECT = 40401
    UNKNOWN_VERSION = 40402
    UNKNOWN_SCHEMA = 40403
    SUBJECT_SOFT_DELETED = 40404
    SUBJECT_NOT_SOFT_DELETED = 40405
    VERSION_SOFT_DELETED = 40406
    VERSION_NOT_SOFT_DELETED = 40407
    NO_SUBJECT_LEVEL = 40408
    NO_SUBJECT_MODE = 40409
    UNKNOWN_KEY = 40470
    INCOMPATIBLE = 40901
    KEY_EXISTS = 40971
    BAD_SCHEMA = 42201
    BAD_VERSION = 42202
    BAD_LEVEL = 42203
    BAD_MODE = 42204
    NOT_PERMITTED = 42205
    STILL_REFERENCED = 42206
    ID_MISMATCH = 42207
    BAD_SUBJECT = 42208
    SCHEMA_TOO_LARGE = 42209
    BAD_KEY = 42271


class Refused(RegistryError):
    """The registry rejected the request. `code` is Confluent's error code; see `Code`."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class IgnoreUnknown:
    """Like `contextlib.suppress`, for the errors that say a subject, version or id is unknown."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> bool:
        unknown = Code.UNKNOWN_SUBJECT, Code.UNKNOWN_VERSION, Code.UNKNOWN_SCHEMA
        return isinstance(error, Refused) and error.code in unknown


class StoredKeys(KeyStore, Protocol):
    """A `KeyStore`, with what a copy needs. A subject in another context is qualified with it."""

    def add_kek(self, kek: Kek, subject: str, *, deleted: bool = False) -> bool:
        """With `deleted`, it is soft-deleted from the start."""

    def add_dek(self, dek: Dek, *, deleted: bool = False) -> bool:
        """As `add_kek`. In the IMPORT mode, the registry may keep its `created_ms`."""

    def kek_names(self, *, deleted: bool = False) -> list[str]: ...

    def dek_subjects(self, kek_name: str, *, deleted: bool = False) -> list[str]: ...

    def dek_versions(
        self, kek_name: str, subject: str, algorithm: Algorithm, *, deleted: bool = False
    ) -> list[int]: ...


class Store(Protocol):
    """The operations on one context of a registry, whether embedded or remote.

    Any call may raise `Refused`, or `RegistryUnavailable` if the registry does not answer.
    """

    context: str

    @property
    def keys(self) -> StoredKeys:
        """The registry's encryption keys."""

    def register(self, subject: str, document: SchemaDocument, number: int | None = None) -> int:
        """Return the document's id. Raises `SchemaError` or `IncompatibleSchema` if rejected.

        With `number` it is rejected unless it becomes that version, which makes a compare-and-set.
        """

    def lookup(
        self, subject: str, document: SchemaDocument, *, deleted: bool = False
    ) -> VersionEntry:
        """The version that equals `document`. With `deleted`, soft-deleted ones count too."""

    def verdict(self, subject: str, document: SchemaDocument) -> Verdict:
        """What `register` would say of compatibility. Changes nothing."""

    def restore(self, entry: VersionEntry) -> None:
        """Add a version with the entry's own number and id, unchecked. Needs the IMPORT mode."""

    def document(self, schema_id: int | UUID, subjects: Sequence[str] = ()) -> SchemaDocument:
        """The document with this id or GUID, even if its versions are soft-deleted.

        In the default context, if only another context has the id under one of `subjects`, that
        context's document is returned.
        """

    def subjects_of(self, schema_id: int | UUID, subjects: Sequence[str] = ()) -> list[str]:
        """Those that have the id where `document` finds it, qualified if that is elsewhere."""

    def contexts(self) -> list[str]:
        """The contexts of the whole registry, such as "." and ".staging"."""

    def subjects(self, *, deleted: bool = False) -> list[str]:
        """The subjects that have a live version, sorted. With `deleted`, soft-deleted ones too."""

    def versions(self, subject: str, *, deleted: bool = False) -> list[int]:
        """The live version numbers, oldest first. With `deleted`, soft-deleted ones too."""

    def entry(self, subject: str, version: VersionNumber, *, deleted: bool = False) -> VersionEntry:
        """One version. With `deleted`, soft-deleted versions count too."""

    def delete_subject(self, subject: str, *, permanent: bool) -> list[int]:
        """Delete every version, and return their numbers."""

    def delete_version(self, subject: str, version: VersionNumber, *, permanent: bool) -> int:
        """Delete one version, and return its number."""

    def level(self, subject: str | None) -> Level:
        """The level in force for `subject`; for None, the default."""

    def set_level(self, subject: str | None, level: Level) -> None:
        """Set the level of `subject`; for None, the default."""

    def inherits_level(self, subject: str) -> bool:
        """Whether `subject` follows the default level."""

    def inherit_level(self, subject: str) -> None:
        """Undo `set_level` for a subject that inherited its level, if the registry can."""

    def mode(self, subject: str | None) -> Mode:
        """The mode in force for `subject`; for None, the default."""

    def set_mode(self, subject: str | None, mode: Mode, *, force: bool = False) -> None:
        """Entering IMPORT where there are versions needs `force`."""

    def inherits_mode(self, subject: str) -> bool:
        """Whether `subject` follows the default mode."""

    def inherit_mode(self, subject: str) -> None:
        """Remove the subject's own mode."""

    def ping(self) -> None:
        """Raise unless the registry answers."""

    def close(self) -> None:
        """Close the connections."""
