"""A rehearsal on RabbitMQ: one exchange, and a queue for each version."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

from aio_pika.abc import AbstractChannel
from aio_pika.exceptions import CONNECTION_EXCEPTIONS

from wiretag.adapters.rabbitmq import EventConsumer, EventProducer
from wiretag.adapters.rabbitmq.tools.connection import address, connect
from wiretag.adapters.tools.rehearsal import (
    TIMEOUT,
    Publication,
    Received,
    Scenario,
    removing,
    unique_name,
)
from wiretag.serdes.errors import BrokerError


def rehearse(url: str, scenario: Scenario) -> Received:
    async def connected() -> Received:
        async with await connect(url) as connection:
            return await _exchange(await connection.channel(), scenario)

    # Only with Python's own handler does asyncio turn Ctrl-C into a cancellation, which cleans up.
    if callable(handler := signal.getsignal(signal.SIGINT)):
        signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return asyncio.run(connected())
    except CONNECTION_EXCEPTIONS as error:
        raise BrokerError(f"cannot rehearse on RabbitMQ at {address(url)}: {error!r}") from error
    finally:
        signal.signal(signal.SIGINT, handler)


async def _exchange(channel: AbstractChannel, scenario: Scenario) -> Received:
    received: Received = {version: {} for version in scenario.versions}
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
        sent = 0
        for publications in scenario.rounds:
            await _publish(producers, publications)
            sent += len(publications)
            for version, events in received.items():
                while len(events) < sent and (event := await anext(streams[version], None)):
                    events[event.key] = event
    return received


async def _publish(producers: dict[str, EventProducer], publications: list[Publication]) -> None:
    # A broker that is short of memory or disk blocks publishers for as long as it takes.
    async with asyncio.timeout(4 * TIMEOUT):
        await asyncio.gather(
            *(producers[each.version].publish(each.key, each.value) for each in publications)
        )


async def _remove(delete: Callable[[str], Awaitable[object]], name: str) -> None:
    with removing(f"exchange {name}", *CONNECTION_EXCEPTIONS):
        await asyncio.wait_for(delete(name), TIMEOUT)
