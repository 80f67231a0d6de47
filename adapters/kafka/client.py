"""librdkafka's producer, with settings that lose nothing, made anew in a forked child."""

import atexit
from collections.abc import Callable, Mapping
from math import inf
from threading import Lock
from time import monotonic
from typing import Any
from weakref import WeakSet

from confluent_kafka import KafkaError, KafkaException, Message
from confluent_kafka.cimpl import Producer  # Not one that an instrumentor has put in its place.

from wiretag.adapters import forks
from wiretag.adapters.delivery.actions import RECHECK
from wiretag.adapters.delivery.errors import DeliveryTimeout, ProducerStopped, TransactionAborted
from wiretag.adapters.delivery.output import OutputTracker, Receipt, producer_name
from wiretag.adapters.headers import Pairs
from wiretag.adapters.kafka import errors
from wiretag.adapters.log import logger
from wiretag.serdes.errors import BrokerError, DeliveryError, EncodeError

SAFE = {"enable.idempotence": True, "acks": "all", "delivery.report.only.error": False}

Report = Callable[[KafkaError | None, Message], None]

# Naming what stays behind means that no security setting, present or future, is missed.
_NOT_SHARED = (
    *("auto.commit.", "auto.offset.", "check.crcs", "consume", "coordinator.", "enable.auto."),
    *("enable.partition.eof", "fetch.", "group.", "heartbeat.", "isolation.", "max.partition."),
    *("max.poll.", "offset.", "on_commit", "partition.assignment.", "queued.", "session."),
    *("default.topic.config", "max.in.flight", "on_delivery", "stat", "transaction"),
)
_LOGIN_RETRY = 5.0
_EXIT_TIMEOUT = 10.0
_clients: "WeakSet[ProducerClient]" = WeakSet()


