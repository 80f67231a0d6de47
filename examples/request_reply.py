"""An old caller asks a new server. Each reads the other's message in its own version."""

import asyncio
from decimal import Decimal

import aio_pika
from shop import AMQP, V1, V2, registry

from wiretag import Deserializer, Event, Serializer
from wiretag.adapters.rabbitmq import EventConsumer, EventProducer


async def main() -> None:
    async def quote(request: Event) -> None:
        order = request.value  # The caller knows no currency, so this has the default.
        fee = Decimal("4.99") if order["currency"] == "EUR" else Decimal("9.99")
        await server.reply(request, order | {"total": order["total"] + fee})

    async with await aio_pika.connect_robust(AMQP) as connection:
        channel = await connection.channel()
        queue = await channel.declare_queue("quotes", durable=True)
        async with (
            EventProducer(channel.default_exchange, Serializer(registry, V2)) as server,
            EventConsumer(queue, Deserializer(registry, V2)) as requests,
            EventProducer(channel.default_exchange, Serializer(registry, V1)) as caller,
        ):
            # Requests need no order, so the workers may take any.
            serving = asyncio.create_task(requests.run(quote, workers=8, key=lambda _: None))

            order, read = {"id": 17, "total": Decimal("15.00")}, Deserializer(registry, V1)
            answer = await caller.request("quotes", order, reply=read, timeout=10)
            print(answer.value)

            requests.stop()
            await serving


asyncio.run(main())
