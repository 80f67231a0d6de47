"""Consuming from RabbitMQ: a message is acknowledged only once the ledger releases it."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from math import inf
from operator import attrgetter
from time import monotonic
from typing import Self

from aio_pika import IncomingMessage
from aio_pika.abc import AbstractQueue
from aio_pika.exceptions import CONNECTION_EXCEPTIONS
from aiormq import Channel
from aiormq.abc import DeliveredMessage

from wiretag.adapters.ledger import PATIENCE, RECHECK, Ledger
from wiretag.adapters.rabbitmq import channels
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import BrokerError
from wiretag.serdes.event import Event
from wiretag.serdes.subjects import MessageContext

_TAG = "wiretag"  # A consumer's tag need only be unique on its channel.
_TICK = 0.1  # Seconds between looks at the channel and the output while no message comes.


class EventConsumer:
    """A consumer of one queue, to iterate over with `async for`."""

    def __init__(
        self,
        queue: AbstractQueue,
        deserializer: Deserializer,
        *,
        auto_done: bool = True,
        idle_timeout: float | None = None,
        prefetch: int = 200,
    ) -> None:
        if not 0 < prefetch < 2**16:
            raise BrokerError(f"prefetch must be from 1 to 65535, not {prefetch}")
        self._queue = queue
        self._deserializer = deserializer
        self._auto_done = auto_done
        self._idle_timeout = inf if idle_timeout is None else idle_timeout
        self._prefetch = prefetch
        self._ledger: Ledger[IncomingMessage] = Ledger(attrgetter("delivery_tag"))
        self._channel: Channel | None = None
        self._arrived = asyncio.Event()
        self._follower: asyncio.Task[None] | None = None
        self._closed = False

    async def __aenter__(self) -> Self:
        await self._subscribe()
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await self._close(quietly=error is not None)

    async def __aiter__(self) -> AsyncIterator[Event]:
        ledger = self._ledger
        await self._subscribe()
        loop = ledger.begin_loop()
        while ledger.loop is loop and await self._await_message(loop):
            event = await self._read(ledger.waiting[0])  # If this raises, the message stays first.
            ledger.waiting.popleft()
            ledger.in_hand[id(event)] = event
            yield event
            if self._auto_done:
                await self.done(event)
        if ledger.loop is loop:
            ledger.end_loop()

    async def done(self, event: Event) -> None:
        """Finishes `event`. Does nothing if it is finished already, or was taken back."""
        await asyncio.sleep(0)  # A publish that was only just made a task must begin first.
        self._ledger.finish(event)
        await self._acknowledge()
        if self._ledger.log and (self._follower is None or self._follower.done()):
            self._follower = asyncio.create_task(self._follow_output())

    async def close(self) -> None:
        """Acknowledges what is done. The broker takes back all the rest."""
        await self._close(quietly=False)

    async def _read(self, message: IncomingMessage) -> Event:
        context = MessageContext(None, "value", message.headers)
        event: Event = self._deserializer.read(message.body or None, context)
        event.key = message.routing_key
        event.message = message
        return event

    async def _subscribe(self) -> None:
        if self._closed:
            raise BrokerError("the RabbitMQ consumer is closed")
        if self._is_subscribed():
            return
        await self._unsubscribe()
        try:
            self._channel = await channels.open_beside(self._queue.channel)
            await self._channel.basic_qos(prefetch_count=self._prefetch)
            await self._channel.basic_consume(self._queue.name, self._receive, consumer_tag=_TAG)
        except CONNECTION_EXCEPTIONS as error:
            await self._unsubscribe()
            raise BrokerError(f"cannot consume queue {self._queue.name!r}: {error!r}") from error

    def _is_subscribed(self) -> bool:
        channel = self._channel
        return channel is not None and not channel.is_closed and _TAG in channel.consumers

    async def _unsubscribe(self) -> None:
        # Delivery tags mean nothing on the next channel, and the broker requeues their messages.
        channel, self._channel = self._channel, None
        self._ledger.disown(lambda message: True)
        await channels.close(channel)

    async def _receive(self, delivery: DeliveredMessage) -> None:
        if delivery.channel is self._channel:
            self._ledger.waiting.append(IncomingMessage(delivery))
            self._arrived.set()

    async def _await_message(self, loop: object) -> bool:
        """False if the stream went quiet, or if this loop's turn is over."""
        deadline = monotonic() + self._idle_timeout
        while self._ledger.loop is loop:
            self._ledger.check_output()
            if not self._is_subscribed():
                await self._unsubscribe()
                raise BrokerError(
                    f"lost queue {self._queue.name!r}: the connection closed, or the broker ended "
                    "the subscription. A new loop subscribes again."
                )
            if self._ledger.waiting:
                return True
            if self._ledger.awaits_output():  # That may be why nothing is delivered.
                deadline = monotonic() + self._idle_timeout
            elif monotonic() > deadline:
                break
            self._arrived.clear()
            timer = asyncio.get_running_loop().call_later(_TICK, self._arrived.set)
            await self._arrived.wait()
            timer.cancel()
        return False

    async def _acknowledge(self) -> None:
        with suppress(*CONNECTION_EXCEPTIONS):  # The loop reports a lost channel.
            for message in self._ledger.release():
                if message.delivery_tag and not message.processed:
                    await message.channel.basic_ack(message.delivery_tag, wait=False)

    async def _follow_output(self) -> None:
        """Acknowledges events as their output is confirmed, whatever the loop is doing."""
        while self._ledger.awaits_output():
            await asyncio.sleep(RECHECK)
            await self._acknowledge()

    async def _close(self, *, quietly: bool) -> None:
        if self._closed:
            return
        self._closed = True
        self._ledger.end_loop()
        self._ledger.take_back()
        try:
            if self._follower is not None:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._follower, PATIENCE)
        finally:
            try:
                self._ledger.close(quietly=quietly)
            finally:
                await self._unsubscribe()
