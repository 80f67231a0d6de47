"""What every kind of registry offers, in the shapes of Confluent's REST API."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, Protocol
from uuid import UUID

from wiretag.serdes.compatibility.checker import Level
from wiretag.serdes.errors import RegistryError
from wiretag.serdes.schema import Schema

VersionNumber = int | Literal["latest"]
Mode = Literal["READWRITE", "READONLY", "IMPORT"]


@dataclass(frozen=True)
class Reference:
    """Says which version of which subject a document means by `name`."""

    name: str
    subject: str
    version: int


@dataclass(frozen=True)
class Document:
    """A schema as a registry holds it."""

    schema_type: str
    text: str
    references: tuple[Reference, ...] = ()
    metadata: str | None = None
    """Confluent's, as JSON. A new version that has none takes the latest one's."""
    rule_set: str | None = None
    """Likewise."""
    origin: Schema | None = field(default=None, compare=False, repr=False, kw_only=True)
    """The schema that it was made from, if it is on its way to a registry."""

    def as_json(self) -> dict[str, Any]:
        body: dict[str, Any] = {"schemaType": self.schema_type, "schema": self.text}
        if self.references:
            body["references"] = [vars(each) for each in self.references]
        extras = {"metadata": self.metadata, "ruleSet": self.rule_set}
        return body | {name: json.loads(text) for name, text in extras.items() if text}


@dataclass(frozen=True)
class Entry:
    """A document as one version of a subject."""

    subject: str
    version: int
    id: int
    document: Document
    guid: UUID | None = field(default=None, compare=False)
    """Where the registry gave one."""


@dataclass(frozen=True)
class Verdict:
    """Whether a registry would take a document as the next version, in its own words."""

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
    INCOMPATIBLE = 40901
    BAD_SCHEMA = 42201
    BAD_VERSION = 42202
    BAD_LEVEL = 42203
    BAD_MODE = 42204
    NOT_PERMITTED = 42205
    STILL_REFERENCED = 42206
    ID_MISMATCH = 42207
    BAD_SUBJECT = 42208
    SCHEMA_TOO_LARGE = 42209


class Refused(RegistryError):
    """The registry understood the request and said no, for the reason that `code` names."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class IgnoreUnknown:
    """Ends a `with` block quietly if the registry has no such subject, version or schema."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> bool:
        unknown = Code.UNKNOWN_SUBJECT, Code.UNKNOWN_VERSION, Code.UNKNOWN_SCHEMA
        return isinstance(error, Refused) and error.code in unknown


class Store(Protocol):
    """One context of a registry.

    Any call may raise `Refused`, or `RegistryUnavailable` if there is no answer.
    """

    context: str

    def register(self, subject: str, document: Document) -> int:
        """The document's id. Raises `SchemaError`, or `IncompatibleSchema`, if it is not taken."""

    def lookup(self, subject: str, document: Document, *, deleted: bool = False) -> Entry:
        """The version that says the same as `document`. With `deleted`, soft-deleted ones too."""

    def verdict(self, subject: str, document: Document) -> Verdict:
        """What `register` would say of compatibility. Changes nothing."""

    def restore(self, entry: Entry) -> None:
        """Add a version with the entry's own number and id, unchecked. Needs the IMPORT mode."""

    def document(self, schema_id: int | UUID, subjects: Sequence[str] = ()) -> Document:
        """The document with this id or GUID, even if its versions are soft-deleted.

        The default context gives way to another that alone has the id under one of `subjects`.
        """

    def contexts(self) -> list[str]:
        """The contexts of the whole registry, such as "." and ".staging"."""

    def subjects(self, *, deleted: bool = False) -> list[str]:
        """The subjects that have a live version, sorted. With `deleted`, soft-deleted ones too."""

    def versions(self, subject: str, *, deleted: bool = False) -> list[int]:
        """The live version numbers, oldest first. With `deleted`, soft-deleted ones too."""

    def entry(self, subject: str, version: VersionNumber, *, deleted: bool = False) -> Entry:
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

    def ping(self) -> None:
        """Raise unless the registry answers."""

    def close(self) -> None:
        """Let go of connections."""
