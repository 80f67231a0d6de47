"""Falls back on the schemas in `cache_dir` while a registry is unavailable."""

import logging
import threading
import time
from weakref import WeakSet

from wiretag.registry_client import deadline, forks
from wiretag.registry_client.remote import workers
from wiretag.registry_client.remote.disk_cache import DiskCache
from wiretag.registry_client.schema_cache import SchemaCache, Sought
from wiretag.registry_client.store import Store
from wiretag.serdes.errors import RegistryUnavailable, UnknownSchema, WiretagError
from wiretag.serdes.schema_source import Registered

log = logging.getLogger("wiretag.registry")

CONFIRM_SECONDS = 1.0
OUTAGE_TIMEOUT = 2.0


class OfflineCache(SchemaCache):
    """Ids can be reused after a reset, so a schema from a file is only borrowed.

    A thread keeps asking the store for it, and unless the store then agrees, it is forgotten.
    """

    def __init__(self, store: Store, timeout: float, files: DiskCache) -> None:
        super().__init__(store, timeout)
        self._files = files
        self._borrowed: dict[Sought, Registered] = {}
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

    def _miss(self, sought: Sought) -> Registered:
        if (borrowed := self._borrowed.get(sought)) is not None:
            return borrowed
        try:
            return super()._miss(sought)
        except RegistryUnavailable as outage:
            if (saved := self._files.read(sought)) is None:
                raise
            log.warning("taking schema %s from cache_dir, since %s", sought.id, outage)
        self._borrow(sought, saved)
        return saved

    def _fetch(self, sought: Sought) -> Registered:
        saved = self._files.read(sought)
        # Once an outage is known, each further id need not wait out the whole timeout.
        hurried = saved is not None and self._borrowed
        with deadline.within(OUTAGE_TIMEOUT if hurried else self._timeout):
            return self._fetch_and_save(sought, saved)

    def _fetch_and_save(self, sought: Sought, saved: Registered | None) -> Registered:
        try:
            document = self._document(sought)
        except UnknownSchema:
            if saved is not None:
                self._files.remove(sought)
            raise
        try:
            found = self._parsed(sought, document)
        except WiretagError:
            if saved is not None and saved.schema.text != document.text:
                self._files.remove(sought)
            raise
        if saved is not None and saved.schema != found.schema:
            log.warning("the registry has reused the id %s; emptying cache_dir", sought.id)
            self.forget()
        if saved != found:
            self._files.write(sought, found)
        return found

    def _borrow(self, sought: Sought, saved: Registered) -> None:
        with self._lock:
            if not self._confirming:
                workers.start(self._confirm_all)
                self._confirming = True
            self._borrowed[sought] = saved

    def _confirm_all(self) -> None:
        while True:
            time.sleep(CONFIRM_SECONDS)
            for sought in list(self._borrowed):
                self._confirm(sought)
            with self._lock:
                if not self._borrowed:
                    self._confirming = False
                    return

    def _confirm(self, sought: Sought) -> None:
        if (saved := self._borrowed.get(sought)) is None:
            return
        try:
            confirmed = self._cache(sought, self._fetch_and_save(sought, saved))
        except WiretagError as error:
            if isinstance(error, RegistryUnavailable) and self._files.read(sought) == saved:
                return
            confirmed = None  # Its next use meets the error.
        self._borrowed.pop(sought, None)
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


_with_files = WeakSet[OfflineCache]()
forks.in_child(_after_fork)
