"""Parses a request to the server: its path, its query string and its JSON body."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, TypeVar, cast
from uuid import UUID

import msgspec

from wiretag.registry_client.contexts import exported, qualify, split
from wiretag.registry_client.embedded import EmbeddedStore
from wiretag.registry_client.references import resolver_for
from wiretag.registry_client.store import (
    Code,
    Reference,
    Refused,
    SchemaDocument,
    VersionEntry,
    VersionNumber,
)
from wiretag.serdes.key_store import Algorithm
from wiretag.serdes.limits import limits

T = TypeVar("T")

_NUMBER = re.compile(r"-?[0-9]{1,10}")
_Rule = dict[str, str | bool | list[str] | dict[str, str] | None]


class Query(msgspec.Struct, rename="camel"):
    """The query parameters. `normalize` is left out, since spacing and key order never matter."""

    subject: str = ""
    subject_prefix: str | None = None
    format: str = ""
    algorithm: Algorithm = "AES256_GCM"
    deleted: bool = False
    deleted_only: bool = False
    latest_only: bool = False
    permanent: bool = False
    verbose: bool = False
    force: bool = False
    default_to_global: bool = False
    offset: Annotated[int, msgspec.Meta(ge=0)] = 0
    limit: int = -1

    def wants(self, deleted: bool) -> bool:
        """Whether to list a version or subject that is, or is not, soft-deleted."""
        return deleted if self.deleted_only else self.deleted or not deleted

    def page(self, items: list[T], most: int = 2**31) -> list[T]:
        return items[self.offset :][: self.limit if 0 < self.limit < most else most]


class SchemaBody(msgspec.Struct, rename="camel"):
    """The body of a request that registers, looks up or checks a schema."""

    schema: str = ""
    schema_type: str | None = None
    references: tuple[Reference, ...] | None = None
    metadata: dict[str, dict[str, str | list[str]] | list[str] | None] | None = None
    rule_set: dict[str, list[_Rule] | str | None] | None = None
    id: int | None = None
    version: int | None = None

    def document(self) -> SchemaDocument:
        if len(self.schema.encode()) > limits.schema_bytes:
            message = f"the schema is over {limits.schema_bytes:,} bytes"
            raise Refused(Code.SCHEMA_TOO_LARGE, message)
        extras = (
            None if each is None else msgspec.json.encode(each).decode()
            for each in (self.metadata, self.rule_set)
        )
        return SchemaDocument(
            self.schema_type or "AVRO", self.schema, self.references or (), *extras
        )


class ConfigBody(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    """The body of `PUT /config`. Other settings are rejected, since they would have no effect."""

    compatibility: str | None = None
    compatibility_level: str | None = None
    normalize: bool | None = None


class ModeBody(msgspec.Struct):
    """The body of `PUT /mode`."""

    mode: str = ""


class ApiRequest:
    """A parsed request, as a route receives it.

    `store` is for the context that the subject names, or else the one in the path.
    """

    def __init__(
        self, root: EmbeddedStore, path: Mapping[str, str], query: Mapping[str, str], body: bytes
    ) -> None:
        self.path = path
        self.query = msgspec.convert(query, Query, strict=False)
        self.base = "." + path.get("context", "").strip(":").removeprefix(".")
        self._root = root
        self._body = body
        self.name_subject(path.get("subject", self.query.subject))

    def name_subject(self, subject: str) -> None:
        context, self.subject = split(subject, self.base)
        self.store = self._root.within(context)

    def body(self, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(self._body, type=shape)
        except RecursionError:
            raise Refused(400, "the request's JSON is nested too deeply") from None

    @property
    def subjects(self) -> list[str]:
        """The subject under which to look for an id, if the request names one."""
        return [self.subject] if self.subject else []

    @property
    def version(self) -> VersionNumber:
        """The store refuses one that is neither a number nor `latest`."""
        text = self.path["version"].lower()
        return int(text) if _NUMBER.fullmatch(text) else cast(VersionNumber, text)

    @property
    def id(self) -> int:
        if not _NUMBER.fullmatch(self.path["id"]):
            raise Refused(Code.UNKNOWN_SCHEMA, "a schema id must be a number")
        return int(self.path["id"])

    @property
    def guid(self) -> UUID:
        try:
            return UUID(self.path["guid"])
        except ValueError:
            raise Refused(Code.UNKNOWN_SCHEMA, "a GUID must be 32 hexadecimal digits") from None

    def shown(self, entry: VersionEntry, context: str | None = None) -> dict[str, Any]:
        context = context or self.store.context
        document = self.portable(entry.document, context)
        return entry_json(
            replace(entry, subject=full_name(entry.subject, context), document=document)
        )

    def portable(self, document: SchemaDocument, context: str) -> SchemaDocument:
        """In the requested format, with references that resolve from the client's base URL."""
        if self.query.format:
            schema = resolver_for(self.store.within(context)).schema(document)
            document = replace(document, text=schema.text_as(self.query.format))
        return document if context == self.base else exported(document, context)


def full_name(subject: str, context: str) -> str:
    return subject if context == "." else qualify(subject, context)


def entry_json(entry: VersionEntry) -> dict[str, Any]:
    place = {"subject": entry.subject, "version": entry.version, "id": entry.id, "guid": entry.guid}
    return place | entry.document.as_json()


def present(fields: dict[str, T | None]) -> dict[str, T]:
    return {name: value for name, value in fields.items() if value is not None}
