"""A rehearsal on RabbitMQ: one exchange, and a queue for each version."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

from aio_pika.abc import AbstractChannel
from aio_pika.exceptions import CONNECTION_EXCEPTIONS

from wiretag.adapters.rabbitmq import EventConsumer, EventProducer
from wiretag.cli.brokers.rabbitmq import address, connect
from wiretag.cli.rehearsal.cast import PATIENCE, Cast, Cue, Received, Role
from wiretag.cli.rehearsal.scratch import removing, unique_name
from wiretag.serdes.errors import BrokerError


def perform(url: str, cast: Cast) -> Received:
    async def connected() -> Received:
        async with await connect(url) as connection:
            return await _exchange(await connection.channel(), cast)

    try:
        return asyncio.run(connected())
    except CONNECTION_EXCEPTIONS as error:
        raise BrokerError(f"cannot rehearse on RabbitMQ at {address(url)}: {error!r}") from error


async def _exchange(channel: AbstractChannel, cast: Cast) -> Received:
    received: Received = {role: {} for role in cast.roles}
    async with AsyncExitStack() as cleanup:
        # Exclusive queues go with the connection, and take the exchange with them. Deleting it
        # by hand as well covers an end that comes before any queue is bound.
        name = unique_name()
        cleanup.push_async_callback(_remove, channel.exchange_delete, name)
        exchange = await channel.declare_exchange(name, "fanout", auto_delete=True)
        producers, streams = {}, {}
        for role in cast.roles:
            queue = await channel.declare_queue(f"{name}-{role.label}", exclusive=True)
            await queue.bind(exchange)
            producer = EventProducer(exchange, cast.serializers[role])
            producers[role] = await cleanup.enter_async_context(producer)
            consumer = EventConsumer(queue, cast.deserializers[role], idle_timeout=PATIENCE)
            streams[role] = aiter(await cleanup.enter_async_context(consumer))
        sent = 0
        for cues in cast.rounds():
            await _publish(producers, cues)
            sent += len(cues)
            for role, events in received.items():
                while len(events) < sent and (event := await anext(streams[role], None)):
                    events[event.key] = event
    return received


async def _publish(producers: dict[Role, EventProducer], cues: list[Cue]) -> None:
    # A broker that is short of memory or disk blocks publishers for as long as it takes.
    async with asyncio.timeout(4 * PATIENCE):
        await asyncio.gather(*(producers[c.writer].publish(c.key, c.value) for c in cues))


async def _remove(delete: Callable[[str], Awaitable[object]], name: str) -> None:
    with removing(f"exchange {name}", *CONNECTION_EXCEPTIONS):
        await asyncio.wait_for(delete(name), PATIENCE)
