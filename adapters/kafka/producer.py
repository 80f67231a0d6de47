"""Publishing to Kafka: `publish` only queues, and no failure goes unreported."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Self

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from wiretag.adapters.headers import Pairs, carried, pairs
from wiretag.adapters.kafka import waiting
from wiretag.adapters.ledger import RECHECK, Receipt, hold_input, logger
from wiretag.adapters.outage import Outage
from wiretag.serdes import framing
from wiretag.serdes.asynchronous import AsyncSerializer, Miss
from wiretag.serdes.errors import (
    BrokerError,
    DeliveryError,
    EncodeError,
    RegistryUnavailable,
    Undelivered,
)
from wiretag.serdes.event import Event
from wiretag.serdes.serializer import Serializer
from wiretag.serdes.subjects import MessageContext

Header = str | bytes | None
Headers = Mapping[str, Header] | Iterable[tuple[str, Header]] | None
Write = Callable[[Any, Any], bytes | None]

SAFE = {"enable.idempotence": True, "acks": "all", "delivery.report.only.error": False}
_ITS_OWN: Any = object()


class EventProducer:
    """An idempotent producer that waits for all replicas. Threads may share one."""

    def __init__(
        self,
        config: Mapping[str, Any],
        serializer: Serializer | AsyncSerializer,
        *,
        key_serializer: Write | None = None,
    ) -> None:
        self._serialize: Serializer = waiting.never_waiting(serializer)
        self._serialize_key: Write | None = waiting.never_waiting(key_serializer)
        self._outage = Outage()
        self._failed: deque[Message] = deque()
        try:
            self._client: Producer | None = Producer({**config, **SAFE})
        except (KafkaException, TypeError, ValueError) as error:
            raise BrokerError(f"the Kafka producer's settings are not valid: {error}") from error
        self._poll: Callable[[], object] | None = partial(collect, self._client.poll, 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            self.close()
        except DeliveryError as failure:
            if error is None:
                raise
            logger.error("%s", failure)

    def publish(
        self,
        topic: str,
        value: Any,
        *,
        key: Any = None,
        headers: Headers = None,
        partition: int = -1,
        timestamp: int = 0,
    ) -> None:
        """Queues `value`, waiting for room. Then raises if an earlier delivery has failed."""
        given = None if headers is None else pairs(headers)
        self._publish(self._serialize, topic, value, key, given, partition, timestamp)

    def forward(
        self,
        topic: str,
        event: Event,
        *,
        key: Any = _ITS_OWN,
        headers: Headers = None,
        keep_headers: bool = True,
        partition: int = -1,
        timestamp: int = 0,
    ) -> None:
        """Like `publish`, keeping the event's key, its headers and all its reader could not see."""
        if not isinstance(event, Event):
            raise EncodeError(f"forward takes an Event, not {type(event).__name__}")
        given = pairs(headers)
        own = carried(event.message, given)
        kept = [_as_header(*each) for each in own] if keep_headers else []
        if key is not _ITS_OWN:
            framing.remove_header(kept, is_key=True)
        elif self._serialize_key is None and isinstance(event.message, Message):
            key = event.message.key()
            if not keep_headers:  # The key's bytes cannot be read without their schema's id.
                kept = [each for each in own if each[0] == framing.HEADERS[True]]
        else:
            key = event.key
        write = self._serialize.forward
        self._publish(write, topic, event, key, kept + given or None, partition, timestamp)

    def flush(self) -> None:
        """Waits until the broker has answered for every message, and raises if any failed."""
        while self._client is not None and collect(self._client.flush, 0.1):
            pass  # In short waits, so that signals are handled.
        if self._failed:
            self._raise_failures()

    def close(self) -> None:
        try:
            self.flush()
        finally:
            # Dropped instead of closed, since a consumer's thread may be polling it just now.
            self._client = self._poll = None

    def _publish(
        self,
        write: Write,
        topic: str,
        value: Any,
        key: Any,
        headers: Pairs | None,
        partition: int,
        timestamp: int,
    ) -> None:
        receipt = hold_input(self._poll)
        report = self._report if receipt is None else partial(self._report_to, receipt)
        try:
            if (client := self._client) is None:
                raise KafkaException("the producer is closed")
            if self._serialize_key is not None:
                context = MessageContext(topic, "key", headers)
                key = self._write(self._serialize_key, key, context, receipt)
            data = self._write(write, value, MessageContext(topic, "value", headers), receipt)
            _produce(client, topic, data, key, partition, report, timestamp, headers)
        except BaseException as error:
            if receipt is not None:
                # A value that does not fit is the handler's to deal with, perhaps by `reject`.
                receipt.settle(None if isinstance(error, EncodeError) else _refusal(topic, error))
            if isinstance(error, KafkaException | BufferError):
                raise DeliveryError(f"{_refusal(topic, error)}. Publish it again.") from error
            raise
        collect(client.poll, 0)
        if self._failed:
            self._raise_failures()

    def _write(
        self, write: Write, value: Any, context: MessageContext, receipt: Receipt | None
    ) -> bytes | None:
        while True:
            try:
                return write(value, context)
            except (Miss, RegistryUnavailable) as caught:
                trouble = caught
            self._overcome(trouble, receipt)

    def _overcome(self, trouble: Miss | RegistryUnavailable, receipt: Receipt | None) -> None:
        """A handler's call outwaits an outage, and keeps its consumer in the group meanwhile."""

        def meanwhile() -> bool:
            if receipt is not None:
                receipt.keep_alive()
            return True

        try:
            if not isinstance(trouble, Miss):
                raise trouble
            waiting.fetch(trouble, meanwhile)
            self._outage.end()
        except RegistryUnavailable as error:
            if receipt is None or not (receipt.is_awaited() and receipt.may_block()):
                raise
            seconds = self._outage.pause(error)
            if not waiting.pause(seconds, lambda: meanwhile() and receipt.is_awaited()):
                raise

    def _report(self, error: KafkaError | None, message: Message) -> None:
        if error is not None:
            self._failed.append(message)

    def _report_to(self, receipt: Receipt, error: KafkaError | None, message: Message) -> None:
        self._report(error, message)
        receipt.settle(None if error is None else _refusal(message.topic(), error.str()))

    def _raise_failures(self) -> None:
        messages = []
        try:
            while True:
                messages.append(self._failed.popleft())
        except IndexError:
            if not messages:
                return  # Another thread reports them.
        raise Undelivered(
            f"{_refusal(messages[0].topic(), messages[0].error())}. "
            f"Publish again the {len(messages)} in this error's .messages.",
            messages,
        )


