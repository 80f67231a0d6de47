"""A subscription to a queue: it delivers into a ledger, and acknowledges what comes out."""

import asyncio
from contextlib import suppress
from operator import attrgetter

from aio_pika.abc import AbstractQueue
from aio_pika.exceptions import CONNECTION_EXCEPTIONS
from aiormq import Channel, ChannelAccessRefused, ChannelLockedResource, ChannelPreconditionFailed
from aiormq.abc import DeliveredMessage

from wiretag.adapters.ledger import PATIENCE, RECHECK, TICK, Ledger, logger
from wiretag.adapters.outage import Outage
from wiretag.adapters.rabbitmq import channels
from wiretag.adapters.rabbitmq.messages import Delivery
from wiretag.adapters.triage import Backlog
from wiretag.serdes.errors import BrokerError

_TAG = "wiretag"  # A consumer's tag need only be unique on its channel.
_REFUSALS = (ChannelAccessRefused, ChannelLockedResource, ChannelPreconditionFailed)


class Subscription:
    def __init__(self, queue: AbstractQueue, prefetch: int) -> None:
        self.ledger: Ledger[Delivery] = Ledger(attrgetter("delivery_tag"))
        self._queue = queue
        self._prefetch = prefetch
        self._channel: Channel | None = None
        self._arrived = asyncio.Event()
        self._follower: asyncio.Task[None] | None = None
        self._outage = Outage("RabbitMQ")
        self._last_tag = 0
        self._share = 0

    def is_open(self) -> bool:
        channel = self._channel
        return channel is not None and not channel.is_closed and _TAG in channel.consumers

    async def renew(self) -> None:
        """Subscribes, or waits a little for what stands in the way."""
        await self.drop_if_lost()
        if self.ledger.has_output():
            # A handler may be waiting for the registry. Messages taken now would only time out
            # as well, each time using up one of the deliveries that a quorum queue allows.
            await self.acknowledge()
            return await asyncio.sleep(TICK)
        try:
            self._channel = channel = await channels.open_beside(self._queue.channel)
            await channel.basic_qos(prefetch_count=self._prefetch)
            await channel.basic_consume(self._queue.name, self._receive, consumer_tag=_TAG)
        except BaseException as error:
            await self._drop()
            if not channels.is_broker_fault(error):
                raise
            cause = f"cannot consume queue {self._queue.name!r}: {channels.describe(error)}"
            # A queue whose node is down is "not found" too, in other words.
            is_final = isinstance(error, _REFUSALS) or "no queue" in str(error)
            if is_final or not channels.recovers(self._queue.channel):
                raise BrokerError(cause) from error
            await asyncio.sleep(self._outage.pause(cause))
        else:
            self._outage.end()

    async def drop_if_lost(self) -> None:
        if self._channel is not None and not self.is_open():
            closing = self._channel.closing if self._channel.is_closed else None
            error = closing.exception() if closing and not closing.cancelled() else None
            cause = channels.describe(error) if error else "the broker ended the subscription"
            logger.warning("Lost queue %r, whose events come again: %s", self._queue.name, cause)
            await self._drop()

    async def await_arrival(self, seconds: float) -> None:
        self._arrived.clear()
        timer = asyncio.get_running_loop().call_later(seconds, self._arrived.set)
        await self._arrived.wait()
        timer.cancel()

    async def acknowledge(self) -> None:
        with suppress(*CONNECTION_EXCEPTIONS):  # The loop deals with a lost channel.
            for message in self.ledger.release():
                if message.delivery_tag and not message.processed:
                    await message.channel.basic_ack(message.delivery_tag, wait=False)
        if self.ledger.log and (self._follower is None or self._follower.done()):
            self._follower = asyncio.create_task(self._follow_output())

    async def measure(self) -> None:
        """Asks how long the queue is, for `backlog`."""
        self._share = 0
        if self._channel is not None and self.is_open():
            try:
                queue = await self._channel.queue_declare(self._queue.name, passive=True)
            except BaseException as error:
                if not channels.is_broker_fault(error):
                    raise
            else:
                self._share = (queue.message_count or 0) // (queue.consumer_count or 1)

    def backlog(self) -> Backlog:
        """Messages have no position, so this counts on our share of the queue until it runs dry."""
        channel, received, share = self._channel, self._last_tag, self._share

        def covers(message: Delivery) -> bool:
            nonlocal share
            share = share if self._share else 0
            return self._channel is channel and (message.delivery_tag or 0) <= received + share

        return covers

    async def close(self, *, quietly: bool) -> None:
        self.ledger.stop()
        self.ledger.take_back()
        try:
            await self.acknowledge()
            if self._follower is not None:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._follower, PATIENCE)
        finally:
            try:
                self.ledger.close(quietly=quietly)
            finally:
                await self._drop()

    async def _drop(self) -> None:
        # Delivery tags mean nothing on the next channel, and the broker requeues their messages.
        channel, self._channel, self._last_tag = self._channel, None, 0
        self.ledger.disown(lambda message: True)
        await channels.close(channel)

    async def _receive(self, delivery: DeliveredMessage) -> None:
        if delivery.channel is self._channel:
            self._last_tag += 1
            self.ledger.waiting.append(Delivery(delivery))
            self._arrived.set()

    async def _follow_output(self) -> None:
        """Acknowledges events as their output is confirmed, whatever the loop is doing."""
        while self.ledger.awaits_output():
            await asyncio.sleep(RECHECK)
            await self.acknowledge()
