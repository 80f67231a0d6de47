"""Decides which dead letters `wiretag redrive` sends back, and where to. No I/O."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from typing import Any, NamedTuple, Self

from wiretag.adapters.headers import DEAD, Pairs


@dataclass(frozen=True, kw_only=True)
class DeadLetterInfo:
    """What a dead letter's headers say about it. One near the size limit may lack most of them."""

    position: dict[str, int]
    key: bytes | None
    origin: str | None
    """The topic or queue that it came from."""
    time: datetime | None
    error: str | None
    reason: str | None = None
    schema_id: str | None = None
    attempts: str | None = None

    @classmethod
    def from_headers(
        cls, headers: Pairs | None, origin: str, position: dict[str, int], key: bytes | None
    ) -> Self:
        """`origin` is the broker's word for it: topic or queue."""
        time = None
        with suppress(ValueError):
            time = datetime.fromisoformat(dead_letter_header(headers, "time") or "")
        return cls(
            position=position,
            key=key,
            origin=dead_letter_header(headers, origin) or None,
            time=time if time and time.tzinfo else None,
            error=dead_letter_header(headers, "error"),
            reason=dead_letter_header(headers, "reason"),
            schema_id=dead_letter_header(headers, "schema-id"),
            attempts=dead_letter_header(headers, "attempts"),
        )


def dead_letter_header(headers: Pairs | None, name: str) -> str | None:
    """The text of one of a dead letter's own headers."""
    value: Any = dict(headers or ()).get(DEAD + name)
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    return None if value is None else str(value)


@dataclass(frozen=True, kw_only=True)
class DeadLetterFilter:
    """A dead letter matches if it meets every condition that is given."""

    origin: str | None = None
    error: str | None = None
    reason: str | None = None
    schema_id: str | None = None
    key: str | None = None
    since: float | None = None
    """In seconds since the epoch, as is `until`."""
    until: float | None = None

    def matches(self, letter: DeadLetterInfo) -> bool:
        key = None if self.key is None else self.key.encode(errors="surrogateescape")
        time = letter.time.timestamp() if letter.time else None
        return (
            self.origin in (None, letter.origin)
            and self.error in (None, letter.error)
            and self.schema_id in (None, letter.schema_id)
            and key in (None, letter.key)
            and (self.reason is None or self.reason in (letter.reason or ""))
            and (self.since is None or (time is not None and time >= self.since))
            and (self.until is None or (time is not None and time < self.until))
        )


class RedriveAction(Enum):
    """Whether a dead letter is sent back, or else why it stays."""

    SEND = auto()
    FILTERED_OUT = auto()
    NO_ORIGIN = auto()


class RedriveResult(NamedTuple):
    """What became of one dead letter."""

    letter: DeadLetterInfo
    action: RedriveAction
    destination: str | None = None
    """Set if it is sent."""


@dataclass(frozen=True, kw_only=True)
class RedriveRequest:
    """The options of one run of `wiretag redrive`."""

    filter: DeadLetterFilter = field(default_factory=DeadLetterFilter)
    to: str | None = None
    count: int | None = None
    """The most to send."""
    group: str = "wiretag-redrive"
    dry_run: bool = False

    def decide(self, letter: DeadLetterInfo) -> RedriveResult:
        if not self.filter.matches(letter):
            return RedriveResult(letter, RedriveAction.FILTERED_OUT)
        if destination := self.to or letter.origin:
            return RedriveResult(letter, RedriveAction.SEND, destination)
        return RedriveResult(letter, RedriveAction.NO_ORIGIN)
