"""Publishing to Kafka: `publish` only queues, and no failure goes unreported."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any, Generic, Self

from wiretag.adapters.delivery import interceptors
from wiretag.adapters.delivery.actions import RECHECK
from wiretag.adapters.delivery.errors import DeliveryTimeout
from wiretag.adapters.delivery.output import hold_input, trackers
from wiretag.adapters.delivery.registry_waits import RegistryWaits
from wiretag.adapters.headers import Pairs, pairs
from wiretag.adapters.kafka.client import ProducerClient
from wiretag.adapters.kafka.deliveries import Delivery, Failures
from wiretag.adapters.kafka.encoder import (
    ITS_OWN,
    Encode,
    Headers,
    KafkaEncoder,
    KeySerializers,
    Serializers,
)
from wiretag.adapters.log import logger
from wiretag.serdes.asynchronous import Miss
from wiretag.serdes.errors import DeliveryError, RegistryUnavailable
from wiretag.serdes.event import Event
from wiretag.serdes.type_variables import T, Value

_POLL_INTERVAL = 0.001


class EventProducer(Generic[T]):
    """An idempotent producer that waits for all replicas. Threads may share one.

    `serializer` may be a dict of them by topic. What an `independent` producer publishes holds back
    no consumer's commits.
    """

    def __init__(
        self,
        config: Mapping[str, Any],
        serializer: Serializers[T] | None = None,
        *,
        key_serializer: KeySerializers = None,
        independent: bool = False,
    ) -> None:
        self._encoder = KafkaEncoder(serializer, key_serializer)
        self._client = ProducerClient(config)
        self._failures = Failures(self._client)
        self._registry = RegistryWaits()
        self._is_independent = independent
        self._poll_at = 0.0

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
        value: Value[T],
        *,
        key: Any = None,
        headers: Headers = None,
        partition: int = -1,
        timestamp: int = 0,
    ) -> Delivery:
        """Queues `value`, waiting for room. Then raises if this thread has lost a message."""
        given = None if headers is None else pairs(headers)
        send = self._intercept if interceptors.active else self._send
        return send(self._encoder.value, topic, value, key, given, partition, timestamp)

    def forward(
        self,
        topic: str,
        event: Event,
        *,
        key: Any = ITS_OWN,
        headers: Headers = None,
        keep_headers: bool = True,
        partition: int = -1,
        timestamp: int = 0,
    ) -> Delivery:
        """Like `publish`, keeping the event's key, its headers and all its reader could not see."""
        key, kept = self._encoder.key_and_headers(topic, event, key, headers, keep_headers)
        send = self._intercept if interceptors.active else self._send
        return send(self._encoder.event, topic, event, key, kept, partition, timestamp)

    def publish_encoded(
        self,
        topic: str,
        data: bytes | None,
        *,
        key: str | bytes | None = None,
        headers: Headers = None,
        partition: int = -1,
        timestamp: int = 0,
    ) -> Delivery:
        """Like `publish`, for a value and a key that were serialized earlier."""
        send = self._intercept if interceptors.active else self._send
        return send(self._encoder.encoded, topic, data, key, pairs(headers), partition, timestamp)

    def flush(self, timeout: float | None = None) -> None:
        """Waits for the broker's answers. Raises if a message that this thread published failed."""
        self._client.flush(timeout)
        self._failures.raise_own()

    def close(self, timeout: float | None = None) -> None:
        """Flushes, and disconnects. Raises for every failure that has not been raised yet.

        What is unconfirmed after `timeout` seconds is given up, and counts as failed.
        """
        try:
            with suppress(DeliveryTimeout):
                self._client.flush(timeout)
        finally:
            self._client.close()
        self._failures.raise_all()

    def _intercept(
        self,
        encode: Encode,
        topic: str,
        value: Any,
        key: Any,
        headers: Pairs | None,
        partition: int,
        timestamp: int,
    ) -> Delivery:
        message = interceptors.Outgoing("kafka", topic, key, value, headers or [], on_delivery=[])
        encode = self._encoder.observed(encode, message)
        with interceptors.publishing(message):
            headers = message.headers
            return self._send(encode, topic, value, key, headers, partition, timestamp, message)

    def _send(
        self,
        encode: Encode,
        topic: str,
        value: Any,
        key: Any,
        headers: Pairs | None,
        partition: int,
        timestamp: int,
        observed: interceptors.Outgoing | None = None,
    ) -> Delivery:
        client, failures = self._client, self._failures
        receipt = hold_input(client, value) if trackers and not self._is_independent else None
        if (own := failures.thread.own) is None:
            own = failures.thread.own = {}
        delivery = Delivery(failures, own, receipt)
        try:
            if client.is_transactional:
                client.check_transaction(receipt)
            try:
                encoded = encode(topic, value, key, headers)
            except (Miss, RegistryUnavailable):
                encoded = None
            if encoded is None:
                call = partial(encode, topic, value, key, headers)
                encoded = self._registry.blocking(call, receipt)
            data, key, headers = encoded
            client.in_flight.add(delivery)
            report = (
                delivery._report if observed is None else partial(delivery._report_to, observed)
            )
            while not client.produce(topic, data, key, partition, report, timestamp, headers):
                client.poll(RECHECK)
                if receipt is not None:
                    receipt.keep_alive()
        except BaseException as error:
            client.in_flight.discard(delivery)
            if receipt is not None:
                receipt.raised(error, f"a message for topic {topic!r} was not published")
            raise
        if receipt is not None:
            receipt.is_sent = True
        if (now := monotonic()) > self._poll_at:
            self._poll_at = now + _POLL_INTERVAL
            client.poll(0)
        if own:
            failures.raise_abandoned(own)
        return delivery
