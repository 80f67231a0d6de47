"""Publishing to Kafka from an event loop: `publish` returns once the broker has the message."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from threading import Thread
from typing import Any, Generic, Self
from weakref import ref

from confluent_kafka import KafkaError, Message

from wiretag.adapters import forks
from wiretag.adapters.delivery import interceptors
from wiretag.adapters.delivery.actions import RECHECK, TICK
from wiretag.adapters.delivery.errors import DeliveryTimeout, as_failure
from wiretag.adapters.delivery.output import Receipt, hold_input, is_unretrieved, trackers
from wiretag.adapters.delivery.registry_waits import RegistryWaits
from wiretag.adapters.delivery.unawaited import must_be_awaited
from wiretag.adapters.headers import Pairs, pairs
from wiretag.adapters.kafka.client import ProducerClient
from wiretag.adapters.kafka.deliveries import Position, combined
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
from wiretag.serdes.errors import DeliveryError, RegistryUnavailable, Undelivered
from wiretag.serdes.event import Event
from wiretag.serdes.type_variables import T, Value

_Outcome = asyncio.Future[Position]
_FailedTasks = dict[asyncio.Task[Any], tuple[DeliveryError, Receipt | None]]
_UNOBSERVED = nullcontext()


class AsyncEventProducer(Generic[T]):
    """`EventProducer`, for asyncio. Tasks may share one, and messages go out in call order."""

    def __init__(
        self,
        config: Mapping[str, Any],
        serializer: Serializers[T] | None = None,
        *,
        key_serializer: KeySerializers = None,
        independent: bool = False,
    ) -> None:
        self._encoder = KafkaEncoder(serializer, key_serializer)
        self._write: Encode = self._encoder.value  # Bound once, not for every message.
        self._client = ProducerClient(config)
        self._registry = RegistryWaits()
        self._is_independent = independent
        self._is_closed = False
        self.after_fork()
        forks.watch(self)

    def after_fork(self) -> None:
        self._poller: Thread | None = None
        self._turn, self._waiting = asyncio.Lock(), 0
        self._unanswered: set[_Outcome] = set()
        self._reports: deque[tuple[_Outcome, Receipt | None, Position | DeliveryError]] = deque()
        self._is_scheduled = False
        self._failed_tasks: _FailedTasks = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            await self.close()
        except DeliveryError as failure:
            if error is None:
                raise
            logger.error("%s", failure)

    @must_be_awaited
    async def publish(
        self,
        topic: str,
        value: Value[T],
        *,
        key: Any = None,
        headers: Headers = None,
        partition: int = -1,
        timestamp: int = 0,
    ) -> Position:
        """Waits for the broker's confirmation. Raises `DeliveryError` for this message alone."""
        given = None if headers is None else pairs(headers)
        publish = _Publish(self, self._write, topic, value, key, given, partition, timestamp)
        return await self._send(publish)

    @must_be_awaited
    async def forward(
        self,
        topic: str,
        event: Event,
        *,
        key: Any = ITS_OWN,
        headers: Headers = None,
        keep_headers: bool = True,
        partition: int = -1,
        timestamp: int = 0,
    ) -> Position:
        """Like `publish`, keeping the event's key, its headers and all its reader could not see."""
        key, kept = self._encoder.key_and_headers(topic, event, key, headers, keep_headers)
        publish = _Publish(self, self._encoder.event, topic, event, key, kept, partition, timestamp)
        return await self._send(publish)

    @must_be_awaited
    async def publish_encoded(
        self,
        topic: str,
        data: bytes | None,
        *,
        key: str | bytes | None = None,
        headers: Headers = None,
        partition: int = -1,
        timestamp: int = 0,
    ) -> Position:
        """Like `publish`, for a value and a key that were serialized earlier."""
        encode, given = self._encoder.encoded, pairs(headers)
        publish = _Publish(self, encode, topic, data, key, given, partition, timestamp)
        return await self._send(publish)

    async def flush(self, timeout: float | None = None) -> None:
        """Waits for other tasks' publishes. Raises for those that failed in unawaited tasks."""
        await asyncio.sleep(0)  # A task that was just created has yet to begin.
        if self._unanswered and (await asyncio.wait(self._unanswered, timeout=timeout))[1]:
            raise DeliveryTimeout(
                f"Kafka has not answered for every message in {timeout:g} s. "
                "They are still queued, and may yet arrive."
            )
        await asyncio.sleep(0)  # For `gather` and task groups to look at their tasks.
        faults = [failure for failure, _ in self._unreported().values()]
        self._failed_tasks = {}
        if faults:
            lost = (m for each in faults if isinstance(each, Undelivered) for m in each.messages)
            raise combined(faults, lost)

    async def close(self, timeout: float | None = None) -> None:
        """Flushes, and disconnects. What is unconfirmed after `timeout` seconds fails."""
        try:
            with suppress(DeliveryTimeout):
                await self.flush(timeout)
        finally:
            self._is_closed = True
            await asyncio.to_thread(self._client.close)
        with suppress(DeliveryTimeout):  # A publish that still waits for the registry fails later.
            await self.flush(TICK)

    async def _send(self, publish: "_Publish") -> Position:
        client, outcome, is_sent = self._client, publish.outcome, False
        if trackers and not self._is_independent:
            publish.receipt = hold_input(client, publish.value)
        receipt = publish.receipt
        self._unanswered.add(outcome)
        try:
            with self._observed(publish) if interceptors.active else _UNOBSERVED:
                if client.is_transactional:
                    client.check_transaction(receipt)
                self._poller = self._poller or _start_polling(self)
                if self._waiting or not publish.produce_at_once():
                    await self._in_turn(publish.produce, receipt)
                is_sent = True
                if receipt is not None:
                    receipt.is_sent = True
                return await outcome
        except BaseException as error:
            if not is_sent:
                client.in_flight.discard(outcome)
                outcome.cancel()
            if not is_sent or not outcome.cancelled():  # Or else its report will settle it.
                self._raised(error, publish.topic, receipt)
            raise
        finally:
            self._unanswered.discard(outcome)

    def _observed(self, publish: "_Publish") -> AbstractContextManager[None]:
        headers = publish.headers = publish.headers or []
        message = interceptors.Outgoing("kafka", publish.topic, publish.key, publish.value, headers)
        publish.encode = self._encoder.observed(publish.encode, message)
        return interceptors.publishing(message)

    async def _in_turn(self, produce: Callable[[], bool], receipt: Receipt | None) -> None:
        """Waits for the registry or for room in the queue, and lets no later call overtake."""
        self._waiting += 1
        try:
            async with self._turn:
                while not await self._registry.awaited(produce, receipt):
                    await asyncio.sleep(RECHECK)
        finally:
            self._waiting -= 1

    def _raised(self, error: BaseException, topic: str, receipt: Receipt | None) -> None:
        failure = as_failure(error, f"a message for topic {topic!r} was not published")
        if receipt is not None:
            receipt.raised_in_task(failure)
        if isinstance(error, Exception) and (task := asyncio.current_task()) is not None:
            self._failed_tasks[task] = failure, receipt
            if len(self._failed_tasks).bit_count() == 1:
                self._failed_tasks = self._unreported() | {task: (failure, receipt)}

    def _unreported(self) -> _FailedTasks:
        """Those that nobody has awaited, and that no consumer has dealt with."""
        return {
            task: (failure, receipt)
            for task, (failure, receipt) in self._failed_tasks.items()
            if task.done() and is_unretrieved(task) and not (receipt and receipt.is_taken_over)
        }

    def _report(
        self, outcome: _Outcome, receipt: Receipt | None, error: KafkaError | None, message: Message
    ) -> None:
        """On whichever thread polls."""
        client = self._client
        if error is None:
            self._reports.append((outcome, receipt, Position.of(message)))
        else:
            self._reports.append(
                (outcome, receipt, client.failure(message.topic(), error, message))
            )
        client.in_flight.discard(outcome)
        if receipt is not None and error is None:
            receipt.withdraw()
        if not self._is_scheduled:
            self._is_scheduled = True
            try:
                outcome.get_loop().call_soon_threadsafe(self._answer)
            except RuntimeError:  # The loop is closed, so its tasks were cancelled.
                self._answer()
        if client.on_delivery is not None:
            client.tell_user(error, message)

    def _answer(self) -> None:
        self._is_scheduled = False
        while self._reports:
            outcome, receipt, result = self._reports.popleft()
            if isinstance(result, Position):
                if not outcome.done():
                    outcome.set_result(result)
            elif not outcome.done():
                outcome.set_exception(result)
            else:
                logger.error("%s", result)
                if receipt is not None:
                    receipt.was_passed_on = True
                    receipt.fail(result)


