"""Odd and oversized messages, and dead-letter routes that are wrong, harm no other message."""

import asyncio
from datetime import datetime

import aio_pika
import pika
import pytest

from tests.integration.queues import QUORUM, ROBUST, open_line
from tests.integration.streams import TICK, in_event_loop, numbers, take
from wiretag import BrokerError, DeliveryError, EncodeError, Serializer
from wiretag.adapters import Retry
from wiretag.adapters.rabbitmq import EventProducer

FRAME = 2**17
ODD = [
    {"correlation_id": b"\xff" * 16},
    {"message_id": b"\xfe\x00", "reply_to": b"\xfd"},
    {"timestamp": 1_700_000_000_000_000},
    {"timestamp": 2**64 - 1},
    {"headers": {b"\xff": 1, "nested": {b"\xfe": [b"\xfd"]}}},
    {"headers": {"at": datetime(9999, 12, 31)}},
    {"delivery_mode": 7},
    {"type": b"\xff", "app_id": b"\xff", "content_type": b"\xff"},
    {"expiration": "315360000000"},
]
either_connection = pytest.mark.parametrize(
    "connect", [aio_pika.connect, ROBUST], ids=["plain", "robust"]
)


def fail(event):
    raise KeyError


@pytest.mark.filterwarnings("ignore:BlockingConnection is deprecated")
@in_event_loop
async def test_odd_properties_are_read_forwarded_and_dead_lettered(rabbitmq):
    async with open_line(rabbitmq, arguments=QUORUM) as line:
        dead, onward = await line.beside(), await line.beside()
        serialize = Serializer(line.registry, TICK)
        with pika.BlockingConnection(pika.URLParameters(rabbitmq.url)) as connection:
            (channel := connection.channel()).confirm_delivery()
            for n, odd in enumerate(ODD):
                channel.basic_publish(
                    "", line.name, serialize({"n": n}), pika.BasicProperties(**odd)
                )
            async with line.producer() as producer, line.consumer(dead_letter=dead.name) as events:
                async for event in events:
                    await producer.forward(onward.name, event)
                    await events.reject(event, "odd")
            for n, odd in enumerate(ODD):
                for queue in dead, onward:
                    _, copy, body = channel.basic_get(queue.name, auto_ack=True)
                    assert body == serialize({"n": n})
                    for name in odd.keys() & {"correlation_id", "message_id", "timestamp"}:
                        assert getattr(copy, name) == odd[name]
                    assert odd.get("headers", {}).keys() <= copy.headers.keys()


@either_connection
@in_event_loop
async def test_oversized_messages_fail_alone(rabbitmq, connect):
    async with open_line(rabbitmq, connect=connect) as line, line.producer() as producer:
        calls = [producer.publish(line.name, {"n": n}) for n in range(60)]
        calls.insert(20, producer.publish(line.name, {"n": -1}, headers={"pad": "x" * FRAME}))
        calls.insert(40, producer.publish_encoded(line.name, bytes(2**24 + 1)))
        outcomes = await asyncio.gather(*calls, return_exceptions=True)
        failures = {place: type(each) for place, each in enumerate(outcomes) if each}
        assert failures == {20: EncodeError, 40: DeliveryError}
        assert "larger than" in str(outcomes[40])
        assert not outcomes[40].retriable
        assert list(dict.fromkeys(await line.rest())) == list(range(60))


@in_event_loop
async def test_a_dead_letter_gives_up_its_own_headers_to_fit(rabbitmq):
    async with open_line(rabbitmq) as line:
        dead, pads = await line.beside(), [FRAME - room for room in (1000, 300, 140)]
        async with line.producer() as producer:
            for n, pad in enumerate(pads):
                await producer.publish(line.name, {"n": n}, headers={"pad": "x" * pad})
        async with line.consumer(dead_letter=dead.name) as consumer:
            await consumer.run(fail, retry=Retry(attempts=1))
        headers = [each.message.headers for each in await dead.drain()]
        assert [len(each["pad"]) for each in headers] == pads
        assert ["wiretag-dead-error" in each for each in headers] == [True, False, False]
        assert ["wiretag-dead-queue" in each for each in headers] == [True, True, False]
        assert await line.rest() == []


@in_event_loop
async def test_a_misspelt_dead_letter_fails_at_the_start(rabbitmq):
    async with open_line(rabbitmq, 1) as line:
        exchange = await line.channel.get_exchange("misspelt", ensure=False)
        for target in "misspelt", exchange:
            with pytest.raises(BrokerError, match="'misspelt' does not exist"):
                await line.consumer(dead_letter=target).__aenter__()
        with pytest.raises(BrokerError, match="is the queue that is consumed"):
            line.consumer(dead_letter=line.name)
        assert await line.rest() == [0]


@pytest.mark.parametrize(
    ("route", "pad"), [("exchange", 0), ("exchange", FRAME - 300), ("queue", 0)]
)
@in_event_loop
async def test_a_dead_letter_route_that_leads_back_raises(rabbitmq, route, pad):
    async with open_line(rabbitmq) as line:
        if route == "exchange":
            await line.queue.bind(target := await line.channel.get_exchange("amq.direct"))
        else:
            back = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": line.name}
            target = (await line.beside(back | {"x-message-ttl": 0})).name
        async with line.producer() as producer:
            await producer.publish(line.name, {"n": 0}, headers={"pad": "x" * pad})
        with pytest.raises(BrokerError, match="leads back"):
            async with asyncio.timeout(5), line.consumer(dead_letter=target) as consumer:
                await consumer.run(fail, retry=Retry(attempts=1))
        assert set(await line.rest()) == {0}


@in_event_loop
async def test_a_queue_that_sends_dead_letters_back_later_is_a_retry(rabbitmq):
    async with open_line(rabbitmq, 1) as line:
        back = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": line.name}
        later = await line.beside(back | {"x-message-ttl": 1100})
        async with line.consumer(dead_letter=later.name, idle_timeout=5) as consumer:
            events = aiter(consumer)
            await consumer.reject(await anext(events), "not yet")
            assert (await anext(events)).value == {"n": 0}


@in_event_loop
async def test_a_message_that_is_not_mandatory_may_reach_nobody(rabbitmq):
    async with open_line(rabbitmq, 1) as line, line.producer() as producer:
        [event] = await line.drain()
        for call, value in [
            (producer.publish, {"n": 1}),
            (producer.forward, event),
            (producer.publish_encoded, event.message.body),
        ]:
            with pytest.raises(DeliveryError, match="no queue is bound"):
                await call("nobody", value)
            await call("nobody", value, mandatory=False)
            await call(line.name, value, mandatory=False)
        assert await line.rest() == [1, 0, 0]


@in_event_loop
async def test_publish_encoded_needs_no_serializer(rabbitmq):
    async with open_line(rabbitmq) as line, EventProducer(line.exchange) as producer:
        data = Serializer(line.registry, TICK)({"n": 7})
        await producer.publish_encoded(line.name, data, headers={"a": "b"}, message_id="row-1")
        with pytest.raises(EncodeError, match="takes bytes"):
            await producer.publish_encoded(line.name, {"n": 7})
        with pytest.raises(BrokerError, match="no serializer"):
            await producer.publish(line.name, {"n": 7})
        async with line.consumer() as consumer:
            [event] = await take(consumer)
        message = event.message
        assert (numbers([event]), message.body, message.headers) == ([7], data, {"a": "b"})
        assert (message.message_id, message.delivery_mode) == ("row-1", 2)
