"""Ties what producers publish to the events that consumers have in flight.

A handler may publish from any thread, so an event is not committed while anything
that was published before it finished is unconfirmed.

A failure counts against an event only if its handler is known to have published
that message, which it is from its own thread, task or context, or through `forward`.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from inspect import currentframe
from math import inf
from threading import get_ident
from traceback import walk_stack
from typing import Any, Protocol

from wiretag.adapters.delivery.errors import as_failure
from wiretag.adapters.delivery.records import FINISHED, HANDLING, ConsumerRecord, sequence
from wiretag.registry_client import forks
from wiretag.serdes.errors import DeliveryError

current: ContextVar[Any] = ContextVar("wiretag.handling", default=None)
"""The event that this thread or task is handling, or the list of events in its batch."""

trackers: list[OutputTracker] = []
"""One for each consumer in this process that has been started."""
forks.in_child(trackers.clear)


class Publisher(Protocol):
    """What a consumer needs of a producer whose messages it is waiting for."""

    name: str
    """Tells a person which producer this is."""

    def collect(self) -> None:
        """Takes in the broker's confirmations, if the client must be asked to."""


class Receipt:
    """A published message that is not confirmed yet. It holds up commits until it is withdrawn."""

    failure: DeliveryError | None = None
    is_sent = False
    """False while it waits for the registry or for a connection."""
    is_dead_letter = False
    is_from_batch = False
    """Whether its cause only stands for a whole batch, any of whose events may be the real one."""
    is_taken_over = False
    """Whether a consumer has dealt with the failure, so that the producer need not report it."""
    was_passed_on = False
    """Whether the failure was raised, but perhaps to other code than that which published."""
    noticed_at: float | None = None
    _task: asyncio.Task[Any] | None = None
    _thread = 0

    def __init__(
        self, publisher: Publisher | None, causes: dict[OutputTracker, ConsumerRecord[Any] | None]
    ) -> None:
        """`causes` has each consumer that it holds, and the record that caused it, if known."""
        self.publisher = publisher
        self.causes = causes
        self.number = sequence()
        for tracker in causes:
            tracker.receipts[self.number] = self

    def withdraw(self) -> None:
        """The message is confirmed, or it was never sent and its publisher has the error."""
        for tracker in self.causes:
            tracker.receipts.pop(self.number, None)

    def fail(self, failure: DeliveryError) -> None:
        self.failure = failure
        for tracker in self.causes:
            tracker.has_failures = tracker.needs_review = True

    def reported(self) -> None:
        """The failure was raised to the code that published, which now answers for it.

        That comes too late for an event that is already finished, and cannot save a transaction.
        """
        for tracker, cause in self.causes.items():
            is_in_hand = (
                tracker.handling if self.is_from_batch else cause and cause.stage is HANDLING
            )
            if cause is None or (is_in_hand and not tracker.is_transactional):
                tracker.receipts.pop(self.number, None)

    def raised(self, error: BaseException, what_happened: str) -> None:
        """The publish raises `error`. If its event has finished already, that is a failure."""
        if any(cause and cause.stage is FINISHED for cause in self.causes.values()):
            self.fail(as_failure(error, what_happened))
        else:
            self.withdraw()

    def return_causes(self) -> None:
        """If stopping has cut a wait short, the event stays, whatever its handler does next."""
        for tracker, cause in self.causes.items():
            if cause and not tracker.is_running:
                tracker.take_back(None if self.is_from_batch else cause)

    def raised_in_task(self, failure: DeliveryError) -> None:
        """Like `reported`, unless the error ends the task, and nobody looks at the task."""
        task = self._task = asyncio.current_task()
        self._thread = get_ident()
        assert task is not None

        def see_if_caught() -> None:
            if task.done() and (task.cancelled() or is_unretrieved(task)):
                self.was_passed_on = task.cancelled()
                self.fail(failure)
            elif self.is_sent and any(each.is_transactional for each in self.causes):
                self.fail(failure)
            else:
                self.withdraw()

        task.get_loop().call_soon(see_if_caught)

    def was_awaited(self, tracker: OutputTracker) -> bool:
        """Whether the task that it ended has since been looked at, as `gather` does."""
        task = self._task
        if task is None or not task.done():
            return False
        if not self.causes[tracker]:
            return not (task.cancelled() or is_unretrieved(task))
        # `run_coroutine_threadsafe` takes the error from the task, whether or not anyone waits.
        return self._thread == tracker.event_loop_thread and not is_unretrieved(task)

    @property
    def is_blamed(self) -> bool:
        """Whether a consumer will count the failure against one of its events."""
        return any(cause and self.number in t.receipts for t, cause in self.causes.items())

    @property
    def waits_for_registry(self) -> bool:
        """Whether it comes from the handler of a consumer that is still running."""
        return any(cause and t.is_running for t, cause in self.causes.items())

    @property
    def is_in_transaction(self) -> bool:
        """Whether it comes from the handler of a `run` with `exactly_once`."""
        return any(cause and t.is_transactional for t, cause in self.causes.items())

    @property
    def may_block(self) -> bool:
        """False on a consumer's event loop, which a long wait would cut off from its broker."""
        return all(tracker.event_loop_thread != get_ident() for tracker in self.causes)

    def keep_alive(self) -> None:
        """Polls the consumers whose handler is waiting, so that they stay in their groups."""
        for tracker, cause in self.causes.items():
            if cause:
                tracker.keep_alive()


