"""Topics of numbered events, for the tests of the adapters."""

import asyncio
import functools
import time

from confluent_kafka import Consumer, TopicPartition

from wiretag import Avro, Deserializer, Registry, Serializer
from wiretag.adapters.kafka import EventConsumer, EventProducer

TICK = Avro({"type": "record", "name": "Tick", "fields": [{"name": "n", "type": "long"}]})
NOTED = Avro(
    {
        "type": "record",
        "name": "Tick",
        "fields": [
            {"name": "n", "type": "long"},
            {"name": "note", "type": "string", "default": ""},
        ],
    }
)


class Stream:
    """A topic of numbered events, and a consumer group with the same name."""

    def __init__(self, kafka, count=0, partitions=1, config=()):
        self.topic = kafka.create_topic(partitions=partitions)
        self.partitions = partitions
        self.config = {"bootstrap.servers": kafka.bootstrap, **dict(config)}
        self.group = {**self.config, "group.id": self.topic, "fetch.wait.max.ms": 20}
        self.registry = Registry("memory://")
        self.fill(range(count))

    def fill(self, numbers):
        with self.producer() as producer:
            for n in numbers:
                producer.publish(self.topic, {"n": n}, partition=n % self.partitions)

    def producer(self, config=(), **options):
        return EventProducer(self.config | dict(config), Serializer(self.registry, TICK), **options)

    def consumer(self, config=(), deserializer=None, **options):
        return EventConsumer(
            self.group | {"auto.commit.interval.ms": 20} | dict(config),
            deserializer or Deserializer(self.registry, TICK),
            topics=[self.topic],
            **{"idle_timeout": 0.5, **options},
        )

    def committed(self, config=()):
        with Consumer(self.group | dict(config)) as client:
            partitions = [TopicPartition(self.topic, n) for n in range(self.partitions)]
            return sum(max(p.offset, 0) for p in client.committed(partitions, timeout=30))

    def rest(self):
        with self.consumer() as consumer:
            return numbers(consumer)


def unknown(schema_id):
    return b"\0" + schema_id.to_bytes(4, "big") + b"\2"


def numbers(events):
    return [event.value["n"] for event in events]


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def in_event_loop(test):
    return functools.wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


async def take(consumer, count=None):
    events = []
    async for event in consumer:
        events.append(event)
        if len(events) == count:
            break
    return events


async def soon(condition):
    await asyncio.to_thread(eventually, condition)
