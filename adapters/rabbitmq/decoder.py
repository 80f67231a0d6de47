"""Turns RabbitMQ's messages into events."""

from typing import Any

from aio_pika import IncomingMessage

from wiretag.adapters.fingerprints import FingerprintCheck
from wiretag.adapters.serde_arguments import as_deserializer
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.event import Event
from wiretag.serdes.framing import amqp_payload
from wiretag.serdes.subjects import MessageContext


class RabbitDecoder:
    """Deserializes a message's body, and gives the event its routing key."""

    def __init__(self, deserializer: Any, *, checks: bool = True) -> None:
        self.deserializer: Deserializer = as_deserializer(deserializer)
        self._read = FingerprintCheck(self.deserializer).read if checks else self.deserializer.read

    def read(self, message: IncomingMessage) -> Event:
        """Raises `Miss` where it would have to ask the registry."""
        key = message.routing_key
        context = MessageContext(None, "value", message.headers, routing_key=key, type=message.type)
        event: Event = self._read(message.body or amqp_payload(b"", message.headers), context)
        event.key, event.message = key, message
        return event
