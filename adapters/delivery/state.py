"""Every decision that a consumer makes, without I/O or a clock of its own."""

from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterable
from enum import Enum, auto
from itertools import chain, starmap
from math import inf
from operator import attrgetter
from threading import RLock
from typing import Generic

from wiretag.adapters.delivery.actions import (
    DRAIN_TIMEOUT,
    RECHECK,
    TICK,
    AbortTransaction,
    Action,
    Commit,
    CommitTransaction,
    FetchSchema,
    Poll,
    Sleep,
    Stop,
    Work,
)
from wiretag.adapters.delivery.counts import Counts
from wiretag.adapters.delivery.dead_letters import DeadLetter
from wiretag.adapters.delivery.error_policy import Disposition, ErrorPolicy
from wiretag.adapters.delivery.errors import TransactionAborted
from wiretag.adapters.delivery.interceptors import Incoming
from wiretag.adapters.delivery.key_order import KeyOrder
from wiretag.adapters.delivery.offsets import Offsets
from wiretag.adapters.delivery.options import Run, Settings
from wiretag.adapters.delivery.output import OutputTracker, Receipt
from wiretag.adapters.delivery.output_failures import Blame, blames
from wiretag.adapters.delivery.records import (
    DELAYED,
    DONE,
    FETCHED,
    FINISHED,
    HANDLING,
    REVOKED,
    ConsumerRecord,
    M,
    Rejection,
    sequence,
)
from wiretag.adapters.delivery.stalls import StallDetector
from wiretag.adapters.delivery.status import Status
from wiretag.adapters.delivery.transport import Source
from wiretag.adapters.delivery.unreadable import Unreadable
from wiretag.adapters.log import logger
from wiretag.serdes.errors import DecodeError, DeliveryError
from wiretag.serdes.event import Event

_MAX_ABORTS = 10


class Phase(Enum):
    """Events are handed over only while it is `RUNNING`."""

    RUNNING = auto()
    SETTLING = auto()
    """Until handlers and output have settled. Then any open transaction is committed."""
    RECOVERING = auto()
    """Until all failures are known. Then the events whose output failed return to the buffer."""


