import asyncio

from faststream.rabbit import RabbitBroker, RabbitQueue
from shop import AMQP, ORDER, deserialize, serialize

from wiretag.adapters.faststream import Codec

codec = Codec(serialize, deserialize, dead_letter="orders.dlq")
broker = RabbitBroker(AMQP, codec=codec, logger=None)
handled = asyncio.Event()


@broker.subscriber(RabbitQueue("orders.faststream", durable=True))
async def bill(order: dict) -> None:
    print(order)
    handled.set()


async def main() -> None:
    async with broker:
        await broker.start()
        await broker.publish(ORDER, "orders.faststream", persist=True)
        await handled.wait()


asyncio.run(main())
