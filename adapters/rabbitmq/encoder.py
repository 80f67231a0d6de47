"""Turns what is published into a message's body and properties."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, TypedDict

from aio_pika import DeliveryMode, IncomingMessage, Message
from aio_pika.abc import DateType

from wiretag.adapters import fingerprints
from wiretag.adapters.delivery import interceptors
from wiretag.adapters.headers import Pairs, carried, pairs
from wiretag.adapters.rabbitmq.properties import ExactProperties, RawTimestamp, exact
from wiretag.adapters.serde_arguments import as_serializer
from wiretag.adapters.telemetry.stock import follow_instrumentor
from wiretag.serdes import framing
from wiretag.serdes.asynchronous import AsyncSerializer
from wiretag.serdes.errors import BrokerError, EncodeError
from wiretag.serdes.event import Event
from wiretag.serdes.serializer import Serializer
from wiretag.serdes.subjects import MessageContext

Headers = Mapping[str, Any] | None
Encoded = tuple[bytes, ExactProperties]

_FORWARDED = ("correlation_id", "message_id", "priority", "reply_to", "timestamp")
_UNOBSERVED = nullcontext()


class Properties(TypedDict, total=False):
    """The keyword arguments of `aio_pika.Message` that a publish takes."""

    app_id: str | None
    content_encoding: str | None
    content_type: str | None
    correlation_id: str | None
    expiration: DateType
    message_id: str | None
    priority: int | None
    reply_to: str | None
    timestamp: DateType
    type: str | None
    user_id: str | None


@dataclass(slots=True)
class Draft:
    """A message that has yet to be serialized."""

    exchange: str
    routing_key: str
    value: Any
    headers: Pairs
    properties: Mapping[str, Any]
    mandatory: bool
    _encode: Callable[["Draft"], Encoded]
    is_reply: bool = False
    outgoing: interceptors.Outgoing | None = None

    @property
    def not_published(self) -> str:
        return f"a message with routing key {self.routing_key!r} was not published"

    def encode(self) -> Encoded:
        """Raises `Miss` where it would have to ask the registry."""
        return self._encode(self)

    def observed(self) -> AbstractContextManager[None]:
        if not interceptors.active:
            return _UNOBSERVED
        facts = self.exchange, self.routing_key, self.value, self.headers
        self.outgoing = interceptors.Outgoing("rabbitmq", *facts)
        return interceptors.publishing(self.outgoing)


class RabbitEncoder:
    """Has a method for each way to publish."""

    def __init__(self, exchange: str, serializer: Serializer | AsyncSerializer | None) -> None:
        follow_instrumentor("rabbitmq")
        self._exchange = exchange
        self._serializer = None if serializer is None else as_serializer(serializer)
        if self._serializer is not None:
            self._fingerprints = fingerprints.HeaderCache(self._serializer, None)

    def value(
        self,
        key: str,
        value: Any,
        headers: Headers,
        given: Mapping[str, Any],
        mandatory: bool = True,
    ) -> Draft:
        return Draft(self._exchange, key, value, _table(headers), given, mandatory, self._value)

    def event(
        self,
        key: str,
        event: Event,
        headers: Headers,
        given: Mapping[str, Any],
        mandatory: bool,
        keep_headers: bool,
    ) -> Draft:
        if not isinstance(event, Event):
            raise EncodeError(f"forward takes an Event, not {type(event).__name__}")
        kept = carried(event.message, pairs(headers)) if keep_headers else []
        if isinstance(event.message, IncomingMessage):
            given = {name: getattr(event.message, name) for name in _FORWARDED} | dict(given)
        return Draft(
            self._exchange, key, event, kept + _table(headers), given, mandatory, self._event
        )

    def encoded(
        self,
        key: str,
        data: bytes | None,
        headers: Headers,
        given: Mapping[str, Any],
        mandatory: bool,
    ) -> Draft:
        if not isinstance(data, bytes | bytearray | memoryview | None):
            raise EncodeError(f"publish_encoded takes bytes, not {type(data).__name__}")
        return Draft(self._exchange, key, data, _table(headers), given, mandatory, _as_it_is)

    def reply(
        self, request: Event, value: Any, headers: Headers, given: Mapping[str, Any]
    ) -> Draft:
        message = getattr(request, "message", None)
        if not isinstance(message, IncomingMessage) or not message.reply_to:
            raise EncodeError("reply takes the event of a request, whose message has a reply_to")
        given = {"correlation_id": message.correlation_id, **given}
        # Not mandatory, since a caller that has gone is no fault of the server's.
        return Draft("", message.reply_to, value, _table(headers), given, False, self._value, True)

    def _value(self, draft: Draft, is_event: bool = False) -> Encoded:
        if (serializer := self._serializer) is None:
            raise BrokerError("the producer has no serializer, so it can only publish_encoded")
        table = {name: value for name, value in draft.headers if name not in fingerprints.HEADERS}
        write = serializer.forward if is_event else serializer
        if (body := write(draft.value, MessageContext(None, "value", table))) is None:
            return b"", _properties(table, draft.properties)
        if draft.outgoing is not None:
            draft.outgoing.serialized(serializer, body, table)
        table.update([self._fingerprints.header(body, table)])
        if serializer._id_in_header:  # A byte array, or clients would show some ids as text.
            table[framing.HEADERS[0]] = bytearray(table[framing.HEADERS[0]])
        schema, value = (draft.value.writer, draft.value.value) if is_event else (None, draft.value)
        schema = schema or serializer.schema_for(value)
        return body, _properties(table, draft.properties, schema.content_type, schema.name)

    def _event(self, draft: Draft) -> Encoded:
        return self._value(draft, is_event=True)


def _as_it_is(draft: Draft) -> Encoded:
    return bytes(draft.value or b""), _properties(dict(draft.headers), draft.properties)


def _table(headers: Headers) -> Pairs:
    # A byte array, since a string of bytes would arrive as text.
    return [(k, bytearray(v) if isinstance(v, bytes) else v) for k, v in (headers or {}).items()]


def _properties(
    table: dict[str, Any],
    given: Mapping[str, Any],
    content_type: str | None = None,
    name: str | None = None,
) -> ExactProperties:
    if not given:
        return ExactProperties(
            content_type, headers=table, delivery_mode=2, priority=0, message_type=name
        )
    usual: dict[str, Any] = {"content_type": content_type, "type": name}
    chosen: dict[str, Any] = {**usual, **given, "delivery_mode": DeliveryMode.PERSISTENT}
    raw = chosen.pop("timestamp") if isinstance(given.get("timestamp"), RawTimestamp) else None
    try:
        properties = exact(Message(b"", headers=table, **chosen).properties)
    except (TypeError, ValueError) as error:
        raise EncodeError(f"a message property is not valid: {error}") from error
    properties.timestamp = raw or properties.timestamp
    return properties
