"""Publishing to ActiveMQ from an event loop: `publish` returns once the broker has the message."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from ssl import SSLContext
from time import time
from typing import Any, Generic, Self, TypedDict, Unpack

from wiretag.adapters import fingerprints
from wiretag.adapters.activemq import addresses
from wiretag.adapters.activemq.message import Message
from wiretag.adapters.activemq.sender import Sender
from wiretag.adapters.delivery import interceptors
from wiretag.adapters.delivery.errors import as_failure
from wiretag.adapters.delivery.output import hold_input, producer_name, trackers
from wiretag.adapters.delivery.registry_waits import RegistryWaits
from wiretag.adapters.delivery.unawaited import must_be_awaited
from wiretag.adapters.headers import Pairs, carried, pairs
from wiretag.adapters.serde_arguments import as_serializer
from wiretag.serdes import framing
from wiretag.serdes.asynchronous import AsyncSerializer
from wiretag.serdes.errors import BrokerError, EncodeError
from wiretag.serdes.event import Event
from wiretag.serdes.serializer import Serializer
from wiretag.serdes.subjects import MessageContext
from wiretag.serdes.type_variables import T, Value

Headers = Mapping[str, str | bytes] | None

_FORWARDED = ("correlation-id", "priority", "reply-to")
_LONGEST_LIFE = 2**40  # In milliseconds from now, it still fits the broker's 64 bits.


class Properties(TypedDict, total=False):
    """What a publish can tell the broker about its message."""

    key: str | None
    """Messages with one key go to one consumer, in order."""
    content_type: str | None
    correlation_id: str | None
    expiration: float | None
    """Seconds after which the broker moves the message to its own dead-letter queue."""
    priority: int | None
    reply_to: str | None
    type: str | None


class EventProducer(Generic[T]):
    """Publishes persistent messages to queues and topics. Tasks may share one.

    Several URLs are tried in order. What an `independent` producer publishes holds back no
    consumer's acknowledgements.
    """

    def __init__(
        self,
        url: str | Sequence[str],
        serializer: Serializer[T] | AsyncSerializer[T] | None = None,
        *,
        independent: bool = False,
        ssl: SSLContext | None = None,
    ) -> None:
        self.name = producer_name("ActiveMQ")
        self._sender = Sender(addresses.servers(url, ssl))
        self._serializer = None if serializer is None else as_serializer(serializer)
        if self._serializer is not None:
            self._fingerprints = fingerprints.HeaderCache(self._serializer, None)
        self._registry = RegistryWaits()
        self._is_independent = independent

    async def __aenter__(self) -> Self:
        await self._sender.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @must_be_awaited
    async def publish(
        self,
        destination: str,
        value: Value[T],
        *,
        headers: Headers = None,
        **properties: Unpack[Properties],
    ) -> None:
        """Waits for the broker's confirmation. `destination` is a queue, or `/topic/NAME`."""
        await self._send(destination, value, pairs(headers), properties, self._serialize)

    @must_be_awaited
    async def forward(
        self,
        destination: str,
        event: Event,
        *,
        headers: Headers = None,
        keep_headers: bool = True,
        **properties: Unpack[Properties],
    ) -> None:
        """Like `publish`, keeping the event's key, its headers and all its reader could not see."""
        if not isinstance(event, Event):
            raise EncodeError(f"forward takes an Event, not {type(event).__name__}")
        kept = carried(event.message, pairs(headers)) if keep_headers else []
        kept = [(name, _as_header(value)) for name, value in kept]
        given = {"key": event.key, **properties}
        write = partial(self._serialize, is_event=True)
        await self._send(destination, event, kept + pairs(headers), given, write)

    @must_be_awaited
    async def publish_encoded(
        self,
        destination: str,
        data: bytes | None,
        *,
        headers: Headers = None,
        **properties: Unpack[Properties],
    ) -> None:
        """Like `publish`, for a value that was serialized earlier."""
        if not isinstance(data, bytes | bytearray | memoryview | None):
            raise EncodeError(f"publish_encoded takes bytes, not {type(data).__name__}")
        await self._send(destination, data, pairs(headers), properties, _as_it_is)

    async def close(self) -> None:
        """Lets other tasks' publishes finish, then disconnects."""
        await self._sender.close()

    def collect(self) -> None:
        """Confirmations arrive by themselves."""

    async def _send(
        self,
        name: str,
        value: Any,
        headers: Pairs,
        given: Mapping[str, Any],
        write: Callable[[Any, Pairs], Message],
    ) -> None:
        # Before anything is awaited, while the event is still in hand and the calls are in order.
        receipt = hold_input(self, value) if trackers and not self._is_independent else None
        try:
            destination, key = addresses.destination(name), _key(given.get("key"))
            outgoing = interceptors.Outgoing("activemq", name, key, value, headers)
            observed = interceptors.publishing(outgoing) if interceptors.active else nullcontext()
            with self._sender.ticket() as ticket, observed:
                message = await self._registry.awaited(partial(write, value, headers), receipt)
                message.key = key
                if interceptors.active and self._serializer and write is not _as_it_is:
                    body = framing.amqp_payload(message.body, message.headers)
                    outgoing.serialized(self._serializer, body, message.headers)
                _set_properties(message.properties, given)
                if receipt is not None:
                    receipt.is_sent = True
                await self._sender.send(ticket, destination, message)
        except BaseException as error:
            if receipt is not None:
                receipt.raised_in_task(as_failure(error, f"a message for {name} was not published"))
            raise
        if receipt is not None:
            receipt.withdraw()

    def _serialize(self, value: Any, headers: Pairs, *, is_event: bool = False) -> Message:
        """Raises `Miss` where it would have to ask the registry."""
        if (serializer := self._serializer) is None:
            raise BrokerError("the producer has no serializer, so it can only publish_encoded")
        table = {name: each for name, each in headers if name not in fingerprints.HEADERS}
        write = serializer.forward if is_event else serializer
        body = write(value, MessageContext(None, "value", table))
        message = Message(body or b"", headers=table)
        if is_event and isinstance(value.message, Message):
            message.properties = value.message.only(_FORWARDED)
        if body is not None:
            table.update([self._fingerprints.header(body, table)])
            schema, value = (value.writer, value.value) if is_event else (None, value)
            schema = schema or serializer.schema_for(value)
            said = {"content_type": schema.content_type, "type": schema.name}
            _set_properties(message.properties, said)
        return message


