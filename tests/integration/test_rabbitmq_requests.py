"""Request and reply, between versions and with callers that give up."""

import asyncio
from contextlib import asynccontextmanager

import aio_pika
import pytest

from tests.integration.queues import ROBUST, open_line
from tests.integration.streams import NOTED, TICK, in_event_loop, soon
from tests.services.link import Link
from wiretag import DeliveryError, Deserializer, EncodeError, Serializer
from wiretag.adapters import Retry
from wiretag.adapters.rabbitmq import BlockingEventProducer, EventProducer


@asynccontextmanager
async def doubling(line):
    """A server with the newer schema and no dead_letter. Yields the numbers that it answered."""

    async def handle(event):
        await producer.reply(event, {"n": event.value["n"] * 2, "note": "doubled"})
        answered.append(event.value["n"])

    answered = []
    async with (
        EventProducer(line.exchange, Serializer(line.registry, NOTED)) as producer,
        line.consumer(idle_timeout=None) as consumer,
    ):
        running = asyncio.create_task(consumer.run(handle, retry=Retry(attempts=1)))
        try:
            yield answered
        finally:
            consumer.stop()
            await running


def ask(producer, line, n, timeout=10, key=None):
    reply = Deserializer(line.registry, TICK)
    return producer.request(key or line.name, {"n": n}, reply=reply, timeout=timeout)


@in_event_loop
async def test_each_caller_gets_its_own_reply(rabbitmq):
    async with open_line(rabbitmq) as line, doubling(line), line.producer() as producer:
        with BlockingEventProducer(rabbitmq.url, Serializer(line.registry, TICK)) as blocking:
            replies = await asyncio.gather(
                *(ask(producer, line, n) for n in range(30)),
                *(asyncio.to_thread(ask, blocking, line, n) for n in range(30, 40)),
            )
    assert [each.value for each in replies] == [{"n": n * 2} for n in range(40)]
    assert replies[0].unseen == ("note",)


@in_event_loop
async def test_a_late_reply_is_not_taken_for_the_next(rabbitmq):
    async with open_line(rabbitmq) as line, line.producer() as producer:
        with BlockingEventProducer(rabbitmq.url, Serializer(line.registry, TICK)) as blocking:
            with pytest.raises(TimeoutError, match=r"no reply came in 0\.2 s"):
                await ask(producer, line, 1, timeout=0.2)
            with pytest.raises(TimeoutError, match=r"no reply came in 0\.2 s"):
                ask(blocking, line, 2, timeout=0.2)
            async with doubling(line):
                assert (await ask(producer, line, 3)).value == {"n": 6}
                assert (await asyncio.to_thread(ask, blocking, line, 4)).value == {"n": 8}


@in_event_loop
async def test_a_request_that_reaches_no_queue_fails_at_once(rabbitmq):
    async with open_line(rabbitmq) as line, line.producer() as producer:
        with pytest.raises(DeliveryError, match="no queue is bound"):
            await ask(producer, line, 1, key="nobody")


@in_event_loop
async def test_a_caller_that_has_gone_never_stops_the_server(rabbitmq):
    async with open_line(rabbitmq) as line, line.producer() as producer:
        async with await aio_pika.connect(rabbitmq.url) as connection:
            caller = line.producer((await connection.channel()).default_exchange)
            with pytest.raises(TimeoutError):
                await ask(caller, line, 0, timeout=0.3)
        full = await line.beside({"x-max-length": 0, "x-overflow": "reject-publish"})
        addresses = "deleted", full.name, "amq.rabbitmq.reply-to.damaged", "\udcff"
        for n, address in enumerate(addresses, 1):
            await producer.publish(line.name, {"n": n}, reply_to=address)
        async with doubling(line) as answered:
            assert (await ask(producer, line, 5, timeout=3)).value == {"n": 10}
        assert answered == list(range(6))


@in_event_loop
async def test_only_a_request_can_be_answered(rabbitmq):
    async with open_line(rabbitmq, 1) as line, line.producer() as producer:
        with pytest.raises(EncodeError, match="reply_to"):
            await producer.reply(*await line.drain(), {"n": 0})


@in_event_loop
async def test_a_lost_connection_fails_the_request_and_the_next_one_works(rabbitmq):
    with Link(rabbitmq) as link:
        async with open_line(rabbitmq) as line, await ROBUST(link.url) as far:
            producer = line.producer((await far.channel()).default_exchange)
            waiting = asyncio.create_task(ask(producer, line, 1))
            await asyncio.sleep(0.5)
            link.cut()
            with pytest.raises(DeliveryError, match="no reply can come"):
                await waiting
            link.mend()
            async with doubling(line) as answered:
                assert (await ask(producer, line, 2)).value == {"n": 4}
                await soon(lambda: answered == [1, 2])
