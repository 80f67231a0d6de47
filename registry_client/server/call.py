"""One request as a route sees it, with its context worked out."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar, cast
from uuid import UUID

import msgspec

from wiretag.registry_client.contexts import exported, qualify, split
from wiretag.registry_client.embedded import EmbeddedStore
from wiretag.registry_client.references import resolver_for
from wiretag.registry_client.server.bodies import Query, entry_json
from wiretag.registry_client.store import Code, Document, Entry, Refused, VersionNumber

T = TypeVar("T")

_NUMBER = re.compile(r"-?[0-9]{1,10}")


class Call:
    """`store` is the context that the subject names, or else the one that the path starts with."""

    def __init__(
        self, root: EmbeddedStore, path: Mapping[str, str], query: Mapping[str, str], body: bytes
    ) -> None:
        self.path = path
        self.query = msgspec.convert(query, Query, strict=False)
        self.base = "." + path.get("context", "").strip(":").removeprefix(".")
        context, self.subject = split(path.get("subject", self.query.subject), self.base)
        self.store = root.within(context)
        self._body = body

    def body(self, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(self._body, type=shape)
        except RecursionError:
            raise Refused(400, "the request's JSON is nested too deeply") from None

    @property
    def subjects(self) -> list[str]:
        """The one under which an id is looked for, if the request names one."""
        return [self.subject] if self.subject else []

    @property
    def version(self) -> VersionNumber:
        """The store refuses one that is neither a number nor `latest`."""
        text = self.path["version"].lower()
        return int(text) if _NUMBER.fullmatch(text) else cast(VersionNumber, text)

    @property
    def id(self) -> int:
        if not _NUMBER.fullmatch(self.path["id"]):
            raise Refused(Code.UNKNOWN_SCHEMA, "a schema's id is a number")
        return int(self.path["id"])

    @property
    def guid(self) -> UUID:
        try:
            return UUID(self.path["guid"])
        except ValueError:
            raise Refused(Code.UNKNOWN_SCHEMA, "a schema's GUID is 32 hexadecimal digits") from None

    def shown(self, entry: Entry, context: str | None = None) -> dict[str, Any]:
        context = context or self.store.context
        document = self.portable(entry.document, context)
        return entry_json(
            replace(entry, subject=full_name(entry.subject, context), document=document)
        )

    def portable(self, document: Document, context: str) -> Document:
        """Clients follow references from their base URL, so any others must name their context."""
        if self.query.format:
            schema = resolver_for(self.store.within(context)).schema(document)
            document = replace(document, text=schema.text_as(self.query.format))
        return document if context == self.base else exported(document, context)


def full_name(subject: str, context: str) -> str:
    return subject if context == "." else qualify(subject, context)
