import asyncio
import ctypes
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import islice
from unittest.mock import ANY

import pytest
from confluent_kafka import (
    Consumer,
    DeserializingConsumer,
    Producer,
    SerializingProducer,
    TopicPartition,
    cimpl,
)

from tests.integration.streams import NOTED, TICK, Stream, eventually, in_event_loop, numbers
from tests.services.containers import LockedKafka
from tests.services.faulty import FaultyRegistry, hang
from wiretag import AsyncDeserializer, AsyncSerializer, Deserializer, Registry, Serializer
from wiretag.adapters.kafka import EventConsumer, EventProducer
from wiretag.serdes.errors import (
    BrokerError,
    DecodeError,
    DeliveryError,
    EncodeError,
    RegistryUnavailable,
)

NO_SUCH_PARTITION = 99
FINGERPRINT = "wiretag-schema", ANY


def test_keys_headers_and_tombstones(kafka):
    stream = Stream(kafka)
    headers = {"trace": "t-1", "__value_schema_id": b"stale"}
    with stream.producer() as producer:
        producer.publish(stream.topic, {"n": 1}, key="ö-17", headers=headers, timestamp=2**40)
        producer.publish(stream.topic, None, key=b"\xff\x00")
        producer.publish(stream.topic, {"n": 3})
    with stream.consumer() as consumer:
        first, tombstone, keyless = consumer
    assert (first.value, first.key, first.name) == ({"n": 1}, "ö-17", "Tick")
    assert first.message.headers() == [("trace", b"t-1"), FINGERPRINT]
    assert first.message.timestamp()[1] == 2**40
    assert len(headers) == 2
    assert (tombstone.value, tombstone.message.key()) == (None, b"\xff\x00")
    assert keyless.key is None
    assert stream.committed() == 3

    copy = Stream(kafka)
    with copy.producer() as producer:
        producer.publish(copy.topic, None, key=tombstone.key)
    with copy.consumer() as consumer:
        assert next(iter(consumer)).message.key() == b"\xff\x00"


def test_our_classes_plug_into_confluents_clients_and_agree_with_ours(kafka):
    stream = Stream(kafka)
    write, read = Serializer(stream.registry, TICK), Deserializer(stream.registry, TICK)
    theirs = SerializingProducer(
        stream.config | {"key.serializer": write, "value.serializer": write}
    )
    theirs.produce(stream.topic, key={"n": 1}, value={"n": 2})
    theirs.produce(stream.topic, key={"n": 3}, value=None)
    assert theirs.flush(30) == 0
    with stream.producer(key_serializer=write) as ours:
        ours.publish(stream.topic, {"n": 5}, key={"n": 4})
    expected = [({"n": 1}, {"n": 2}), ({"n": 3}, None), ({"n": 4}, {"n": 5})]

    plugged = {"key.deserializer": read, "value.deserializer": read}
    client = DeserializingConsumer(stream.group | plugged | {"group.id": f"{stream.topic}-2"})
    client.assign([TopicPartition(stream.topic, 0, 0)])
    assert [(m.key(), m.value()) for m in (client.poll(30) for _ in expected)] == expected
    client.close()
    with stream.consumer(key_deserializer=read) as consumer:
        assert [(event.key, event.value) for event in consumer] == expected
    assert sorted(stream.registry.subjects()) == [f"{stream.topic}-key", f"{stream.topic}-value"]


def test_break_leaves_the_event_in_hand_undone_whatever_the_settings(kafka):
    stream = Stream(kafka, 5)
    unsafe = {"enable.auto.offset.store": True, "enable.auto.commit": False}
    with stream.consumer(unsafe) as consumer:
        assert numbers(islice(consumer, 2)) == [0, 1]
        assert numbers(islice(consumer, 2)) == [1, 2]
    assert stream.rest() == [2, 3, 4]


def test_an_exception_leaves_the_event_undone_and_done_finishes_it(kafka):
    stream = Stream(kafka, 5)

    def run():
        with stream.consumer() as consumer:
            for event in consumer:
                1 / (event.value["n"] - 2)

    with pytest.raises(ZeroDivisionError):
        run()
    assert stream.committed() == 2
    with stream.consumer() as consumer:
        consumer.done(next(iter(consumer)))
        assert numbers(islice(consumer, 1)) == [3]
    assert stream.committed() == 3


