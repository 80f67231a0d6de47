"""Takes the bytes and the context out of the messages that `to_arrow` is given."""

from collections.abc import Iterable
from typing import Any

from wiretag.serdes.framing import amqp_payload
from wiretag.serdes.subjects import MessageContext, SerializationContext


def as_batch(messages: Iterable[Any]) -> tuple[Any, ...]:
    if isinstance(messages, bytes | bytearray | memoryview):
        raise TypeError("to_arrow takes a list of messages, not one message")
    return tuple(messages)


def unpacked(message: Any, ctx: SerializationContext | None) -> tuple[Any, Any]:
    """The bytes and the context of a client's message, or of a (bytes, context) pair."""
    if type(message) is tuple and len(message) == 2:
        return message
    field = "key" if ctx is not None and ctx.field == "key" else "value"
    if hasattr(message, "body") and field == "value":  # aio-pika
        return amqp_payload(message.body, message.headers), MessageContext(
            None,
            field,
            message.headers,
            routing_key=getattr(message, "routing_key", None),
            type=message.type,
        )
    if not hasattr(message, "topic"):
        raise TypeError(
            f"to_arrow takes bytes or a client's messages, not {type(message).__name__}"
        )
    data, topic, headers = getattr(message, field), message.topic, message.headers
    if callable(topic):  # confluent-kafka has methods where aiokafka has attributes.
        if failure := message.error():
            raise ValueError(f"one of the messages is the client's error {failure.name()}")
        data, topic, headers = data(), topic(), headers()
    return data, MessageContext(topic, field, headers)
