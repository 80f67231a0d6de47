"""What the serializers need of a registry."""

from dataclasses import dataclass
from typing import Protocol

from wiretag.serdes.schema import Schema


@dataclass(frozen=True)
class Version:
    """One version of a subject."""

    subject: str
    number: int
    id: int
    schema: Schema


class SchemaSource(Protocol):
    def register(self, subject: str, schema: Schema) -> int:
        """The id of `schema`, which becomes a version of `subject` unless it is one."""

    def schema(self, schema_id: int, /) -> Schema:
        """The schema with this id. Raises `UnknownSchema` if there is none."""

    def ping(self) -> None:
        """Raise `RegistryError` unless the registry answers."""
