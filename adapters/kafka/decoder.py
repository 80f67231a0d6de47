"""Turns Kafka's messages into events."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any, TypeVar

from confluent_kafka import Message

from wiretag.adapters.delivery.transport import StandIn
from wiretag.adapters.fingerprints import FingerprintCheck
from wiretag.adapters.kafka.topics import ByTopic
from wiretag.adapters.serde_arguments import as_deserializer
from wiretag.serdes.asynchronous import AsyncDeserializer, Miss
from wiretag.serdes.bounded_cache import remember
from wiretag.serdes.broker_messages import kafka_headers
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import DecodeError, UnknownSchema
from wiretag.serdes.event import Event
from wiretag.serdes.subjects import MessageContext

R = TypeVar("R")
KeyDeserializer = Callable[[bytes | None, Any], Any]
_AnyKeyDeserializer = KeyDeserializer | AsyncDeserializer | None
KeyDeserializers = _AnyKeyDeserializer | Mapping[str, _AnyKeyDeserializer]
_Read = Callable[[bytes | None, MessageContext], Event]


class KafkaDecoder:
    """Deserializes a message's value and key. It is for one thread at a time."""

    def __init__(
        self, deserializer: object, key_deserializer: KeyDeserializers, *, checks: bool
    ) -> None:
        self.deserializers = ByTopic(deserializer, "deserializer", as_deserializer)
        self._key_deserializers = ByTopic(key_deserializer)
        self._checks = checks
        self._stand_in: StandIn = lambda deserializer: deserializer
        self._routes: dict[str | None, tuple[_Read, KeyDeserializer | None, MessageContext]] = {}

    def read(self, message: Message) -> Event:
        headers, topic = kafka_headers(message), message.topic()
        read, read_key, context = self._routes.get(topic) or self._route(topic or "")
        context.headers = headers
        event = read(message.value(), context)
        key = message.key()
        if read_key is not None:
            event.key = _of_key(read_key, key, MessageContext(topic, "key", headers))
        elif key is not None:
            event.key = key.decode("utf-8", "surrogateescape")
        event.message = message
        return event

    def reader_with(self, stand_in: StandIn) -> Callable[[Message], Any]:
        twin = copy(self)
        twin._stand_in, twin._routes = stand_in, {}
        return twin.read

    def by_subscription(self, topics: Sequence[str]) -> dict[str, tuple[Deserializer, object]]:
        """What reads the values and the keys of each topic or pattern."""
        values, keys = self.deserializers, self._key_deserializers
        names = [each for each in topics if not each.startswith("^")]
        if patterns := [each for each in topics if each.startswith("^")]:
            # Which of a dict's entries a pattern leads to depends on the topics that there are.
            has_one = list(values.serdes) == ["^"]
            names += [*patterns, *keys.serdes.keys() - {"^"}] if has_one else values.serdes
        return {name: (values.get(name), keys.get(name)) for name in names}

    def _route(self, topic: str) -> tuple[_Read, KeyDeserializer | None, MessageContext]:
        values = self._stand_in(self.deserializers.get(topic))
        read_key = self._key_deserializers.get(topic)
        if self._checks:
            values = FingerprintCheck(values)
            if isinstance(read_key, Deserializer):
                keys = FingerprintCheck(read_key, is_key=True)
                read_key = lambda data, context: keys.read(data, context).value  # noqa: E731
        return remember(self._routes, topic, (values.read, read_key, MessageContext(topic)))


def _of_key(function: Callable[..., R], *arguments: Any) -> R:
    """Never raises `UnknownType`, for which an event that this consumer knows would be skipped."""
    try:
        return function(*arguments)
    except Miss as miss:
        fetch, use = miss.fetch, miss.use
        miss.fetch, miss.use = lambda: _of_key(fetch), use and (lambda found: _of_key(use, found))
        raise
    except DecodeError as error:
        kind = UnknownSchema if isinstance(error, UnknownSchema) else DecodeError
        fault = kind(error.reason, error.path).in_field("(key)")
        fault.schema_id, fault.offset, fault.original = (
            error.schema_id,
            error.offset,
            error.original,
        )
        raise fault from error.__cause__
