"""`wiretag readers` after a week of 1,000 instances' announcements. Needs a container engine.

Each instance is replaced once a day, and one in a hundred is killed instead of closed. Kafka gets
all ten million announcements, and compacts them. RabbitMQ gets all that its streams would still
hold: every daily one, and enough of the others to fill their stream.
"""

import asyncio
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace

import aiormq
from confluent_kafka import Producer

from benchmarks.workloads import WORKLOADS
from tests.services.containers import Kafka, RabbitMQ
from wiretag import Avro, Deserializer, Registry
from wiretag.adapters.kafka.announcements import AnnouncementTopic
from wiretag.adapters.rabbitmq.announcements import DAILY, STREAMS, properties
from wiretag.adapters.readers.announcement import NAME, Announcement, Source

INSTANCES, SERVICES, DAY = 1000, 20, 1440
MINUTES = 7 * DAY
PROFILE = Deserializer(Registry("memory://"), Avro.load(WORKLOADS / "order_v1.avsc"))._profile()


def report() -> None:
    print("\n| `wiretag readers` | Seconds | Instances listed |\n|---|--:|--:|")
    with Kafka() as kafka:
        topic = kafka.create_topic()
        _fill_kafka({"bootstrap.servers": kafka.bootstrap}, topic)
        _time("Kafka", topic, "--kafka", kafka.bootstrap)
    with RabbitMQ() as rabbitmq:
        asyncio.run(_fill_rabbitmq(rabbitmq.url))
        _time("RabbitMQ", "orders", "--amqp", rabbitmq.url)


def _time(broker: str, *arguments: str) -> None:
    """The whole command, with Python's start, by the clock on the wall."""
    runs = []
    for _ in range(3):
        start = time.monotonic()
        command = [sys.executable, "-m", "wiretag", "readers", "--json", *arguments]
        listed = json.loads(subprocess.check_output(command))["readers"]
        runs.append(time.monotonic() - start)
    print(f"| {broker} | {sorted(runs)[1]:.1f} | {sum(len(e['instances']) for e in listed):,} |")


def _fleet(source: str, started: float) -> list[Announcement]:
    sources = (Source(source, PROFILE.to_json(), None),)
    return [
        Announcement(
            service=f"service-{number % SERVICES}",
            instance=f"pod-{started:.0f}-{number}",
            started=started,
            time=started,
            closed=False,
            group=f"group-{number % SERVICES}",
            member=None,
            skips_unknown_types=False,
            sources=sources,
        )
        for number in range(INSTANCES)
    ]


def _days(source: str) -> Iterator[tuple[list[Announcement], list[Announcement]]]:
    """For each day, the instances that start, and the last words of those that they replace."""
    first, before = time.time() - 60 * MINUTES, list[Announcement]()
    for day in range(MINUTES // DAY):
        fleet = _fleet(source, started := first + 60 * DAY * day)
        closing = (each for number, each in enumerate(before) if number % 100)
        yield fleet, [replace(each, closed=True, time=started) for each in closing]
        before = fleet


def _fill_kafka(config: dict[str, str], topic: str) -> None:
    sender, producer = AnnouncementTopic(config), Producer(config | {"compression.type": "lz4"})
    sender._create()
    for fleet, closing in _days(topic):
        for each in closing:
            producer.produce(NAME, each.encode(), each.key, timestamp=int(each.time * 1000))
        # Only the time differs from minute to minute, and encoding would take most of the run.
        parts = [(each.key, replace(each, time=-1).encode().split(b":-1,", 1)) for each in fleet]
        for minute in range(1, DAY + 1):
            now = int(fleet[0].started) + 60 * minute
            middle = b":%d," % now
            for key, (head, tail) in parts:
                producer.produce(NAME, head + middle + tail, key, timestamp=now * 1000)
            producer.flush()
    time.sleep(120)  # The cleaner has had a week's work at once.


async def _fill_rabbitmq(url: str) -> None:
    async with aiormq.connect(url) as connection:
        channel = await connection.channel()
        await channel.queue_declare("orders", durable=True)
        for stream, arguments in STREAMS.items():
            await channel.queue_declare(stream, durable=True, arguments=arguments)

        async def send(stream: str, messages: list[Announcement]) -> None:
            publish = channel.basic_publish
            await asyncio.gather(
                *(
                    publish(e.encode(), routing_key=stream, properties=properties(e))
                    for e in messages
                )
            )

        for fleet, closing in _days("orders"):
            await send(DAILY, fleet + closing)
        minutes = STREAMS[NAME]["x-max-length-bytes"] // len(fleet[0].encode()) // INSTANCES + 1
        for ago in range(minutes, -1, -1):
            await send(NAME, [replace(each, time=time.time() - 60 * ago) for each in fleet])
