"""Lets threads that want the same thing at the same time share one call."""

import os
from collections.abc import Callable, Hashable
from threading import Event
from typing import Generic, TypeVar

T = TypeVar("T")


class _Flight(Generic[T]):
    def __init__(self) -> None:
        self.ended = Event()
        self.result: T | None = None
        self.error: Exception | None = None


class SingleFlight(Generic[T]):
    """The calls that are under way. Nothing is remembered once a call has ended."""

    def __init__(self) -> None:
        self._flights: dict[Hashable, _Flight[T]] = {}

    def share(self, key: Hashable, call: Callable[[], T]) -> T:
        # A forked child must not wait for a thread that stayed in its parent.
        key = os.getpid(), key
        mine = _Flight[T]()
        while (other := self._flights.setdefault(key, mine)) is not mine:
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
            del self._flights[key]
            mine.ended.set()
