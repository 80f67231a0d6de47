"""What every kind of registry offers, in the shapes of Confluent's REST API."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, Protocol

from wiretag.serdes.compatibility import Level
from wiretag.serdes.errors import RegistryError

VersionNumber = int | Literal["latest"]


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


@dataclass(frozen=True)
class Entry:
    """A document as one version of a subject."""

    subject: str
    version: int
    id: int
    document: Document


class Code(IntEnum):
    """Confluent's error codes. The first three digits are the HTTP status."""

    UNKNOWN_SUBJECT = 40401
    UNKNOWN_VERSION = 40402
    UNKNOWN_SCHEMA = 40403
    SUBJECT_SOFT_DELETED = 40404
    SUBJECT_NOT_SOFT_DELETED = 40405
    VERSION_SOFT_DELETED = 40406
    VERSION_NOT_SOFT_DELETED = 40407
    BAD_VERSION = 42202
    BAD_LEVEL = 42203
    STILL_REFERENCED = 42206
    BAD_SUBJECT = 42208


class Refused(RegistryError):
    """The registry understood the request and said no, for the reason that `code` names."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class Store(Protocol):
    """Any call may raise `Refused`, or `RegistryUnavailable` if there is no answer."""

    def register(self, subject: str, document: Document) -> int:
        """The document's id. Raises `SchemaError`, or `IncompatibleSchema`, if it is not taken."""

    def lookup(self, subject: str, document: Document) -> Entry:
        """The live version of `subject` that says the same as `document`."""

    def document(self, schema_id: int) -> Document:
        """The document with this id, even if its versions are soft-deleted."""

    def subjects(self) -> list[str]:
        """The subjects that have a live version, sorted."""

    def versions(self, subject: str) -> list[int]:
        """The live version numbers, oldest first."""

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

    def close(self) -> None:
        """Let go of connections."""
