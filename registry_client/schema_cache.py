"""The in-memory cache of schemas by id."""

import time
from collections.abc import Callable
from copy import copy
from types import MethodType
from typing import NamedTuple
from uuid import UUID
from weakref import WeakMethod

from wiretag.registry_client import deadline
from wiretag.registry_client.content_ids import is_derived
from wiretag.registry_client.references import resolver_for
from wiretag.registry_client.single_flight import SingleFlight
from wiretag.registry_client.store import IgnoreUnknown, SchemaDocument, Store
from wiretag.serdes.bounded_cache import remember
from wiretag.serdes.errors import SchemaError, UnknownSchema, WiretagError
from wiretag.serdes.schema_source import Registered

Watcher = Callable[[], object]

FAILURE_SECONDS = 1.0
"""How long an id that is unknown, or whose schema is unusable, is not asked for again."""


class SchemaKey(NamedTuple):
    """A schema id, and the subjects that tell which context it belongs to."""

    id: int | UUID
    subjects: tuple[str, ...] = ()


class SchemaCache:
    """Fetches a schema from the store on a miss. Concurrent misses share one fetch.

    A hit takes no lock.
    """

    def __init__(self, store: Store, timeout: float) -> None:
        self._store = store
        self._timeout = timeout
        self._schemas: dict[SchemaKey | int | UUID, Registered] = {}
        """By the id alone, if it is global."""
        self._failures: dict[SchemaKey, tuple[float, WiretagError]] = {}
        self._fetches = SingleFlight[Registered]()
        self._watchers: dict[object, Callable[[], Watcher | None]] = {}

    def get(self, key: SchemaKey) -> Registered:
        return self._cached(key) or self._fetches.share(key, lambda: self._miss(key))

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

    def _cached(self, key: SchemaKey) -> Registered | None:
        return self._schemas.get(key.id) or self._schemas.get(key)

    def _cache(self, key: SchemaKey, found: Registered) -> Registered:
        return remember(self._schemas, key.id if found.is_global else key, found)

    def _miss(self, key: SchemaKey) -> Registered:
        if known := self._cached(key):  # Another fetch may have ended since our miss.
            return known
        until, failure = self._failures.get(key, (0, None))
        if failure is not None and time.monotonic() < until:
            raise copy(failure)
        try:
            with deadline.within(self._timeout):
                return self._cache(key, self._fetch(key))
        except (UnknownSchema, SchemaError) as error:
            # Copies, since an error gathers the frames of each call that it passes through.
            remember(self._failures, key, (time.monotonic() + FAILURE_SECONDS, copy(error)))
            raise

    def _fetch(self, key: SchemaKey) -> Registered:
        return self._parsed(key, self._document(key))

    def _document(self, key: SchemaKey) -> SchemaDocument:
        with IgnoreUnknown():
            return self._store.document(*key)
        unknown = UnknownSchema("the registry has no schema with that id")
        unknown.schema_id = key.id
        raise unknown

    def _parsed(self, key: SchemaKey, document: SchemaDocument) -> Registered:
        schema = resolver_for(self._store).schema(document)
        is_global = (
            isinstance(key.id, UUID)
            or self._store.context != "."
            or is_derived(key.id, document, schema)
        )
        return Registered(schema, document.rule_set, is_global, document.metadata)
