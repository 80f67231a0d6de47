import asyncio
import functools
import uuid
from contextlib import asynccontextmanager

import aio_pika
import pytest

from tests.integration.streams import TICK, Stream, numbers
from wiretag import Deserializer, Registry, Serializer
from wiretag.adapters.rabbitmq import EventConsumer, EventProducer
from wiretag.serdes.errors import BrokerError, DecodeError, DeliveryError, EncodeError


def in_event_loop(test):
    return functools.wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


class Line:
    """A queue of numbered events."""

    def __init__(self, channel, queue):
        self.queue, self.name = queue, queue.name
        self.exchange = channel.default_exchange
        self.registry = Registry("memory://")

    def producer(self, exchange=None):
        return EventProducer(exchange or self.exchange, Serializer(self.registry, TICK))

    def consumer(self, **options):
        options = {"idle_timeout": 0.2, **options}
        return EventConsumer(self.queue, Deserializer(self.registry, TICK), **options)

    async def fill(self, numbers):
        async with self.producer() as producer:
            await asyncio.gather(*(producer.publish(self.name, {"n": n}) for n in numbers))

    async def rest(self):
        async with self.consumer() as consumer:
            return numbers(await take(consumer))


@asynccontextmanager
async def open_line(rabbitmq, count=0, connect=aio_pika.connect, arguments=None):
    async with await connect(rabbitmq.url) as connection:
        # The least safe channel there is: the adapters must not depend on it.
        channel = await connection.channel(publisher_confirms=False)
        name = f"q-{uuid.uuid4().hex}"
        line = Line(channel, await channel.declare_queue(name, durable=True, arguments=arguments))
        await line.fill(range(count))
        yield line


async def take(consumer, count=None):
    events = []
    async for event in consumer:
        events.append(event)
        if len(events) == count:
            break
    return events


@in_event_loop
async def test_properties_headers_and_tombstones(rabbitmq):
    async with open_line(rabbitmq) as line:
        headers = {"trace": "t-1", "raw": b"\xff", "__value_schema_id": b"stale"}
        async with line.producer() as producer:
            await producer.publish(line.name, {"n": 1}, headers=headers, correlation_id="c-1")
            await producer.publish(line.name, None)
        async with line.consumer() as consumer:
            event, tombstone = await take(consumer)
        message = event.message
        assert (event.value, event.key) == ({"n": 1}, line.name)
        assert (message.content_type, message.type) == (TICK.content_type, "Tick")
        assert (message.delivery_mode, message.correlation_id) == (2, "c-1")
        assert message.headers == {"trace": "t-1", "raw": b"\xff"}
        assert (tombstone.value, tombstone.message.body) == (None, b"")
        assert await line.rest() == []


@in_event_loop
async def test_break_leaves_the_event_in_hand_undone(rabbitmq):
    async with open_line(rabbitmq, 5) as line:
        async with line.consumer() as consumer:
            assert numbers(await take(consumer, 2)) == [0, 1]
            assert numbers(await take(consumer, 2)) == [1, 2]
        assert await line.rest() == [2, 3, 4]


@in_event_loop
async def test_an_exception_leaves_the_event_undone_and_done_finishes_it(rabbitmq):
    async def run(line):
        async with line.consumer() as consumer:
            async for event in consumer:
                1 / (event.value["n"] - 2)

    async with open_line(rabbitmq, 5) as line:
        with pytest.raises(ZeroDivisionError):
            await run(line)
        async with line.consumer() as consumer:
            [event] = await take(consumer, 1)
            assert event.value == {"n": 2}
            await consumer.done(event)
        assert await line.rest() == [3, 4]


@in_event_loop
async def test_manual_mode_counts_only_done_within_the_prefetch(rabbitmq):
    async with open_line(rabbitmq, 8) as line:
        async with line.consumer(auto_done=False, prefetch=4) as consumer:
            events = await take(consumer)
            assert numbers(events) == [0, 1, 2, 3]
            for n in 3, 1, 1:
                await consumer.done(events[n])
            assert numbers(await take(consumer)) == [4, 5]
        assert await line.rest() == [0, 2, 4, 5, 6, 7]


@in_event_loop
async def test_a_handler_may_settle_the_message_itself(rabbitmq):
    async with open_line(rabbitmq, 3) as line:
        async with line.consumer() as consumer:
            async for event in consumer:
                await event.message.reject()
        assert await line.rest() == []


@in_event_loop
async def test_an_unreadable_message_raises_and_stays(rabbitmq):
    async with open_line(rabbitmq, 2) as line:
        await line.exchange.publish(aio_pika.Message(b'{"n": 2}'), line.name)
        async with line.consumer() as consumer:
            for _ in range(2):
                with pytest.raises(DecodeError):
                    await take(consumer)
        assert (await line.queue.get()).body == b'{"n": 2}'


