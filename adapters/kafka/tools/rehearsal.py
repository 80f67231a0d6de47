"""A rehearsal on Kafka: one topic, and a consumer group for each version."""

import signal
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from wiretag.adapters.kafka import EventConsumer, EventProducer
from wiretag.adapters.kafka.tools.connection import QUIET, Config, connect, interruptible
from wiretag.adapters.tools.rehearsal import (
    TIMEOUT,
    Received,
    Scenario,
    removing,
    unique_name,
)
from wiretag.serdes.errors import BrokerError

_ABSENT = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.GROUP_ID_NOT_FOUND)
_PRODUCER = {"message.timeout.ms": TIMEOUT * 1000, "allow.auto.create.topics": False}
_CONSUMER = {"fetch.wait.max.ms": 20}


def rehearse(config: Config, scenario: Scenario) -> Received:
    admin, topic = connect(config), unique_name()
    with ExitStack() as cleanup:
        cleanup.callback(_remove, "topic", admin.delete_topics, topic)
        _create(admin, topic)
        for version in scenario.versions:
            cleanup.callback(_remove, "group", admin.delete_consumer_groups, _group(topic, version))
        return _exchange(config, {}, topic, scenario)


class MockCluster:
    """The `Rehearser` that needs no server: librdkafka runs it in this process."""

    description = "librdkafka's built-in broker"

    def rehearse(self, scenario: Scenario) -> Received:
        host, topic = Producer({**QUIET, "test.mock.num.brokers": 1}), unique_name()
        # The broker lives as long as `host`, and makes a topic when asked about it.
        [broker] = host.list_topics(topic, timeout=TIMEOUT).brokers.values()
        config = {**QUIET, "bootstrap.servers": f"{broker.host}:{broker.port}"}
        # Under the classic protocol it keeps a new group waiting for three seconds.
        return _exchange(config, {"group.protocol": "consumer"}, topic, scenario)


def _exchange(config: Config, for_consumers: Config, topic: str, scenario: Scenario) -> Received:
    received: Received = {version: {} for version in scenario.versions}
    with interruptible(), ExitStack() as clients:
        producers, streams = {}, {}
        with _uninterrupted():
            for version in scenario.versions:
                producer = EventProducer(_PRODUCER | config, scenario.versions[version].serializer)
                producers[version] = clients.enter_context(producer)
                member = _CONSUMER | config | for_consumers | {"group.id": _group(topic, version)}
                member["auto.offset.reset"] = "earliest"
                read = scenario.versions[version].deserializer
                consumer = EventConsumer(member, read, topics=[topic], idle_timeout=TIMEOUT)
                streams[version] = iter(clients.enter_context(consumer))
        sent = 0
        for publications in scenario.rounds:
            for each in publications:
                producers[each.version].publish(topic, each.value, key=each.key, partition=0)
            for producer in producers.values():
                producer.flush()
            sent += len(publications)
            for version, events in received.items():
                while len(events) < sent and (event := next(streams[version], None)):
                    events[event.key] = event
    return received


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Delays Ctrl-C. A half-made consumer would never be closed, and so would keep its group."""
    caught: list[int] = []
    stops = signal.SIGINT, signal.SIGTERM
    handlers = {each: signal.signal(each, lambda n, _: caught.append(n)) for each in stops}
    try:
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
    if caught:
        signal.raise_signal(caught[0])


def _group(topic: str, version: str) -> str:
    return f"{topic}-{version}"


def _create(admin: AdminClient, topic: str) -> None:
    try:
        admin.create_topics([NewTopic(topic, 1)], request_timeout=TIMEOUT)[topic].result()
    except KafkaException as error:
        raise BrokerError(f"Kafka did not create topic {topic}: {error.args[0].str()}") from error


def _remove(kind: str, delete: Callable[..., Mapping[str, Future[Any]]], name: str) -> None:
    with removing(f"{kind} {name}", KafkaException):
        try:
            delete([name], request_timeout=TIMEOUT)[name].result()
        except KafkaException as error:
            if error.args[0].code() not in _ABSENT:
                raise
