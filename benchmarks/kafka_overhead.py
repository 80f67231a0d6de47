"""What Kafka's adapters cost beside the bare client, and beside aiokafka. Needs an engine."""

import asyncio
import gc
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator
from itertools import islice
from typing import Any

import pyarrow
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from confluent_kafka import Consumer, Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import SerializationContext

from benchmarks.workloads import WORKLOADS
from benchmarks.workloads.values import VALUES
from tests.services.containers import Kafka
from wiretag import Avro, Deserializer, Registry, Serializer
from wiretag.adapters import kafka

ROUNDS = 3
MESSAGES, AT_ONCE, KEY = 30_000, 500, b"o-17"
TABLE_ROWS = 5000
ON_AIOKAFKA = 10_000  # Its turns would otherwise take most of the time.
ROWS = {
    "`publish`": ("publish", "bare_produce"),
    "a loop": ("loop", "bare_consume"),
    "`run`": ("run", "bare_consume"),
    "`arrow_batches`": ("arrow_batches", "bare_to_arrow"),
    "asyncio, `publish`": ("async_publish", "aiokafka_send"),
    "asyncio, a loop": ("async_loop", "aiokafka_loop"),
    "asyncio, `run`": ("async_run", "aiokafka_loop"),
}
"""Our method of `Rivals`, and the peer's."""


def report() -> None:
    with Kafka() as broker:
        print_ratios(broker)


def print_ratios(broker: Kafka) -> None:
    print("\n| Kafka | Workload | wiretag, µs | bare client | aiokafka and Confluent's serdes |")
    print("|---|---|--:|--:|--:|")
    for name in VALUES:
        best = Rivals(broker, name).best_turns()
        for work, (our_name, peer) in ROWS.items():
            ratio = f"{best[peer] / best[our_name]:.2f}"
            cells = f"{ratio} | " if peer.startswith("bare") else f" | {ratio}"
            print(f"| {work} | {name} | {best[our_name] * 1e6:.1f} | {cells} |", flush=True)


class Countdown:
    """A handler that checks the last value, and then calls `stop`."""

    def __init__(self, count: int, expected: object, stop: Callable[[], object]) -> None:
        self.left, self._expected, self._stop = count, expected, stop

    def handle(self, event: Any) -> None:
        self.left -= 1
        if not self.left:
            assert getattr(event, "value", event) == self._expected
            self._stop()

    async def handle_async(self, event: Any) -> None:
        self.left -= 1
        if not self.left:
            assert getattr(event, "value", event) == self._expected
            self._stop()


