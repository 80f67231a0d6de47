"""Transactions on the embedded store's SQLite database, safe across threads, processes and fork."""

import random
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Literal

from wiretag.registry_client import forks
from wiretag.registry_client.embedded.tables import (
    APPLICATION_ID,
    FORMAT_VERSION,
    DamagedDatabase,
    create_tables,
)
from wiretag.serdes.compatibility.checker import Level
from wiretag.serdes.errors import RegistryError, RegistryUnavailable

Access = Literal["read", "write", "create"]

# SQLite's record of its locks must not cross a fork. So a file is open only for the length of one
# transaction, which holds this lock, and a fork waits for it.
_in_sqlite = threading.RLock()
forks.wait_for(_in_sqlite)

_ATTEMPT_SECONDS = 0.05


class Database:
    """A SQLite file, or with no path a database in memory.

    `level` is the default compatibility level if the database has to be created.
    """

    def __init__(self, path: Path | None, level: Level, timeout: float) -> None:
        self.name = "the registry in memory" if path is None else f"the registry {str(path)!r}"
        self._path = path
        self._level = level
        self._timeout = timeout
        self._memory: sqlite3.Connection | None = None
        self._closed = False
        self.may_create = True

    @contextmanager
    def transaction(self, access: Access) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on disk once the block has ended."""
        if access == "create" and not self.may_create:
            access = "write"
        try:
            connection, cleanup = self._begin(access)
            with cleanup:
                self._check_format(connection, access)
                yield connection
                connection.commit()
        except sqlite3.OperationalError as error:
            raise self._unavailable(str(error)) from error
        except (sqlite3.Error, DamagedDatabase) as error:
            raise RegistryError(
                f"{self.name} is damaged or is not a wiretag registry: {error}. "
                "Check the path, or restore the file from a backup."
            ) from error

    def close(self) -> None:
        with _in_sqlite:
            self._closed = True
            if self._memory is not None:
                self._memory.close()

    def _begin(self, access: Access) -> tuple[sqlite3.Connection, ExitStack]:
        """Waits in short attempts, so that a busy file holds up neither forks nor other stores."""
        deadline = time.monotonic() + self._timeout
        while True:
            if begun := self._attempt(access):
                return begun
            if time.monotonic() >= deadline:
                raise self._unavailable(
                    f"another process or thread kept it locked for {self._timeout:g} s"
                )
            time.sleep(random.SystemRandom().uniform(0.001, 0.01))

    def _attempt(self, access: Access) -> tuple[sqlite3.Connection, ExitStack] | None:
        """Takes every lock at the start, so that nothing later can find the file busy."""
        if not _in_sqlite.acquire(timeout=_ATTEMPT_SECONDS):
            return None
        with ExitStack() as cleanup:
            cleanup.callback(_in_sqlite.release)
            connection = self._connect(access, cleanup)
            cleanup.callback(connection.rollback)
            try:
                for setting in ("synchronous = EXTRA", "fullfsync = ON", "foreign_keys = ON"):
                    connection.execute(f"PRAGMA {setting}")
                connection.execute("BEGIN" if access == "read" else "BEGIN EXCLUSIVE")
                connection.execute("PRAGMA schema_version").fetchall()  # Takes the read lock.
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                    return None
                raise
            return connection, cleanup.pop_all()

    def _connect(self, access: Access, cleanup: ExitStack) -> sqlite3.Connection:
        if self._closed:
            raise RegistryError(f"{self.name} has been closed; make a new Registry")
        if self._path is not None:
            # Even a reader may have to write, to undo what a killed process left half done.
            uri = f"{self._path.as_uri()}?mode={'rwc' if access == 'create' else 'rw'}"
            file = sqlite3.connect(uri, timeout=_ATTEMPT_SECONDS, isolation_level=None, uri=True)
            return cleanup.enter_context(closing(file))
        if self._memory is None:
            memory = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
            weakref.finalize(self, memory.close).atexit = False
            create_tables(memory, self._level)
            self._memory = memory
        return self._memory

    def _check_format(self, connection: sqlite3.Connection, access: Access) -> None:
        application, version, objects = connection.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application == version == objects == 0:
            if access != "create":
                raise self._unavailable("the file is empty")
            create_tables(connection, self._level)
        elif application != APPLICATION_ID:
            raise DamagedDatabase("it is another program's database")
        elif version > FORMAT_VERSION:
            raise RegistryError(
                f"{self.name} has format version {version}, and this wiretag reads up to "
                f"{FORMAT_VERSION}. Upgrade wiretag."
            )

    def _unavailable(self, reason: str) -> RegistryUnavailable:
        return RegistryUnavailable(
            f"{self.name} is unavailable: {reason}. Check the path and its permissions, and "
            "retry. The first registration creates the file, but not its folder."
        )
