"""Keeps Celery, kombu and FastStream from discarding a message whose decoder would raise.

The decoder retries while the message may be good, and dead-letters it otherwise.
"""

from collections.abc import Mapping
from time import monotonic
from typing import Any

from wiretag.adapters import headers
from wiretag.adapters.outage import Outage
from wiretag.serdes.errors import DecodeError, DeliveryError, UnknownSchema, WiretagError

DEAD_LETTER = "wiretag.dlq"
UNKNOWN_ID_GRACE = 10.0
FAILURES = (WiretagError, MemoryError)
"""What a deserializer raises. Only a `DecodeError` is the message's fault."""

_GRACE_RETRY = 0.25
_REMEMBERED_IDS = 1000


class DecodeRetry:
    """Says how long a decoder waits. All messages with one unknown id share one grace period."""

    def __init__(self, unknown_id_grace: float) -> None:
        if not unknown_id_grace >= 0:
            raise ValueError("unknown_id_grace cannot be negative")
        self._grace = unknown_id_grace
        self._deadlines: dict[object, float] = {}
        self._outage = Outage("a schema")

    def pause(self, error: Exception, *, is_known_good: bool = False) -> float:
        """The seconds until the next attempt. Raises `error` if the message is unreadable."""
        if isinstance(error, UnknownSchema) and not is_known_good:
            if len(self._deadlines) > _REMEMBERED_IDS:
                self._deadlines = {}
            now = monotonic()
            if (left := self._deadlines.setdefault(error.schema_id, now + self._grace) - now) > 0:
                return min(left, _GRACE_RETRY)
        elif isinstance(error, UnknownSchema) or not isinstance(error, DecodeError):
            self._deadlines = {}  # Time without a registry is no grace.
            return self._outage.pause(error)
        raise error

    def succeeded(self) -> None:
        self._outage.end()


def header_choices(
    message: Any, error: BaseException, origin: Mapping[str, object], destination: str
) -> list[headers.Pairs]:
    """All of a dead letter's headers, and then ever fewer, for a message near the size limit."""
    if destination in (origin.get("queue"), origin.get("topic")):
        raise DeliveryError(
            f"{destination!r} did not take a dead letter of its own, which would loop"
        )
    facts = {
        "error": type(error).__name__,
        "reason": headers.reason_for(error),
        "schema-id": getattr(error, "schema_id", None),
    }
    return headers.dead_letter_choices(message, {**facts, **origin})