def test_manual_mode_commits_only_the_unbroken_run(kafka):
    stream = Stream(kafka, 6)
    with stream.consumer(auto_done=False) as consumer:
        events = list(consumer)
        for n in 4, 1, 0, 3, 1:
            consumer.done(events[n])
        assert list(consumer) == []
        eventually(lambda: stream.committed() == 2)
        consumer.done(events[2])
    assert stream.committed() == 5


def test_fetching_pauses_behind_an_unfinished_event_and_goes_on_in_order(kafka):
    stream = Stream(kafka, 300)
    with stream.consumer(auto_done=False, max_uncommitted=200, idle_timeout=1.5) as consumer:
        loop = iter(consumer)
        events = list(islice(loop, 200))
        threading.Timer(1, lambda: [consumer.done(each) for each in events]).start()
        assert next(loop).value == {"n": 200}
        assert consumer.status().in_flight <= 101
        assert numbers(events) == list(range(200))
        assert [200, *numbers(islice(loop, 99))] == list(range(200, 300))


def test_a_slow_handler_stays_in_its_group_though_a_batch_takes_longer(kafka, caplog):
    stream = Stream(kafka, 20)
    limits = {"max.poll.interval.ms": 1500, "session.timeout.ms": 1500}
    seen = []
    with stream.consumer(limits | {"heartbeat.interval.ms": 100}) as consumer:
        for event in consumer:
            seen.append(event.value["n"])
            time.sleep(0.12)
    assert seen == list(range(20))
    assert not caplog.records


def test_an_unreadable_message_raises_and_stays(kafka):
    stream = Stream(kafka, 2)
    with Producer(stream.config) as raw:
        raw.produce(stream.topic, b'{"n": 2}')
    stream.fill([3])
    with stream.consumer() as consumer:
        for _ in range(2):
            with pytest.raises(DecodeError):
                list(consumer)
    assert stream.committed() == 2


def test_queued_output_holds_back_the_commit(kafka):
    source, sink = Stream(kafka, 5), Stream(kafka)
    lingering = sink.producer({"linger.ms": 60_000})
    with lingering, source.consumer() as consumer, ThreadPoolExecutor(1) as worker:
        for event in consumer:
            if event.value["n"] == 2:
                worker.submit(lingering.publish, sink.topic, event.value).result()
            if event.value["n"] == 4:
                consumer.done(event)
                break
            time.sleep(0.15)  # Long enough for the loop to store what it may.
        eventually(lambda: source.committed() == 2)
        lingering.flush()
    assert source.committed() == 5
    assert sink.rest() == [2]


@pytest.mark.parametrize("auto_done", [True, False])
def test_failed_output_raises_and_its_input_comes_again(kafka, auto_done):
    source, sink = Stream(kafka, 5), Stream(kafka)
    producer = sink.producer()

    def relay(consumer):
        for event in consumer:
            if event.value["n"] == 2:
                producer.publish(sink.topic, event.value, partition=NO_SUCH_PARTITION)
            if not auto_done:
                consumer.done(event)

    with source.consumer(auto_done=auto_done) as consumer:
        with pytest.raises(DeliveryError, match=sink.topic):
            relay(consumer)
        assert numbers(islice(consumer, 1)) == [2]
    assert source.committed() == 2


def test_output_that_fails_after_the_loop_raises_on_leaving(kafka):
    source = Stream(kafka, 1)
    slow = {"linger.ms": 5, "message.timeout.ms": 200, "test.mock.broker.rtt": 2000}
    stalled = {"test.mock.num.brokers": 1, **slow}
    producer = EventProducer(stalled, Serializer(source.registry, TICK))
    consumer = source.consumer()
    event = next(iter(consumer))
    producer.publish("out", event.value)
    consumer.done(event)
    with pytest.raises(DeliveryError, match="timed out"):
        consumer.close()
    assert source.committed() == 0


