"""A rehearsal on ActiveMQ: one topic, and a durable subscription for each version."""

from collections.abc import Callable
from contextlib import AsyncExitStack

from wiretag.adapters.activemq import EventConsumer, EventProducer
from wiretag.adapters.activemq.addresses import TOPIC, Server
from wiretag.adapters.activemq.connection import connect
from wiretag.adapters.activemq.subscription import Subscription
from wiretag.adapters.tools.async_rehearsal import play, run
from wiretag.adapters.tools.rehearsal import TIMEOUT, Received, Scenario, removing, unique_name
from wiretag.serdes.errors import BrokerError


def rehearse(url: str, scenario: Scenario, note: Callable[[str], None]) -> Received:
    topic = TOPIC + unique_name()
    try:
        received = run(_exchange(url, topic, scenario))
    except TimeoutError as error:
        raise BrokerError(f"ActiveMQ at {Server.parse(url)} confirms no messages") from error
    note(f"Left the empty {topic} on ActiveMQ, since STOMP cannot delete a topic.")
    return received


async def _exchange(url: str, topic: str, scenario: Scenario) -> Received:
    async with AsyncExitStack() as cleanup:
        producers, streams = {}, {}
        for version, (write, read) in scenario.versions.items():
            producers[version] = await cleanup.enter_async_context(EventProducer(url, write))
            cleanup.push_async_callback(_remove, url, Subscription(topic, version, 1))
            consumer = EventConsumer(
                url, read, destination=topic, subscription=version, idle_timeout=TIMEOUT
            )
            streams[version] = aiter(await cleanup.enter_async_context(consumer))
        return await play(
            scenario,
            lambda each: producers[each.version].publish(topic, each.value, key=each.key),
            streams,
        )


async def _remove(url: str, subscription: Subscription) -> None:
    with removing(str(subscription), OSError):
        connection = await connect([Server.parse(url)], subscription.client_id)
        try:
            await connection.call(b"UNSUBSCRIBE", {"id": "0", **subscription.headers})
        finally:
            await connection.close()