def connection_settings(consumer_config: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a consumer's settings that a producer of its own should have too."""
    return {k: value for k, value in consumer_config.items() if not k.startswith(_NOT_SHARED)}


class ProducerClient:
    """The confluent-kafka `Producer` behind one of our producers. Threads may share one."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self.name = producer_name("Kafka")
        self.in_flight: set[object] = set()
        """Stands for each message until its delivery report has been dealt with."""
        self.is_transactional = bool(config.get("transactional.id"))
        self.transactions_of: OutputTracker | None = None
        """That of the consumer whose `run` has a transaction open."""
        self.has_transactions_ready = False
        self.on_delivery: Report | None = config.get("on_delivery")
        self._on_error: Callable[[KafkaError], object] | None = config.get("error_cb")
        self._config = {name: value for name, value in config.items() if name != "on_delivery"}
        if self.is_transactional:
            # Otherwise a restart of all brokers leaves the client waiting for ever for a group
            # coordinator that it has itself discarded (librdkafka 2.16).
            self._config.setdefault("metadata.recovery.strategy", "none")
        self._fatal: str | None = None
        self._refused_login: str | None = None
        self._retry_login_at = 0.0
        self._is_closed = False
        self._lock = Lock()
        self._producer: Producer | None = None
        try:
            self.connected()
        except (KafkaException, TypeError, ValueError) as error:
            raise BrokerError(f"the Kafka producer's settings are not valid: {error}") from error
        forks.watch(self)
        _clients.add(self)

    def connected(self) -> Producer:
        with self._lock:
            if self._is_closed:
                raise ProducerStopped("the Kafka producer is closed. Make a new one.")
            if self._producer is None:
                self._producer = Producer({**self._config, **SAFE, "error_cb": self._note_error})
            return self._producer

    def after_fork(self) -> None:
        forks.abandon(self._producer)
        self._producer = self._fatal = self._refused_login = self.transactions_of = None
        self._lock, self.in_flight, self.has_transactions_ready = Lock(), set(), False

    def produce(
        self,
        topic: str,
        data: bytes | None,
        key: Any,
        partition: int,
        report: Report,
        timestamp: int,
        headers: Pairs | None,
    ) -> bool:
        """Queues the message. False if the queue is full just now."""
        if (producer := self._producer) is None:
            producer = self.connected()
        if self._refused_login:
            self._refuse_for_a_while()
        try:
            if isinstance(key, str):
                key = key.encode(errors="surrogateescape")
            producer.produce(topic, data, key, partition, report, None, timestamp, headers)
        except BufferError:
            if len(producer):
                return False
            raise self.failure(topic, KafkaError(KafkaError.MSG_SIZE_TOO_LARGE)) from None
        except KafkaException as error:
            if error.args[0].code() == KafkaError._FATAL:
                raise ProducerStopped("the Kafka producer cannot go on. Make a new one.") from error
            raise self.failure(topic, error.args[0]) from error
        except (TypeError, ValueError, OverflowError) as error:
            advice = "keys and header values are text or bytes, unless key_serializer= is given"
            raise EncodeError(f"{error}; {advice}") from error
        return True

    def check_transaction(self, receipt: Receipt | None) -> None:
        """Any other message would be aborted along with some event, and never be sent again."""
        if not (receipt and self.transactions_of and receipt.causes.get(self.transactions_of)):
            raise BrokerError(
                "a producer with a transactional.id publishes only from a handler of "
                "consumer.run(exactly_once=producer). Use another producer for other messages."
            )

    def failure(self, topic: str | None, error: KafkaError, *messages: Message) -> DeliveryError:
        is_purged = error.code() in errors.PURGED
        stopped_by = self._fatal or (self._refused_login if is_purged else None)
        is_aborted = is_purged or error.code() == KafkaError._STATE
        if is_aborted and self.transactions_of and not stopped_by:
            return TransactionAborted("another message has failed in the same transaction")
        return errors.undelivered(topic, error, messages, stopped_by)

    def tell_user(self, error: KafkaError | None, message: Message) -> None:
        assert self.on_delivery is not None
        try:
            self.on_delivery(error, message)
        except Exception:  # It would be raised on whichever thread happened to poll.
            logger.exception("The on_delivery setting of %s raised", self.name)

    def collect(self) -> None:
        self.poll(0)

    def poll(self, seconds: float) -> None:
        if (producer := self._producer) is not None:
            self._serve(producer.poll, seconds)

    def flush(self, timeout: float | None) -> None:
        """Waits for the reports of what was queued before the call."""
        earlier, deadline = (
            self.in_flight.copy(),
            monotonic() + (inf if timeout is None else timeout),
        )
        # In short waits, so that signals are handled, and later messages need not be waited for.
        while (producer := self._producer) is not None and self._serve(producer.flush, RECHECK):
            if earlier.isdisjoint(self.in_flight):
                return
            if monotonic() > deadline:
                count = len(earlier & self.in_flight)
                raise DeliveryTimeout(
                    f"Kafka has not answered for {count} messages in {timeout:g} s. "
                    "They are still queued, and may yet arrive."
                )

    def close(self) -> None:
        """Gives up on whatever is still queued, which is then reported as failed."""
        with self._lock:
            self._is_closed, producer = True, self._producer
        if producer is not None:
            producer.purge()
            self._serve(producer.flush, 1)
        # Dropped instead of closed, since a consumer's thread may be polling it just now.
        self._producer = None

    def _serve(self, call: Callable[[float], int], seconds: float) -> int:
        while True:
            try:
                return call(seconds)
            except KafkaException as error:
                # A fatal error fails every queued message, so their reports tell of it.
                self._fatal = errors.explained(error.args[0])
                logger.error("A Kafka producer cannot go on: %s", error)

    def _note_error(self, error: KafkaError) -> None:
        if errors.is_refused_login(error) and (producer := self._producer) is not None:
            # Or each message would wait out message.timeout.ms, and then not say why.
            self._refused_login, self._retry_login_at = error.str(), monotonic() + _LOGIN_RETRY
            producer.purge(in_flight=False, blocking=False)
        if self._on_error is not None:
            try:
                self._on_error(error)
            except Exception:
                logger.exception("The error_cb setting of %s raised", self.name)

    def _refuse_for_a_while(self) -> None:
        if monotonic() < self._retry_login_at:
            raise ProducerStopped(f"Kafka refuses the producer's login: {self._refused_login}")
        self.poll(0)
        self._refused_login = None


@atexit.register
def _flush_at_exit() -> None:
    """A web worker's producer is rarely closed, and its last messages are still queued."""
    for client in list(_clients):
        try:
            client.flush(_EXIT_TIMEOUT)
        except DeliveryTimeout:
            count = len(client.in_flight)
            logger.error("Exiting with %d unconfirmed messages of %s", count, client.name)
