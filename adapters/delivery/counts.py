"""How many messages each writer's schema has sent, to show when an old version has gone."""

from dataclasses import dataclass, replace
from time import time
from uuid import UUID

from wiretag.adapters.delivery.errors import DeliveryLimit
from wiretag.adapters.log import logger
from wiretag.serdes.bounded_cache import remember
from wiretag.serdes.errors import DecodeError, UnknownSchema
from wiretag.serdes.event import Event

Writer = int | UUID | str
"""A schema's id, or else "unknown", "unframed", "unread" or "tombstone"."""


@dataclass(slots=True)
class Count:
    """How many messages of one schema id were read, dead-lettered and skipped."""

    read: int = 0
    set_aside: int = 0
    skipped: int = 0
    last_seen: float = 0.0
    """As `time.time()`."""


class Counts:
    """One consumer's `Count` for each schema id."""

    def __init__(self) -> None:
        self._counts: dict[Writer, Count] = {}
        self._now = time()

    def tick(self) -> None:
        """Reads the clock, which is too slow to do for every message."""
        self._now = time()

    def snapshot(self) -> dict[Writer, Count]:
        return {writer: replace(count) for writer, count in self._counts.copy().items()}

    def of_event(self, event: Event) -> Count:
        writer: Writer | None = event.schema_id
        if writer is None:
            writer = "tombstone" if event.value is None else "unframed"
        count = self._counts.get(writer)
        if count is None:
            count = remember(self._counts, writer, Count())
            if event.writer is not None:
                unseen = list(event.unseen)
                logger.info("Reading schema id %s, %r; unseen: %r", writer, event.name, unseen)
        count.last_seen = self._now
        return count

    def of_error(self, error: DecodeError) -> Count:
        writer: Writer = "unframed" if error.schema_id is None else error.schema_id
        if isinstance(error, UnknownSchema):
            writer = "unknown"  # Damage makes up ids, which must not crowd out the real ones.
        elif isinstance(error, DeliveryLimit):
            writer = "unread"
        count = self._counts.get(writer) or remember(self._counts, writer, Count())
        count.last_seen = time()
        return count
