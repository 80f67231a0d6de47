"""Runs a `ConsumerState` on an event loop."""

import asyncio
import concurrent.futures
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from inspect import isasyncgen, isawaitable, isgenerator
from math import inf
from threading import get_ident
from time import monotonic
from types import CoroutineType
from typing import Any, Self

from wiretag.adapters.delivery import interceptors
from wiretag.adapters.delivery.actions import DRAIN_TIMEOUT, FetchSchema, Poll, Sleep, Stop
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
from wiretag.adapters.delivery.transport import AsyncTransport
from wiretag.adapters.delivery.turns import Turns
from wiretag.adapters.delivery.unawaited import must_be_awaited
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.event import Event
from wiretag.serdes.type_variables import Message, T


class AsyncConsumer(Consumer[T, Message]):
    """The base of the asyncio consumers. Any thread may use `stop`, `status` and `counts`."""

    def __init__(
        self, state: ConsumerState[Any], transport: AsyncTransport, readers: Iterable[Deserializer]
    ) -> None:
        super().__init__(state, readers)
        self._transport = transport
        self._awake = Wakeup()
        self._offered = asyncio.Event()
        state.wake = self._awake.ring

    async def __aenter__(self) -> Self:
        self._refuse_if_closed()
        try:
            await self._transport.open()
        except BaseException:
            await self._close(quietly=True)
            raise
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await self._close(quietly=error is not None)

    async def __aiter__(self) -> AsyncIterator[Event[T, Message]]:
        self._refuse_if_closed()
        state, turns = self._state, Turns()
        with self._looping() as loop:
            while record := state.at_hand(loop, monotonic()) or await self._next(loop):
                current.set(event := record.event)
                if interceptors.active:
                    with interceptors.handling([event], state.incoming):
                        yield event
                else:
                    yield event
                if turns.is_over():
                    await asyncio.sleep(0)
                if state.settings.auto_done:
                    state.finished(event)

    async def batches(
        self, size: int, *, linger: float = 0.1
    ) -> AsyncIterator[list[Event[T, Message]]]:
        """Lists of up to `size` events, each of which waits up to `linger` seconds to fill."""
        self._refuse_if_closed()
        state = self._state
        with self._looping() as loop:
            while (record := await self._next(loop)) is not None:
                batch = [record.event, *await self._fill(loop, size - 1, monotonic() + linger)]
                if batch := [each for each in batch if id(each) in state.handling]:  # Not revoked.
                    with self._handing_over(batch):
                        yield batch.copy()
                await asyncio.sleep(0)  # A publish that was only just made a task must begin first.
                self._finish_batch(batch)

    async def arrow_batches(
        self,
        size: int,
        *,
        linger: float = 0.1,
        metadata: MetadataColumns = (),
        truncate_timestamps: bool = False,
    ) -> AsyncIterator[ArrowBatch[Message]]:
        """Like `batches`, but each is an Arrow table with the reader's columns.

        `metadata` adds columns, such as `["key", "offset", "timestamp"]`. A dict also names them.
        `truncate_timestamps` is as in `Deserializer.to_arrow`.
        """
        self._refuse_if_closed()
        batcher = ArrowBatcher(self._state, self._readers, size, metadata, truncate_timestamps)
        with self._looping(read=batcher.read) as loop:
            while (record := await self._next(loop)) is not None:
                deadline = monotonic() + linger
                room = batcher.add([record.event, *await self._fill(loop, size - 1, deadline)])
                while room:
                    room = batcher.add(await self._fill(loop, room, deadline))
                if batch := batcher.finish():
                    with self._handing_over(held := held_as(batch)):
                        yield batch
                    await asyncio.sleep(0)
                    self._finish_batch(held)

    async def run(
        self,
        handler: Handlers[T, Message],
        *,
        retry: Retries = DEFAULT_RETRY,
        workers: int = 1,
        key: KeyFunction | None = None,
        exactly_once: Any = None,
    ) -> None:
        """Awaits `handler(event)` for each event, until `stop`, `idle_timeout`, SIGTERM or SIGINT.

        `handler` may be a dict of handlers, by class or by full name. An event whose handler
        raises is retried, and then dead-lettered. Several `workers` are tasks, which keep the
        events of one key in order; `key(event)` replaces the message's own key for that.
        `exactly_once` is a Kafka producer, whose output is then committed with the offsets.
        """
        call, run = self._prepare_run(
            handler, retry, workers, key, is_transactional=exactly_once is not None, is_inline=False
        )
        async with AsyncExitStack() as stack:
            stack.enter_context(stopping_on_signals(self.stop))
            loop = stack.enter_context(self._looping(run))
            if exactly_once is not None:
                stack.push_async_callback(self._transport.use_transactions, None)
                await self._transport.use_transactions(exactly_once)
            tasks = [asyncio.create_task(self._work(call)) for _ in range(workers)]
            try:
                await self._next(loop, raises=False)
            finally:
                self._state.halt()
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
            await self._drain()
            self._state.raise_error()

    async def done(self, event: Finishable[Message]) -> None:
        """Finishes `event`. Does nothing if it is finished already, or was taken back."""
        await asyncio.sleep(0)
        for each in held_as(event):
            self._state.finished(each)

    @must_be_awaited
    async def reject(self, event: Finishable[Message], reason: str | BaseException) -> None:
        """Like `done`, but first copies the event's message to the dead letters."""
        for each in held_as(event):
            if letter := self._state.rejected(each, reason):
                await self._transport.perform(letter)

    async def close(self) -> None:
        """Commits what is done, and disconnects. Unfinished events stay with the broker."""
        await self._close(quietly=False)

    async def _close(self, *, quietly: bool) -> None:
        if not self._is_closed:
            self._is_closed = True
            async with AsyncExitStack() as last:
                last.push_async_callback(self._transport.close)
                last.callback(self._state.close, quietly=quietly)
                self._state.stop()
                self._state.take_back()
                await self._drain()

    async def _drain(self) -> None:
        state, deadline = self._state, monotonic() + DRAIN_TIMEOUT
        while (step := state.drain(monotonic(), deadline)) is not None:
            if isinstance(step, Sleep):
                await asyncio.sleep(step.seconds)
                state.output.collect()
            else:
                await self._transport.perform(step)

    @contextmanager
    def _looping(
        self, run: Run | None = None, read: Callable[[Any], Event] | None = None
    ) -> Iterator[object]:
        state, outer = self._state, current.get()
        loop, is_early = state.begin(run, read), True
        # Under `run`, the driver polls whatever the handlers are doing.
        state.output.keep_alive = (lambda: None) if run else self._transport.keep_alive
        state.output.event_loop_thread, self._is_in_run = get_ident(), run is not None
        try:
            yield loop
            is_early = False
            current.set(outer)
        finally:
            state.end(loop, early=is_early)
            if run is not None:
                self._is_in_run = False

    async def _fill(self, loop: object, room: int, deadline: float) -> list[Event]:
        """More events for a batch."""
        state, events = self._state, list[Event]()
        while len(events) < room and (
            record := state.at_hand(loop, monotonic()) or await self._next(loop, deadline)
        ):
            events.append(record.event)
        return events

    async def _next(
        self, loop: object, fill_by: float = inf, *, raises: bool = True
    ) -> ConsumerRecord[Any] | None:
        """Does what the state asks for, until it has a record to hand over."""
        state = self._state
        while state.loop is loop:
            step = state.next(monotonic(), fill_by)
            if type(step) is ConsumerRecord:
                return step
            if state.buffer:
                self._offered.set()
            match step:
                case Poll():
                    await self._transport.poll(step)
                    state.output.collect()
                case Sleep(seconds):
                    await self._awake.wait(seconds)
                    state.output.collect()
                case FetchSchema():
                    step.outcome.add_done_callback(lambda _: state.wake())
                    step.start()
                case Stop():
                    if raises:
                        state.raise_error()
                    break
                case _:
                    await self._transport.perform(step)  # type: ignore[arg-type]
        return None

    async def _work(self, handler: Handler) -> None:
        state, task, turns = self._state, asyncio.current_task(), Turns()
        assert task is not None
        while not task.cancelling():
            record = state.take(monotonic())
            if not state.buffer:
                state.wake()
            elif record is not None:
                self._offered.set()
            if record is None:
                self._offered.clear()
                await self._offered.wait()
                continue
            current.set(event := record.event)
            try:
                if interceptors.active:
                    with interceptors.handling([event], state.incoming):
                        await _call(handler, event)
                else:
                    await _call(handler, event)
                if turns.is_over():
                    await asyncio.sleep(0)
            except BaseException as error:
                if task.cancelling():
                    state.cancelled(record)
                    raise
                state.handled(record, event, error, monotonic())
                await asyncio.sleep(0)
            else:
                state.handled(record, event)


