"""What a consumer tells a health check."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Status:
    """A consumer's state at one moment."""

    ready: bool
    """Its loop is running, and it has joined its group or opened its queue."""
    assignment: tuple[Any, ...]
    """Kafka's `(topic, partition)` pairs, or the name of the queue or topic."""
    lag: int | None
    """About how many messages it has yet to finish. None while the broker has not said."""
    in_flight: int
    """Events that handlers have, or that are finished and wait for their output."""
    waiting_for: str | None
    """What holds it up, in words, or None."""
