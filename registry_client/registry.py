"""The registry as applications see it: schemas in, schemas out."""

from collections import OrderedDict
from pathlib import Path
from typing import Self

from wiretag.registry_client.flights import Flights
from wiretag.registry_client.references import Describer, Resolver
from wiretag.registry_client.store import Code, Document, Entry, Refused, Store, VersionNumber
from wiretag.serdes.compatibility import Level
from wiretag.serdes.errors import RegistryError, SchemaError, UnknownSchema
from wiretag.serdes.limits import limits
from wiretag.serdes.schema import Schema
from wiretag.serdes.source import Version


class Registry:
    """Keeps the versions of each subject, and gives each schema an id.

    `url` is `memory://`, `sqlite:///relative.db` or `sqlite:////absolute.db`. `compatibility` is
    the default level that a new store starts with; an existing one keeps its own. `timeout` is
    how many seconds to wait for the store. Threads and forked children may share an instance.
    """

    def __init__(
        self, url: str, *, compatibility: Level | None = None, timeout: float = 30
    ) -> None:
        self._store = open_store(url, compatibility, timeout)
        self._schemas: OrderedDict[int, Schema] = OrderedDict()
        self._fetches = Flights[Schema]()
        self._registrations = Flights[int]()

    def register(self, subject: str, schema: Schema) -> int:
        """The id of `schema`, which becomes a version of `subject` unless it is one.

        Its imports are registered first, each under its own name.
        """
        _require_schema(schema)
        return self._registrations.share(
            (subject, schema.digest),
            lambda: self._store.register(subject, Describer(self._place).document(schema)),
        )

    def lookup(self, subject: str, schema: Schema) -> Version | None:
        """The live version of `subject` that is `schema`, if there is one. Registers nothing."""
        _require_schema(schema)
        try:
            entry = self._store.lookup(subject, Describer(self._store.lookup).document(schema))
        except Refused as refusal:
            if refusal.code in (Code.UNKNOWN_SUBJECT, Code.UNKNOWN_SCHEMA):
                return None
            raise
        return Version(entry.subject, entry.version, entry.id, schema)

    def schema(self, schema_id: int, /) -> Schema:
        """The schema with this id. Raises `UnknownSchema` if there is none."""
        known = self._schemas.get(schema_id)
        if known is not None:
            return known
        return self._fetches.share(schema_id, lambda: self._fetch(schema_id))

    def subjects(self) -> list[str]:
        """The subjects that have a live version, sorted."""
        return self._store.subjects()

    def history(self, subject: str) -> list[Version]:
        """The live versions of `subject`, oldest first; none if it is unknown."""
        try:
            numbers = self._store.versions(subject)
        except Refused as refusal:
            if refusal.code == Code.UNKNOWN_SUBJECT:
                return []
            raise
        resolver = Resolver(self._referenced)
        # With `deleted`, so that a soft deletion since the listing is no error.
        entries = (self._store.entry(subject, number, deleted=True) for number in numbers)
        return [_version(entry, resolver) for entry in entries]

    def version(self, subject: str, number: VersionNumber = "latest") -> Version:
        """One live version of `subject`. Raises `Refused` if there is none."""
        return _version(self._store.entry(subject, number), Resolver(self._referenced))

    def delete(
        self, subject: str, version: VersionNumber | None = None, *, permanent: bool = False
    ) -> list[int]:
        """Delete one version, or all, and return the numbers.

        A soft deletion leaves messages readable. A `permanent` one, which must follow it, does not.
        """
        if version is None:
            numbers = self._store.delete_subject(subject, permanent=permanent)
        else:
            numbers = [self._store.delete_version(subject, version, permanent=permanent)]
        if permanent:
            self._schemas.clear()
        return numbers

    def compatibility(self, subject: str | None = None) -> Level:
        """The level in force for `subject`, or the default level."""
        return self._store.level(subject)

    def set_compatibility(self, level: Level, subject: str | None = None) -> None:
        """Set the level of `subject`, or the default level, for everyone who uses the store."""
        self._store.set_level(subject, level)

    def ping(self) -> None:
        """Raise `RegistryError` unless the registry answers."""
        self._store.level(None)

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _place(self, subject: str, document: Document) -> Entry:
        self._store.register(subject, document)
        return self._store.lookup(subject, document)

    def _referenced(self, subject: str, number: int) -> Document:
        return self._store.entry(subject, number, deleted=True).document

    def _fetch(self, schema_id: int) -> Schema:
        schema = self._schemas.get(schema_id)  # Another fetch may have ended since our miss.
        if schema is None:
            schema = Resolver(self._referenced).schema(self._document(schema_id))
            self._schemas[schema_id] = schema
            if len(self._schemas) > limits.cache_entries:
                self._schemas.popitem(last=False)
        return schema

    def _document(self, schema_id: int) -> Document:
        try:
            return self._store.document(schema_id)
        except Refused as refusal:
            if refusal.code != Code.UNKNOWN_SCHEMA:
                raise
        unknown = UnknownSchema("the registry has no schema with that id")
        unknown.schema_id = schema_id
        raise unknown


def open_store(url: str, level: Level | None, timeout: float) -> Store:
    """The store that `url` names. Does no I/O."""
    from wiretag.registry_client.embedded import EmbeddedStore

    if url == "memory://":
        return EmbeddedStore(None, level, timeout)
    prefix, _, path = str(url).partition(":///")
    if prefix == "sqlite" and path not in ("", ":memory:"):
        return EmbeddedStore(Path(path).absolute(), level, timeout)
    # The URL is not quoted, since it may hold a password.
    raise RegistryError(
        "a registry's URL must be memory://, sqlite:///relative.db or sqlite:////absolute.db"
    )


def _version(entry: Entry, resolver: Resolver) -> Version:
    return Version(entry.subject, entry.version, entry.id, resolver.schema(entry.document))


def _require_schema(schema: object) -> None:
    if not isinstance(schema, Schema):
        raise SchemaError(f"expected a schema, such as Avro(...), not {type(schema).__name__}")
