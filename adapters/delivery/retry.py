"""How often `consumer.run` calls a handler that fails, and how long it waits in between."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from random import SystemRandom


@dataclass(frozen=True)
class Retry:
    """Up to `attempts` calls in all, for errors of the classes in `on`. None never gives up.

    The back-off starts at `delay` seconds and doubles up to `max_delay`. Jitter takes up to half
    off each, so that a fleet does not come back all at once.
    """

    attempts: int | None = 3
    _: KW_ONLY
    delay: float = 0.5
    max_delay: float = 30
    on: type[Exception] | tuple[type[Exception], ...] = Exception

    def __post_init__(self) -> None:
        if self.attempts is not None and not (type(self.attempts) is int and self.attempts >= 1):
            raise ValueError("attempts counts the first call too, so it is 1 or more, or None")
        if not (self.delay >= 0 and self.max_delay >= 0):
            raise ValueError("delay and max_delay are seconds, and cannot be negative")
        classes = self.on if isinstance(self.on, tuple) else (self.on,)
        if not all(isinstance(each, type) and issubclass(each, Exception) for each in classes):
            raise TypeError("on= takes a class of Exception, or a tuple of them")


def back_off(retries: Iterable[Retry], error: Exception, attempts: int) -> float | None:
    """The seconds until the next attempt, by the first that matches `error`. None gives up."""
    retry = next((each for each in retries if isinstance(error, each.on)), None)
    if retry is None or (retry.attempts is not None and attempts >= retry.attempts):
        return None
    seconds = min(retry.delay * 2.0 ** min(attempts - 1, 64), retry.max_delay)
    return seconds * SystemRandom().uniform(0.5, 1)