def is_unretrieved(task: asyncio.Task[Any]) -> bool:
    # Nothing public says so, and `exception()` would itself count as retrieving it.
    return getattr(task, "_log_traceback", True)


def producer_name(broker: str) -> str:
    """Says where in the user's code the producer is being made."""
    for frame, line in walk_stack(currentframe()):
        if not frame.f_globals.get("__name__", "").startswith("wiretag.adapters"):
            return f"the {broker} producer made at {frame.f_code.co_filename}:{line}"
    return f"a {broker} producer"


def hold_input(publisher: Publisher | None, value: object) -> Receipt | None:
    """Call before publishing `value`, which is an event if it is being forwarded."""
    causes: dict[OutputTracker, ConsumerRecord[Any] | None] = {}
    own, is_from_batch = current.get(), False
    for tracker in tuple(trackers):
        if handling := tracker.handling:
            cause = handling.get(id(value)) or handling.get(id(own))
            if cause is None and type(own) is list:
                cause = next(filter(None, map(handling.get, map(id, reversed(own)))), None)
                is_from_batch = True
            causes[tracker] = cause
    if not causes:
        return None
    receipt = Receipt(publisher, causes)
    receipt.is_from_batch = is_from_batch
    return receipt


class OutputTracker:
    """The receipts that hold up one consumer's commits. Producers on any thread add to it."""

    def __init__(
        self,
        handling: dict[int, ConsumerRecord[Any]],
        take_back: Callable[[ConsumerRecord[Any] | None], None],
    ) -> None:
        self.handling, self.take_back = handling, take_back
        self.receipts: dict[int, Receipt] = {}
        self.has_failures = False
        self.needs_review = False
        """Whether the failures need another look."""
        self.is_running = False
        self.is_transactional = False
        self.event_loop_thread: int | None = None
        self.keep_alive: Callable[[], object] = lambda: None

    def open(self) -> None:
        if self not in trackers:
            trackers.append(self)

    def close(self) -> None:
        if self in trackers:
            trackers.remove(self)
        self.receipts.clear()

    def held(self) -> list[Receipt]:
        return list(self.receipts.copy().values())

    def oldest(self) -> float:
        """Whatever finished before this point in `sequence` has all its output confirmed."""
        return min(self.receipts.copy(), default=inf)

    def failures(self) -> list[Receipt]:
        if not self.has_failures:
            return []
        self.has_failures = False  # First, so that one that fails meanwhile is not missed.
        failed = [each for each in self.held() if each.failure is not None]
        if failed:
            self.has_failures = True
        return failed

    def drop_seen_failures(self, record: ConsumerRecord[Any]) -> None:
        """Its handler is finishing it, and has seen the errors of the tasks that it awaited."""
        self.needs_review = True
        for receipt in self.failures():
            is_own = receipt.causes[self] is record and receipt.was_awaited(self)
            if is_own and not (self.is_transactional and receipt.is_sent):
                self.drop(receipt)

    def collect(self) -> None:
        for publisher in {each.publisher for each in self.held()}:
            if publisher is not None:
                publisher.collect()

    def drop(self, receipt: Receipt) -> None:
        """For a failure that this consumer has dealt with."""
        self.receipts.pop(receipt.number, None)
        receipt.is_taken_over |= receipt.causes[self] is not None
