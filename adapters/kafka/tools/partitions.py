"""Finds and reads ranges of offsets in a topic's partitions."""

from collections import deque
from collections.abc import Iterator
from datetime import datetime
from math import inf
from time import monotonic

import confluent_kafka as kafka
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from wiretag.adapters.headers import Pairs, pairs
from wiretag.adapters.tools.broker import TIMEOUT, RawMessage
from wiretag.serdes.broker_messages import kafka_headers
from wiretag.serdes.errors import DecodeError

_BATCH = 500


def partitions_of(client: Consumer | Producer, topic: str) -> list[int]:
    found = client.list_topics(topic, timeout=TIMEOUT).topics[topic]
    if found.error:
        raise KafkaException(found.error)
    return sorted(found.partitions)


def bounds_of(consumer: Consumer, topic: str) -> dict[int, range]:
    """The offsets that each partition holds now."""
    return {
        number: range(*consumer.get_watermark_offsets(TopicPartition(topic, number), TIMEOUT))
        for number in partitions_of(consumer, topic)
    }


def since(
    consumer: Consumer, topic: str, bounds: dict[int, range], time: datetime
) -> dict[int, range]:
    """Each partition from its first message whose timestamp is not before `time`."""
    milliseconds = max(round(time.timestamp() * 1000), 0)  # Negative numbers name the two ends.
    asked = [TopicPartition(topic, number, milliseconds) for number in bounds]
    found = {}
    for each in checked(consumer.offsets_for_times(asked, TIMEOUT)):
        stop = bounds[each.partition].stop
        found[each.partition] = range(stop if each.offset < 0 else each.offset, stop)
    return found


def last(consumer: Consumer, topic: str, bounds: dict[int, range], count: int) -> dict[int, range]:
    """Each partition from `count` messages before its end.

    Transactions and compaction leave offsets with no message, so it reads back in doubling steps.
    """
    starts = {number: each.stop for number, each in bounds.items()}
    missing, unread, step = dict.fromkeys(bounds, count), dict(bounds), count
    while windows := {n: each[-step:] for n, each in unread.items() if each and missing[n]}:
        offsets = {number: deque[int](maxlen=missing[number]) for number in windows}
        for batch in fetch(consumer, topic, windows, None, follow=False):
            for message in batch:
                offsets[message.partition() or 0].append(message.offset() or 0)
        for number, found in offsets.items():
            starts[number] = found[0] if found else starts[number]
            missing[number] -= len(found)
            unread[number] = unread[number][:-step]
        step *= 2
    return {number: range(starts[number], each.stop) for number, each in bounds.items()}


def checked(partitions: list[TopicPartition]) -> list[TopicPartition]:
    for each in partitions:
        if each.error:
            raise KafkaException(each.error)
    return partitions


def fetch(
    consumer: Consumer, topic: str, bounds: dict[int, range], count: int | None, *, follow: bool
) -> Iterator[list[kafka.Message]]:
    """Unless it is to `follow` them, each partition ends at its bound."""
    ends = {n: inf if follow else each.stop for n, each in bounds.items() if each or follow}
    consumer.assign([TopicPartition(topic, n, bounds[n].start) for n in ends])
    left, last_received = count or inf, monotonic()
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
                # Not a pause, which outlasts the assignment: resuming would race with the next one.
                consumer.incremental_unassign([TopicPartition(topic, number)])
        if batch:
            left -= len(batch)
            yield batch
            last_received = monotonic()
        elif ends and monotonic() - last_received > TIMEOUT:
            # Raises if the brokers have gone, which would otherwise look like a quiet topic.
            bounds_of(consumer, topic)
            last_received = monotonic()


def as_message(topic: str, message: kafka.Message) -> RawMessage:
    metadata = {
        "topic": topic,
        "partition": message.partition(),
        "offset": message.offset(),
        "timestamp": message.timestamp()[1],
    }
    return RawMessage(message.value(), message.key(), headers_of(message), metadata)


def headers_of(message: kafka.Message) -> Pairs | None:
    try:
        return pairs(kafka_headers(message))
    except DecodeError:
        return None
