"""Takes messages from a queue, and acknowledges each only once its copy is confirmed."""

from hashlib import sha256
from typing import Any, Self

from aio_pika import DeliveryMode
from aiormq.abc import DeliveredMessage
from pamqp import commands

from wiretag.adapters.headers import carried
from wiretag.adapters.rabbitmq import channels
from wiretag.adapters.rabbitmq.properties import exact
from wiretag.adapters.rabbitmq.queue_types import QueueType, probe_type
from wiretag.adapters.rabbitmq.tools.blocking_session import BlockingSession
from wiretag.adapters.tools.errors import UsageError
from wiretag.serdes.errors import DeliveryError


class SourceQueue:
    """A queue that a command peeks at or redrives: classic, quorum or stream."""

    def __init__(self, session: BlockingSession, name: str, type: QueueType) -> None:
        self.name = name
        self.type = type
        self.moved_to_back = 0
        self._session = session
        self._channel = session.channel
        self._exchanges: dict[str, str] = {}
        self._found = {name}

    @classmethod
    async def open(cls, session: BlockingSession, name: str) -> Self:
        if not name:  # To the broker, that means whichever queue was declared last.
            raise UsageError("the queue's name is empty")
        return cls(session, name, await probe_type(await session.new_channel(), name))

    async def length(self) -> int:
        return (await self._channel.queue_declare(self.name, passive=True)).message_count or 0

    async def take(self) -> DeliveredMessage | None:
        """The caller must `keep` or `send` it."""
        if self.type is QueueType.QUORUM:
            await self._exchange_to(self.name)  # A lack of rights must show before one is taken.
        message = await self._channel.basic_get(self.name)
        return None if isinstance(message.delivery, commands.Basic.GetEmpty) else message

    async def look(self) -> DeliveredMessage | None:
        """Takes the next message, and keeps it."""
        if message := await self.take():
            await self.keep(message)
        return message

    async def keep(self, message: DeliveredMessage) -> None:
        """A classic queue gets it back in its place on `close`. A quorum queue gets a copy."""
        if self.type is QueueType.CLASSIC:
            return
        properties = exact(message.header.properties)
        if headers := headers_of(message):
            dropped = "x-delivery-count", "CC"
            properties.headers = {name: v for name, v in headers.items() if name not in dropped}
        try:
            await self._move(message, self.name, message.routing_key or "", properties)
        except DeliveryError as refusal:
            rescue = f"wiretag-rescued-{_digest(self.name)}"
            await self._channel.queue_declare(rescue, durable=True)
            properties.delivery_mode, properties.expiration = DeliveryMode.PERSISTENT.value, None
            await self._move(message, rescue, message.routing_key or "", properties)
            raise DeliveryError(
                f"queue {self.name!r} did not take back a message, as happens when it is full. "
                f"The message is now in queue {rescue!r}, from which redrive can send it on."
            ) from refusal
        self.moved_to_back += 1

    async def send(self, message: DeliveredMessage, queue: str, key: str) -> None:
        """As a new message, without the headers that tell of its past."""
        properties = exact(message.header.properties)
        if headers_of(message):
            properties.headers = dict(carried(properties))
        properties.delivery_mode = DeliveryMode.PERSISTENT.value
        await self._move(message, queue, key, properties)

    async def find(self, queue: str) -> None:
        """Makes sure that another queue exists."""
        if queue not in self._found:
            channel = await self._session.new_channel()
            await channel.queue_declare(queue, passive=True)
            await channel.close()
            self._found.add(queue)

    async def close(self) -> None:
        """The round trip of closing also makes sure that the broker has every acknowledgement."""
        await channels.close(self._channel)
        for exchange in self._exchanges.values():
            await (await self._session.new_channel()).exchange_delete(exchange)

    async def _move(
        self, message: DeliveredMessage, queue: str, key: str, properties: commands.Basic.Properties
    ) -> None:
        properties.user_id = None  # The broker takes no other than ours.
        exchange = "" if key == queue != self.name else await self._exchange_to(queue)
        await self._session.send(exchange, key, message.body, properties)
        await self._channel.basic_ack(message.delivery_tag or 0)

    async def _exchange_to(self, queue: str) -> str:
        """An exchange that leads to this queue alone, so that a message keeps its routing key."""
        if queue not in self._exchanges:
            await self.find(queue)
            # The same name each time, so that the next run removes what a killed one left.
            exchange = f"wiretag-redrive-{_digest(queue)}"
            channel = await self._session.new_channel()
            await channel.exchange_declare(exchange, exchange_type="fanout", auto_delete=True)
            self._exchanges[queue] = exchange
            await channel.queue_bind(queue, exchange)
            await channel.close()
        return self._exchanges[queue]


def headers_of(message: DeliveredMessage) -> dict[str, Any]:
    return dict(message.header.properties.headers or {})


def _digest(queue: str) -> str:
    return sha256(queue.encode()).hexdigest()[:16]
