"""Takes the bytes, the headers and the context out of the clients' messages."""

from collections.abc import Iterable
from operator import call
from typing import Any

from wiretag.serdes.errors import DecodeError
from wiretag.serdes.framing import amqp_payload
from wiretag.serdes.subjects import MessageContext, SerializationContext

_GARBLED: Any = []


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
        data, topic, headers = data(), topic(), kafka_headers(message)
    return data, MessageContext(topic, field, headers)


def kafka_headers(message: Any) -> Any:
    """Those of a message of confluent-kafka."""
    try:
        # Through `call`, since Python stops checking the results of a hot, direct call.
        headers = call(type(message).headers, message)
    except SystemError:
        # The client has cached a half-built list, and touching that would crash Python.
        message.set_headers(headers := _GARBLED)
    if headers is _GARBLED:
        raise DecodeError("a header's name is not UTF-8, so the client can give no headers")
    return headers
