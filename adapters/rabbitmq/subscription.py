"""A subscription to a queue. When its channel closes, the broker requeues its messages."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from aio_pika.exceptions import CONNECTION_EXCEPTIONS
from aiormq import Channel
from aiormq.abc import DeliveredMessage
from pamqp.commands import Basic

from wiretag.adapters.delivery.transport import Backlog
from wiretag.adapters.rabbitmq import channels
from wiretag.adapters.rabbitmq.received_message import ReceivedMessage

_TAG = "wiretag"  # A consumer's tag need only be unique on its channel.


class Subscription:
    """It fetches messages one by one with `pull`, until `push` has the broker send them."""

    def __init__(
        self,
        channel: Channel,
        queue: str,
        receive: Callable[["Subscription", ReceivedMessage, bool], None],
    ) -> None:
        """`receive` is also told whether the message is the only one that this has."""
        self.channel = channel
        self.unacknowledged: dict[int, ReceivedMessage] = {}
        self.is_pushing = False
        self.has_caught_up = False
        """Whether `pull` has got past the messages that came back, which are first in the queue."""
        self.queue_length: int | None = None
        self._queue, self._receive = queue, receive
        self._last_tag = self._share = self._backlog_end = 0

    @property
    def loss(self) -> str | None:
        """Why it has ended, if it has."""
        if self.channel.is_closed:
            closing = self.channel.closing
            error = closing.exception() if closing.done() and not closing.cancelled() else None
            return channels.describe(error) if error else "the channel was closed"
        if self.is_pushing and _TAG not in self.channel.consumers:
            return "the broker ended the subscription"
        return None

    async def push(self, prefetch: int, arguments: dict[str, Any] | None = None) -> None:
        await self.channel.basic_qos(prefetch_count=prefetch)
        await self.channel.basic_consume(
            self._queue, self._pushed, consumer_tag=_TAG, arguments=arguments
        )
        self.is_pushing = True

    async def pull(self) -> None:
        delivery = await self.channel.basic_get(self._queue)
        self.has_caught_up = not getattr(delivery.delivery, "redelivered", False)
        if not isinstance(delivery.delivery, Basic.GetEmpty):
            self._accept(delivery, is_alone=not self.unacknowledged)

    async def acknowledge(self, message: ReceivedMessage) -> None:
        if self.unacknowledged.get(tag := message.delivery_tag or 0) is message:
            del self.unacknowledged[tag]
            if not message.processed:  # A handler may settle its message itself.
                with suppress(*CONNECTION_EXCEPTIONS):
                    await self.channel.basic_ack(tag, wait=False)

    async def measure(self) -> None:
        """Asks how long the queue is."""
        queue = await self.channel.queue_declare(self._queue, passive=True)
        consumers = (queue.consumer_count or 0) + (not self.is_pushing)
        self.queue_length = queue.message_count or 0
        self._share = self.queue_length // max(consumers, 1)
        self._backlog_end = self._last_tag + self._share

    def backlog(self) -> Backlog:
        """Messages have no position, so this counts on our share of the queue until it runs dry."""
        received, end = self._last_tag, self._backlog_end

        def covers(message: ReceivedMessage) -> bool:
            nonlocal end
            end = end if self._share else min(end, self._backlog_end)
            tag = message.delivery_tag or 0
            return self.unacknowledged.get(tag) is message and tag <= max(received, end)

        return covers

    async def _pushed(self, delivery: DeliveredMessage) -> None:
        self._accept(delivery, is_alone=False)

    def _accept(self, delivery: DeliveredMessage, *, is_alone: bool) -> None:
        message = ReceivedMessage(delivery)
        self._last_tag = message.delivery_tag or 0
        self.unacknowledged[self._last_tag] = message
        self._receive(self, message, is_alone)
