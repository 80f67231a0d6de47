"""Runs a `ConsumerState` on the calling thread."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from inspect import isasyncgen, isawaitable, isgenerator
from math import inf
from time import monotonic, sleep
from typing import Any, Self

from wiretag.adapters.delivery import interceptors
from wiretag.adapters.delivery.actions import DRAIN_TIMEOUT, FetchSchema, Poll, Sleep, Stop, Work
from wiretag.adapters.delivery.arrow_batches import ArrowBatch, ArrowBatcher, Finishable, held_as
from wiretag.adapters.delivery.consumer import Consumer, Handlers
from wiretag.adapters.delivery.dispatch import Handler
from wiretag.adapters.delivery.errors import HandlerMisuse
from wiretag.adapters.delivery.metadata_columns import MetadataColumns
from wiretag.adapters.delivery.options import DEFAULT_RETRY, KeyFunction, Retries, Run
from wiretag.adapters.delivery.output import current
from wiretag.adapters.delivery.records import ConsumerRecord
from wiretag.adapters.delivery.signals import stopping_on_signals
from wiretag.adapters.delivery.state import ConsumerState
from wiretag.adapters.delivery.transport import Transport
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.event import Event
from wiretag.serdes.type_variables import Message, T


class BlockingConsumer(Consumer[T, Message]):
    """The base of the blocking consumers.

    Any thread may use `done`, `reject`, `stop`, `status` and `counts`.
    """

    def __init__(
        self, state: ConsumerState[Any], transport: Transport, readers: Iterable[Deserializer]
    ) -> None:
        super().__init__(state, readers)
        self._transport = transport
        self._awake = threading.Event()
        self._workers: _Workers | None = None
        state.wake = self._awake.set

    def __enter__(self) -> Self:
        self._refuse_if_closed()
        try:
            self._transport.open()
        except BaseException:
            self._close(quietly=True)
            raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._close(quietly=error is not None)

    def __iter__(self) -> Iterator[Event[T, Message]]:
        self._refuse_if_closed()
        state, auto_done = self._state, self._state.settings.auto_done
        with self._looping() as loop:
            while record := state.at_hand(loop, monotonic()) or self._next(loop):
                current.set(event := record.event)
                if interceptors.active:
                    with interceptors.handling([event], state.incoming):
                        yield event
                else:
                    yield event
                if auto_done:
                    state.finished(event)

    def batches(self, size: int, *, linger: float = 0.1) -> Iterator[list[Event[T, Message]]]:
        """Lists of up to `size` events, each of which waits up to `linger` seconds to fill."""
        self._refuse_if_closed()
        state = self._state
        with self._looping() as loop:
            while (record := self._next(loop)) is not None:
                batch = [record.event, *self._fill(loop, size - 1, monotonic() + linger)]
                if batch := [each for each in batch if id(each) in state.handling]:  # Not revoked.
                    with self._handing_over(batch):
                        yield batch.copy()
                    self._finish_batch(batch)

    def arrow_batches(
        self,
        size: int,
        *,
        linger: float = 0.1,
        metadata: MetadataColumns = (),
        truncate_timestamps: bool = False,
    ) -> Iterator[ArrowBatch[Message]]:
        """Like `batches`, but each is an Arrow table with the reader's columns.

        `metadata` adds columns, such as `["key", "offset", "timestamp"]`. A dict also names them.
        `truncate_timestamps` is as in `Deserializer.to_arrow`.
        """
        self._refuse_if_closed()
        batcher = ArrowBatcher(self._state, self._readers, size, metadata, truncate_timestamps)
        with self._looping(read=batcher.read) as loop:
            while (record := self._next(loop)) is not None:
                deadline = monotonic() + linger
                room = batcher.add([record.event, *self._fill(loop, size - 1, deadline)])
                while room:
                    room = batcher.add(self._fill(loop, room, deadline))
                if batch := batcher.finish():
                    with self._handing_over(held := held_as(batch)):
                        yield batch
                    self._finish_batch(held)

    def run(
        self,
        handler: Handlers[T, Message],
        *,
        retry: Retries = DEFAULT_RETRY,
        workers: int = 1,
        key: KeyFunction | None = None,
        exactly_once: Any = None,
    ) -> None:
        """Calls `handler(event)` for each event, until `stop`, `idle_timeout`, SIGTERM or SIGINT.

        `handler` may be a dict of handlers, by class or by full name. An event whose handler
        raises is retried, and then dead-lettered. Several `workers` are threads, which keep the
        events of one key in order; `key(event)` replaces the message's own key for that.
        `exactly_once` is a Kafka producer, whose output is then committed with the offsets.
        """
        call, run = self._prepare_run(
            handler,
            retry,
            workers,
            key,
            is_transactional=exactly_once is not None,
            is_inline=workers == 1,
        )
        state = self._state
        with ExitStack() as stack:
            stack.enter_context(stopping_on_signals(self.stop))
            loop = stack.enter_context(self._looping(run))
            if exactly_once is not None:
                self._transport.use_transactions(exactly_once)
                stack.callback(self._transport.use_transactions, None)
            if run.is_inline:
                while record := state.at_hand(loop, monotonic()) or self._next(loop, raises=False):
                    _handle(state, call, record)
            else:
                with _Workers(state, call, workers) as self._workers:
                    self._next(loop, raises=False)
            drain(state, self._transport.perform)
            state.raise_error()

    def done(self, event: Finishable[Message]) -> None:
        """Finishes `event`. Does nothing if it is finished already, or was taken back."""
        for each in held_as(event):
            self._state.finished(each)

    def reject(self, event: Finishable[Message], reason: str | BaseException) -> None:
        """Like `done`, but first copies the event's message to the dead letters."""
        for each in held_as(event):
            if letter := self._state.rejected(each, reason):
                self._transport.perform(letter)

    def close(self) -> None:
        """Commits what is done, and disconnects. Unfinished events stay with the broker."""
        self._close(quietly=False)

    def _close(self, *, quietly: bool) -> None:
        if not self._is_closed:
            self._is_closed = True
            with ExitStack() as last:
                last.callback(self._transport.close)
                last.callback(self._state.close, quietly=quietly)
                self._state.stop()
                self._state.take_back()
                drain(self._state, self._transport.perform)

    @contextmanager
    def _looping(
        self, run: Run | None = None, read: Callable[[Any], Event] | None = None
    ) -> Iterator[object]:
        state, outer, thread = self._state, current.get(), threading.get_ident()

        def keep_alive() -> None:
            if threading.get_ident() == thread and not self._is_closed:
                self._transport.keep_alive()

        self._transport.open()
        loop, is_early = state.begin(run, read), True
        state.output.keep_alive, self._is_in_run = keep_alive, run is not None
        try:
            yield loop
            is_early = False
            current.set(outer)
        finally:
            state.end(loop, early=is_early)
            if run is not None:
                self._is_in_run, self._workers = False, None

    def _fill(self, loop: object, room: int, deadline: float) -> list[Event]:
        """More events for a batch."""
        state, events = self._state, list[Event]()
        while len(events) < room and (
            record := state.at_hand(loop, monotonic()) or self._next(loop, deadline)
        ):
            events.append(record.event)
        return events

    def _next(
        self, loop: object, fill_by: float = inf, *, raises: bool = True
    ) -> ConsumerRecord[Any] | None:
        """Does what the state asks for, until it has a record to hand over."""
        state = self._state
        while state.loop is loop:
            step = state.next(monotonic(), fill_by)
            if type(step) is ConsumerRecord:
                return step
            if self._workers is not None and state.buffer:
                self._workers.notify()
            match step:
                case Poll():
                    self._transport.poll(step)
                    state.output.collect()
                case Sleep(seconds):
                    self._awake.wait(seconds)
                    self._awake.clear()
                    state.output.collect()
                case FetchSchema():
                    step.outcome.add_done_callback(lambda _: state.wake())
                    step.start()
                case Stop():
                    if raises:
                        state.raise_error()
                    break
                case _:
                    self._transport.perform(step)  # type: ignore[arg-type]
        return None


