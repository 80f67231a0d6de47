"""What becomes of a message that cannot be read just now, on either broker. No I/O of its own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from math import inf
from time import monotonic
from typing import Any, Generic, NamedTuple, TypeVar

from wiretag.adapters import headers
from wiretag.adapters.counts import Count, Counts
from wiretag.adapters.ledger import Ledger, Receipt, logger
from wiretag.adapters.outage import Outage
from wiretag.serdes.errors import (
    BrokerError,
    DecodeError,
    DeliveryError,
    RegistryUnavailable,
    UnknownSchema,
    UnknownType,
)
from wiretag.serdes.event import Event

M = TypeVar("M")

Backlog = Callable[[Any], bool]
"""Says whether a message was on the broker at the moment when this was made."""

GRACE = 10.0
MAX_UNKNOWN_IDS = 50
_GRACE_RETRY = 0.25


@dataclass(frozen=True)
class Letter(Generic[M]):
    """A copy of `message` is to be sent with `headers`. Until `settle`, the message stays."""

    message: M
    headers: headers.Pairs
    _receipt: Receipt
    _count: Count
    _place: str
    _why: str

    def settle(self, failure: object = None) -> str | None:
        """Takes the broker's answer. Returns the failure as the loop will report it."""
        if failure is None:
            self._count.set_aside += 1
            logger.warning("Set aside the message at %s: %s", self._place, self._why)
            self._receipt.settle(None)
        else:
            self._receipt.settle(f"the message at {self._place} was not set aside: {failure}")
        return self._receipt.failure


class _Grace(NamedTuple):
    """A schema is registered before it is used. So a grace period counts for every message that
    was there when it began, and a damaged stream stalls once for each backlog."""

    end: float
    schema_id: object
    covers: Backlog