async def _call(handler: Handler, event: Event) -> None:
    result = handler(event)
    if type(result) is CoroutineType or isawaitable(result):
        try:
            await result
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) is not None and task.cancelling():
                raise
            # Something that the handler awaited was cancelled. This class is an `Exception`.
            raise concurrent.futures.CancelledError from error
    elif isgenerator(result) or isasyncgen(result):
        raise HandlerMisuse.of(result, "Have it return instead of yield")


class Wakeup:
    """An `asyncio.Event` with a time-out, which any thread may set."""

    def __init__(self) -> None:
        self._has_rung = False
        self._waiter: asyncio.Future[None] | None = None
        self._thread = 0

    def ring(self) -> None:
        if not self._has_rung:
            self._has_rung = True
            if (waiter := self._waiter) is None:
                return
            if get_ident() == self._thread:
                _resolve(waiter)
            else:
                with suppress(RuntimeError):  # The loop is closed.
                    waiter.get_loop().call_soon_threadsafe(_resolve, waiter)

    async def wait(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        self._thread, self._waiter = get_ident(), (waiter := loop.create_future())
        timer = loop.call_later(0 if self._has_rung else seconds, _resolve, waiter)
        try:
            await waiter
        finally:
            timer.cancel()
            self._waiter, self._has_rung = None, False


def _resolve(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)