def _as_it_is(data: bytes | None, headers: Pairs) -> Message:
    return Message(bytes(data or b""), headers=dict(headers))


def _as_header(value: object) -> object:
    """RabbitMQ's headers have more types."""
    return value if isinstance(value, bytes | bytearray | None) else str(value)


def _key(key: object) -> str | None:
    """Bytes are a key from Kafka."""
    try:
        if key is None or isinstance(key := key.decode() if isinstance(key, bytes) else key, str):
            return key
    except UnicodeError:
        pass
    raise EncodeError(f"a key on ActiveMQ is text, and this {type(key).__name__} is not. Pass key=")


def _set_properties(properties: dict[str, str], given: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if name not in Properties.__optional_keys__:
            raise TypeError(f"a publish takes no {name}=")
        if name == "key":
            continue
        if value is None:
            properties.pop(name.replace("_", "-"), None)
        elif name == "expiration":
            if not (isinstance(value, int | float) and 0 < value < _LONGEST_LIFE):
                raise EncodeError("expiration is a number of seconds, over 0")
            properties["expires"] = str(round((time() + value) * 1000))
        elif name == "priority":
            if type(value) is not int or not 0 <= value <= 9:
                raise EncodeError("priority is a whole number from 0 to 9")
            properties[name] = str(value)
        elif isinstance(value, str):
            properties[name.replace("_", "-")] = value
        else:
            raise EncodeError(f"{name} is text, not {type(value).__name__}")