@dataclass(slots=True, eq=False)
class _Publish:
    """One message on its way. It is one object, since the collector scans all that a task holds."""

    producer: AsyncEventProducer[Any]
    encode: Encode
    topic: str
    value: Any
    key: Any
    headers: Pairs | None
    partition: int
    timestamp: int
    receipt: Receipt | None = None
    outcome: _Outcome = field(default_factory=asyncio.Future)

    def __call__(self, error: KafkaError | None, message: Message) -> None:
        """Takes the delivery report."""
        self.producer._report(self.outcome, self.receipt, error, message)

    def produce(self) -> bool:
        """False if the client's queue is full."""
        data, key, headers = self.encode(self.topic, self.value, self.key, self.headers)
        client = self.producer._client
        client.in_flight.add(self.outcome)
        return client.produce(self.topic, data, key, self.partition, self, self.timestamp, headers)

    def produce_at_once(self) -> bool:
        """Also false if it needs the registry."""
        try:
            return self.produce()
        except (Miss, RegistryUnavailable):
            return False


def _start_polling(producer: AsyncEventProducer) -> Thread:
    client, owner = producer._client, ref(producer)

    def poll() -> None:
        while not getattr(owner(), "_is_closed", True):
            client.poll(TICK)

    thread = Thread(target=poll, name="wiretag-kafka-reports", daemon=True)
    thread.start()
    return thread
