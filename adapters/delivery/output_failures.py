"""What a consumer does about a published message that failed while it had events in flight."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from math import inf
from typing import Any

from wiretag.adapters.delivery.errors import TransactionAborted
from wiretag.adapters.delivery.output import OutputTracker, Receipt
from wiretag.adapters.delivery.records import FINISHED, HANDLING, ConsumerRecord

REPORT_GRACE = 10.0
"""Seconds in which the code that published may still ask how its message fared."""


class Blame(Enum):
    """Whether a failed publish counts against an event, and what the consumer then does."""

    NOBODY = auto()
    """No event depends on the message."""
    UNDECIDED = auto()
    """Its publisher may yet be told. Meanwhile it holds events back."""
    UNCERTAIN = auto()
    """Some event may depend on it. All that it held back are handled again."""
    CAUSE = auto()
    """The same, and it counts as a failure of its cause's handler."""
    UNREPORTED = auto()
    """The same, and the loop raises it, since nobody else has been told."""


def blames(
    output: OutputTracker,
    in_flight: Sequence[ConsumerRecord[Any]],
    now: float,
    *,
    sees_handlers: bool,
) -> dict[Receipt, Blame]:
    """Of each failure that matters. It drops the others.

    `sees_handlers` is true under `run`, which knows when a handler has returned.
    """
    output.needs_review = False
    verdicts: dict[Receipt, Blame] = {}
    for receipt in output.failures():
        if (verdict := _blame(receipt, output, in_flight, now, sees_handlers)) is Blame.NOBODY:
            output.drop(receipt)
        else:
            verdicts[receipt] = verdict
    return verdicts


def _blame(
    receipt: Receipt,
    output: OutputTracker,
    in_flight: Sequence[ConsumerRecord[Any]],
    now: float,
    sees_handlers: bool,
) -> Blame:
    assert receipt.failure is not None
    if receipt.noticed_at is None:
        receipt.noticed_at = now
    in_grace = now < receipt.noticed_at + REPORT_GRACE
    cause = receipt.causes[output]
    if cause is None:
        if any(receipt.causes.values()) or receipt.was_awaited(output):
            return Blame.NOBODY  # Another consumer answers for it, or the publisher does.
        if not _may_have_caused(in_flight, receipt):
            return Blame.NOBODY
        if receipt.was_passed_on:
            return Blame.UNCERTAIN
        return Blame.UNDECIDED if in_grace else Blame.UNREPORTED
    if not _may_have_caused([cause], receipt):  # That attempt is over, or the event was revoked.
        is_harmless = not (output.is_transactional or _may_have_caused(in_flight, receipt))
        return Blame.NOBODY if is_harmless else Blame.UNCERTAIN
    if receipt.is_dead_letter:
        return Blame.UNCERTAIN if receipt.failure.retriable else Blame.UNREPORTED
    if cause.rejection is not None and not receipt.is_from_batch:
        if not output.is_transactional:
            return Blame.NOBODY
        return Blame.CAUSE if receipt.failure.retriable else Blame.UNCERTAIN
    if cause.stage is HANDLING and (sees_handlers or in_grace):
        return Blame.UNDECIDED
    if receipt.was_passed_on or isinstance(receipt.failure, TransactionAborted):
        return Blame.UNCERTAIN
    return Blame.CAUSE if sees_handlers else Blame.UNREPORTED


def _may_have_caused(records: Iterable[ConsumerRecord[Any]], receipt: Receipt) -> bool:
    for record in records:
        if record.stage is HANDLING or record.stage is FINISHED:
            end = record.finished_at if record.stage is FINISHED else inf
            if max(record.arrived_at, record.requeued_at) < receipt.number < end:
                return True
    return False
