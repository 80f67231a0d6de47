"""Faults that a real broker does not give on demand, with librdkafka's built-in one."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from confluent_kafka import KafkaError, cimpl

from tests.integration.streams import eventually
from wiretag import Avro, BrokerError, DeliveryError, Deserializer, Registry, Serializer
from wiretag.adapters.kafka import EventConsumer, EventProducer

QUEUEING = {"test.mock.num.brokers": 1, "linger.ms": 60_000, "log_level": 0}
OUT_OF_ORDER_SEQUENCE = 45


def handle_of(client):
    return ctypes.c_void_p.from_address(id(client) + object.__basicsize__)


def break_for_good(client):
    library = ctypes.CDLL(cimpl.__file__)
    library.rd_kafka_test_fatal_error(handle_of(client), OUT_OF_ORDER_SEQUENCE, b"a gap")


def test_a_producers_fatal_error_gives_back_what_was_queued_and_refuses_more(caplog):
    with EventProducer(QUEUEING, Serializer(Registry("memory://"), Avro("int"))) as producer:
        producer.publish("t", 1, key="first")
        break_for_good(producer._client.connected())
        with pytest.raises(DeliveryError) as caught:
            producer.flush()
        assert [message.key() for message in caught.value.messages] == [b"first"]
        with pytest.raises(BrokerError, match="cannot go on"):
            producer.publish("t", 2)
    assert "a gap" in caplog.text


def test_a_fatal_error_among_the_dead_letters_keeps_the_message():
    registry = Registry("memory://")
    with EventProducer(QUEUEING, Serializer(registry, Avro("int"))) as producer:
        producer.publish("t", 1)
        producer.flush()
        [broker] = producer._client.connected().list_topics(timeout=30).brokers.values()
        config = {"bootstrap.servers": f"{broker.host}:{broker.port}", "group.id": "g"}
        options = {"topics": ["t"], "dead_letter": "dead", "idle_timeout": 30}
        with EventConsumer(config, Deserializer(registry), **options) as consumer:
            events = iter(consumer)
            event = next(events)
            break_for_good(consumer._kafka._dead_letters._client("batched").connected())
            consumer.reject(event, "unusable")
            with pytest.raises(DeliveryError, match="not dead-lettered"):
                next(events)
            assert next(iter(consumer)).value == 1


def test_a_topic_pattern_that_is_not_valid_is_our_own_error():
    read = Deserializer(Registry("memory://"))
    with pytest.raises(BrokerError, match="not valid"):
        EventConsumer({"group.id": "g"}, read, topics=["^orders("], dead_letter="dead")


FETCH, OFFSET_FETCH, JOIN_GROUP = 1, 9, 11


@contextmanager
def consumer_on_a_mock(settings=()):
    """Its topic has one message. `control` calls one of librdkafka's `rd_kafka_mock_` functions."""
    registry = Registry("memory://")
    with EventProducer(QUEUEING, Serializer(registry, Avro("int"))) as producer:
        producer.publish("t", 1)
        producer.flush()
        host, library = producer._client.connected(), ctypes.CDLL(cimpl.__file__)
        library.rd_kafka_handle_mock_cluster.restype = ctypes.c_void_p
        cluster = ctypes.c_void_p(library.rd_kafka_handle_mock_cluster(handle_of(host)))

        def control(name, *arguments):
            getattr(library, f"rd_kafka_mock_{name}")(cluster, *arguments)

        control("group_initial_rebalance_delay_ms", 0)
        [broker] = host.list_topics(timeout=30).brokers.values()
        config = {"bootstrap.servers": f"{broker.host}:{broker.port}", "group.id": "g"}
        config |= {"session.timeout.ms": 1000, "heartbeat.interval.ms": 100, **dict(settings)}
        yield EventConsumer(config, Deserializer(registry), topics=["t"], idle_timeout=30), control


@pytest.mark.parametrize(
    ("request_type", "error"),
    [
        (JOIN_GROUP, KafkaError.REBALANCE_IN_PROGRESS),
        (FETCH, KafkaError.UNKNOWN),
        (FETCH, KafkaError.REQUEST_TIMED_OUT),
        (OFFSET_FETCH, KafkaError.NOT_COORDINATOR),
    ],
)
def test_a_passing_error_neither_raises_nor_stalls(request_type, error):
    with consumer_on_a_mock() as (consumer, control):
        errors = (ctypes.c_int * 2)(error, error)
        control("push_request_errors_array", request_type, 2, errors)
        with consumer:
            assert next(iter(consumer)).value == 1


def test_status_tells_when_the_brokers_are_down_and_when_they_are_back():
    def status():
        return consumer.status().ready, consumer.status().waiting_for

    session = {"session.timeout.ms": 60_000, "reconnect.backoff.max.ms": 200}
    with consumer_on_a_mock(session) as (consumer, control), consumer, ThreadPoolExecutor() as pool:
        running = pool.submit(consumer.run, id)
        try:
            eventually(lambda: consumer.status().lag == 0)
            control("broker_set_down", 1)
            eventually(lambda: status() == (False, "the broker"))
            control("broker_set_up", 1)
            eventually(lambda: status() == (True, None))
        finally:
            consumer.stop()
            running.result()