def collect(call: Callable[[float], int], seconds: float) -> int:
    """`poll` or `flush`. A fatal error fails every queued message, so their reports tell of it."""
    while True:
        try:
            return call(seconds)
        except KafkaException as error:
            logger.error("A Kafka producer cannot go on: %s", error)


def _produce(
    client: Producer,
    topic: str,
    data: bytes | None,
    key: Any,
    partition: int,
    report: Callable[[KafkaError | None, Message], None],
    timestamp: int,
    headers: Pairs | None,
) -> None:
    while True:
        try:
            if isinstance(key, str):
                key = key.encode(errors="surrogateescape")
            return client.produce(topic, data, key, partition, report, None, timestamp, headers)
        except BufferError:
            if not len(client):
                raise  # Too large even for an empty queue.
        except KafkaException as error:
            if error.args[0].code() == KafkaError._FATAL:
                raise BrokerError("the Kafka producer cannot go on. Make a new one.") from error
            raise
        except (TypeError, ValueError, OverflowError) as error:
            advice = "keys and header values are text or bytes, unless key_serializer= is given"
            raise EncodeError(f"{error}; {advice}") from error
        collect(client.poll, RECHECK)


def _as_header(name: str, value: object) -> tuple[str, Header]:
    """RabbitMQ's headers have more types."""
    if isinstance(value, bytes | bytearray):
        return name, bytes(value)
    return name, None if value is None else str(value)


def _refusal(topic: str | None, reason: object) -> str:
    return f"Kafka did not take a message for topic {topic!r}: {reason}"
