"""A fetched message, and the stages that it goes through until it is committed."""

from collections.abc import Hashable
from enum import Enum, auto
from itertools import count
from typing import Any, Generic, NamedTuple, TypeVar

from wiretag.adapters.delivery.counts import Count

M = TypeVar("M")
"""A broker client's own message."""

sequence = count(1).__next__
"""Puts arrivals, publishes and finishes in one order, whichever thread they happen on."""


class RecordStage(Enum):
    """Where a record is, on its way from being fetched to being committed."""

    FETCHED = auto()
    """In the buffer to be deserialized and handled."""
    DELAYED = auto()
    """In the buffer again after a failure. It waits for its back-off, or has been given up on."""
    HANDLING = auto()
    """A handler has its event."""
    FINISHED = auto()
    """Handled, skipped or dead-lettered. It waits until its output is confirmed."""
    DONE = auto()
    """It is acknowledged, or committed once all before it in its partition are done."""
    REVOKED = auto()
    """The broker has taken it back, to deliver it again."""


# Looking a member up on the class is slow, and these are used for every message.
FETCHED, DELAYED, HANDLING, FINISHED, DONE, REVOKED = RecordStage


class Rejection(NamedTuple):
    """Why a message is dead-lettered."""

    kind: str
    cause: str | BaseException
    schema_id: object
    counter: Count


class ConsumerRecord(Generic[M]):
    """One delivery of a message. Only `ConsumerState` changes its stage."""

    __slots__ = (
        *("partition", "message", "stage", "event", "arrived_at", "finished_at", "requeued_at"),
        *("attempts", "resume_at", "key", "rejection", "runs_alone", "is_given_up"),
    )

    def __init__(self, partition: Hashable, message: M) -> None:
        self.partition = partition
        self.message = message
        self.stage = FETCHED
        self.event: Any = None
        """Made anew for each attempt, so that none sees what an earlier one changed."""
        self.arrived_at = sequence()
        self.finished_at = 0
        """In `sequence`."""
        self.requeued_at = 0
        """In `sequence`. What was published before that belongs to an earlier attempt."""
        self.attempts = 0
        """How many times its handler has failed."""
        self.resume_at = 0.0
        self.key: Hashable = None
        """Set while it holds or waits for its key, among several workers."""
        self.rejection: Rejection | None = None
        self.runs_alone = False
        """Whether the broker refused a batch with its output. Alone, it shows if it's to blame."""
        self.is_given_up = False
        """Whether it goes to the dead letters without meeting a handler again."""
