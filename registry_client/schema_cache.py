"""Answers "which schema has this id?" from memory, or else from the store."""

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
from wiretag.registry_client.store import Document, IgnoreUnknown, Store
from wiretag.serdes.bounded_cache import remember
from wiretag.serdes.errors import SchemaError, UnknownSchema, WiretagError
from wiretag.serdes.schema_source import Registered

Watcher = Callable[[], object]

FAILURE_SECONDS = 1.0
"""How long an id that is unknown, or whose schema is unusable, is not asked for again."""


class Sought(NamedTuple):
    """An id, and the subjects that say which context it is from."""

    id: int | UUID
    subjects: tuple[str, ...] = ()


class SchemaCache:
    """A warm `get` takes no lock. Concurrent misses share one fetch."""

    def __init__(self, store: Store, timeout: float) -> None:
        self._store = store
        self._timeout = timeout
        self._schemas: dict[Sought | int | UUID, Registered] = {}
        """By the id alone, if it is global."""
        self._failures: dict[Sought, tuple[float, WiretagError]] = {}
        self._fetches = SingleFlight[Registered]()
        self._watchers: dict[object, Callable[[], Watcher | None]] = {}

    def get(self, sought: Sought) -> Registered:
        return self._cached(sought) or self._fetches.share(sought, lambda: self._miss(sought))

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

    def _cached(self, sought: Sought) -> Registered | None:
        return self._schemas.get(sought.id) or self._schemas.get(sought)

    def _cache(self, sought: Sought, found: Registered) -> Registered:
        return remember(self._schemas, sought.id if found.is_global else sought, found)

    def _miss(self, sought: Sought) -> Registered:
        if known := self._cached(sought):  # Another fetch may have ended since our miss.
            return known
        until, failure = self._failures.get(sought, (0, None))
        if failure is not None and time.monotonic() < until:
            raise copy(failure)
        try:
            with deadline.within(self._timeout):
                return self._cache(sought, self._fetch(sought))
        except (UnknownSchema, SchemaError) as error:
            # Copies, since an error gathers the frames of each call that it passes through.
            remember(self._failures, sought, (time.monotonic() + FAILURE_SECONDS, copy(error)))
            raise

    def _fetch(self, sought: Sought) -> Registered:
        return self._parsed(sought, self._document(sought))

    def _document(self, sought: Sought) -> Document:
        with IgnoreUnknown():
            return self._store.document(*sought)
        unknown = UnknownSchema("the registry has no schema with that id")
        unknown.schema_id = sought.id
        raise unknown

    def _parsed(self, sought: Sought, document: Document) -> Registered:
        schema = resolver_for(self._store).schema(document)
        is_global = (
            isinstance(sought.id, UUID)
            or self._store.context != "."
            or is_derived(sought.id, document, schema)
        )
        return Registered(schema, document.rule_set, is_global)
