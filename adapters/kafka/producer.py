"""Publishing to Kafka: `publish` only queues, and no failure goes unreported."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Self

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from wiretag.adapters.ledger import RECHECK, Receipt, hold_input, logger
from wiretag.serdes.errors import BrokerError, DeliveryError, EncodeError, Undelivered
from wiretag.serdes.serializer import Serializer
from wiretag.serdes.subjects import MessageContext

Header = str | bytes | None

_OWNED = {"enable.idempotence": True, "acks": "all", "delivery.report.only.error": False}


class EventProducer:
    """An idempotent producer that waits for all replicas. Threads may share one."""

    def __init__(
        self,
        config: Mapping[str, Any],
        serializer: Serializer,
        *,
        key_serializer: Callable[[Any, Any], bytes | None] | None = None,
    ) -> None:
        self._serialize = serializer
        self._serialize_key = key_serializer
        self._failed: deque[Message] = deque()
        try:
            self._client: Producer | None = Producer({**config, **_OWNED})
        except (KafkaException, TypeError, ValueError) as error:
            raise BrokerError(f"the Kafka producer's settings are not valid: {error}") from error
        self._poll: Callable[[], object] | None = partial(self._client.poll, 0)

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
        headers: Mapping[str, Header] | Iterable[tuple[str, Header]] | None = None,
        partition: int = -1,
        timestamp: int = 0,
    ) -> None:
        """Queues `value`, waiting for room. Then raises if an earlier delivery has failed."""
        if headers is not None:  # A copy, since serializers edit it.
            headers = list(headers.items() if isinstance(headers, Mapping) else headers)
        if self._serialize_key is not None:
            key = self._serialize_key(key, MessageContext(topic, "key", headers))
        data = self._serialize(value, MessageContext(topic, "value", headers))
        self._send(topic, data, key, headers, partition, timestamp)
        if self._failed:
            self._raise_failures()

    def flush(self) -> None:
        """Waits until the broker has answered for every message, and raises if any failed."""
        while self._client is not None and self._client.flush(0.1):
            pass  # In short waits, so that signals are handled.
        if self._failed:
            self._raise_failures()

    def close(self) -> None:
        try:
            self.flush()
        finally:
            # Dropped instead of closed, since a consumer's thread may be polling it just now.
            self._client = self._poll = None

    def _send(
        self, topic: str, data: bytes | None, key: Any, headers: Any, partition: int, timestamp: int
    ) -> None:
        client = self._client
        receipt = hold_input(self._poll)
        report = self._report if receipt is None else partial(self._report_to, receipt)
        try:
            if client is None:
                raise KafkaException("the producer is closed")
            if isinstance(key, str):
                key = key.encode(errors="surrogateescape")
            while True:
                try:
                    client.produce(topic, data, key, partition, report, None, timestamp, headers)
                    break
                except BufferError:
                    if not len(client):
                        raise  # Too large even for an empty queue.
                    client.poll(RECHECK)
        except BaseException as error:
            if receipt is not None:
                receipt.settle(_refusal(topic, error))
            if isinstance(error, KafkaException | BufferError):
                raise DeliveryError(f"{_refusal(topic, error)}. Publish it again.") from error
            if isinstance(error, TypeError | ValueError | OverflowError):
                advice = "keys and header values are text or bytes, unless key_serializer= is given"
                raise EncodeError(f"{error}; {advice}") from error
            raise
        client.poll(0)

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


def _refusal(topic: str | None, reason: object) -> str:
    return f"Kafka did not take a message for topic {topic!r}: {reason}"
