"""What only Kafka's consumers have: a group, offsets to seek to, and transactions."""

import asyncio
import os
import time
from datetime import UTC, datetime
from itertools import islice

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from tests.integration.streams import TICK, Stream, in_event_loop, numbers, soon
from tests.services.faulty import FaultyRegistry, forward, reply
from wiretag import BrokerError, Deserializer, Registry, RegistryUnavailable, Serializer
from wiretag.adapters import Retry
from wiretag.adapters.kafka import AsyncEventConsumer, AsyncEventProducer

BRIEF = {"max.poll.interval.ms": 1500, "session.timeout.ms": 1500, "heartbeat.interval.ms": 100}


def async_consumer(stream, config=(), **options):
    read = Deserializer(stream.registry, TICK)
    options = {"topics": [stream.topic], "idle_timeout": 0.5, **options}
    return AsyncEventConsumer(stream.group | dict(config), read, **options)


def test_a_back_off_longer_than_the_poll_interval_costs_no_place_in_the_group(kafka):
    stream, calls, revoked = Stream(kafka, 2), [], []

    def handle(event):
        calls.append(event.value["n"])
        if len(calls) == 1:
            raise ConnectionError

    with stream.consumer(BRIEF, on_revoke=lambda _, gone: revoked.append(gone)) as consumer:
        consumer.run(handle, retry=Retry(delay=4))
        assert revoked == []
    assert (calls, stream.committed()) == ([0, 0, 1], 2)


@in_event_loop
async def test_an_async_handler_may_outlast_the_poll_interval(kafka):
    stream, calls = Stream(kafka, 1), []

    async def handle(event):
        calls.append(event.value["n"])
        await asyncio.sleep(2.5)

    async with async_consumer(stream, BRIEF) as consumer:
        await consumer.run(handle)
    assert (calls, stream.committed()) == ([0], 1)


def test_rebalance_callbacks_may_seek(kafka):
    stream, calls = Stream(kafka, 5), []

    def on_assign(consumer, partitions):
        calls.append(("assign", partitions))
        consumer.seek(3, partition=0)

    def on_revoke(_, partitions):
        calls.append(("revoke", partitions))

    with stream.consumer(on_assign=on_assign, on_revoke=on_revoke) as consumer:
        assert numbers(consumer) == [3, 4]
    assert calls == [("assign", [(stream.topic, 0)]), ("revoke", [(stream.topic, 0)])]


def test_a_callbacks_error_ends_the_loop_and_skips_nothing(kafka):
    stream = Stream(kafka, 3)
    with stream.consumer(on_assign=lambda *_: 1 / 0) as consumer:
        with pytest.raises(ZeroDivisionError):
            list(consumer)
        assert numbers(consumer) == [0, 1, 2]


@in_event_loop
async def test_async_callbacks_and_an_async_loop(kafka):
    stream, calls = Stream(kafka, 3), []

    async def note(_, partitions):
        await asyncio.sleep(0.01)
        calls.append(partitions)

    async with async_consumer(stream, on_assign=note, on_revoke=note) as consumer:
        assert numbers([event async for event in consumer]) == [0, 1, 2]
    assert (calls, stream.committed()) == ([[(stream.topic, 0)]] * 2, 3)


def test_seek_replays_from_an_offset_or_a_time_and_commits_that(kafka):
    stream, now = Stream(kafka), int(time.time())
    with stream.producer() as producer:
        for n in range(6):
            producer.publish(stream.topic, {"n": n}, timestamp=(now + n) * 1000)
    with stream.consumer() as consumer:
        assert numbers(consumer) == list(range(6))
        for to, expected in [(4, [4, 5]), (datetime.fromtimestamp(now + 3, UTC), [3, 4, 5])]:
            consumer.seek(to, partition=0)
            assert numbers(consumer) == expected
        consumer.seek(7, partition=0)
        with pytest.raises(BrokerError, match="has 0 to 6"):
            list(consumer)
        with pytest.raises(ValueError, match="time zone"):
            consumer.seek(datetime(2030, 1, 1))
        consumer.seek("earliest")
        assert numbers(islice(consumer, 1)) == [0]
    assert stream.committed() == 0


