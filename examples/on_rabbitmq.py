"""A new producer, and an old consumer with a queue for what it cannot read."""

import asyncio

import aio_pika
from shop import AMQP, ORDER, deserialize, serialize

from wiretag.adapters.rabbitmq import EventConsumer, EventProducer


async def main() -> None:
    async with await aio_pika.connect_robust(AMQP) as connection:
        channel = await connection.channel()
        queue = await channel.declare_queue("placed", durable=True)
        dead_letters = await channel.declare_queue("placed.dlq", durable=True)

        async with EventProducer(channel.default_exchange, serialize) as producer:
            await producer.publish("placed", ORDER)

        async with EventConsumer(queue, deserialize, dead_letter=dead_letters) as consumer:
            async for event in consumer:
                print(event.value)
                consumer.stop()


asyncio.run(main())
