"""Answers "which schema has this id?" from memory, or else from the store."""

import time
from collections.abc import Callable
from uuid import UUID
from weakref import WeakMethod

from wiretag.registry_client import deadline
from wiretag.registry_client.flights import Flights
from wiretag.registry_client.references import resolver_for
from wiretag.registry_client.store import Document, IgnoreUnknown, Store
from wiretag.serdes.bounded import remember
from wiretag.serdes.errors import UnknownSchema
from wiretag.serdes.schema import Schema

Id = int | UUID

UNKNOWN_SECONDS = 1.0


class KnownSchemas:
    """A warm `get` is one dictionary lookup. Concurrent misses share one fetch."""

    def __init__(self, store: Store, timeout: float) -> None:
        self._store = store
        self._timeout = timeout
        self._schemas: dict[Id, Schema] = {}
        self._unknown_until: dict[Id, float] = {}
        self._fetches = Flights[Schema]()
        self._watchers: set[WeakMethod[Callable[[], object]]] = set()

    def get(self, schema_id: Id) -> Schema:
        known = self._schemas.get(schema_id)
        if known is not None:
            return known
        return self._fetches.share(schema_id, lambda: self._miss(schema_id))

    def ping(self) -> None:
        # An id, since a consumer may not be allowed to ask for anything else.
        with IgnoreUnknown():
            self._store.document(2**31 - 1)

    def watch(self, forget: Callable[[], object]) -> None:
        self._watchers.add(WeakMethod(forget, self._watchers.discard))

    def added(self) -> None:
        """An id that was unknown may now be known."""
        self._unknown_until.clear()

    def forget(self) -> None:
        """An id that was known may now be unknown, or another schema's."""
        self._schemas.clear()
        self._tell_watchers()

    def _tell_watchers(self) -> None:
        for watcher in list(self._watchers):
            if (forget := watcher()) is not None:
                forget()

    def _miss(self, schema_id: Id) -> Schema:
        known = self._schemas.get(schema_id)  # Another fetch may have ended since our miss.
        if known is not None:
            return known
        if time.monotonic() < self._unknown_until.get(schema_id, 0):
            raise _unknown(schema_id)
        try:
            with deadline.within(self._timeout):
                return remember(self._schemas, schema_id, self._fetch(schema_id))
        except UnknownSchema:
            remember(self._unknown_until, schema_id, time.monotonic() + UNKNOWN_SECONDS)
            raise

    def _fetch(self, schema_id: Id) -> Schema:
        return resolver_for(self._store).schema(self._document(schema_id))

    def _document(self, schema_id: Id) -> Document:
        with IgnoreUnknown():
            return self._store.document(schema_id)
        raise _unknown(schema_id)


def _unknown(schema_id: Id) -> UnknownSchema:
    unknown = UnknownSchema("the registry has no schema with that id")
    unknown.schema_id = schema_id
    return unknown