def test_a_misspelt_dead_letter_topic_fails_before_any_event(kafka):
    stream = Stream(kafka, 1)
    with (
        stream.consumer(dead_letter="not a topic") as consumer,
        pytest.raises(BrokerError, match="dead_letter"),
    ):
        next(iter(consumer))


@pytest.mark.parametrize("room", [150, 0])
def test_a_message_near_the_size_limit_is_dead_lettered(kafka, room):
    limit = 20_000
    stream, dead = Stream(kafka), kafka.create_topic(config={"max.message.bytes": str(limit)})
    body = b"\xee" + os.urandom(limit - 80 - room)  # It cannot be compressed.
    with Producer(stream.config) as raw:
        raw.produce(stream.topic, body)
    stream.fill([1])
    with stream.consumer(dead_letter=dead) as consumer:
        assert numbers(consumer) == [1]
    with Consumer(stream.group) as client:
        client.assign([TopicPartition(dead, 0, 0)])
        letter = client.poll(30)
    assert letter.value() == body
    assert ("wiretag-dead-topic" in dict(letter.headers() or ())) == bool(room)


def dead_numbers(source, dead):
    dead.registry = source.registry
    return dead.rest()


def failing_relay(producer, sink):
    """Event 2 fails once and event 4 always, each after publishing."""
    failures = {2: 1, 4: 99}

    def relay(event):
        outcome = producer.forward(sink.topic, event)
        if failures.get(n := event.value["n"]):
            failures[n] -= 1
            return outcome, ConnectionError()
        return outcome, None

    return relay


@pytest.mark.parametrize("workers", [1, 3])
def test_exactly_once_shows_no_output_of_a_failed_attempt(kafka, workers):
    source, sink, dead = Stream(kafka, 8, partitions=2), Stream(kafka), Stream(kafka)

    def handle(event):
        if error := relay(event)[1]:
            raise error

    with (
        sink.producer({"transactional.id": sink.topic}) as producer,
        source.consumer(dead_letter=dead.topic) as consumer,
    ):
        relay = failing_relay(producer, sink)
        consumer.run(handle, retry=Retry(delay=0.01), workers=workers, exactly_once=producer)
        with pytest.raises(BrokerError, match="only from a handler"):
            producer.publish(sink.topic, {"n": 9})
    assert (sorted(sink.rest()), dead_numbers(source, dead)) == ([0, 1, 2, 3, 5, 6, 7], [4])
    assert source.committed() == 8


@in_event_loop
async def test_exactly_once_on_asyncio(kafka):
    source, sink, dead = Stream(kafka, 8, partitions=2), Stream(kafka), Stream(kafka)

    async def handle(event):
        call, error = relay(event)
        await call
        if error:
            raise error

    config = sink.config | {"transactional.id": sink.topic}
    async with (
        AsyncEventProducer(config, Serializer(sink.registry, TICK)) as producer,
        async_consumer(source, dead_letter=dead.topic) as consumer,
    ):
        relay = failing_relay(producer, sink)
        await consumer.run(handle, retry=Retry(delay=0.01), workers=3, exactly_once=producer)
    assert (sorted(sink.rest()), dead_numbers(source, dead)) == ([0, 1, 2, 3, 5, 6, 7], [4])
    assert source.committed() == 8


def test_exactly_once_dead_letters_an_event_whose_output_the_broker_refuses(kafka):
    source, sink, dead = Stream(kafka, 4), Stream(kafka), Stream(kafka)
    refusing = kafka.create_topic(config={"max.message.bytes": "100"})  # Room for markers only.

    def handle(event):
        producer.forward(refusing if event.value["n"] == 1 else sink.topic, event)

    with (
        sink.producer({"transactional.id": sink.topic}) as producer,
        source.consumer(dead_letter=dead.topic) as consumer,
    ):
        consumer.run(handle, retry=Retry(delay=0.01), exactly_once=producer)
    assert (sink.rest(), dead_numbers(source, dead), source.committed()) == ([0, 2, 3], [1], 4)