@pytest.mark.parametrize(
    "config",
    [
        {"partition.assignment.strategy": "range", "heartbeat.interval.ms": 100},
        {"partition.assignment.strategy": "cooperative-sticky", "heartbeat.interval.ms": 100},
    ],
    ids=["eager", "cooperative"],
)
def test_a_relay_loses_and_repeats_nothing_as_a_member_joins_and_leaves(kafka, config):
    source, sink = Stream(kafka, 4000, partitions=4), Stream(kafka)
    started, left = threading.Event(), threading.Event()

    def visit():
        started.wait(30)
        try:
            with sink.producer() as producer, source.consumer(config, idle_timeout=10) as consumer:
                for count, event in enumerate(consumer):
                    if count == 100:
                        return count
                    producer.publish(sink.topic, event.value)
        finally:
            left.set()

    with ThreadPoolExecutor(1) as pool:
        visitor = pool.submit(visit)
        with sink.producer() as producer, source.consumer(config, idle_timeout=2) as consumer:
            for event in consumer:
                producer.publish(sink.topic, event.value)
                started.set()
                left.wait(0.01)
    assert visitor.result() == 100
    assert sorted(sink.rest()) == list(range(4000))
    assert source.committed() == 4000


def test_finishing_an_event_of_a_lost_partition_commits_nothing(kafka):
    stream = Stream(kafka, 3)
    limits = {"max.poll.interval.ms": 1000, "session.timeout.ms": 1000}
    with stream.consumer(limits | {"heartbeat.interval.ms": 100}, auto_done=False) as consumer:
        events = iter(consumer)
        old = list(islice(events, 3))
        time.sleep(2)
        assert numbers(events) == [0, 1, 2]
        for event in old:
            consumer.done(event)
    assert stream.committed() == 0


def test_a_full_local_queue_waits(kafka):
    stream = Stream(kafka)
    with stream.producer({"queue.buffering.max.messages": 10}) as producer:
        for n in range(300):
            producer.publish(stream.topic, {"n": n})
    assert stream.rest() == list(range(300))


def test_a_failed_delivery_raises_from_a_later_call_or_on_leaving(kafka):
    stream = Stream(kafka)
    with pytest.raises(DeliveryError) as caught, stream.producer() as producer:
        producer.publish(stream.topic, {"n": 0}, key="lost", partition=NO_SUCH_PARTITION)
    assert [message.key() for message in caught.value.messages] == [b"lost"]
    with pytest.raises(DeliveryError, match="closed"):
        producer.publish(stream.topic, {"n": 1})

    with stream.producer() as producer:
        producer.publish(stream.topic, {"n": 0}, partition=NO_SUCH_PARTITION)
        with pytest.raises(DeliveryError, match="partition"):
            eventually(lambda: not producer.publish(stream.topic, {"n": 1}))


def test_refusals_are_our_own_errors(kafka):
    stream = Stream(kafka)
    with stream.producer({"message.max.bytes": 1000}) as producer:
        with pytest.raises(DeliveryError, match="too large"):
            producer.publish(stream.topic, {"n": 0}, key="k" * 2000)
        with pytest.raises(EncodeError, match="key_serializer"):
            producer.publish(stream.topic, {"n": 0}, key=17)
    with pytest.raises(BrokerError, match=r"no\.such"):
        stream.producer({"no.such": 1})
    with pytest.raises(BrokerError, match=r"group\.id"):
        EventConsumer(stream.config, Deserializer(stream.registry), topics=[stream.topic])


def test_a_topic_that_does_not_exist_yet_is_quiet(kafka, caplog):
    stream = Stream(kafka)
    stream.topic += "-later"
    assert stream.rest() == []
    assert stream.topic in caplog.text


BRIEF = {"max.poll.interval.ms": 1500, "session.timeout.ms": 1500, "heartbeat.interval.ms": 100}


@pytest.mark.parametrize("needs_it", ["value", "key", "output"])
def test_a_registry_that_hangs_past_the_poll_interval_costs_no_place_in_the_group(
    kafka, caplog, needs_it
):
    source, sink = Stream(kafka), Stream(kafka)
    with FaultyRegistry() as faulty:
        source.registry = sink.registry = faulty.direct
        with source.producer(key_serializer=Serializer(faulty.direct, TICK)) as producer:
            for n in range(3):
                producer.publish(source.topic, {"n": n}, key={"n": n})
        faulty.cue(hang)
        registries = defaultdict(lambda: faulty.direct, {needs_it: Registry(faulty.url, timeout=3)})
        read, read_key = (Deserializer(registries[part]) for part in ("value", "key"))
        with (
            EventProducer(sink.config, Serializer(registries["output"], TICK)) as producer,
            source.consumer(BRIEF, read, key_deserializer=read_key) as consumer,
        ):
            for event in consumer:
                assert event.key == event.value
                producer.forward(sink.topic, event)
        assert (sink.rest(), source.committed()) == ([0, 1, 2], 3)
    [warning] = (each.message for each in caplog.records if each.name == "wiretag.adapters")
    assert warning.startswith("Waiting for the registry")


