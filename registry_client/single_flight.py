"""Lets threads that make the same request at the same time share one call."""

import os
from collections.abc import Callable, Hashable
from threading import Event
from typing import Generic, TypeVar

T = TypeVar("T")


class _PendingCall(Generic[T]):
    def __init__(self) -> None:
        self.ended = Event()
        self.result: T | None = None
        self.error: Exception | None = None


class SingleFlight(Generic[T]):
    """Runs one call per key at a time, and gives its outcome to all who waited. Caches nothing."""

    def __init__(self) -> None:
        self._pending: dict[Hashable, _PendingCall[T]] = {}

    def share(self, key: Hashable, call: Callable[[], T]) -> T:
        # A forked child must not wait for a thread that stayed in its parent.
        key = os.getpid(), key
        mine = _PendingCall[T]()
        while (other := self._pending.setdefault(key, mine)) is not mine:
            other.ended.wait()
            if other.error is not None:
                raise other.error
            if other.result is not None:  # Otherwise it was interrupted, and we take over.
                return other.result
        try:
            mine.result = call()
            return mine.result
        except Exception as error:
            mine.error = error
            raise
        finally:
            del self._pending[key]
            mine.ended.set()
