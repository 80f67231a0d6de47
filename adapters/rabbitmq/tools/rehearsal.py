"""A rehearsal on RabbitMQ: one exchange, and a queue for each version."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

from aio_pika.abc import AbstractChannel
from aio_pika.exceptions import CONNECTION_EXCEPTIONS

from wiretag.adapters.rabbitmq import EventConsumer, EventProducer
from wiretag.adapters.rabbitmq.tools.connection import address, connect
from wiretag.adapters.tools.async_rehearsal import play, run
from wiretag.adapters.tools.rehearsal import TIMEOUT, Received, Scenario, removing, unique_name
from wiretag.serdes.errors import BrokerError


def rehearse(url: str, scenario: Scenario) -> Received:
    async def connected() -> Received:
        async with await connect(url) as connection:
            return await _exchange(await connection.channel(), scenario)

    try:
        return run(connected())
    except CONNECTION_EXCEPTIONS as error:
        raise BrokerError(f"cannot rehearse on RabbitMQ at {address(url)}: {error!r}") from error


async def _exchange(channel: AbstractChannel, scenario: Scenario) -> Received:
    async with AsyncExitStack() as cleanup:
        # Exclusive queues go with the connection, and take the exchange with them. Deleting it
        # by hand as well covers an end that comes before any queue is bound.
        name = unique_name()
        cleanup.push_async_callback(_remove, channel.exchange_delete, name)
        exchange = await channel.declare_exchange(name, "fanout", auto_delete=True)
        producers, streams = {}, {}
        for version in scenario.versions:
            queue = await channel.declare_queue(f"{name}-{version}", exclusive=True)
            await queue.bind(exchange)
            producer = EventProducer(exchange, scenario.versions[version].serializer)
            producers[version] = await cleanup.enter_async_context(producer)
            consumer = EventConsumer(
                queue, scenario.versions[version].deserializer, idle_timeout=TIMEOUT
            )
            streams[version] = aiter(await cleanup.enter_async_context(consumer))
        return await play(
            scenario, lambda each: producers[each.version].publish(each.key, each.value), streams
        )


async def _remove(delete: Callable[[str], Awaitable[object]], name: str) -> None:
    with removing(f"exchange {name}", *CONNECTION_EXCEPTIONS):
        await asyncio.wait_for(delete(name), TIMEOUT)
