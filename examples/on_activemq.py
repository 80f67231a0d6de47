"""A new producer on a topic, and an old consumer that misses nothing while it is away."""

import asyncio

from shop import ACTIVEMQ, ORDER, deserialize, serialize

from wiretag import Event
from wiretag.adapters.activemq import EventConsumer, EventProducer


async def bill(event: Event) -> None:
    print(event.value)


def billing() -> EventConsumer:
    return EventConsumer(
        ACTIVEMQ,
        deserialize,
        destination="/topic/placed",
        subscription="billing",
        dead_letter="placed.dlq",
        idle_timeout=1,  # A service leaves this out, and runs until SIGTERM.
    )


async def main() -> None:
    async with billing():  # From its first start on, the broker keeps its messages.
        pass

    async with EventProducer(ACTIVEMQ, serialize) as producer:
        await producer.publish("/topic/placed", ORDER, key="order-17")

    async with billing() as consumer:
        await consumer.run(bill)


asyncio.run(main())
