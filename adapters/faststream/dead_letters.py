"""Copies an unreadable message, as its client gave it to FastStream, to the dead letters."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, Protocol

from aio_pika import DeliveryMode, IncomingMessage
from aio_pika.exceptions import ChannelInvalidStateError, ChannelNotFoundEntity
from confluent_kafka import KafkaError, KafkaException, Producer

from wiretag.adapters.framework_retries import header_choices
from wiretag.adapters.headers import DEAD, Pairs
from wiretag.adapters.kafka.client import SAFE
from wiretag.adapters.rabbitmq import channels
from wiretag.adapters.rabbitmq.properties import exact
from wiretag.serdes.errors import DecodeError, DeliveryError

# The broker has taken the message before, perhaps only because it was compressed.
_PRODUCER = {"compression.type": "gzip", "message.max.bytes": 10**9, "message.timeout.ms": 30_000}


class DeadLetterSender(Protocol):
    """Sends a dead letter through whichever broker the message came from."""

    def serves(self, message: Any) -> bool:
        """Whether the message is from this kind of broker."""

    async def send(self, name: str, message: Any, error: DecodeError) -> None:
        """Returns once the broker has confirmed the copy, or raises `DeliveryError`."""

    def can_hold(self, message: Any) -> bool:
        """Whether to try again with the message in flight, rather than give it back first."""


class OnRabbitMQ:
    """For FastStream's RabbitMQ broker."""

    def __init__(self) -> None:
        # FastStream decodes any number at once, and a connection has only so many channels.
        self._one_at_a_time = asyncio.Lock()

    def serves(self, message: Any) -> bool:
        return isinstance(message, IncomingMessage)

    async def send(self, name: str, message: IncomingMessage, error: DecodeError) -> None:
        async with self._one_at_a_time:
            failure = ""
            for headers in header_choices(message, error, _amqp_origin(message), name):
                try:
                    return await _publish(name, message, headers)
                except BaseException as refusal:
                    if not channels.is_broker_fault(refusal):
                        raise
                    failure = channels.describe(refusal)
        raise DeliveryError(f"queue {name!r} did not take it: {failure}")

    def can_hold(self, message: IncomingMessage) -> bool:
        """A quorum queue counts each return towards its delivery limit."""
        with suppress(ChannelInvalidStateError):
            return not message.channel.is_closed
        return False


class OnKafka:
    """For FastStream's brokers over either aiokafka or confluent-kafka."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self._config = {**_PRODUCER, **config, **SAFE}

    def serves(self, message: Any) -> bool:
        return hasattr(message, "partition")

    async def send(self, name: str, message: Any, error: DecodeError) -> None:
        await asyncio.to_thread(self._send, name, message, error)

    def can_hold(self, message: Any) -> bool:
        """A consumer that does not poll leaves its group."""
        return False

    @cached_property
    def _producer(self) -> Producer:
        return Producer(self._config)

    def _send(self, name: str, message: Any, error: DecodeError) -> None:
        origin = {fact: _part(message, fact) for fact in ("topic", "partition", "offset")}
        for headers in header_choices(message, error, origin, name):
            if (failure := self._produce(name, message, headers)) is None:
                return
            if failure.code() != KafkaError.MSG_SIZE_TOO_LARGE:
                break
        raise DeliveryError(f"topic {name!r} did not take it: {failure and failure.str()}")

    def _produce(self, name: str, message: Any, headers: Pairs) -> KafkaError | None:
        reports: list[KafkaError | None] = []
        try:
            self._producer.produce(
                name,
                _part(message, "value"),
                _part(message, "key"),
                headers=headers,
                on_delivery=lambda failure, _: reports.append(failure),
            )
            while not reports:
                self._producer.flush(0.1)
        except KafkaException as refusal:
            reports.append(refusal.args[0])
        return reports[0]


def _part(message: Any, name: str) -> Any:
    """confluent-kafka has methods where aiokafka has attributes."""
    part = getattr(message, name)
    return part() if callable(part) else part


async def _publish(name: str, message: IncomingMessage, headers: Pairs) -> None:
    properties = exact(message.properties)
    properties.headers = {DEAD + "cc" if header == "CC" else header: v for header, v in headers}
    properties.delivery_mode = DeliveryMode.PERSISTENT.value
    properties.expiration = properties.user_id = None
    # A channel of its own, since the broker closes one on which it refuses anything.
    connection = message.channel.connection
    channel = await channels.open_on(connection)
    try:
        try:
            await channel.queue_declare(name, passive=True)
        except ChannelNotFoundEntity:
            channel = await channels.open_on(connection)
            await channel.queue_declare(name, durable=True)
        await channel.basic_publish(
            message.body, routing_key=name, properties=properties, mandatory=True
        )
    finally:
        await channels.close(channel)


def _amqp_origin(message: IncomingMessage) -> dict[str, object]:
    """A message names only its consumer's tag, whose callback is a method of the subscriber."""
    queue = None
    with suppress(AttributeError, LookupError, ChannelInvalidStateError):
        channel: Any = message.channel
        queue = channel.consumers[message.consumer_tag].args[0].__self__.queue.name or None
    return {"exchange": message.exchange, "routing-key": message.routing_key, "queue": queue}
