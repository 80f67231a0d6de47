"""Adds to a dict that serves as a cache, keeping it within `limits.cache_entries`. No locks."""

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
