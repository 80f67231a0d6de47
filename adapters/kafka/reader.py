"""Turns Kafka's messages into events."""

from collections.abc import Callable
from operator import call
from typing import Any

from confluent_kafka import Message

from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import DecodeError, UnknownSchema
from wiretag.serdes.event import Event
from wiretag.serdes.subjects import MessageContext

KeyDeserializer = Callable[[bytes | None, Any], Any]

_GARBLED: Any = []


class Reader:
    """For one thread at a time."""

    def __init__(self, deserializer: Deserializer, deserialize_key: KeyDeserializer | None) -> None:
        self._deserializer = deserializer
        self._deserialize_key = deserialize_key
        self._context = MessageContext(None)

    def read(self, message: Message) -> Event:
        try:
            # Through `call`, since Python stops checking the results of a hot, direct call.
            headers = call(Message.headers, message)
        except SystemError:
            # The client has cached a half-built list, and touching that would crash Python.
            message.set_headers(headers := _GARBLED)
        if headers is _GARBLED:
            raise DecodeError("a header's name is not UTF-8, so the client can give no headers")
        context = self._context
        context.topic, context.headers = message.topic(), headers
        event: Event = self._deserializer.read(message.value(), context)
        key = message.key()
        if self._deserialize_key is not None:
            key_context = MessageContext(context.topic, "key", headers)
            try:
                event.key = self._deserialize_key(key, key_context)
            except DecodeError as error:
                raise _in_key(error) from error.__cause__
        elif key is not None:
            event.key = key.decode("utf-8", "surrogateescape")
        event.message = message
        return event


def _in_key(error: DecodeError) -> DecodeError:
    # Never an `UnknownType`, for which an event that this consumer does know would be skipped.
    kind = UnknownSchema if isinstance(error, UnknownSchema) else DecodeError
    fault = kind(error.reason, error.path).in_field("(key)")
    fault.schema_id, fault.offset = error.schema_id, error.offset
    return fault