def test_a_waiting_consumer_hands_partitions_to_a_new_member(kafka):
    stream = Stream(kafka, 6, partitions=2)
    is_up = threading.Event()

    def read_key(data, ctx):
        if not is_up.is_set():
            raise RegistryUnavailable("down")

    config = {"heartbeat.interval.ms": 100}
    with stream.consumer(config, key_deserializer=read_key) as waiter, ThreadPoolExecutor() as pool:
        waited = pool.submit(numbers, waiter)
        try:
            eventually(lambda: waiter.status().lag == 6)
            with stream.consumer(config, idle_timeout=20) as joiner:
                taken = list(islice(joiner, 3))
                joiner.done(taken[-1])
        finally:
            is_up.set()
    assert sorted(numbers(taken) + waited.result() + stream.rest()) == list(range(6))


def test_forward_keeps_the_bytes_of_the_key_unless_told_otherwise(kafka):
    source, sink = Stream(kafka), Stream(kafka)
    key = Serializer(source.registry, NOTED, subject="keys")({"n": 1, "note": "unseen"})
    with source.producer() as producer:
        headers = [("__key_schema_id", key[:5]), ("twice", b"1"), ("twice", None)]
        producer.publish(source.topic, {"n": 1}, key=key[5:], headers=headers)
    with source.consumer(key_deserializer=Deserializer(source.registry, TICK)) as consumer:
        [event] = consumer
    write_key = Serializer(sink.registry, TICK)
    with sink.producer() as producer:
        producer.forward(sink.topic, event)
        producer.forward(sink.topic, event, keep_headers=False)
        producer.forward(sink.topic, event, key=None)
        with pytest.raises(EncodeError, match="takes an Event"):
            producer.forward(sink.topic, event.value)
    with sink.producer(key_serializer=write_key) as producer:
        producer.forward(sink.topic, event)
    with sink.consumer() as consumer:
        assert [(each.message.key(), each.message.headers()) for each in consumer] == [
            (key[5:], [*headers, FINGERPRINT]),
            (key[5:], [*headers[:1], FINGERPRINT]),
            (None, [*headers[1:], FINGERPRINT]),
            (write_key({"n": 1}), [*headers[1:], ("wiretag-key-schema", ANY), FINGERPRINT]),
        ]


def raw_messages(stream, count):
    with Consumer(stream.group) as client:
        client.assign([TopicPartition(stream.topic, 0, 0)])
        return client.consume(count, 30)


def test_a_dead_letter_is_the_message_with_its_origin(kafka):
    stream, dead = Stream(kafka, partitions=2), Stream(kafka)
    value = Serializer(stream.registry, NOTED)({"n": 1, "note": "a" * 2_000_000})
    headers = [("twice", b"\xff"), ("twice", None)]
    roomy = {"message.max.bytes": 3_000_000, "compression.type": "lz4"}
    with Producer(stream.config | roomy) as raw:
        stale = [("wiretag-dead-topic", b"elsewhere")]
        raw.produce(stream.topic, value, b"\xfekey", 1, headers=headers + stale, timestamp=2**40)
    read = Deserializer(stream.registry)
    with stream.consumer(dead_letter=dead.topic, key_deserializer=read) as consumer:
        assert list(consumer) == []
    [letter] = raw_messages(dead, 1)
    assert (letter.value(), letter.key(), letter.headers()[:2]) == (value, b"\xfekey", headers)
    facts = {name.removeprefix("wiretag-dead-"): v.decode() for name, v in letter.headers()[2:]}
    assert len(facts) == len(letter.headers()) - 2
    assert facts.pop("reason").startswith("(key): ")
    assert abs(datetime.fromisoformat(facts.pop("time")).timestamp() - time.time()) < 60
    place = {"topic": stream.topic, "partition": "1", "offset": "0", "timestamp": str(2**40)}
    assert facts == {"error": "DecodeError", "group": stream.topic, **place}
    assert letter.timestamp()[1] > 2**40


