"""The adapters on real brokers, beside the clients that they replace. Needs a container engine."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import aio_pika
from confluent_kafka import DeserializingConsumer, SerializingProducer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer

from benchmarks.kafka_overhead import Countdown
from benchmarks.workloads import WORKLOADS
from benchmarks.workloads.values import ORDER
from tests.services.containers import Kafka, RabbitMQ
from wiretag import Avro, Deserializer, Registry, Serializer
from wiretag.adapters import kafka, rabbitmq

ROUNDS = 3
ON_KAFKA, ON_RABBITMQ, AT_ONCE = 30_000, 4_000, 100
TEXT = (WORKLOADS / "order_v1.avsc").read_text()

registry = Registry("memory://")
serialize, deserialize = Serializer(registry, Avro(TEXT)), Deserializer(registry, Avro(TEXT))


def report() -> None:
    print("\n| Real broker, order | wiretag, µs | Peer | Its CPU time |\n|---|--:|---|--:|")
    for service, rivals, peer in [
        (Kafka, (_our_kafka, _confluents_kafka), "Confluent's client and serdes"),
        (RabbitMQ, (_on_rabbitmq(_our_rabbitmq), _on_rabbitmq(_bare_aio_pika)), "aio-pika, bytes"),
    ]:
        with service() as broker:
            rounds = [[rival(broker) for rival in rivals] for _ in range(ROUNDS)]
        for step, work in enumerate(["produce", "consume in a loop", "consume with `run`"]):
            ours = min(each[0][step] for each in rounds)
            theirs = min(each[1][min(step, 1)] for each in rounds)
            print(
                f"| {service.__name__}, {work} | {ours * 1e6:.1f} | {peer} | {theirs / ours:.2f} |"
            )


def _cpu_each(count: int, work: Callable[[], object]) -> float:
    """Of the whole process, so that the client's own threads count."""
    start = time.process_time()
    work()
    return (time.process_time() - start) / count


def _drain(values: Iterator[Any]) -> None:
    assert sum(value == ORDER for value in islice(values, ON_KAFKA - 1, ON_KAFKA)) == 1


def _our_kafka(broker: Kafka) -> list[float]:
    config, topic = {"bootstrap.servers": broker.bootstrap}, broker.create_topic()

    def produce() -> None:
        with kafka.EventProducer(config, serialize) as producer:
            for _ in range(ON_KAFKA):
                producer.publish(topic, ORDER, key="o-17")

    def consume(*, is_loop: bool) -> None:
        group = config | {"group.id": f"{topic}-{is_loop}"}
        with kafka.EventConsumer(group, deserialize, topics=[topic]) as consumer:
            handle = Countdown(ON_KAFKA, ORDER, consumer.stop).handle
            if not is_loop:
                consumer.run(handle)
            for event in consumer if is_loop else ():
                handle(event)

    steps = produce, partial(consume, is_loop=True), partial(consume, is_loop=False)
    return [_cpu_each(ON_KAFKA, step) for step in steps]


def _confluents_kafka(broker: Kafka) -> tuple[float, float]:
    config, topic = {"bootstrap.servers": broker.bootstrap}, broker.create_topic()
    client = SchemaRegistryClient.new_client({"url": "mock://"})

    def produce() -> None:
        own = {"value.serializer": AvroSerializer(client, TEXT), "enable.idempotence": True}
        producer = SerializingProducer(config | own)
        for _ in range(ON_KAFKA):
            producer.produce(topic, "o-17", ORDER)
            producer.poll(0)
        producer.flush()
        producer.close()

    def consume() -> None:
        own = {
            "value.deserializer": AvroDeserializer(client, TEXT),
            "auto.offset.reset": "earliest",
        }
        consumer = DeserializingConsumer(config | own | {"group.id": topic})
        consumer.subscribe([topic])
        _drain(message.value() for message in iter(consumer.poll, None))
        consumer.close()

    return _cpu_each(ON_KAFKA, produce), _cpu_each(ON_KAFKA, consume)


Steps = tuple[Callable[[], Awaitable[object]], ...]
"""The first fills the queue, and each of the others empties it."""


def _on_rabbitmq(steps: Callable[[Any, Any], Steps]) -> Callable[[RabbitMQ], list[float]]:
    async def run(broker: RabbitMQ) -> list[float]:
        async with await aio_pika.connect_robust(broker.url) as connection:
            channel = await connection.channel(publisher_confirms=True, on_return_raises=True)
            await channel.set_qos(prefetch_count=200)
            queue = await channel.declare_queue(uuid.uuid4().hex, durable=True)
            times, (produce, *consumers) = [], steps(channel, queue)
            for step in produce, *consumers:
                if len(times) > 1:
                    await produce()
                start = time.process_time()
                await step()
                times.append((time.process_time() - start) / ON_RABBITMQ)
            return times

    return lambda broker: asyncio.run(run(broker))


async def _in_lots(publish: Callable[[], Awaitable[object]]) -> None:
    for _ in range(ON_RABBITMQ // AT_ONCE):
        await asyncio.gather(*(publish() for _ in range(AT_ONCE)))


def _our_rabbitmq(channel: Any, queue: Any) -> Steps:
    async def produce() -> None:
        async with rabbitmq.EventProducer(channel.default_exchange, serialize) as producer:
            await _in_lots(lambda: producer.publish(queue.name, ORDER))

    async def loop() -> None:
        async with rabbitmq.EventConsumer(queue, deserialize) as consumer:
            handle = Countdown(ON_RABBITMQ, ORDER, consumer.stop).handle_async
            async for event in consumer:
                await handle(event)

    async def run() -> None:
        async with rabbitmq.EventConsumer(queue, deserialize) as consumer:
            await consumer.run(Countdown(ON_RABBITMQ, ORDER, consumer.stop).handle_async)

    return produce, loop, run


def _bare_aio_pika(channel: Any, queue: Any) -> Steps:
    body = serialize(ORDER)

    def publish() -> Awaitable[object]:
        message = aio_pika.Message(
            body, content_type="application/avro", type="Order", delivery_mode=2
        )
        return channel.default_exchange.publish(message, queue.name, mandatory=True)

    async def consume() -> None:
        left = ON_RABBITMQ
        async with queue.iterator() as messages:
            async for message in messages:
                await message.ack()
                if not (left := left - 1):
                    break

    return lambda: _in_lots(publish), consume
