"""Falls back on the schemas in `cache_dir` while the registry is unavailable."""

import logging
import threading
import time
from weakref import WeakSet

from wiretag.registry_client import deadline, forks
from wiretag.registry_client.remote import daemon_threads
from wiretag.registry_client.remote.cache_files import CacheFiles
from wiretag.registry_client.schema_cache import SchemaCache, SchemaKey
from wiretag.registry_client.store import Store
from wiretag.serdes.errors import RegistryUnavailable, UnknownSchema, WiretagError
from wiretag.serdes.schema_source import Registered

log = logging.getLogger("wiretag.registry")

CONFIRM_SECONDS = 1.0
OUTAGE_TIMEOUT = 2.0


class OfflineCache(SchemaCache):
    """A `SchemaCache` that also saves schemas to files, and reads those during an outage.

    A registry that was reset can reuse an id, so a schema from a file is unconfirmed. A thread
    keeps asking the registry for it, and drops it if the registry then disagrees.
    """

    def __init__(self, store: Store, timeout: float, files: CacheFiles) -> None:
        super().__init__(store, timeout)
        self._files = files
        self._unconfirmed: dict[SchemaKey, Registered] = {}
        self._confirming = False
        self._lock = threading.Lock()
        _with_files.add(self)

    def ping(self) -> None:
        try:
            super().ping()
        except RegistryUnavailable as outage:
            if not self._files.files():
                raise
            log.warning("using the schemas in cache_dir, since %s", outage)

    def forget(self) -> None:
        self._files.clear()
        self._unconfirmed.clear()
        super().forget()

    def _miss(self, key: SchemaKey) -> Registered:
        if (unconfirmed := self._unconfirmed.get(key)) is not None:
            return unconfirmed
        try:
            return super()._miss(key)
        except RegistryUnavailable as outage:
            if (saved := self._files.read(key)) is None:
                raise
            log.warning("taking schema %s from cache_dir, since %s", key.id, outage)
        self._use_unconfirmed(key, saved)
        return saved

    def _fetch(self, key: SchemaKey) -> Registered:
        saved = self._files.read(key)
        # Once an outage is known, each further id need not wait out the whole timeout.
        hurried = saved is not None and self._unconfirmed
        with deadline.within(OUTAGE_TIMEOUT if hurried else self._timeout):
            return self._fetch_and_save(key, saved)

    def _fetch_and_save(self, key: SchemaKey, saved: Registered | None) -> Registered:
        try:
            document = self._document(key)
        except UnknownSchema:
            if saved is not None:
                self._files.remove(key)
            raise
        try:
            found = self._parsed(key, document)
        except WiretagError:
            if saved is not None and saved.schema.text != document.text:
                self._files.remove(key)
            raise
        if saved is not None and saved.schema != found.schema:
            log.warning("the registry has reused the id %s; emptying cache_dir", key.id)
            self.forget()
        if saved != found:
            self._files.write(key, found)
        return found

    def _use_unconfirmed(self, key: SchemaKey, saved: Registered) -> None:
        with self._lock:
            if not self._confirming:
                daemon_threads.start(self._confirm_all)
                self._confirming = True
            self._unconfirmed[key] = saved

    def _confirm_all(self) -> None:
        while True:
            time.sleep(CONFIRM_SECONDS)
            for key in list(self._unconfirmed):
                self._confirm(key)
            with self._lock:
                if not self._unconfirmed:
                    self._confirming = False
                    return

    def _confirm(self, key: SchemaKey) -> None:
        if (saved := self._unconfirmed.get(key)) is None:
            return
        try:
            confirmed = self._cache(key, self._fetch_and_save(key, saved))
        except WiretagError as error:
            if isinstance(error, RegistryUnavailable) and self._files.read(key) == saved:
                return
            confirmed = None  # Its next use meets the error.
        self._unconfirmed.pop(key, None)
        if confirmed != saved:
            self._tell_watchers()

    def _after_fork(self) -> None:
        """The confirming thread stayed in the parent, so the child starts afresh."""
        self._lock, self._confirming = threading.Lock(), False
        if self._unconfirmed:
            self._unconfirmed.clear()
            self._tell_watchers()


def _after_fork() -> None:
    for each in _with_files:
        each._after_fork()


_with_files = WeakSet[OfflineCache]()
forks.in_child(_after_fork)
