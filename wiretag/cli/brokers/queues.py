"""Takes messages from a RabbitMQ queue, and lets go of each only once it is safe elsewhere."""

import asyncio
from hashlib import sha256
from typing import Any

from aio_pika import DeliveryMode
from aiormq.abc import DeliveredMessage
from pamqp import commands

from wiretag.adapters.headers import carried
from wiretag.adapters.rabbitmq import channels
from wiretag.adapters.rabbitmq.messages import exact
from wiretag.cli import terminal
from wiretag.cli.brokers import no_origin
from wiretag.cli.brokers.session import Session
from wiretag.cli.errors import UsageError
from wiretag.serdes.errors import DeliveryError

_COUNTED = "x-delivery-count"
_RECOUNTS = 20


class Queue:
    def __init__(self, session: Session, name: str) -> None:
        if not name:  # To the broker, that means whichever queue was declared last.
            raise UsageError("the queue's name is empty")
        self._session = session
        self._channel = session.channel
        self._name = name
        self._doors: dict[str, str] = {}

    async def length(self) -> int:
        return (await self._state()).message_count or 0

    async def peek(self, count: int) -> list[DeliveredMessage]:
        before, taken = await self._state(), list[DeliveredMessage]()
        while len(taken) < count and (message := await self._take()):
            taken.append(message)
        moved = 0
        for message in taken:
            if _COUNTED in _headers(message) and await self._move_to_back(message):
                moved += 1
            else:
                await self._channel.basic_reject(_tag(message), requeue=True)
        if moved:
            terminal.warn(
                f"this is a quorum queue, whose delivery limit could drop what is returned to it, "
                f"so {terminal.counted(moved)} went to its back, as copies"
            )
        if not before.consumer_count:
            await self._recount(before.message_count or 0)
        return taken

    async def redrive_one(self, to: str | None) -> bool:
        """False if there is none."""
        if (letter := await self._take()) is None:
            return False
        queue, key = _origin(letter)
        if not (queue := to or queue):
            raise no_origin(f"the first message in queue {self._name!r}")
        if queue == self._name:
            raise UsageError(f"queue {queue!r} would be sent to itself")
        await self._hand_over(letter, queue, key)
        return True

    async def close(self) -> None:
        """The round trip of closing also makes sure that the broker has every acknowledgement."""
        await channels.close(self._channel)
        for door in self._doors.values():
            await (await self._session.new_channel()).exchange_delete(door)

    async def _state(self) -> commands.Queue.DeclareOk:
        return await self._channel.queue_declare(self._name, passive=True)

    async def _take(self) -> DeliveredMessage | None:
        message = await self._channel.basic_get(self._name)
        return None if isinstance(message.delivery, commands.Basic.GetEmpty) else message

    async def _move_to_back(self, message: DeliveredMessage) -> bool:
        try:
            await self._hand_over(message, self._name, message.routing_key or "", revive=False)
        except BaseException as error:
            if not (isinstance(error, DeliveryError) or channels.is_broker_fault(error)):
                raise
            terminal.warn(f"a message is returned instead of copied, and uses a delivery: {error}")
            return False
        return True

    async def _hand_over(
        self, message: DeliveredMessage, queue: str, key: str, *, revive: bool = True
    ) -> None:
        properties = exact(message.header.properties)
        properties.user_id = None  # The broker takes no other than ours.
        if revive:
            properties.headers = dict(carried(properties))
            properties.delivery_mode = DeliveryMode.PERSISTENT.value
        else:
            dropped = _COUNTED, "CC"
            properties.headers = {k: v for k, v in _headers(message).items() if k not in dropped}
        exchange = "" if key == queue else await self._door(queue)
        await self._session.send(exchange, key, message.body, properties)
        await self._channel.basic_ack(_tag(message))

    async def _door(self, queue: str) -> str:
        """An exchange that leads to this queue alone, so that a message keeps its routing key."""
        if queue not in self._doors:
            # The same name each time, so that the next run removes what a killed one left.
            door = f"wiretag-redrive-{sha256(queue.encode()).hexdigest()[:16]}"
            channel = await self._session.new_channel()
            await channel.queue_declare(queue, passive=True)
            await channel.exchange_declare(door, exchange_type="fanout", auto_delete=True)
            self._doors[queue] = door
            await channel.queue_bind(queue, door)
            await channel.close()
        return self._doors[queue]

    async def _recount(self, before: int) -> None:
        """RabbitMQ 4 marks no first delivery, so under a limit of 0 nothing warns of a drop."""
        for _ in range(_RECOUNTS):
            if (now := await self.length()) >= before:
                return
            await asyncio.sleep(0.1)
        terminal.warn(
            f"the queue had {terminal.counted(before)}, and has {now:,}. If its "
            "delivery limit dropped them, this output may be their only copy."
        )


def _origin(letter: DeliveredMessage) -> tuple[str | None, str]:
    """The queue and routing key, whether a consumer or the broker itself set it aside."""
    match _headers(letter):
        case {"wiretag-dead-queue": str(queue), "wiretag-dead-routing-key": str(key)}:
            return queue, key
        case {"x-death": [{"queue": str(queue), "routing-keys": [str(key), *_]}, *_]}:
            return queue, key
    return None, letter.routing_key or ""


def _headers(message: DeliveredMessage) -> dict[str, Any]:
    return message.header.properties.headers or {}


def _tag(message: DeliveredMessage) -> int:
    return message.delivery_tag or 0
