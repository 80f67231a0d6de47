"""A new producer, and an old consumer with a queue for the events that it cannot handle."""

import asyncio

import aio_pika
from shop import AMQP, ORDER, deserialize, serialize

from wiretag import Event
from wiretag.adapters import Retry
from wiretag.adapters.rabbitmq import EventConsumer, EventProducer

QUORUM = {"x-queue-type": "quorum"}


async def bill(event: Event) -> None:
    print(event.value)


async def main() -> None:
    async with await aio_pika.connect_robust(AMQP) as connection:
        channel = await connection.channel()
        queue = await channel.declare_queue("placed", durable=True, arguments=QUORUM)
        dead = await channel.declare_queue("placed.dlq", durable=True, arguments=QUORUM)

        async with EventProducer(channel.default_exchange, serialize) as producer:
            await producer.publish("placed", ORDER)

        # A service leaves out idle_timeout, and runs until SIGTERM.
        async with EventConsumer(queue, deserialize, dead_letter=dead, idle_timeout=1) as consumer:
            # A handler that raises is called up to five times, and then its event is dead-lettered.
            await consumer.run(bill, retry=Retry(attempts=5))


asyncio.run(main())
