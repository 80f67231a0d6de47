"""One deadline for a whole registry call, however many requests the call makes."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_end = ContextVar("end", default=math.inf)


@contextmanager
def within(seconds: float) -> Iterator[None]:
    """An outer limit that ends sooner still holds."""
    outer = _end.set(min(_end.get(), time.monotonic() + seconds))
    try:
        yield
    finally:
        _end.reset(outer)


def remaining() -> float:
    return max(_end.get() - time.monotonic(), 0)
