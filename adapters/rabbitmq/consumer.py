"""Consuming from RabbitMQ on an event loop."""

from typing import Unpack

from aio_pika import IncomingMessage
from aio_pika.abc import AbstractExchange, AbstractQueue

from wiretag.adapters.delivery.asynchronous import AsyncConsumer
from wiretag.adapters.delivery.options import ConsumerOptions, Settings
from wiretag.adapters.rabbitmq.dead_letters import DeadLetterRoute
from wiretag.adapters.rabbitmq.decoder import RabbitDecoder
from wiretag.adapters.rabbitmq.queue_types import DEFAULT_DELIVERY_LIMIT, Offset
from wiretag.adapters.rabbitmq.transport import RabbitTransport
from wiretag.serdes.asynchronous import AsyncDeserializer
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.event import Event
from wiretag.serdes.type_variables import T

RabbitMQEvent = Event[T, IncomingMessage]
"""For annotating a handler, so that a type checker knows `event.message`."""


class EventConsumer(AsyncConsumer[T, IncomingMessage]):
    """A consumer of one queue, to `run` or to iterate over with `async for`.

    `offset` is where a stream starts. `delivery_limit` is a quorum queue's, if a policy sets it.
    With a `service` name, it announces what it reads, for `wiretag check --live`.
    docs/delivery.md has the other options.
    """

    def __init__(
        self,
        queue: AbstractQueue,
        deserializer: Deserializer[T] | AsyncDeserializer[T],
        *,
        dead_letter: str | AbstractQueue | AbstractExchange | None = None,
        service: str | None = None,
        prefetch: int = 200,
        offset: Offset | None = None,
        delivery_limit: int | None = DEFAULT_DELIVERY_LIMIT,
        **options: Unpack[ConsumerOptions],
    ) -> None:
        settings, letters = Settings(**options), None
        if dead_letter is not None:
            name = dead_letter if isinstance(dead_letter, str) else dead_letter.name
            letters = DeadLetterRoute(
                name, queue.name, is_exchange=isinstance(dead_letter, AbstractExchange)
            )
        reader = RabbitDecoder(deserializer, checks=settings.check_fingerprints)
        transport = RabbitTransport(
            queue.name, reader, settings, letters, prefetch, offset, delivery_limit, service
        )
        transport.attach(queue)
        super().__init__(transport.state, transport, [reader.deserializer])
