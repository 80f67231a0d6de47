import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest
from confluent_kafka import (
    DeserializingConsumer,
    Producer,
    SerializingProducer,
    TopicPartition,
)

from tests.integration.streams import TICK, Stream, eventually, numbers
from wiretag import Deserializer, Serializer
from wiretag.adapters.kafka import EventConsumer, EventProducer
from wiretag.serdes.errors import (
    BrokerError,
    DecodeError,
    DeliveryError,
    EncodeError,
)

NO_SUCH_PARTITION = 99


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
    assert first.message.headers() == [("trace", b"t-1")]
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
        events = list(consumer)
        assert numbers(events) == list(range(200))
        for event in events:
            consumer.done(event)
        assert numbers(islice(consumer, 100)) == list(range(200, 300))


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
            eventually(lambda: producer.publish(stream.topic, {"n": 1}))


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
