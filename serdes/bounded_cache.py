"""Keeps a cache within its bound, without a lock on the way in or out."""

from contextlib import suppress
from typing import TypeVar

from wiretag.serdes.limits import limits

K = TypeVar("K")
V = TypeVar("V")


def remember(cache: dict[K, V], key: K, value: V) -> V:
    """Add an entry, and drop the oldest ones if the cache is then too large."""
    cache[key] = value
    while len(cache) > max(limits.cache_entries, 1):
        with suppress(RuntimeError, StopIteration):  # another thread changed it meanwhile
            cache.pop(next(iter(cache)), None)
    return value
