"""The broker keeps no place in a stream, so the consumer must be told one, and must keep it."""

import asyncio
from datetime import UTC, datetime

import pytest

from tests.integration.queues import ROBUST, open_line
from tests.integration.streams import in_event_loop, numbers, soon, take
from tests.services.link import Link
from wiretag import BrokerError

STREAM = {"x-queue-type": "stream"}


@in_event_loop
async def test_a_stream_needs_an_offset_and_no_other_queue_takes_one(rabbitmq):
    async with open_line(rabbitmq, 3, arguments=STREAM) as line:
        for queue in [line.queue, await line.channel.get_queue(line.name)]:
            line.queue = queue
            with pytest.raises(BrokerError, match=r'is a stream.*offset="first"'):
                await line.rest()
        with pytest.raises(BrokerError, match="offset= is for a stream"):
            await take((await line.beside()).consumer(offset="first"))
        for offset in "last", -1, True, datetime(2020, 1, 1):
            with pytest.raises(BrokerError, match="with a time zone"):
                line.consumer(offset=offset)


@in_event_loop
async def test_each_kind_of_offset(rabbitmq):
    async def read(offset):
        async with line.consumer(offset=offset, prefetch=7, idle_timeout=0.5) as consumer:
            return numbers(await take(consumer))

    async with open_line(rabbitmq, 300, arguments=STREAM) as line:
        await asyncio.sleep(1.1)  # AMQP's times are whole seconds.
        middle = datetime.now(UTC)
        await line.fill(range(300, 305))
        found = await asyncio.gather(*map(read, ["first", 0, 5, 200, 299, middle]))
        assert found == [list(range(start, 305)) for start in (0, 0, 5, 200, 299, 300)]
        async with line.consumer(offset="next", idle_timeout=5) as consumer:
            await line.fill([305])
            [event] = await take(consumer, 1)
        assert (event.value, event.message.headers["x-stream-offset"]) == ({"n": 305}, 305)


@pytest.mark.parametrize("before", [0, 20], ids=["before_any_event", "in_the_middle"])
@in_event_loop
async def test_a_reconnect_skips_nothing(rabbitmq, before):
    async def handle(event):
        if event.value["n"] == 10:
            await is_back.wait()
        handled.append(event.value["n"])

    handled, is_back = [], asyncio.Event()
    with Link(rabbitmq) as link:
        async with open_line(rabbitmq, arguments=STREAM) as line, await ROBUST(link.url) as far:
            line.queue = await (await far.channel()).get_queue(line.name)
            async with line.consumer(offset="next", idle_timeout=None) as consumer:
                running = asyncio.create_task(consumer.run(handle))
                await line.fill(range(before))
                await soon(lambda: len(handled) == before // 2)
                link.cut()
                await soon(lambda: not consumer.status().ready)
                await line.fill(range(before, 30))
                link.mend()
                is_back.set()
                await soon(lambda: 29 in handled)
                consumer.stop()
                await running
    # The event in hand could not be acknowledged, so it comes again.
    assert handled == ([*range(11), *range(10, 30)] if before else list(range(30)))
