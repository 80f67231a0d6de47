"""One producer or consumer process of the rolling upgrade. Its argument is its job, as JSON.

A producer publishes the numbers that it is sent, one a line. A consumer prints a line for each
event. SIGTERM stops it, leaving the event in hand undone.
"""

import asyncio
import json
import signal
import sys
import time
from types import SimpleNamespace

import aio_pika

from tests.integration.rolling_formats import FORMATS
from wiretag import Deserializer, Registry, Serializer
from wiretag.adapters import kafka, rabbitmq


def handle(event):
    print(repr(event.value), flush=True)
    time.sleep(0.002)


def kafka_producer(job):
    config = {"bootstrap.servers": job.address}
    with kafka.EventProducer(config, Serializer(job.registry, job.schema)) as producer:
        for n in map(int, sys.stdin):
            producer.publish(job.stream, job.format.written(job.version, n), key=str(n))


def kafka_consumer(job):
    config = {
        "bootstrap.servers": job.address,
        "group.id": job.group,
        "auto.commit.interval.ms": 100,
        "heartbeat.interval.ms": 200,
        "session.timeout.ms": 3000,
    }
    deserializer = Deserializer(job.registry, job.schema)
    with kafka.EventConsumer(config, deserializer, topics=[job.stream]) as consumer:
        for event in consumer:
            handle(event)


async def rabbitmq_producer(job):
    async with await aio_pika.connect(job.address) as connection:
        exchange = await (await connection.channel()).get_exchange(job.stream)
        async with rabbitmq.EventProducer(
            exchange, Serializer(job.registry, job.schema)
        ) as producer:
            while line := await asyncio.to_thread(sys.stdin.readline):
                await producer.publish("order", job.format.written(job.version, int(line)))


async def rabbitmq_consumer(job):
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    async with await aio_pika.connect(job.address) as connection:
        queue = await (await connection.channel()).get_queue(job.group)
        deserializer = Deserializer(job.registry, job.schema)
        try:
            async with rabbitmq.EventConsumer(queue, deserializer) as consumer:
                async for event in consumer:
                    handle(event)
        except asyncio.CancelledError:
            pass


if __name__ == "__main__":
    job = SimpleNamespace(**json.loads(sys.argv[1]))
    job.format = FORMATS[job.format]
    job.schema = job.format.schema(job.version)
    job.registry = Registry(job.registry)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    if coroutine := globals()[f"{job.broker}_{job.role}"](job):
        asyncio.run(coroutine)
