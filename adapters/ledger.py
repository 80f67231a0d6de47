"""When an event counts as done, whichever broker it came from or its output goes to.

A handler may publish from any thread or task, so nothing ties a message to the event that
caused it. Time does: whatever the process publishes while a consumer has an event in hand gets
a receipt in that consumer's log, and a finished event is released once no receipt is ahead of it.
"""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from threading import Lock, get_ident
from typing import Any, Generic, NamedTuple, TypeVar

from wiretag.serdes.errors import DeliveryError
from wiretag.serdes.event import Event

M = TypeVar("M")

TICK = 0.1
"""Seconds between a consumer's looks at its broker while it has nothing else to do."""
RECHECK = 0.005
"""Seconds between looks at output that is not yet confirmed."""
PATIENCE = 30.0
"""Seconds that a consumer waits for such output before it gives up the input, uncommitted."""

logger = logging.getLogger("wiretag.adapters")
_ledgers: set[Ledger[Any]] = set()


class Receipt:
    """One published message. It stays in the logs until the broker confirms it."""

    __slots__ = ("_ledgers", "failure", "poll")

    def __init__(self, ledgers: list[Ledger[Any]], poll: Callable[[], object] | None) -> None:
        self._ledgers = ledgers
        self.poll = poll
        self.failure: str | None = None
        for ledger in ledgers:
            ledger.log[id(self)] = self

    def settle(self, failure: str | None) -> None:
        self.failure = failure
        if failure is None:
            for ledger in self._ledgers:
                ledger.log.pop(id(self), None)

    def is_awaited(self) -> bool:
        """Whether a consumer still wants this message, so that it should outwait an outage."""
        return any(ledger.is_patient for ledger in self._ledgers)

    def may_block(self) -> bool:
        """False on the thread of a consumer that nothing could keep alive: an event loop's."""
        return all(ledger.keep_alive for ledger in self._here())

    def keep_alive(self) -> None:
        """Serves the consumers that stand still while this thread waits."""
        for ledger in self._here():
            if ledger.keep_alive:
                ledger.keep_alive()

    def _here(self) -> list[Ledger[Any]]:
        return [ledger for ledger in self._ledgers if ledger.thread == get_ident()]


class Unread(NamedTuple):
    """Takes an event's place for a message that no handler gets."""

    message: Any


Entry = Receipt | Event | Unread


def hold_input(poll: Callable[[], object] | None = None) -> Receipt | None:
    """Call before publishing. `poll` collects confirmations, if the client must be asked to."""
    if not _ledgers:
        return None
    ledgers = [ledger for ledger in tuple(_ledgers) if ledger.in_hand]
    return Receipt(ledgers, poll) if ledgers else None