class Triage(Generic[M]):
    """`origin` says where a message came from, and `read` reads one, blocking if it must."""

    def __init__(
        self,
        ledger: Ledger[M],
        origin: Callable[[M], Mapping[str, object]],
        place: Callable[[M], str],
        read: Callable[[M], Event],
        *,
        has_dead_letter: bool,
        skip_unknown_types: bool,
        unknown_id_grace: float,
        max_unknown_ids: int | None,
    ) -> None:
        if not unknown_id_grace >= 0 or (max_unknown_ids or 0) < 0:
            raise BrokerError("unknown_id_grace and max_unknown_ids cannot be negative")
        self.counts = Counts()
        self._ledger, self._origin, self._place, self._read = ledger, origin, place, read
        self._has_dead_letter = has_dead_letter
        self._skips = skip_unknown_types
        self._grace_seconds = unknown_id_grace
        self._max_unknown = inf if max_unknown_ids is None else max_unknown_ids
        self._outage = Outage()
        self._grace: _Grace | None = None
        self._unknown_run = 0
        self._trusts_registry = max_unknown_ids is None
        self._in_doubt = True

    def take(self, event: Event) -> Event:
        """Puts the next message in hand, as `event`."""
        ledger = self._ledger
        ledger.waiting.popleft()
        ledger.in_hand[id(event)] = event
        self.counts.of_event(event).read += 1
        if self._in_doubt and event.schema_id is not None:
            self._resolved()
        return event

    def is_quick(self, error: Exception) -> bool:
        """Whether `judge` would neither wait nor raise."""
        if isinstance(error, UnknownSchema) or not isinstance(error, DecodeError):
            return False
        return self._has_dead_letter or (self._skips and isinstance(error, UnknownType))

    def judge(
        self, message: M, error: DecodeError | RegistryUnavailable, backlog: Callable[[], Backlog]
    ) -> float | Callable[[], None] | Letter[M] | None:
        """Raises, or returns what to do before reading on.

        That is to pause for some seconds, to make a blocking call, to send a letter, or nothing.
        """
        self._in_doubt = True
        if isinstance(error, RegistryUnavailable):
            self._grace = None  # Time without a registry is no grace.
            return self._outage.pause(error)
        if error.schema_id is not None:
            self._outage.end()
        if isinstance(error, UnknownSchema):
            if (left := self._grace_left(message, error, backlog)) > 0:
                return min(left, _GRACE_RETRY)
        elif error.schema_id is not None:
            self._resolved()
        if not self._ledger.is_next(message):
            return None  # The broker took it back meanwhile.
        if self._skips and isinstance(error, UnknownType):
            self.counts.of_error(error).skipped += 1
            self._ledger.skip()
            return None
        if not self._has_dead_letter:
            raise self._staying(message, error, "dead_letter= would set it aside.")
        if isinstance(error, UnknownSchema):
            if not self._trusts_registry:
                behind = list(islice(self._ledger.waiting, 1, 1 + int(self._max_unknown)))
                return partial(self._look_behind, message, error, behind)
            if self._unknown_run >= self._max_unknown:
                raise self._suspecting(message, error, f"{self._unknown_run + 1} in a row are")
            self._unknown_run += 1
        count = self.counts.of_error(error)
        return self._letter(message, self._ledger.hold_next(), count, error, error.schema_id)

    def reject(self, event: Event, reason: str | BaseException) -> Letter[M] | None:
        receipt = self._ledger.hold(event)
        if receipt is None:
            return None
        count = self.counts.of_event(event)
        letter = self._letter(event.message, receipt, count, reason, event.schema_id, rejected=True)
        if not self._has_dead_letter:
            raise DeliveryError(letter.settle("reject needs a consumer with dead_letter="))
        return letter

    def _resolved(self) -> None:
        self._outage.end()
        self._unknown_run, self._trusts_registry, self._in_doubt = 0, True, False

    def _grace_left(
        self, message: M, error: UnknownSchema, backlog: Callable[[], Backlog]
    ) -> float:
        grace = self._grace
        if grace is None or not (error.schema_id == grace.schema_id or grace.covers(message)):
            seconds = self._grace_seconds
            self._grace = grace = _Grace(monotonic() + seconds, error.schema_id, backlog())
            logger.info("Schema id %s is unknown; retrying for %g s", error.schema_id, seconds)
        return grace.end - monotonic()

    def _look_behind(self, message: M, error: UnknownSchema, behind: list[M]) -> None:
        """Without this, a consumer that restarts at a damaged message could never get past it."""
        for other in behind:
            try:
                if self._read(other).schema_id is not None:
                    self._trusts_registry = True
                    return
            except DecodeError:
                continue
            except RegistryUnavailable:
                return
        raise self._suspecting(message, error, "none has resolved yet, so all so far are")

    def _suspecting(self, message: M, error: UnknownSchema, how_many: str) -> Exception:
        doubt = UnknownSchema(f"{error.reason}; {how_many} unknown", error.path)
        doubt.schema_id = error.schema_id
        advice = "If the registry is the right one, max_unknown_ids=None sets it aside."
        return self._staying(message, doubt, advice)

    def _staying(self, message: M, error: DecodeError, advice: str) -> Exception:
        error.__notes__ = [f"The message stays, at {self._place(message)}. {advice}"]
        return error

    def _letter(
        self,
        message: M,
        receipt: Receipt,
        count: Count,
        cause: str | BaseException,
        schema_id: object,
        rejected: bool = False,
    ) -> Letter[M]:
        reason = headers.reason_for(cause)
        kind = "Rejected" if rejected else type(cause).__name__
        facts = {"error": kind, "reason": reason, "schema-id": schema_id, **self._origin(message)}
        # A handler's own words may quote the payload, so they stay out of the log.
        why = "its handler rejected it" if rejected else f"{kind}, schema id {schema_id}: {reason}"
        letter_headers = headers.of_dead_letter(message, facts)
        return Letter(message, letter_headers, receipt, count, self._place(message), why)
