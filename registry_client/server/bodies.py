"""The JSON and the query strings of Confluent's REST API."""

from typing import Annotated, Any, TypeVar

import msgspec

from wiretag.registry_client.store import Code, Document, Entry, Reference, Refused
from wiretag.serdes.limits import limits

T = TypeVar("T")

_Rule = dict[str, str | bool | list[str] | dict[str, str] | None]


class Query(msgspec.Struct, rename="camel"):
    """`normalize` is not here, since spacing and the order of keys never count."""

    subject: str = ""
    subject_prefix: str | None = None
    format: str = ""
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
    schema: str = ""
    schema_type: str | None = None
    references: tuple[Reference, ...] | None = None
    metadata: dict[str, dict[str, str | list[str]] | list[str] | None] | None = None
    rule_set: dict[str, list[_Rule] | str | None] | None = None
    id: int | None = None
    version: int | None = None

    def document(self) -> Document:
        if len(self.schema.encode()) > limits.schema_bytes:
            message = f"the schema is over {limits.schema_bytes:,} bytes"
            raise Refused(Code.SCHEMA_TOO_LARGE, message)
        extras = (
            None if each is None else msgspec.json.encode(each).decode()
            for each in (self.metadata, self.rule_set)
        )
        return Document(self.schema_type or "AVRO", self.schema, self.references or (), *extras)


class ConfigBody(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    """A setting that would have no effect is refused, so that nobody relies on it."""

    compatibility: str | None = None
    compatibility_level: str | None = None
    normalize: bool | None = None


class ModeBody(msgspec.Struct):
    mode: str = ""


def entry_json(entry: Entry) -> dict[str, Any]:
    place = {"subject": entry.subject, "version": entry.version, "id": entry.id, "guid": entry.guid}
    return place | entry.document.as_json()


def present(fields: dict[str, T | None]) -> dict[str, T]:
    return {name: value for name, value in fields.items() if value is not None}