def test_a_fenced_producer_ends_run(kafka):
    source, sink = Stream(kafka, 1), Stream(kafka)
    config = {"transactional.id": sink.topic}

    def handle(event):
        producer.forward(sink.topic, event).result()
        Producer(sink.config | config).init_transactions(30)

    producer, consumer = sink.producer(config), source.consumer()
    with pytest.raises(BrokerError, match=r"fenced.*transaction\.timeout\.ms"), producer, consumer:
        consumer.run(handle, exactly_once=producer)
    assert (sink.rest(), source.committed()) == ([], 0)


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("is_transactional", [False, True])
def test_a_refused_batch_dead_letters_only_its_bad_event(kafka, workers, is_transactional):
    source, sink, dead = Stream(kafka, 12), Stream(kafka), Stream(kafka)
    sink.topic = kafka.create_topic(config={"max.message.bytes": "2000"})
    config = {"linger.ms": 30} | ({"transactional.id": sink.topic} if is_transactional else {})

    def handle(event):
        producer.forward(sink.topic, event, key="k" * (3000 if event.value["n"] == 5 else 1))

    with sink.producer(config) as producer, source.consumer(dead_letter=dead.topic) as consumer:
        once = producer if is_transactional else None
        consumer.run(handle, retry=Retry(attempts=1), workers=workers, exactly_once=once)
    with dead.consumer(deserializer=Deserializer(source.registry, TICK)) as consumer:
        [letter] = consumer
    assert set(sink.rest()) == set(range(12)) - {5}
    assert b"too large" in dict(letter.message.headers())["wiretag-dead-reason"]


@pytest.mark.parametrize("on_error", ["raise", "ignore", "reject"])
def test_exactly_once_waits_out_a_registry_outage_between_transactions(kafka, on_error):
    source, sink, dead, outcomes = Stream(kafka, 2), Stream(kafka), Stream(kafka), []

    def handle(event):
        if len(outcomes) == 2:
            faulty.always = forward
        try:
            producer.forward(sink.topic, event)
        except RegistryUnavailable as error:
            outcomes.append(error)
            if on_error == "raise":
                raise
            if on_error == "reject":
                consumer.reject(event, error)

    with FaultyRegistry() as faulty:
        faulty.always, sink.registry = reply(502), Registry(faulty.url, timeout=0.2)
        with (
            sink.producer({"transactional.id": sink.topic}) as producer,
            source.consumer(dead_letter=dead.topic) as consumer,
        ):
            consumer.run(handle, retry=Retry(attempts=1), exactly_once=producer)
        assert (sink.rest(), dead_numbers(source, dead), len(outcomes)) == ([0, 1], [], 2)


@in_event_loop
async def test_a_failure_that_the_consumer_dealt_with_is_not_raised_again_on_closing(kafka):
    source, dead, tasks = Stream(kafka, 1), Stream(kafka), []
    refusing = kafka.create_topic(config={"max.message.bytes": "10"})

    async with (
        AsyncEventProducer(source.config, Serializer(source.registry, TICK)) as producer,
        async_consumer(source, dead_letter=dead.topic) as consumer,
    ):
        await consumer.run(
            lambda event: tasks.append(asyncio.create_task(producer.forward(refusing, event))),
            retry=Retry(attempts=1),
        )
    assert dead_numbers(source, dead) == [0]
    assert all(task.exception() for task in tasks)


@in_event_loop
async def test_status_names_a_topic_that_does_not_exist(kafka):
    async with async_consumer(Stream(kafka), topics=["misspelt"], idle_timeout=None) as consumer:
        running = asyncio.create_task(consumer.run(print))
        await soon(lambda: "misspelt" in (consumer.status().waiting_for or ""))
        consumer.stop()
        await running
