"""Turns RabbitMQ's messages into events."""

from copy import copy
from typing import Any, Self

from aio_pika import IncomingMessage

from wiretag.adapters.delivery.transport import StandIn
from wiretag.adapters.fingerprints import checked_read
from wiretag.adapters.serde_arguments import as_deserializer
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.event import Event
from wiretag.serdes.framing import amqp_payload
from wiretag.serdes.subjects import MessageContext


class RabbitDecoder:
    """Deserializes a message's body, and gives the event its routing key."""

    def __init__(self, deserializer: Any, *, checks: bool = True) -> None:
        self.deserializer: Deserializer = as_deserializer(deserializer)
        self._checks = checks
        self._read = checked_read(self.deserializer, checks)

    def with_stand_in(self, stand_in: StandIn) -> Self:
        twin = copy(self)
        twin._read = checked_read(stand_in(self.deserializer), self._checks)
        return twin

    def read(self, message: IncomingMessage) -> Event:
        """Raises `Miss` where it would have to ask the registry."""
        key = message.routing_key
        context = MessageContext(None, "value", message.headers, routing_key=key, type=message.type)
        event: Event = self._read(message.body or amqp_payload(b"", message.headers), context)
        event.key, event.message = key, message
        return event