class Ledger(Generic[M]):
    """One consumer's messages, as they go from `waiting` to `in_hand` to `log`, and out.

    Any thread may call `finish`, `hold` and `stop`, or publish. All else is for the loop's thread.
    Events are keyed by identity, so that finishing an old copy never finishes a newer one.
    """

    def __init__(
        self, position: Callable[[M], Any], keep_alive: Callable[[], object] | None = None
    ) -> None:
        self.waiting: deque[M] = deque()
        self.in_hand: dict[int, Event] = {}
        self.log: dict[int, Entry] = {}
        self.loop: object = None
        """Stands for the loop that is running, or that was left early."""
        self.thread: int | None = None
        self.keep_alive = keep_alive
        """Keeps the broker content while the loop's thread is blocked, where anything can."""
        self.is_patient = False
        """False once the application is on its way out, which no outage may hold up."""
        self._stopped = False
        self._position = position
        self._lock = Lock()

    @contextmanager
    def looping(self) -> Iterator[object]:
        """Takes over from the last loop. If that was left early, its events come again."""
        _ledgers.add(self)
        if self.loop is not None:
            self.take_back()
        self.loop = loop = object()
        self.thread, self.is_patient = get_ident(), True
        if self._stopped:
            self.stop()
        try:
            yield loop
        except BaseException:
            if self.loop is loop:
                self.is_patient = False
            raise
        if self.loop is loop:
            self.loop = None  # It ran to its end, so handlers at work keep their events.

    def stop(self) -> None:
        """Ends this loop and any later one. Takes no lock, so a signal's handler may call it."""
        self._stopped = True
        self.loop, self.is_patient = None, False

    def is_next(self, message: M) -> bool:
        return bool(self.waiting) and self.waiting[0] is message

    def finish(self, event: Event) -> None:
        with self._lock:
            if self.in_hand.pop(id(event), None) is not None:
                self.log[id(event)] = event

    def skip(self) -> None:
        """Finishes the next message unread."""
        entry = Unread(self.waiting.popleft())
        self.log[id(entry)] = entry

    def hold_next(self) -> Receipt:
        """Finishes the next message unread, behind a receipt for its dead letter."""
        receipt = Receipt([self], None)
        self.skip()
        return receipt

    def hold(self, event: Event) -> Receipt | None:
        """Finishes `event` behind a receipt for its dead letter, if it is still in hand."""
        with self._lock:
            if self.in_hand.pop(id(event), None) is None:
                return None
            receipt = Receipt([self], None)
            self.log[id(event)] = event
            return receipt

    def release(self) -> list[M]:
        """Takes out the messages that may now be committed or acknowledged."""
        released: list[M] = []
        log = self.log
        for key, entry in log.copy().items():
            if isinstance(entry, Receipt):
                if entry.poll and key in log:
                    entry.poll()
                if key in log:
                    break
            else:
                del log[key]
                released.append(entry.message)
        return released

    def awaits_output(self) -> bool:
        """Whether waiting could release a finished event."""
        entries = self.log.copy().values()
        return self._failure() is None and not all(isinstance(e, Receipt) for e in entries)

    def has_output(self) -> bool:
        """Whether a message that was published is still on its way."""
        return any(isinstance(e, Receipt) and not e.failure for e in self.log.copy().values())

    def is_busy(self) -> bool:
        """Whether output may be why the broker sends nothing, so that the stream is not quiet."""
        return bool(self.log) and self._failure() is None

    def check_output(self) -> None:
        """Raises if output failed. Every event that may have caused it then comes again."""
        if failure := self._failure():
            with self._lock:
                self._requeue([*self.in_hand.values(), *self.log.copy().values()])
            raise DeliveryError(
                f"{failure}. The events that were in hand are not done; a new loop yields them."
            )

    def take_back(self) -> None:
        """Returns the events in hand to the queue, and forgets output that can only be theirs."""
        with self._lock:
            entries: list[Entry] = [*self.in_hand.values()]
            for entry in reversed(self.log.copy().values()):
                if not isinstance(entry, Receipt):
                    break
                entries.append(entry)
            self._requeue(entries)

    def disown(self, gone: Callable[[M], bool]) -> None:
        """Forgets messages that the broker has taken back, to deliver them anew."""
        kept = [message for message in self.waiting if not gone(message)]
        self.waiting.clear()
        self.waiting.extend(kept)
        with self._lock:
            for entries in self.in_hand, self.log:
                for key, entry in entries.copy().items():
                    if not isinstance(entry, Receipt) and gone(entry.message):
                        del entries[key]

    def close(self, *, quietly: bool) -> None:
        """Raises if output failed, unless the caller is already leaving with an error."""
        _ledgers.discard(self)
        self.stop()
        failure, unconfirmed = self._failure(), self.awaits_output()
        self.waiting.clear()
        self.log.clear()
        if failure and not quietly:
            raise DeliveryError(f"{failure}. The events that were in hand will be delivered again.")
        if failure or unconfirmed:
            logger.warning("Output was not confirmed, so its input will be delivered again")

    def _failure(self) -> str | None:
        first = next(iter(self.log.copy().values()), None)
        return first.failure if isinstance(first, Receipt) else None

    def _requeue(self, entries: Iterable[Entry]) -> None:
        messages = list(self.waiting)
        for entry in entries:
            self.in_hand.pop(id(entry), None)
            self.log.pop(id(entry), None)
            if not isinstance(entry, Receipt):
                messages.append(entry.message)
        self.waiting.clear()
        self.waiting.extend(sorted(messages, key=self._position))