@in_event_loop
async def test_refused_publishes_raise_and_the_producer_goes_on(rabbitmq):
    limit = {"x-max-length": 1, "x-overflow": "reject-publish"}
    async with open_line(rabbitmq, arguments=limit) as line, line.producer() as producer:
        with pytest.raises(DeliveryError, match="no queue is bound"):
            await producer.publish("nowhere", {"n": 0})
        for bad in {"headers": {"h": object()}}, {"colour": "red"}:
            with pytest.raises(EncodeError):
                await producer.publish(line.name, {"n": 0}, **bad)
        await producer.publish(line.name, {"n": 1})
        with pytest.raises(DeliveryError):
            await producer.publish(line.name, {"n": 2})
        assert await line.rest() == [1]


@in_event_loop
async def test_a_missing_exchange_raises_until_it_is_declared(rabbitmq):
    async with open_line(rabbitmq) as line:
        channel = line.queue.channel
        async with line.producer(await channel.get_exchange(line.name, ensure=False)) as producer:
            with pytest.raises(DeliveryError, match="no exchange"):
                await producer.publish("", {"n": 0})
            await line.queue.bind(await channel.declare_exchange(line.name, "fanout"))
            await producer.publish("", {"n": 1})
        assert await line.rest() == [1]


@in_event_loop
async def test_a_return_is_told_apart_from_a_message_with_the_same_id(rabbitmq):
    async with open_line(rabbitmq) as line, line.producer() as producer:
        await producer.publish(line.name, {"n": 0})
        calls = [producer.publish(key, {"n": 1}, message_id="m") for key in ("nowhere", line.name)]
        lost, kept = await asyncio.gather(*calls, return_exceptions=True)
        assert isinstance(lost, DeliveryError)
        assert kept is None


@in_event_loop
async def test_output_that_fails_in_a_task_keeps_its_input(rabbitmq):
    tasks = []

    async def relay(consumer, producer):
        async for event in consumer:
            if event.value["n"] == 2:
                tasks.append(asyncio.create_task(producer.publish("nowhere", event.value)))

    async with open_line(rabbitmq, 5) as line:
        async with line.producer() as producer, line.consumer() as consumer:
            with pytest.raises(DeliveryError, match="nowhere"):
                await relay(consumer, producer)
            assert numbers(await take(consumer, 1)) == [2]
        assert isinstance(tasks[0].exception(), DeliveryError)
        assert await line.rest() == [2, 3, 4]


@in_event_loop
async def test_output_queued_for_kafka_holds_back_the_acknowledgement(rabbitmq, kafka):
    sink = Stream(kafka)
    seen = []

    async def relay(consumer, producer):
        async for event in consumer:
            await asyncio.to_thread(producer.publish, sink.topic, event.value)
            seen.append(event.value["n"])

    async with open_line(rabbitmq, 5) as line:
        with sink.producer({"linger.ms": 60_000}) as producer:
            async with line.consumer(prefetch=3) as consumer:
                task = asyncio.create_task(relay(consumer, producer))
                while len(seen) < 3:
                    await asyncio.sleep(0.01)
                await asyncio.sleep(0.5)
                assert seen == [0, 1, 2]  # An acknowledgement would have let in a fourth.
                while not task.done():
                    await asyncio.to_thread(producer.flush)
                await task
        assert await line.rest() == []
    assert sink.rest() == [0, 1, 2, 3, 4]


@in_event_loop
async def test_a_relay_to_kafka_needs_no_flush(rabbitmq, kafka):
    sink = Stream(kafka)
    async with open_line(rabbitmq, 100) as line:
        with sink.producer() as producer:
            async with line.consumer(prefetch=10) as consumer:
                async for event in consumer:
                    producer.publish(sink.topic, event.value)
        assert await line.rest() == []
    assert sink.rest() == list(range(100))


@in_event_loop
async def test_failed_output_keeps_its_input_on_kafka(rabbitmq, kafka):
    source = Stream(kafka, 4)
    loop = asyncio.get_running_loop()

    def relay(producer, routing_key):
        with source.consumer() as consumer:
            for event in consumer:
                call = producer.publish(routing_key if event.value["n"] < 2 else "-", event.value)
                asyncio.run_coroutine_threadsafe(call, loop).exception()

    async with open_line(rabbitmq) as line, line.producer() as producer:
        with pytest.raises(DeliveryError, match="no queue is bound"):
            await asyncio.to_thread(relay, producer, line.name)
        assert await line.rest() == [0, 1]
    assert source.committed() == 2


@in_event_loop
async def test_a_deleted_queue_is_an_error_and_not_a_quiet_stream(rabbitmq):
    async with open_line(rabbitmq, 1) as line, line.consumer(idle_timeout=10) as consumer:
        events = aiter(consumer)
        await anext(events)
        await line.queue.delete(if_unused=False, if_empty=False)
        with pytest.raises(BrokerError, match="no queue"):
            await anext(events)
