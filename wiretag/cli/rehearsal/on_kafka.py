"""A rehearsal on Kafka: one topic, and a consumer group for each version."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from wiretag.adapters.kafka import EventConsumer, EventProducer
from wiretag.cli.brokers.kafka import QUIET, Config, connect, interruptible
from wiretag.cli.rehearsal.cast import PATIENCE, Cast, Received, Role
from wiretag.cli.rehearsal.scratch import removing, unique_name
from wiretag.serdes.errors import BrokerError

_ABSENT = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.GROUP_ID_NOT_FOUND)
_PRODUCER = {"message.timeout.ms": PATIENCE * 1000, "allow.auto.create.topics": False}
_CONSUMER = {"fetch.wait.max.ms": 20}


def perform(config: Config, cast: Cast) -> Received:
    admin, topic = connect(config), unique_name()
    with ExitStack() as cleanup:
        cleanup.callback(_remove, "topic", admin.delete_topics, topic)
        _create(admin, topic)
        for role in cast.roles:
            cleanup.callback(_remove, "group", admin.delete_consumer_groups, _group(topic, role))
        return _exchange(config, {}, topic, cast)


def perform_embedded(cast: Cast) -> Received:
    host, topic = Producer({**QUIET, "test.mock.num.brokers": 1}), unique_name()
    # The broker lives as long as `host`, and makes a topic when asked about it.
    [broker] = host.list_topics(topic, timeout=PATIENCE).brokers.values()
    config = {**QUIET, "bootstrap.servers": f"{broker.host}:{broker.port}"}
    # Under the classic protocol it keeps a new group waiting for three seconds.
    return _exchange(config, {"group.protocol": "consumer"}, topic, cast)


def _exchange(config: Config, for_consumers: Config, topic: str, cast: Cast) -> Received:
    received: Received = {role: {} for role in cast.roles}
    with interruptible(), ExitStack() as clients:
        producers, streams = {}, {}
        for role in cast.roles:
            producer = EventProducer(_PRODUCER | config, cast.serializers[role])
            producers[role] = clients.enter_context(producer)
            member = _CONSUMER | config | for_consumers | {"group.id": _group(topic, role)}
            member["auto.offset.reset"] = "earliest"
            read = cast.deserializers[role]
            consumer = EventConsumer(member, read, topics=[topic], idle_timeout=PATIENCE)
            streams[role] = iter(clients.enter_context(consumer))
        sent = 0
        for cues in cast.rounds():
            for cue in cues:
                producers[cue.writer].publish(topic, cue.value, key=cue.key, partition=0)
            for producer in producers.values():
                producer.flush()
            sent += len(cues)
            for role, events in received.items():
                while len(events) < sent and (event := next(streams[role], None)):
                    events[event.key] = event
    return received


def _group(topic: str, role: Role) -> str:
    return f"{topic}-{role.label}"


def _create(admin: AdminClient, topic: str) -> None:
    try:
        admin.create_topics([NewTopic(topic, 1)], request_timeout=PATIENCE)[topic].result()
    except KafkaException as error:
        raise BrokerError(f"Kafka did not create topic {topic}: {error.args[0].str()}") from error


def _remove(kind: str, delete: Callable[..., Mapping[str, Future[Any]]], name: str) -> None:
    with removing(f"{kind} {name}", KafkaException):
        try:
            delete([name], request_timeout=PATIENCE)[name].result()
        except KafkaException as error:
            if error.args[0].code() not in _ABSENT:
                raise