class Rivals:
    """Each method is one turn, on one workload. The consumers read topics that are filled once."""

    def __init__(self, broker: Kafka, workload: str) -> None:
        text, registry = (WORKLOADS / f"{workload}_v1.avsc").read_text(), Registry("memory://")
        client = SchemaRegistryClient.new_client({"url": "mock://"})
        self._value, self._bootstrap = VALUES[workload], broker.bootstrap
        self._config = {"bootstrap.servers": broker.bootstrap}
        self._serialize = Serializer(registry, Avro(text))
        self._deserialize = Deserializer(registry, Avro(text))
        self._their_serialize = AvroSerializer(client, text)
        self._their_deserialize = AvroDeserializer(client, text)
        self._ours, self._theirs, self._sink = (broker.create_topic() for _ in range(3))
        self.publish(self._ours)
        asyncio.run(self.aiokafka_send(self._theirs))

    def best_turns(self) -> dict[str, float]:
        names = list(dict.fromkeys(name for pair in ROWS.values() for name in pair))
        rounds = [[self.cpu_each(name) for name in names] for _ in range(ROUNDS)]
        return dict(zip(names, map(min, zip(*rounds, strict=True)), strict=True))

    def cpu_each(self, method: str) -> float:
        """Of the whole process, so that the client's own threads count."""
        gc.collect()  # Or a rival would pay for what the one before it left.
        start = time.process_time()
        if (coroutine := getattr(self, method)()) is not None:
            asyncio.run(coroutine)
        return (time.process_time() - start) / (ON_AIOKAFKA if "aiokafka" in method else MESSAGES)

    def publish(self, topic: str | None = None) -> None:
        topic, value = topic or self._sink, self._value
        with kafka.EventProducer(self._config, self._serialize) as producer:
            for _ in range(MESSAGES):
                producer.publish(topic, value, key=KEY)

    def bare_produce(self) -> None:
        """With no header, and no look at whether a message arrived."""
        topic, value, serialize = self._sink, self._value, self._serialize
        producer = Producer(self._config | {"enable.idempotence": True})
        context = SerializationContext(topic, "value")
        for _ in range(MESSAGES):
            producer.produce(topic, serialize(value, context), KEY)
            producer.poll(0)
        producer.flush()
        producer.close()

    def loop(self) -> None:
        with self._consumer(kafka.EventConsumer) as consumer:
            handle = self._countdown(consumer.stop).handle
            for event in consumer:
                handle(event)

    def run(self) -> None:
        with self._consumer(kafka.EventConsumer) as consumer:
            consumer.run(self._countdown(consumer.stop).handle)

    def bare_consume(self) -> None:
        """It looks at no key or header, and commits messages whether or not they were handled."""
        consumer, deserialize = Consumer(self._group()), self._deserialize
        consumer.subscribe([self._ours])
        countdown = self._countdown(consumer.close)
        handle = countdown.handle
        while countdown.left:
            for message in consumer.consume(AT_ONCE, 0.1):
                if message.error() is None:
                    handle(deserialize(message.value()))

    def arrow_batches(self) -> None:
        with self._consumer(kafka.EventConsumer) as consumer:
            batches = consumer.arrow_batches(TABLE_ROWS, linger=60)
            _count_rows(map(pyarrow.table, batches))

    def bare_to_arrow(self) -> None:
        """By way of dicts."""
        consumer, deserialize = Consumer(self._group()), self._deserialize
        consumer.subscribe([self._ours])
        schema = pyarrow.schema(deserialize.to_arrow([]))
        batches = iter(lambda: consumer.consume(TABLE_ROWS, 60), [])
        dicts = ([deserialize(message.value()) for message in batch] for batch in batches)
        _count_rows(pyarrow.Table.from_pylist(each, schema) for each in dicts)
        consumer.close()

    async def async_publish(self) -> None:
        async with kafka.AsyncEventProducer(self._config, self._serialize) as producer:
            await _in_lots(MESSAGES, lambda: producer.publish(self._sink, self._value, key=KEY))

    async def aiokafka_send(self, topic: str | None = None) -> None:
        topic = topic or self._sink
        context, serialize = SerializationContext(topic, "value"), self._their_serialize
        async with AIOKafkaProducer(
            bootstrap_servers=self._bootstrap, enable_idempotence=True
        ) as producer:
            await _in_lots(
                ON_AIOKAFKA,
                lambda: producer.send_and_wait(topic, serialize(self._value, context), KEY),
            )

    async def async_loop(self) -> None:
        async with self._consumer(kafka.AsyncEventConsumer) as consumer:
            handle = self._countdown(consumer.stop).handle_async
            async for event in consumer:
                await handle(event)

    async def async_run(self) -> None:
        async with self._consumer(kafka.AsyncEventConsumer) as consumer:
            await consumer.run(self._countdown(consumer.stop).handle_async)

    async def aiokafka_loop(self) -> None:
        context, deserialize = SerializationContext(self._theirs, "value"), self._their_deserialize
        countdown = Countdown(ON_AIOKAFKA, self._value, lambda: None)
        async with AIOKafkaConsumer(
            self._theirs,
            bootstrap_servers=self._bootstrap,
            group_id=uuid.uuid4().hex,
            auto_offset_reset="earliest",
            session_timeout_ms=45_000,  # As librdkafka's.
        ) as consumer:
            async for message in consumer:
                await countdown.handle_async(deserialize(message.value, context))
                if not countdown.left:
                    break

    def _group(self) -> dict[str, Any]:
        return self._config | {"group.id": uuid.uuid4().hex, "auto.offset.reset": "earliest"}

    def _consumer(self, kind: Any) -> Any:
        return kind(self._group(), self._deserialize, topics=[self._ours])

    def _countdown(self, stop: Callable[[], object]) -> Countdown:
        return Countdown(MESSAGES, self._value, stop)


def _count_rows(tables: Iterator[pyarrow.Table]) -> None:
    assert sum(map(len, islice(tables, MESSAGES // TABLE_ROWS))) == MESSAGES


async def _in_lots(count: int, publish: Callable[[], Awaitable[object]]) -> None:
    for _ in range(count // AT_ONCE):
        await asyncio.gather(*(publish() for _ in range(AT_ONCE)))