def test_a_header_name_that_is_not_text_is_no_poison_pill(kafka):
    stream, dead = Stream(kafka, 100), Stream(kafka)  # Enough for Python to optimize the loop.
    # Python's client cannot write such a name, so this asks the library underneath it.
    library, pointer = ctypes.CDLL(cimpl.__file__), ctypes.c_void_p
    library.rd_kafka_conf_new.restype = library.rd_kafka_new.restype = pointer
    settings, error = pointer(library.rd_kafka_conf_new()), ctypes.create_string_buffer(512)
    library.rd_kafka_conf_set(settings, b"bootstrap.servers", kafka.bootstrap.encode(), error, 512)
    client = pointer(library.rd_kafka_new(0, settings, error, 512))
    library.rd_kafka_producev.argtypes = [pointer]
    topic, header = (1, stream.topic.encode()), (9, b"\xff", b"", ctypes.c_ssize_t(0))
    assert library.rd_kafka_producev(client, *topic, *header, 0) == 0
    assert library.rd_kafka_flush(client, 30_000) == 0
    library.rd_kafka_destroy(client)
    stream.fill([1])
    with stream.consumer() as consumer:
        for _ in range(2):
            with pytest.raises(DecodeError, match="header's name"):
                list(consumer)
    with stream.consumer(dead_letter=dead.topic) as consumer:
        assert numbers(consumer) == [1]
    assert dict(raw_messages(dead, 1)[0].headers())["wiretag-dead-offset"] == b"100"
    messages = raw_messages(stream, 102)
    for _ in range(2):
        with pytest.raises(DecodeError, match="header's name") as raised:
            Deserializer(stream.registry, TICK).to_arrow(messages)
        assert raised.value.index == 100


@pytest.fixture(scope="module")
def locked_kafka(services):
    with LockedKafka() as service:
        yield service


def test_dead_letters_log_in_as_the_consumer_does(locked_kafka, capfd):
    stream, dead = (Stream(locked_kafka, config=locked_kafka.login) for _ in range(2))
    stream.fill([7])
    own = {
        "on_commit": lambda *_: None,
        "isolation.level": "read_committed",
        "max.poll.interval.ms": 60_000,
    }
    with stream.consumer(own, dead_letter=dead.topic, idle_timeout=60) as consumer:
        consumer.reject(next(iter(consumer)), "unusable")
    assert Deserializer(stream.registry)(raw_messages(dead, 1)[0].value()) == {"n": 7}
    assert stream.committed() == 1
    assert "CONFWARN" not in capfd.readouterr().err


def test_a_wrong_password_raises_without_waiting_for_any_timeout(locked_kafka):
    stream, wrong = Stream(locked_kafka, config=locked_kafka.login), {"sasl.password": "wrong"}
    with stream.producer(wrong) as producer, pytest.raises(BrokerError, match="password") as caught:
        producer.publish(stream.topic, {"n": 1}).result(30)
    assert "again" not in str(caught.value)
    consumer = stream.consumer(wrong, idle_timeout=None)
    with consumer, pytest.raises(BrokerError, match="password"):
        consumer.run(print)


@in_event_loop
async def test_the_async_classes_plug_into_confluents_async_clients(kafka):
    stream = Stream(kafka)
    write, read = AsyncSerializer(stream.registry, NOTED), AsyncDeserializer(stream.registry, TICK)
    plugged = {"key.serializer": write, "value.serializer": write}
    aio = pytest.importorskip("confluent_kafka.aio")
    producer = await aio.AsyncSerializingProducer(stream.config | plugged)
    reports = [await producer.produce(stream.topic, {"n": 1}, v) for v in ({"n": 2}, None)]
    await producer.flush()
    await asyncio.gather(*reports)
    await producer.close()
    plugged = {"key.deserializer": read, "value.deserializer": read}
    consumer = await aio.AsyncDeserializingConsumer(stream.group | plugged)
    await consumer.assign([TopicPartition(stream.topic, 0, 0)])
    messages = await consumer.consume(2, 30)
    await consumer.close()
    assert [(m.key(), m.value()) for m in messages] == [({"n": 1}, {"n": 2}), ({"n": 1}, None)]
    assert sorted(stream.registry.subjects()) == [f"{stream.topic}-key", f"{stream.topic}-value"]
