"""Reads stretches of a Kafka topic's partitions."""

from collections.abc import Iterator
from math import inf
from operator import call
from time import monotonic

import confluent_kafka as kafka
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from wiretag.adapters.headers import Pairs, pairs
from wiretag.cli.brokers import PATIENCE, Message

_BATCH = 500


def partitions_of(client: Consumer | Producer, topic: str) -> list[int]:
    found = client.list_topics(topic, timeout=PATIENCE).topics[topic]
    if found.error:
        raise KafkaException(found.error)
    return sorted(found.partitions)


def bounds_of(consumer: Consumer, topic: str) -> dict[int, range]:
    """The offsets that each partition holds now."""
    return {
        number: range(*consumer.get_watermark_offsets(TopicPartition(topic, number), PATIENCE))
        for number in partitions_of(consumer, topic)
    }


def fetch(
    consumer: Consumer, topic: str, bounds: dict[int, range], count: int | None, *, follow: bool
) -> Iterator[list[kafka.Message]]:
    """Unless it is to `follow` them, each partition ends at its bound."""
    ends = {n: inf if follow else each.stop for n, each in bounds.items() if each or follow}
    consumer.assign([TopicPartition(topic, n, bounds[n].start) for n in ends])
    left, heard = count or inf, monotonic()
    while ends and left:
        batch = []
        for message in consumer.consume(int(min(_BATCH, left)), 0.1):
            number, offset, error = message.partition() or 0, message.offset() or 0, message.error()
            # A reader needs no rights on its group, which it never uses.
            if error and error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                continue
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            if not error and offset < ends.get(number, 0):
                batch.append(message)
            # The last offset may be a transaction's marker, which never arrives.
            if not follow and number in ends and (error or offset + 1 >= ends[number]):
                del ends[number]
                consumer.pause([TopicPartition(topic, number)])
        if batch:
            left -= len(batch)
            yield batch
            heard = monotonic()
        elif ends and monotonic() - heard > PATIENCE:
            # Raises if the brokers have gone, which would otherwise look like a quiet topic.
            bounds_of(consumer, topic)
            heard = monotonic()


def as_message(topic: str, message: kafka.Message) -> Message:
    facts = {
        "topic": topic,
        "partition": message.partition(),
        "offset": message.offset(),
        "timestamp": message.timestamp()[1],
    }
    return Message(message.value(), message.key(), headers_of(message), facts)


def headers_of(message: kafka.Message) -> Pairs | None:
    try:
        # Through `call`, since Python stops checking the results of a hot, direct call.
        return pairs(call(kafka.Message.headers, message))
    except SystemError:
        # A name is not UTF-8. The client has cached a half-built list, which would crash Python.
        message.set_headers([])
        return None
