"""What a consumer must do on quorum queues and streams, so as not to lose or skip messages."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from enum import Enum
from typing import Literal

from aio_pika.abc import AbstractQueue
from aiormq import Channel, ChannelPreconditionFailed
from aiormq.abc import DeliveredMessage

from wiretag.adapters.log import logger
from wiretag.adapters.rabbitmq import channels
from wiretag.adapters.rabbitmq.received_message import ReceivedMessage
from wiretag.serdes.errors import BrokerError

Offset = Literal["first", "next"] | int | datetime

DEFAULT_DELIVERY_LIMIT = 20
"""RabbitMQ 4's."""
STREAM_OFFSET = "x-stream-offset"
_CLOCK_SKEW = timedelta(minutes=1)


class QueueType(Enum):
    """The types of RabbitMQ queue."""

    CLASSIC = "classic"
    QUORUM = "quorum"
    """Drops a message that is returned more often than a limit, which no client can find out."""
    STREAM = "stream"


async def type_of(queue: AbstractQueue) -> QueueType:
    with suppress(ValueError):
        return QueueType((queue.arguments or {}).get("x-queue-type"))
    if queue.exclusive or queue.auto_delete:
        return QueueType.CLASSIC
    return await probe_type(await channels.open_beside(queue.channel), queue.name)


async def probe_type(channel: Channel, queue: str) -> QueueType:
    """AMQP has no call for this. Only a stream takes an offset, and a refusal names the type.

    It closes `channel`.
    """

    async def ignore(_: DeliveredMessage) -> None:
        pass

    try:
        await channel.basic_qos(prefetch_count=1)
        await channel.basic_consume(queue, ignore, arguments={STREAM_OFFSET: "next"})
    except ChannelPreconditionFailed as refusal:
        # The broker cuts a long text short. What is safe for a quorum queue is safe for any.
        is_classic = str(refusal).endswith("rabbit_classic_queue")
        return QueueType.CLASSIC if is_classic else QueueType.QUORUM
    finally:
        await channels.close(channel)
    return QueueType.STREAM


class StreamPosition:
    """The offset at which to resubscribe to a stream, since the broker does not store it."""

    def __init__(self, offset: Offset) -> None:
        is_time = isinstance(offset, datetime) and offset.utcoffset() is not None
        if not (is_time or offset in ("first", "next") or (type(offset) is int and offset >= 0)):
            raise BrokerError('offset is "first", "next", a number, or a datetime with a time zone')
        self._next = offset.astimezone(UTC) if isinstance(offset, datetime) else offset
        self._is_new_subscription = False

    def subscribing(self) -> dict[str, Offset]:
        """The consumer's arguments."""
        self._is_new_subscription = True
        return {STREAM_OFFSET: self._next}

    def subscribed(self) -> None:
        if self._next == "next":  # Or what arrives during a reconnect would be skipped.
            self._next = datetime.now(UTC) - _CLOCK_SKEW

    def received(self, message: ReceivedMessage) -> None:
        offset = message.headers[STREAM_OFFSET]
        assert isinstance(offset, int)
        if self._is_new_subscription and isinstance(self._next, int) and offset > self._next:
            logger.warning("The stream no longer has offsets %d to %d", self._next, offset - 1)
        self._next, self._is_new_subscription = offset + 1, False

    def rewind(self, first_unfinished: ReceivedMessage) -> None:
        offset = first_unfinished.headers[STREAM_OFFSET]
        assert isinstance(offset, int)
        self._next = offset


class DeliveryLimits:
    """The delivery counts at which we act, well before a quorum queue would drop the message."""

    def __init__(self, limit: int | None, queue: AbstractQueue) -> None:
        arguments = queue.arguments or {}
        if limit is not None and isinstance(declared := arguments.get("x-delivery-limit"), int):
            limit = None if declared < 0 else declared
        self._limit = None if "x-dead-letter-exchange" in arguments else limit

    def is_suspect(self, message: ReceivedMessage) -> bool:
        """Any exit returns the prefetched messages once, but seldom the same ones twice."""
        return message.returns >= 2

    def is_poison(self, message: ReceivedMessage) -> bool:
        """If it was fetched alone, so that no neighbour can be to blame.

        Not once it is at risk, which it comes to be if its dead letter is refused at every start.
        """
        if self._limit is None:
            return False
        first = max(2, self._limit // 2)
        return message.returns == first or (
            message.returns > first and not self.is_at_risk(message)
        )

    def is_at_risk(self, message: ReceivedMessage) -> bool:
        return self._limit is not None and message.returns >= max(1, self._limit * 3 // 4)

    def can_return(self, message: ReceivedMessage) -> bool:
        """Whether it would outlast one more exit."""
        return self._limit is None or message.returns < self._limit
