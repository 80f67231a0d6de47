"""Answers "which schema has this id?" from memory, or else from the store."""

import time
from collections.abc import Callable
from copy import copy
from types import MethodType
from uuid import UUID
from weakref import WeakMethod

from wiretag.registry_client import deadline
from wiretag.registry_client.flights import Flights
from wiretag.registry_client.references import resolver_for
from wiretag.registry_client.store import Document, IgnoreUnknown, Store
from wiretag.serdes.bounded import remember
from wiretag.serdes.errors import SchemaError, UnknownSchema, WiretagError
from wiretag.serdes.schema import Schema

Id = int | UUID
Watcher = Callable[[], object]

FAILURE_SECONDS = 1.0
"""How long an id that is unknown, or whose schema is unusable, is not asked for again."""


class KnownSchemas:
    """A warm `get` is one dictionary lookup. Concurrent misses share one fetch."""

    def __init__(self, store: Store, timeout: float) -> None:
        self._store = store
        self._timeout = timeout
        self._schemas: dict[Id, Schema] = {}
        self._failures: dict[Id, tuple[float, WiretagError]] = {}
        self._fetches = Flights[Schema]()
        self._watchers: dict[object, Callable[[], Watcher | None]] = {}

    def get(self, schema_id: Id) -> Schema:
        known = self._schemas.get(schema_id)
        if known is not None:
            return known
        return self._fetches.share(schema_id, lambda: self._miss(schema_id))

    def ping(self) -> None:
        self._store.ping()

    def watch(self, forget: Watcher) -> None:
        key = object()
        if isinstance(forget, MethodType):
            self._watchers[key] = WeakMethod(forget, lambda _: self._watchers.pop(key))
        else:
            self._watchers[key] = lambda: forget

    def added(self) -> None:
        """An id that was unknown may now be known."""
        self._failures.clear()

    def forget(self) -> None:
        """An id that was known may now be unknown, or another schema's."""
        self._schemas.clear()
        self._tell_watchers()

    def _tell_watchers(self) -> None:
        for watcher in self._watchers.copy().values():
            try:
                if (forget := watcher()) is not None:
                    forget()
            except Exception:  # The others must still hear of it.
                import logging  # Here, to keep it out of `import wiretag`.

                logging.getLogger("wiretag.registry").exception("a watcher of the registry failed")

    def _miss(self, schema_id: Id) -> Schema:
        known = self._schemas.get(schema_id)  # Another fetch may have ended since our miss.
        if known is not None:
            return known
        until, failure = self._failures.get(schema_id, (0, None))
        if failure is not None and time.monotonic() < until:
            raise copy(failure)
        try:
            with deadline.within(self._timeout):
                return remember(self._schemas, schema_id, self._fetch(schema_id))
        except (UnknownSchema, SchemaError) as error:
            # Copies, since an error gathers the frames of each call that it passes through.
            remember(self._failures, schema_id, (time.monotonic() + FAILURE_SECONDS, copy(error)))
            raise

    def _fetch(self, schema_id: Id) -> Schema:
        return resolver_for(self._store).schema(self._document(schema_id))

    def _document(self, schema_id: Id) -> Document:
        with IgnoreUnknown():
            return self._store.document(schema_id)
        unknown = UnknownSchema("the registry has no schema with that id")
        unknown.schema_id = schema_id
        raise unknown
