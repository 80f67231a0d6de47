"""Consuming from ActiveMQ on an event loop."""

from collections.abc import Sequence
from ssl import SSLContext
from typing import Unpack

from wiretag.adapters.activemq import addresses
from wiretag.adapters.activemq.message import Message
from wiretag.adapters.activemq.subscription import Subscription
from wiretag.adapters.activemq.transport import ActiveMQTransport
from wiretag.adapters.delivery.asynchronous import AsyncConsumer
from wiretag.adapters.delivery.options import ConsumerOptions, Settings
from wiretag.adapters.serde_arguments import as_deserializer
from wiretag.serdes.asynchronous import AsyncDeserializer
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import BrokerError
from wiretag.serdes.event import Event
from wiretag.serdes.type_variables import T

ActiveMQEvent = Event[T, Message]
"""For annotating a handler, so that a type checker knows `event.message`."""


class EventConsumer(AsyncConsumer[T, Message]):
    """A consumer of a queue or of `/topic/NAME`, to `run` or to iterate over with `async for`.

    `subscription` names a topic's durable subscription. Several URLs are tried in order.
    docs/delivery.md has the other options.
    """

    def __init__(
        self,
        url: str | Sequence[str],
        deserializer: Deserializer[T] | AsyncDeserializer[T],
        *,
        destination: str,
        subscription: str | None = None,
        dead_letter: str | None = None,
        prefetch: int = 200,
        ssl: SSLContext | None = None,
        **options: Unpack[ConsumerOptions],
    ) -> None:
        source = Subscription(addresses.destination(destination), subscription, prefetch)
        if dead_letter is not None:
            if (dead_letter := addresses.destination(dead_letter)) == source.destination:
                raise BrokerError(f"dead_letter {dead_letter} is the queue that is consumed")
            if dead_letter.startswith(addresses.TOPIC):
                raise BrokerError("dead_letter must be a queue, since a topic may keep nothing")
        reader = as_deserializer(deserializer)
        transport = ActiveMQTransport(
            addresses.servers(url, ssl), source, reader, Settings(**options), dead_letter
        )
        super().__init__(transport.state, transport, [reader])