class ConsumerState(Generic[M]):
    """One consumer's records, as they go from the buffer to a handler, and on to their commit.

    One driver calls `begin`, `next` and `end`. Any thread may call the other methods.
    """

    def __init__(self, source: Source[M], settings: Settings) -> None:
        self.counts = Counts()
        self.buffer: deque[ConsumerRecord[M]] = deque()
        self.handling: dict[int, ConsumerRecord[M]] = {}
        """By the identity of the event, so that finishing an old copy never finishes a new one."""
        self.output = OutputTracker(self.handling, self.take_back)
        self.loop: object = None
        """Stands for the loop that is running, or that was left early."""
        self.wake: Callable[[], object] = lambda: None
        """Cuts the driver's `Sleep` short."""
        self.on_finish: Callable[[], object] | None = None
        self.settings = settings
        self.source = source
        self._read: Callable[[M], Event] = source.read
        self._policy = ErrorPolicy(source, settings)
        self._offsets: Offsets[M] | None = Offsets() if source.commits_offsets else None
        self._finished: deque[ConsumerRecord[M]] = deque()
        self._letters: deque[DeadLetter] = deque()
        self._unreadable: Unreadable[M] | None = None
        self._retrying: ConsumerRecord[M] | None = None
        self._stalls = StallDetector(source, self.output, settings.idle_timeout)
        self._lock = RLock()
        self._run: Run | None = None
        self._keys: KeyOrder[M] | None = None
        self._running: set[ConsumerRecord[M]] | None = None
        """Whose handlers have yet to return, though the records may be finished or revoked."""
        self._phase = Phase.RUNNING
        self._error: BaseException | None = None
        self._is_open = False
        """Whether `take` may hand over. Anything may clear it, and only `_reopen` sets it."""
        self._is_stopped = self._is_draining = self._has_polled = self._must_decide_again = False
        self._is_inline = True
        self._poll_at = self._commit_at = self._give_up_at = 0.0
        self._stop_by = inf
        self._abandoned_receipt: float | None = None
        """The oldest receipt, when waiting for it was given up. It is not waited for again."""
        self._aborts = 0

    # What the transport reports

    def received(self, messages: Iterable[tuple[Hashable, M]]) -> None:
        """Each message comes with its partition: whatever the broker revokes as a whole."""
        if records := list(starmap(ConsumerRecord, messages)):
            with self._lock:
                self.buffer.extend(records)
                self._stalls.reset()
                if self._offsets is not None:
                    self._offsets.track(records)
                if self._unreadable and self._unreadable.record.stage is REVOKED:
                    self._unreadable = None

    def revoked(self, partitions: Collection[Hashable]) -> None:
        """The broker will deliver their uncommitted messages again, here or elsewhere."""
        with self._lock:
            if self.output.is_transactional and (self._finished or self._running):
                self._enter(Phase.RECOVERING)
                self._aborts = 0
            self._requeue((), reorder=True)
            for record in chain(self.buffer, self.handling.values(), self._finished):
                if record.partition in partitions:
                    record.stage = REVOKED
            self._tidy(self.buffer)
            if self._offsets is not None:
                self._offsets.revoke(partitions)

    def transaction_ended(self, *, is_committed: bool) -> None:
        """The outcome of a `CommitTransaction`."""
        with self._lock:
            if not is_committed:
                self._enter(Phase.RECOVERING)
                return
            assert self._offsets is not None
            self._aborts = 0
            while self._finished:
                self._finished.popleft().stage = DONE
            self._offsets.advance()

    def note_activity(self) -> None:
        """The transport has dealt with a message by itself, so the stream is not idle."""
        self._stalls.reset()

    @property
    def finishes_events(self) -> bool:
        """False with `auto_done=False`, where the user may hold events while asking for more."""
        return self.settings.auto_done or self._run is not None

    @property
    def uncommitted(self) -> int:
        """For a broker that commits offsets."""
        return len(self._offsets or ())

    # The loop

    def begin(self, run: Run | None = None, read: Callable[[M], Event] | None = None) -> object:
        """Takes over from the last loop. If that was left early, its events come again.

        `read` replaces the source's, for this loop.
        """
        with self._lock:
            if self.loop is not None or run is not None:
                self._requeue(self.handling.values())
            self.loop = loop = object()
            self._run, self._stop_by, self._read = run, inf, read or self.source.read
            self._is_inline = run is None or run.is_inline
            self._keys = KeyOrder() if run and run.workers > 1 else None
            self._running = set() if run and (run.is_transactional or not run.is_inline) else None
            self.output.is_transactional = bool(run and run.is_transactional)
            self.output.is_running = self._error is None
            if self._is_stopped:
                self.halt()
            self.output.open()
            self._stalls.reset()
            self.poll_soon()
            return loop

    def end(self, loop: object, *, early: bool) -> None:
        """After a plain loop that ran to its end, handlers at work keep their events."""
        with self._lock:
            if self.loop is not loop:
                return
            self._is_open = False
            if early:
                self.output.is_running = False
            else:
                self.loop = None
            if self._run is not None:
                aborted = self._finished if self.output.is_transactional else ()
                self._running = None
                self._requeue([*self.handling.values(), *aborted], reorder=True)
                self._run = self._keys = None
                self._phase, self.output.is_transactional = Phase.RUNNING, False

    def stop(self) -> None:
        """Ends this loop and any later one. Takes no lock, so a signal's handler may call it."""
        self._is_stopped = True
        self.halt()

    def halt(self) -> None:
        """Hands over no more events, and has handlers give up waiting for the registry."""
        self._is_open = self.output.is_running = False

    def poll_soon(self) -> None:
        """Has the driver poll before it hands over another event."""
        self._poll_at, self._is_open, self._has_polled = 0, False, False

    def next(self, now: float, fill_by: float = inf) -> ConsumerRecord[M] | Action:
        """With `fill_by` it adds to a batch, which no later message's trouble may hold up."""
        if (record := self.at_hand(self.loop, now)) is not None:
            return record
        with self._lock:
            return self._decide(now, fill_by)

    def at_hand(self, loop: object, now: float) -> ConsumerRecord[M] | None:
        """A short cut for `next`: its record, if the driver has nothing else to do first."""
        if now < self._poll_at and not self.output.needs_review:
            return self.take(now) if self._is_inline and self.loop is loop else None
        return None

    def take(self, now: float) -> ConsumerRecord[M] | None:
        """The next record to handle, if there is one just now. Workers call it for themselves."""
        with self._lock:
            buffer, run = self.buffer, self._run
            while buffer and self._is_open:
                record = buffer[0]
                if record.stage is DELAYED and not self._is_due(record, now):
                    if buffer and buffer[0] is record:
                        break
                    continue
                try:
                    event = self._read(record.message)
                    if run is not None and run.check is not None:
                        run.check(event)
                    if self._running is not None and not self._start(record, event, now):
                        if buffer and buffer[0] is record:
                            break
                        continue
                except Exception as error:
                    self._unreadable = Unreadable(record, error, self._policy)
                    self._is_open = False
                    self._alert()
                    break
                buffer.popleft()
                record.stage, record.event = HANDLING, event
                self.handling[id(event)] = record
                self.counts.of_event(event).read += 1
                if self._policy.doubts_registry and event.schema_id is not None:
                    self._policy.resolved(now)
                return record
        return None

    def drain(self, now: float, deadline: float) -> Work | Sleep | None:
        """Instead of `next`, until None: commits what it can before the partitions are given up."""
        with self._lock:
            self._is_draining, self._is_open = True, False
            self.output.needs_review |= self.output.has_failures
            if work := self._settle(now):
                return work
            # An inline handler that is running is further down this very stack.
            is_stuck = self._running and self._is_inline
            is_pending = self._finished or self._running or self._phase is not Phase.RUNNING
            if is_pending and not is_stuck and self._abandoned_receipt != self.output.oldest():
                if now < deadline:
                    return Sleep(RECHECK)
                self._abandoned_receipt = self.output.oldest() if self.output.receipts else None
            self._is_draining = False
            return None

    def raise_error(self) -> None:
        """After `Stop`: raises what ended the loop, if that was an error."""
        error, self._error = self._error, None
        if error is not None:
            raise error

    def take_back(self, only: ConsumerRecord[M] | None = None) -> None:
        """The events that handlers have go back in the buffer, and can no longer be finished."""
        with self._lock:
            self._requeue(each for each in self.handling.values() if only in (None, each))

    def put_back(self, events: Iterable[Event]) -> None:
        """For those that were taken for a batch, and are not in it after all."""
        with self._lock:
            records = [each for event in events if (each := self.handling.get(id(event)))]
            for record in records:
                self.counts.of_event(record.event).read -= 1
            self._requeue(records)

    def sets_aside(self, error: Exception) -> bool:
        """Whether a message that raises this is dead-lettered or skipped, with no waiting."""
        return self._policy.is_quick(error)

    def close(self, *, quietly: bool) -> None:
        """Raises if output failed, unless the caller is already leaving with an error."""
        with self._lock:
            if self._finished or (self._error and quietly):
                logger.warning("Output was not confirmed, so its input will be delivered again")
            self.revoked({record.partition for record in chain(self.buffer, self._finished)})
            self.output.close()
        if not quietly:
            self.raise_error()

    def incoming(self, event: Event) -> Incoming:
        """For interceptors, of an event that was just handed over."""
        source, record = self.source, self.handling.get(id(event))
        origin, attempt = source.origin(event.message), 1 + (record.attempts if record else 0)
        return Incoming(source.broker, origin, event.message, event.schema_id, attempt, event)

    # What handlers report

    def finished(self, event: Event) -> None:
        with self._lock:
            if (record := self.handling.pop(id(event), None)) is not None:
                self._finish(record)

    def rejected(self, event: Event, reason: str | BaseException) -> DeadLetter | None:
        """None if the event is finished already, or was taken back."""
        with self._lock:
            if (record := self.handling.pop(id(event), None)) is None:
                return None
            count = self.counts.of_event(event)
            record.rejection = Rejection("Rejected", reason, event.schema_id, count)
            letter = self._dead_letter(record)
        if not self.source.has_dead_letter:
            letter.settle("reject needs a consumer with dead_letter=")
            raise DeliveryError(str(letter.receipt.failure))
        return letter

    def handled(
        self,
        record: ConsumerRecord[M],
        event: Event,
        error: BaseException | None = None,
        now: float = 0,
    ) -> None:
        """`run`'s handler has returned, or raised `error`."""
        with self._lock:
            is_in_hand = self.handling.pop(id(event), None) is not None
            if self._running is not None:
                self._running.discard(record)
                if not self._is_open:
                    self._alert()
            if error is None:
                if is_in_hand:
                    self._finish(record)
                    if record.resume_at:
                        self._policy.handler_recovered()
            elif is_in_hand:
                self._requeue([record])
                if self.output.is_transactional:
                    self._enter(Phase.RECOVERING)
                self._handler_failed(record, event, error, now)
                return
            elif not isinstance(error, Exception):
                self._fail(error)
            elif record.stage is FINISHED or record.stage is DONE:
                name = type(error).__name__
                logger.warning("A handler raised %s after it had finished its event", name)
            if record.key is not None:
                self._release_key(record)

    def cancelled(self, record: ConsumerRecord[M]) -> None:
        """The driver has cancelled its handler."""
        with self._lock:
            self.take_back(record)
            if self._running is not None:
                self._running.discard(record)

    def committable(self) -> list[M]:
        """Takes out the messages to acknowledge, or those whose offsets can be stored."""
        with self._lock:
            finished, oldest, done = self._finished, self.output.oldest(), []
            if self.output.is_transactional:
                return []
            while finished and finished[0].finished_at < oldest:
                done.append(record := finished.popleft())
                record.stage, record.event = DONE, None
            if done and self._offsets is not None:
                done = self._offsets.advance()
            return [record.message for record in done]

    @property
    def awaits_output(self) -> bool:
        return bool(self._finished)

    def status(self) -> Status:
        """Takes no lock, since a health check must not wait for a key deserializer."""
        source, unreadable, keys = self.source, self._unreadable, self._keys
        assignment, lag, waiting_for = source.assignment, source.lag, self._stalls.waiting_for
        is_looping = self.loop is not None and self.output.is_running
        if unreadable is not None:
            waiting_for = unreadable.waiting_for
        elif source.waiting_for is not None:
            waiting_for = source.waiting_for
        elif self._retrying is not None and self._retrying.stage is DELAYED:
            waiting_for = f"another attempt at the event at {source.place(self._retrying.message)}"
        unfinished = len(self.buffer) + len(self.handling) + (keys.waiting if keys else 0)
        return Status(
            ready=is_looping and source.is_ready,
            assignment=assignment or (),
            lag=None if lag is None else lag + unfinished,
            in_flight=len(self.handling) + len(self._finished),
            waiting_for=waiting_for if is_looping else None,
        )

    # Deciding

    def _decide(self, now: float, fill_by: float) -> ConsumerRecord[M] | Action:
        if self._has_polled:
            self._has_polled, self._poll_at = False, now + TICK
            self.output.needs_review |= self.output.has_failures
            self.counts.tick()
            if stalled := self._stalls.watch(self._finished, self._run is None, now):
                self._fail(stalled)
        self._must_decide_again = True
        while self._must_decide_again:
            self._must_decide_again = False
            if work := self._settle(now):
                return work
            if not self.output.is_running:
                if not self._running or self._waits_in_vain(now):
                    return Stop()
            elif self._unreadable and (action := self._review_unreadable(now, fill_by)):
                return action
            if now >= self._poll_at and not self._must_decide_again:
                is_sampling = self._unreadable and self._policy.wants_sample(len(self.buffer) - 1)
                return self._poll(0, wants_message=bool(is_sampling))
            self._reopen(now)
            if self._is_inline and (record := self.take(now)):
                return record
        is_busy = self.buffer or self._finished or self._running or self._keys or self._unreadable
        if now >= fill_by or self._stalls.is_idle(bool(is_busy), now):
            return Stop()
        return self._wait(now, fill_by)

    def _waits_in_vain(self, now: float) -> bool:
        """Whether, well after a stop, every handler that is left still waits for a broker."""
        assert self._running
        self._stop_by = min(self._stop_by, now + DRAIN_TIMEOUT)
        publishing = {each.causes[self.output] for each in self.output.held()}
        if now < self._stop_by or not self._running <= publishing:
            return False
        logger.warning("Stopping with output unconfirmed, so its input will be delivered again")
        self._abandoned_receipt = self.output.oldest()
        return True

    def _wait(self, now: float, fill_by: float) -> Poll | Sleep:
        deadlines = (
            self._unreadable.resume_at if self._unreadable else inf,
            self.buffer[0].resume_at if self.buffer else inf,
            self._keys.resume_at if self._keys else inf,
            self._commit_at if self._finished and self.output.is_transactional else inf,
        )
        is_watching = self.source.is_paused or self._phase is not Phase.RUNNING
        until = min(each for each in (fill_by, now + TICK, *deadlines) if each > now)
        seconds = min(until - now, RECHECK if is_watching and self.output.receipts else TICK)
        is_free = self._run is None or len(self._running or ()) < self._run.workers
        if self._is_open and is_free and not self.buffer:
            return self._poll(seconds, wants_message=True)
        return Sleep(seconds)

    def _poll(self, timeout: float, *, wants_message: bool) -> Poll:
        self._has_polled = True
        may_subscribe = self.output.is_running and self._unreadable is None
        if may_subscribe and self.source.assignment is None:
            may_subscribe = all(each.is_sent or each.failure for each in self.output.held())
        return Poll(timeout, wants_message, may_subscribe)

    def _reopen(self, now: float) -> None:
        if self._keys and (due := self._keys.due(now)):
            self.buffer.extendleft(reversed(due))
        self._is_open = self._phase is Phase.RUNNING and not (self._unreadable or self._is_draining)
        if not self.output.is_running:  # Last, since a signal's handler may have just cleared it.
            self._is_open = False

    def _alert(self) -> None:
        """The driver has something new to deal with."""
        self._must_decide_again = True
        self.wake()

    def _fail(self, error: BaseException) -> None:
        self._error = self._error or error
        self.halt()
        self._alert()

    def _enter(self, phase: Phase) -> None:
        if self._phase is not Phase.RECOVERING:
            self._phase, self._is_open, self._give_up_at = phase, False, inf
            self._alert()

    # Handing over

    def _is_due(self, record: ConsumerRecord[M], now: float) -> bool:
        """For a delayed record that is first in the buffer."""
        if record.is_given_up:
            self._letters.append(self._dead_letter(self.buffer.popleft()))
            self._release_key(record)
            self._is_open = False  # Or a later event's dead letter could overtake this one.
            self._alert()
            return False
        if not self.output.is_transactional:
            if record.runs_alone and record.resume_at <= now:
                self._enter(Phase.SETTLING)
                return not (self._running or self.output.receipts)
            return self._keys is not None or record.resume_at <= now
        if self._finished or self._running:
            # It gets a transaction of its own, so that failing again aborts no other event.
            self._enter(Phase.SETTLING)
            return False
        return record.resume_at <= now

    def _start(self, record: ConsumerRecord[M], event: Event, now: float) -> bool:
        """False if the buffer's first record must wait for its key or its back-off."""
        assert self._run is not None
        assert self._running is not None
        keys, is_transactional = self._keys, self.output.is_transactional
        if keys is not None and record.key is None:
            run_key = self._run.key
            try:
                hash(key := run_key(event) if run_key else self.source.key(record.message))
            except Exception as error:
                if record.resume_at <= now:  # It counts as an attempt of the handler.
                    self._handler_failed(record, event, error, now)
                    return False
                key = None
            if not keys.claim(record, key):
                if not is_transactional:  # A transaction cannot commit offsets with gaps.
                    keys.wait_for(self.buffer.popleft(), key)
                return False
        if keys is not None and record.resume_at > now:
            keys.back_off(self.buffer.popleft())
            return False
        self._running.add(record)
        if is_transactional and record.resume_at:
            self._enter(Phase.SETTLING)
        return True

    def _release_key(self, record: ConsumerRecord[M]) -> None:
        if self._keys is not None and (successor := self._keys.release(record)):
            self.buffer.appendleft(successor)

    def _review_unreadable(self, now: float, fill_by: float) -> FetchSchema | Stop | None:
        assert self._unreadable is not None
        unreadable, record = self._unreadable, self._unreadable.record
        self._unreadable = None
        if fill_by < inf and not self.sets_aside(unreadable.error):
            return Stop()
        try:
            verdict = unreadable.advance(now, (r.message for r in self.buffer if r is not record))
        except Exception as error:
            self._fail(error)
            return None
        if not isinstance(verdict, Disposition):
            self._unreadable = unreadable
            return verdict
        if verdict is not Disposition.READ_AGAIN:
            fault = unreadable.error
            assert isinstance(fault, DecodeError)
            count = self.counts.of_error(fault)
            if verdict is Disposition.DEAD_LETTER:
                record.rejection = Rejection(type(fault).__name__, fault, fault.schema_id, count)
                record.stage, record.is_given_up = DELAYED, True
            else:
                count.skipped += 1
                self.buffer.remove(record)
                self._finish(record)
                self._release_key(record)
        return None

    # Finishing

    def _finish(self, record: ConsumerRecord[M]) -> None:
        if self.output.has_failures:
            self.output.drop_seen_failures(record)
            self._alert()
        record.stage, record.finished_at = FINISHED, sequence()
        if not self.output.receipts:
            record.event = None  # Nothing can blame it now, and kept values slow the collector.
        self._finished.append(record)
        if self.on_finish is not None:
            self.on_finish()

    def _dead_letter(self, record: ConsumerRecord[M]) -> DeadLetter:
        """Finishes the record. Its commit waits until the dead letter is confirmed."""
        source, receipt = self.source, Receipt(None, {self.output: record})
        self._finish(record)
        origin, place = source.origin(record.message), source.place(record.message)
        return DeadLetter(record, source.broker, origin, place, receipt)

    def _handler_failed(
        self, record: ConsumerRecord[M], event: Event, error: BaseException, now: float
    ) -> None:
        """The record is back in the buffer already."""
        assert self._run is not None
        if isinstance(error, TransactionAborted):
            return  # Another event's fault.
        self._aborts = 0
        verdict = self._policy.judge_failure(record, error, self._run.retries, now)
        if isinstance(verdict, BaseException):
            self._fail(verdict)
        elif isinstance(verdict, Disposition):
            count = self.counts.of_event(event)
            record.rejection = Rejection("HandlerFailed", error, event.schema_id, count)
            record.stage, record.is_given_up = DELAYED, True
        else:
            record.stage, record.resume_at, self._retrying = DELAYED, now + verdict, record
        self._alert()

    def _settle(self, now: float) -> Work | None:
        """Deals with what is finished: dead letters, failed output, and commits."""
        if self._letters:
            return self._letters.popleft()
        if self.output.needs_review:
            self._review_output(now)
        if self.output.is_transactional and self._phase is Phase.RUNNING:
            if not (self._finished or self._running):
                self._commit_at = now + TICK
            elif now >= self._commit_at or self._is_draining:
                self._enter(Phase.SETTLING)
        if self._phase is Phase.RECOVERING and self._has_settled(now):
            self._phase = Phase.RUNNING
            self._recover(now)
            if self.output.is_transactional:
                return AbortTransaction()
        if self._phase is Phase.SETTLING and not (self._running or self.output.receipts):
            self._phase = Phase.RUNNING
            if self._finished and self.output.is_transactional:
                assert self._offsets is not None
                return CommitTransaction([each.message for each in self._offsets.finished_ends()])
        messages = self.committable() if self._finished else None
        return Commit(messages) if messages else None

    def _has_settled(self, now: float) -> bool:
        """Whether every failure is known, so that the right events take the blame."""
        if self._running:
            return False
        self._give_up_at = min(self._give_up_at, now + DRAIN_TIMEOUT)
        # Output that was sent after an abort would count in the next transaction.
        is_overdue = now >= self._give_up_at and not self.output.is_transactional
        return is_overdue or all(each.failure for each in self.output.held())

    def _blames(self, now: float) -> dict[Receipt, Blame]:
        in_flight = [*self.handling.values(), *self._finished]
        return blames(self.output, in_flight, now, sees_handlers=self._run is not None)

    def _review_output(self, now: float) -> None:
        verdicts = set(self._blames(now).values())
        if verdicts - {Blame.UNDECIDED}:
            if self._phase is not Phase.RECOVERING:
                self._enter(Phase.RECOVERING)
            if Blame.UNREPORTED in verdicts:
                self._give_up_at = now

    def _recover(self, now: float) -> None:
        """Puts back in the buffer all that failed output held back, so that they stay in order."""
        verdicts, is_transactional = self._blames(now), self.output.is_transactional
        since = 0 if is_transactional else min((each.number for each in verdicts), default=inf)
        causes = {each.causes[self.output] for each in verdicts}
        failed: dict[ConsumerRecord[M], tuple[Event, DeliveryError]] = {}
        for receipt, verdict in verdicts.items():
            cause, failure = receipt.causes[self.output], receipt.failure
            assert failure is not None
            self.output.drop(receipt)
            if verdict is Blame.UNREPORTED:
                self._fail(DeliveryError(f"{failure}. The events in flight will be handled again."))
            elif verdict is Blame.CAUSE and cause and not (cause in failed and failure.retriable):
                failed[cause] = cause.event, failure
            elif is_transactional and cause and cause.rejection:
                cause.is_given_up = True  # Or its handler would have this transaction fail again.
        again = [
            each
            for each in self._finished
            if each.finished_at > since
            and (is_transactional or each.rejection is None or each in causes)
        ]
        if verdicts and not self._error:
            reason = next(iter(verdicts)).failure
            logger.warning("%d events will be handled again: %s", len(again), reason)
        self._requeue([*again, *self.handling.values()], reorder=True)
        self._aborts += is_transactional
        for record, (event, error) in failed.items():
            self._handler_failed(record, event, error, now)
        if self._aborts > _MAX_ABORTS:
            self._aborts = 0
            self._fail(DeliveryError(f"Kafka aborted {_MAX_ABORTS} transactions in a row"))

    def _requeue(self, records: Iterable[ConsumerRecord[M]], *, reorder: bool = False) -> None:
        """With `reorder`, all that wait for a key or a back-off go back in the buffer too."""
        moved, now = set(records), sequence()
        for record in moved:
            is_delayed = record.resume_at or record.is_given_up or record.runs_alone
            record.stage = DELAYED if is_delayed else FETCHED
            record.event, record.requeued_at = None, now
            record.rejection = record.rejection if record.is_given_up else None
        if reorder and self._keys:
            moved |= self._keys.dissolve(self._running or set())
        if moved:
            self._tidy(sorted(moved.union(self.buffer), key=attrgetter("arrived_at")))

    def _tidy(self, buffer: Iterable[ConsumerRecord[M]]) -> None:
        """Leaves each record only where its stage says that it is."""
        buffer = [each for each in buffer if each.stage is not REVOKED]
        self.buffer.clear()
        self.buffer.extend(buffer)
        for key, record in list(self.handling.items()):
            if record.stage is not HANDLING:
                del self.handling[key]
        self._finished = deque(each for each in self._finished if each.stage is FINISHED)
        for letter in [each for each in self._letters if each.record.stage is not FINISHED]:
            self._letters.remove(letter)
            letter.receipt.withdraw()
