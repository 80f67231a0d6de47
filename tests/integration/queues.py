"""Queues of numbered events, for the tests of the RabbitMQ adapter."""

import asyncio
import functools
import sys
import uuid
from contextlib import asynccontextmanager
from subprocess import PIPE

import aio_pika

from tests.cli.command import ENVIRONMENT
from tests.integration.streams import TICK, numbers, take
from wiretag import Deserializer, Registry, Serializer
from wiretag.adapters.rabbitmq import EventConsumer, EventProducer

ROBUST = functools.partial(aio_pika.connect_robust, reconnect_interval=0.1)
QUORUM = {"x-queue-type": "quorum"}


class Line:
    """A queue of numbered events."""

    def __init__(self, channel, queue):
        self.queue, self.name = queue, queue.name
        self.channel, self.exchange = channel, channel.default_exchange
        self.registry = Registry("memory://")

    def producer(self, exchange=None):
        return EventProducer(exchange or self.exchange, Serializer(self.registry, TICK))

    def consumer(self, **options):
        options = {"idle_timeout": 0.2, **options}
        return EventConsumer(self.queue, Deserializer(self.registry, TICK), **options)

    async def fill(self, numbers):
        async with self.producer() as producer:
            await asyncio.gather(*(producer.publish(self.name, {"n": n}) for n in numbers))

    async def rest(self):
        async with self.consumer() as consumer:
            return numbers(await take(consumer))

    async def beside(self, arguments=None):
        """Another queue, with the same registry."""
        line = Line(self.channel, await declare(self.channel, arguments))
        line.registry = self.registry
        return line

    async def drain(self):
        """Takes the events out, going round the consumer."""
        deserializer, events = Deserializer(self.registry, TICK), []
        channel = await self.channel.get_underlay_channel()
        while (got := await channel.basic_get(self.name, no_ack=True)).delivery_tag:
            events.append(event := deserializer.read(got.body))
            event.message = aio_pika.IncomingMessage(got, no_ack=True)
        return events


async def declare(channel, arguments=None):
    return await channel.declare_queue(f"q-{uuid.uuid4().hex}", durable=True, arguments=arguments)


@asynccontextmanager
async def open_line(rabbitmq, count=0, connect=aio_pika.connect, arguments=None):
    async with await connect(rabbitmq.url) as connection:
        # The least safe channel there is: the adapters must not depend on it.
        channel = await connection.channel(publisher_confirms=False)
        line = Line(channel, await declare(channel, arguments))
        await line.fill(range(count))
        yield line


async def start_worker(*arguments):
    command = sys.executable, "-m", "tests.integration.rabbitmq_worker", *arguments
    return await asyncio.create_subprocess_exec(*command, env=ENVIRONMENT, stdout=PIPE, stderr=PIPE)


async def output_of(worker):
    """Its lines, once it has exited without an error."""
    try:
        out, errors = await asyncio.wait_for(worker.communicate(), 60)
    finally:
        if worker.returncode is None:
            worker.kill()
    assert (worker.returncode, b"Traceback" in errors) == (0, False), errors.decode()
    return out.decode().splitlines()
