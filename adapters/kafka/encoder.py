"""Turns what is published into a message's value, key and headers."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from confluent_kafka import Message

from wiretag.adapters import fingerprints
from wiretag.adapters.delivery.interceptors import Outgoing
from wiretag.adapters.headers import Pairs, carried, pairs
from wiretag.adapters.kafka.topics import ByTopic
from wiretag.adapters.serde_arguments import as_serializer
from wiretag.adapters.telemetry.stock import follow_instrumentor
from wiretag.serdes import framing
from wiretag.serdes.asynchronous import AsyncSerializer
from wiretag.serdes.bounded_cache import remember
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.event import Event
from wiretag.serdes.serializer import Serializer
from wiretag.serdes.subjects import MessageContext
from wiretag.serdes.type_variables import T

Header = str | bytes | None
Headers = Mapping[str, Header] | Iterable[tuple[str, Header]] | None
Write = Callable[[Any, Any], bytes | None]
Serializers = Serializer[T] | AsyncSerializer[T] | Mapping[str, Serializer | AsyncSerializer]
KeySerializers = Write | AsyncSerializer | Mapping[str, Write | AsyncSerializer | None] | None

Encoded = tuple[bytes | None, Any, Pairs | None]
Encode = Callable[[str, Any, Any, Pairs | None], Encoded]
"""Takes the topic, value, key and headers. Raises `Miss` where it would ask the registry."""

ITS_OWN: Any = object()


class _Route:
    """How one topic's messages are written."""

    def __init__(self, topic: str, serializer: Serializer, key_serializer: Write | None) -> None:
        self.serializer, self.key_serializer = serializer, key_serializer
        self.context = MessageContext(topic)
        self.fingerprints = fingerprints.HeaderCache(serializer, topic)
        self.needs_headers = key_serializer is not None or serializer._id_in_header
        self.key_fingerprints = None
        if isinstance(key_serializer, Serializer):
            self.key_fingerprints = fingerprints.HeaderCache(key_serializer, topic, is_key=True)


class KafkaEncoder:
    """Has a method for each way to publish: a value, a forwarded event, or encoded bytes."""

    def __init__(self, serializer: Serializers | None, key_serializer: KeySerializers) -> None:
        self._serializers = ByTopic(
            {} if serializer is None else serializer, "serializer", as_serializer
        )
        self._key_serializers = ByTopic(key_serializer)
        self._routes: dict[str, _Route] = {}
        follow_instrumentor("kafka")

    def observed(self, encode: Encode, message: Outgoing) -> Encode:
        """One of the methods below, which also tells interceptors what it has written."""

        def noting(topic: str, value: Any, key: Any, headers: Pairs | None) -> Encoded:
            data, _, sent = encoded = encode(topic, value, key, headers)
            if encode != self.encoded:
                message.serialized(self._serializers.get(topic), data, sent)
            return encoded

        return noting

    def value(self, topic: str, value: Any, key: Any, headers: Pairs | None) -> Encoded:
        route = self._routes.get(topic) or self._route(topic)
        if headers or route.needs_headers:
            return _encode(route, route.serializer, value, key, headers)
        if (data := route.serializer(value, route.context)) is None:
            return None, key, None
        return data, key, [route.fingerprints.get(data[:5]) or route.fingerprints.add(data)]

    def event(self, topic: str, event: Event, key: Any, headers: Pairs | None) -> Encoded:
        route = self._routes.get(topic) or self._route(topic)
        return _encode(route, route.serializer.forward, event, key, headers)

    def encoded(self, topic: str, data: Any, key: Any, headers: Pairs | None) -> Encoded:
        if not isinstance(data, bytes | bytearray | memoryview | None):
            raise EncodeError(f"publish_encoded takes bytes, not {type(data).__name__}")
        return None if data is None else bytes(data), key, headers or None

    def key_and_headers(
        self, topic: str, event: Event, key: Any, headers: Headers, keep_headers: bool
    ) -> tuple[Any, Pairs]:
        """Those with which `event` is forwarded."""
        if not isinstance(event, Event):
            raise EncodeError(f"forward takes an Event, not {type(event).__name__}")
        given = pairs(headers)
        own = carried(event.message, given)
        kept = [_as_header(*each) for each in own] if keep_headers else []
        if key is not ITS_OWN:
            framing.remove_header(kept, is_key=True)
            kept = [each for each in kept if each[0] != fingerprints.KEY_HEADER]
        elif self._key_serializers.get(topic) is None and isinstance(event.message, Message):
            key = event.message.key()
            if not keep_headers:  # The key's bytes cannot be read without their schema's id.
                kept = [each for each in own if each[0] == framing.HEADERS[True]]
        else:
            key = event.key
        return key, kept + given

    def _route(self, topic: str) -> _Route:
        route = _Route(topic, self._serializers.get(topic), self._key_serializers.get(topic))
        return remember(self._routes, topic, route)


def _encode(route: _Route, write: Write, value: Any, key: Any, given: Pairs | None) -> Encoded:
    topic = route.context.topic
    stale = fingerprints.HEADERS if route.key_serializer is not None else fingerprints.HEADERS[:1]
    headers = [each for each in given or () if each[0] not in stale]
    if route.key_serializer is not None:
        key = route.key_serializer(key, MessageContext(topic, "key", headers))
    data = write(value, MessageContext(topic, "value", headers))
    if key is not None and route.key_fingerprints is not None:
        headers.append(route.key_fingerprints.header(key, headers))
    if data is not None:
        headers.append(route.fingerprints.header(data, headers))
    return data, key, headers or None


def _as_header(name: str, value: object) -> tuple[str, Header]:
    """RabbitMQ's headers have more types."""
    if isinstance(value, bytes | bytearray):
        return name, bytes(value)
    return name, None if value is None else str(value)
