"""Who is told what about a message, on the blocking and on the asyncio producer."""

import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integration.streams import NOTED, TICK, Stream, in_event_loop
from wiretag import (
    Avro,
    BrokerError,
    DeliveryError,
    Deserializer,
    EncodeError,
    Registry,
    Serializer,
)
from wiretag.adapters.kafka import AsyncEventProducer, EventConsumer, EventProducer

NO_SUCH_PARTITION = 99
SILENT = {"test.mock.num.brokers": 1, "test.mock.broker.rtt": 60_000, "log_level": 0}


def test_a_delivery_tells_of_its_own_message_alone(kafka):
    stream, reports = Stream(kafka, partitions=2), []
    with stream.producer(
        {"on_delivery": lambda error, _: reports.append(error is None)}
    ) as producer:
        lost = producer.publish(stream.topic, {"n": 0}, partition=NO_SUCH_PARTITION)
        kept = [producer.publish(stream.topic, {"n": n}, partition=1) for n in (1, 2)]
        assert [each.result() for each in kept] == [(stream.topic, 1, 0), (stream.topic, 1, 1)]
        assert kept[1].result().offset == 1
        with pytest.raises(DeliveryError, match="partition") as caught:
            lost.result()
    assert not caught.value.retriable
    assert "again" not in str(caught.value)
    assert sorted(reports) == [False, True, True]


def test_flush_raises_to_the_thread_whose_message_failed(kafka):
    published, has_flushed = threading.Barrier(2, timeout=30), threading.Event()

    def request(partition):
        delivery = producer.publish(stream.topic, {"n": 0}, partition=partition)
        published.wait()
        if partition == NO_SUCH_PARTITION:
            has_flushed.wait(30)
        producer.flush()
        has_flushed.set()
        return delivery.result(0).offset

    stream = Stream(kafka)
    with stream.producer() as producer, ThreadPoolExecutor(2) as pool:
        lost, kept = (pool.submit(request, each) for each in (NO_SUCH_PARTITION, 0))
        assert isinstance(lost.exception(), DeliveryError)
        assert kept.result() == 0


def test_deadlines_end_the_wait_for_a_silent_broker():
    producer = EventProducer(SILENT, Serializer(Registry("memory://"), TICK))
    delivery = producer.publish("t", {"n": 0}, key="unsent")
    for wait in delivery.result, producer.flush:
        with pytest.raises(TimeoutError, match="may yet arrive"):
            wait(timeout=0.05)
    with pytest.raises(DeliveryError) as caught:
        producer.close(timeout=0.05)
    assert [each.key() for each in caught.value.messages] == [b"unsent"]


FORKING = """
import os, sys
from tests.integration.streams import TICK
from wiretag import Registry, Serializer
from wiretag.adapters.kafka import EventProducer

_, servers, topic = sys.argv
config = {"bootstrap.servers": servers, "linger.ms": 200}
producer = EventProducer(config, Serializer(Registry("memory://"), TICK))
producer.publish(topic, {"n": 0}).result()
producer.publish(topic, {"n": 1})
if child := os.fork():
    assert os.waitpid(child, 0)[1] == 0
producer.publish(topic, {"n": 3 if child else 2})
"""


def test_a_forked_child_publishes_and_neither_process_loses_its_last_message_on_exit(kafka):
    stream = Stream(kafka, 1)
    subprocess.run([sys.executable, "-c", FORKING, kafka.bootstrap, stream.topic], check=True)
    assert sorted(stream.rest()) == [0, 0, 1, 2, 3]


def test_each_topic_has_its_own_serde(kafka):
    ticks, words = Stream(kafka), Stream(kafka)
    schemas = {ticks.topic: TICK, f"^{words.topic[:-1]}.": Avro("string")}
    writers = {topic: Serializer(ticks.registry, each) for topic, each in schemas.items()}
    readers = {topic: Deserializer(ticks.registry, each) for topic, each in schemas.items()}
    with EventProducer(ticks.config, writers) as producer:
        producer.publish(ticks.topic, {"n": 1})
        producer.publish(words.topic, "one")
        with pytest.raises(BrokerError, match="no serializer for topic 'other'"):
            producer.publish("other", "one")
    options = {"topics": [ticks.topic, words.topic], "idle_timeout": 1}
    with EventConsumer(ticks.group, readers, **options) as consumer:
        values = {event.message.topic(): event.value for event in consumer}
    assert values == {ticks.topic: {"n": 1}, words.topic: "one"}
    with pytest.raises(BrokerError, match="no deserializer for topic 'other'"):
        EventConsumer(ticks.group, readers, topics=["other"])


def test_encoded_bytes_go_out_as_they_are(kafka):
    stream = Stream(kafka)
    data = Serializer(stream.registry, NOTED)({"n": 1, "note": "kept"})
    with EventProducer(stream.config) as producer:
        producer.publish_encoded(stream.topic, memoryview(data), key="k")
        with pytest.raises(EncodeError, match="takes bytes"):
            producer.publish_encoded(stream.topic, {"n": 1})
    with stream.consumer() as consumer:
        assert [(event.key, event.message.value()) for event in consumer] == [("k", data)]


@in_event_loop
async def test_tasks_share_a_producer_and_their_messages_keep_the_order_of_the_calls(kafka):
    stream = Stream(kafka)
    config = stream.config | {"queue.buffering.max.messages": 10}
    async with AsyncEventProducer(config, Serializer(stream.registry, TICK)) as producer:
        calls = [producer.publish(stream.topic, {"n": n}) for n in range(100)]
        calls.append(producer.publish(stream.topic, {"n": -1}, partition=NO_SUCH_PARTITION))
        *positions, failure = await asyncio.gather(*calls, return_exceptions=True)
    assert [each.offset for each in positions] == stream.rest() == list(range(100))
    assert isinstance(failure, DeliveryError)


@in_event_loop
async def test_closing_raises_for_a_task_that_nobody_awaited(kafka):
    stream = Stream(kafka)
    producer = AsyncEventProducer(stream.config, Serializer(stream.registry, TICK))
    call = producer.publish(stream.topic, {"n": 0}, key="lost", partition=NO_SUCH_PARTITION)
    task = asyncio.create_task(call)
    with pytest.raises(DeliveryError) as caught:
        await producer.close()
    assert [each.key() for each in caught.value.messages] == [b"lost"]
    assert isinstance(task.exception(), DeliveryError)


@in_event_loop
async def test_an_async_deadline_ends_the_wait_for_a_silent_broker():
    producer = AsyncEventProducer(SILENT, Serializer(Registry("memory://"), TICK))
    task = asyncio.create_task(producer.publish("t", {"n": 0}))
    with pytest.raises(TimeoutError):
        await producer.flush(timeout=0.2)
    with pytest.raises(DeliveryError):
        await producer.close(timeout=0.05)
    assert isinstance(task.exception(), DeliveryError)
