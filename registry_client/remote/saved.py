"""Falls back on the schemas in `cache_dir` while a registry is unavailable."""

import logging
import threading
import time
from weakref import WeakSet

from wiretag.registry_client import deadline, forks
from wiretag.registry_client.known import Id, KnownSchemas
from wiretag.registry_client.references import resolver_for
from wiretag.registry_client.remote import workers
from wiretag.registry_client.remote.disk_cache import DiskCache
from wiretag.registry_client.store import Store
from wiretag.serdes.bounded import remember
from wiretag.serdes.errors import RegistryUnavailable, UnknownSchema, WiretagError
from wiretag.serdes.schema import Schema

log = logging.getLogger("wiretag.registry")

CONFIRM_SECONDS = 1.0
OUTAGE_TIMEOUT = 2.0


class SavedSchemas(KnownSchemas):
    """Ids can be reused after a reset, so a schema from a file is only borrowed.

    A thread keeps asking the store for it, and unless the store then agrees, it is forgotten.
    """

    def __init__(self, store: Store, timeout: float, files: DiskCache) -> None:
        super().__init__(store, timeout)
        self._files = files
        self._borrowed: dict[Id, Schema] = {}
        self._confirming = False
        self._lock = threading.Lock()
        _with_files.add(self)

    def ping(self) -> None:
        try:
            super().ping()
        except RegistryUnavailable as outage:
            if not self._files.files():
                raise
            log.warning("going on with the schemas in cache_dir, since %s", outage)

    def forget(self) -> None:
        self._files.clear()
        self._borrowed.clear()
        super().forget()

    def _miss(self, schema_id: Id) -> Schema:
        if (borrowed := self._borrowed.get(schema_id)) is not None:
            return borrowed
        try:
            return super()._miss(schema_id)
        except RegistryUnavailable as outage:
            if (saved := self._files.read(schema_id)) is None:
                raise
            log.warning("taking schema %s from cache_dir, since %s", schema_id, outage)
        self._borrow(schema_id, saved)
        return saved

    def _fetch(self, schema_id: Id) -> Schema:
        saved = self._files.read(schema_id)
        # Once an outage is known, each further id need not wait out the whole timeout.
        hurried = saved is not None and self._borrowed
        with deadline.within(OUTAGE_TIMEOUT if hurried else self._timeout):
            return self._fetch_and_save(schema_id, saved)

    def _fetch_and_save(self, schema_id: Id, saved: Schema | None) -> Schema:
        try:
            document = self._document(schema_id)
        except UnknownSchema:
            if saved is not None:
                self._files.remove(schema_id)
            raise
        try:
            schema = resolver_for(self._store).schema(document)
        except WiretagError:
            if saved is not None and saved.text != document.text:
                self._files.remove(schema_id)
            raise
        if saved not in (None, schema):
            log.warning("the registry has reused the id %s; emptying cache_dir", schema_id)
            self.forget()
        if saved != schema:
            self._files.write(schema_id, schema)
        return schema

    def _borrow(self, schema_id: Id, schema: Schema) -> None:
        with self._lock:
            if not self._confirming:
                workers.start(self._confirm_all)
                self._confirming = True
            self._borrowed[schema_id] = schema

    def _confirm_all(self) -> None:
        while True:
            time.sleep(CONFIRM_SECONDS)
            for schema_id in list(self._borrowed):
                self._confirm(schema_id)
            with self._lock:
                if not self._borrowed:
                    self._confirming = False
                    return

    def _confirm(self, schema_id: Id) -> None:
        if (saved := self._borrowed.get(schema_id)) is None:
            return
        try:
            confirmed = remember(self._schemas, schema_id, self._fetch_and_save(schema_id, saved))
        except WiretagError as error:
            if isinstance(error, RegistryUnavailable) and self._files.read(schema_id) == saved:
                return
            confirmed = None  # Its next use meets the error.
        self._borrowed.pop(schema_id, None)
        if confirmed != saved:
            self._tell_watchers()

    def _after_fork(self) -> None:
        """The thread stayed in the parent, so the child must borrow for itself."""
        self._lock, self._confirming = threading.Lock(), False
        if self._borrowed:
            self._borrowed.clear()
            self._tell_watchers()


def _after_fork() -> None:
    for each in _with_files:
        each._after_fork()


_with_files = WeakSet[SavedSchemas]()
forks.in_child(_after_fork)