def drain(state: ConsumerState[Any], perform: Callable[[Work], object]) -> None:
    """Waits a while for handlers and their output, and commits what is then done."""
    deadline = monotonic() + DRAIN_TIMEOUT
    while (step := state.drain(monotonic(), deadline)) is not None:
        if isinstance(step, Sleep):
            sleep(step.seconds)
            state.output.collect()
        else:
            perform(step)


def _handle(state: ConsumerState[Any], handler: Handler, record: ConsumerRecord[Any]) -> None:
    current.set(event := record.event)
    try:
        if interceptors.active:
            with interceptors.handling([event], state.incoming):
                result = handler(event)
        else:
            result = handler(event)
        if result is not None and (
            isawaitable(result) or isgenerator(result) or isasyncgen(result)
        ):
            raise HandlerMisuse.of(result, "An async handler needs an asyncio consumer")
    except BaseException as error:
        state.handled(record, event, error, monotonic())
    else:
        state.handled(record, event)


class _Workers:
    """Threads that take records for themselves, while the driver's thread serves the broker."""

    def __init__(self, state: ConsumerState[Any], handler: Handler, count: int) -> None:
        self._state, self._handler = state, handler
        self._offered = threading.Condition()
        self._is_over = False
        self._threads = [
            threading.Thread(target=copy_context().run, args=[self._work], daemon=True, name=name)
            for name in map("wiretag-worker-{}".format, range(count))
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._state.halt()
        with self._offered:
            self._is_over = True
            self._offered.notify_all()
        if error is None or isinstance(error, Exception):  # A second Ctrl-C waits for nothing.
            for thread in self._threads:
                thread.join()

    def notify(self) -> None:
        with self._offered:
            self._offered.notify()

    def _work(self) -> None:
        while (record := self._take()) is not None:
            _handle(self._state, self._handler, record)

    def _take(self) -> ConsumerRecord[Any] | None:
        state = self._state
        with self._offered:
            while not self._is_over:
                record = state.take(monotonic())
                if not state.buffer:
                    state.wake()
                elif record is not None:
                    self._offered.notify()
                if record is not None:
                    return record
                self._offered.wait()
        return None
