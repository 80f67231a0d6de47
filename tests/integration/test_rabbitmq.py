import asyncio
import threading
from datetime import UTC, datetime
from unittest.mock import ANY

import aio_pika
import pytest

from tests.integration.queues import ROBUST, open_line
from tests.integration.rigs import RabbitRig
from tests.integration.streams import NOTED, TICK, Stream, in_event_loop, numbers, soon, take
from tests.services.faulty import FaultyRegistry, forward, reply
from wiretag import Deserializer, Registry, RegistryUnavailable, Serializer
from wiretag.adapters.kafka import EventProducer as KafkaProducer
from wiretag.adapters.rabbitmq import EventProducer
from wiretag.serdes.errors import BrokerError, DecodeError, DeliveryError, EncodeError

FINGERPRINT = {"wiretag-schema": ANY}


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
        assert message.headers == {"trace": "t-1", "raw": b"\xff", **FINGERPRINT}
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
            loop = aiter(consumer)
            events = [await anext(loop) for _ in range(4)]
            assert numbers(events) == [0, 1, 2, 3]
            for n in 3, 1, 1:
                await consumer.done(events[n])
            assert numbers([await anext(loop), await anext(loop)]) == [4, 5]
            with pytest.raises(TimeoutError):  # A full window is not an idle queue.
                await asyncio.wait_for(anext(loop), 1)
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
async def test_output_to_kafka_for_an_unfinished_event_does_not_keep_the_loop_going(rabbitmq):
    async with open_line(rabbitmq, 1) as line, asyncio.timeout(20):
        config = {"test.mock.num.brokers": 1, "linger.ms": 100}
        with KafkaProducer(config, Serializer(line.registry, TICK)) as producer:
            async with line.consumer(auto_done=False) as consumer:
                async for event in consumer:
                    producer.publish("sink", event.value)
                await consumer.done(event)
        assert await line.rest() == []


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


@in_event_loop
async def test_a_robust_connection_goes_on_by_itself(rabbitmq):
    async with open_line(rabbitmq, 4, ROBUST) as line, line.consumer() as consumer:
        events = aiter(consumer)
        assert numbers([await anext(events) for _ in range(3)]) == [0, 1, 2]
        await asyncio.to_thread(rabbitmq.ctl, "close_all_connections", "test")
        await line.fill([4])
        assert numbers([event async for event in events]) == [2, 3, 4]


@pytest.mark.parametrize("connect", [aio_pika.connect, ROBUST], ids=["plain", "robust"])
@in_event_loop
async def test_a_connection_that_will_not_come_back_raises(rabbitmq, connect):
    async with open_line(rabbitmq, 1, connect) as line:
        producer, events = line.producer(), aiter(line.consumer())
        await anext(events)
    with pytest.raises(BrokerError, match=line.name):
        await anext(events)
    with pytest.raises(DeliveryError):
        await producer.publish(line.name, {"n": 0})


@in_event_loop
async def test_messages_that_a_lost_connection_swallowed_are_sent_again_in_order(rabbitmq):
    async with open_line(rabbitmq, 0, ROBUST) as line, line.producer() as producer:
        await producer.publish(line.name, {"n": 0})
        connection = (await line.queue.channel.get_underlay_channel()).connection
        swallowed = []
        connection.write_queue.put_nowait = swallowed.append
        calls = [asyncio.create_task(producer.publish(line.name, {"n": n})) for n in range(1, 30)]
        await soon(lambda: len(swallowed) >= 29)
        del connection.write_queue.put_nowait
        await connection.close(ConnectionResetError())
        await asyncio.gather(producer.publish(line.name, {"n": 30}), *calls)
        assert await line.rest() == list(range(31))


async def lose_connection_in_a_burst(line):
    """Once more frames are waiting to be written than the client has room for."""
    connection = (await line.channel.get_underlay_channel()).connection
    while not connection.write_queue.full():
        await asyncio.sleep(0)
    await connection.close(ConnectionResetError())


@in_event_loop
async def test_a_burst_of_messages_outlives_its_connection(rabbitmq):
    async with open_line(rabbitmq, 0, ROBUST) as line:
        async with asyncio.timeout(30), line.producer() as producer:
            await producer.publish(line.name, {"n": 0})
            burst = [producer.publish(line.name, {"n": n}) for n in range(1, 200)]
            await asyncio.gather(*burst, lose_connection_in_a_burst(line))
        assert set(await line.rest()) == set(range(200))


@in_event_loop
async def test_a_burst_of_acknowledgements_outlives_its_connection(rabbitmq):
    async with open_line(rabbitmq, 200, ROBUST) as line:
        loss, seen = asyncio.create_task(lose_connection_in_a_burst(line)), []
        async with asyncio.timeout(30), line.consumer(idle_timeout=2) as consumer:
            async for batch in consumer.batches(100):
                seen += numbers(batch)
        assert loss.done()
        assert set(seen) == set(range(200))
        assert await line.rest() == []


@in_event_loop
async def test_a_slow_registry_neither_blocks_the_loop_nor_reorders_messages(rabbitmq):
    is_open = threading.Event()

    def gate(handler):
        is_open.wait(30)
        forward(handler)

    async def open_gate(requests):
        await soon(lambda: len(faulty.requests) > requests)
        await asyncio.sleep(0.1)
        is_open.set()

    with FaultyRegistry() as faulty:
        async with open_line(rabbitmq) as line:
            faulty.always, line.registry = gate, Registry(faulty.url, timeout=20)
            async with line.producer() as producer:
                calls = [producer.publish(line.name, value) for value in ({"n": 1}, None)]
                await asyncio.gather(*calls, open_gate(0))
            is_open.clear()
            line.registry = Registry(faulty.url, timeout=20)
            async with line.consumer() as consumer:
                events, _ = await asyncio.gather(take(consumer), open_gate(len(faulty.requests)))
    assert [event.value for event in events] == [{"n": 1}, None]


@in_event_loop
async def test_a_value_that_does_not_fit_in_an_unwatched_task_keeps_its_input(rabbitmq):
    tasks = []

    async def relay(consumer, producer):
        async for _ in consumer:
            tasks.append(asyncio.create_task(producer.publish("anywhere", {"n": "one"})))

    async with open_line(rabbitmq, 1) as line:
        async with line.producer() as producer, line.consumer() as consumer:
            with pytest.raises(DeliveryError, match="EncodeError"):
                await relay(consumer, producer)
        assert await line.rest() == [0]


@in_event_loop
async def test_a_kafka_producer_on_the_event_loop_does_not_wait_out_an_outage(rabbitmq, kafka):
    sink = Stream(kafka)
    with FaultyRegistry() as faulty:
        faulty.always, sink.registry = reply(502), Registry(faulty.url, timeout=0.2)
        async with open_line(rabbitmq, 1) as line, line.consumer() as consumer:
            events = aiter(consumer)
            event = await anext(events)
            with sink.producer() as producer, pytest.raises(RegistryUnavailable):
                producer.forward(sink.topic, event)


@in_event_loop
async def test_events_are_forwarded_from_one_broker_to_the_other(rabbitmq, kafka):
    stream = Stream(kafka)
    async with open_line(rabbitmq) as line:
        async with EventProducer(line.exchange, Serializer(line.registry, NOTED)) as producer:
            await producer.publish(line.name, {"n": 1, "note": "new"}, headers={"a": "b", "c": 1})
        async with line.consumer() as consumer:
            [event] = await take(consumer)
        with stream.producer() as producer:
            producer.forward(stream.topic, event)
        with stream.consumer() as consumer:
            [event] = consumer
        assert event.key == line.name
        assert event.message.headers() == [("a", b"b"), ("c", b"1"), *FINGERPRINT.items()]
        async with line.producer() as producer:
            await producer.forward(line.name, event)
        message = await line.queue.get()
    assert Deserializer(line.registry)(message.body) == {"n": 1, "note": "new"}
    assert (message.type, message.headers) == ("Tick", {"a": "b", "c": "1", **FINGERPRINT})


HEADERS = {"double": 0.1, "huge": 1e300, "nested": {"list": [b"\xff", bytearray(b"a"), None, True]}}
PROPERTIES = {
    "correlation_id": "c-1",
    "message_id": "m-1",
    "priority": 3,
    "reply_to": "replies",
    "timestamp": datetime(2030, 1, 1, tzinfo=UTC),
}


@in_event_loop
async def test_what_a_dead_letter_and_a_forwarded_event_keep(rabbitmq):
    rabbitmq.ctl("add_user", "other", "other")
    rabbitmq.ctl("set_permissions", "other", ".*", ".*", ".*")
    async with (
        RabbitRig(rabbitmq) as rig,
        await aio_pika.connect(rabbitmq.url.replace("guest:guest", "other:other")) as other,
    ):
        source, sink, dead, copied = [await rig.stream() for _ in range(4)]
        exchanges = [await rig.channel.declare_exchange(name) for name in (source, dead)]
        for queue, key in (source, "k"), (dead, "k"):
            await (await rig.channel.get_queue(queue)).bind(queue, key)
        await (await rig.channel.get_queue(copied)).bind(dead, copied)
        registry = Registry("memory://")
        own = {"headers": HEADERS | {"CC": [copied]}, "app_id": "shop", "type": "t", **PROPERTIES}
        async with EventProducer(
            await (await other.channel()).get_exchange(source), Serializer(registry, TICK)
        ) as producer:
            await producer.publish("k", {"n": 1}, expiration=60, user_id="other", **own)
        consumer = await rig.consumer(source, Deserializer(registry), dead_letter=exchanges[1])
        async with rig.producer(Serializer(registry, TICK)) as producer, consumer:
            async for event in consumer:
                await producer.forward(sink, event, reply_to="ours")
                await consumer.reject(event, "unusable")
        [letter], [forwarded], [] = [await rig.messages(name) for name in (dead, sink, copied)]

    assert forwarded.headers == HEADERS | FINGERPRINT
    assert {name: getattr(forwarded, name) for name in PROPERTIES} == PROPERTIES | {
        "reply_to": "ours"
    }
    assert (forwarded.expiration, forwarded.user_id, forwarded.type) == (None, None, "Tick")
    assert (letter.body, letter.routing_key) == (event.message.body, "k")
    assert {name: getattr(letter, name) for name in PROPERTIES} == PROPERTIES
    assert (letter.expiration, letter.user_id, letter.delivery_mode) == (None, None, 2)
    assert (letter.app_id, letter.type, letter.content_type) == ("shop", "t", TICK.content_type)
    facts = {"error": "Rejected", "reason": "unusable", "schema-id": str(event.schema_id)}
    facts |= {"exchange": source, "routing-key": "k", "queue": source, "cc": [copied]}
    facts |= {"expiration": "60000", "user-id": "other", "delivery-mode": "2", "time": ANY}
    assert letter.headers == HEADERS | FINGERPRINT | {
        f"wiretag-dead-{k}": v for k, v in facts.items()
    }


@in_event_loop
async def test_a_dead_letter_is_persistent_though_the_original_was_not(rabbitmq):
    async with RabbitRig(rabbitmq) as rig:
        source, dead = await rig.stream(), await rig.stream()
        await rig.channel.default_exchange.publish(aio_pika.Message(b"poison"), source)
        options = {"dead_letter": await rig.channel.get_queue(dead)}
        async with await rig.consumer(source, Deserializer(Registry("memory://")), **options) as c:
            assert await take(c) == []
        [letter] = await rig.messages(dead)
    assert (letter.delivery_mode, letter.headers["wiretag-dead-delivery-mode"]) == (2, "1")


def set_consumer_timeout(rabbitmq, milliseconds):
    """For the channels that are opened from now on."""
    settings = f"{{consumer_timeout, {milliseconds}}}, {{channel_tick_interval, 100}}"
    rabbitmq.ctl("eval", f"application:set_env([{{rabbit, [{settings}]}}]).")


@pytest.mark.parametrize("needs_it", ["input", "output", "concurrent output"])
@in_event_loop
async def test_an_outage_past_consumer_timeout_uses_up_one_delivery_at_most(
    rabbitmq, caplog, needs_it
):
    async def relay(event):
        await producer.forward(sink, event)
        await consumer.done(event)

    async def recover():
        try:
            await soon(lambda: "Lost the channel" in caplog.text)
            await asyncio.sleep(1.5)  # Time for several more time-outs.
        finally:
            await asyncio.to_thread(set_consumer_timeout, rabbitmq, 1_800_000)
        faulty.always = forward

    set_consumer_timeout(rabbitmq, 400)
    with FaultyRegistry() as faulty:
        async with RabbitRig(rabbitmq) as rig:
            source = await rig.stream(queue_type="quorum", delivery_limit=4)
            sink, write = await rig.stream(), Serializer(faulty.direct, TICK)
            await rig.send(source, [write({"n": n}) for n in range(5)])
            faulty.always, troubled = reply(502), Registry(faulty.url, timeout=0.2)
            sides = (troubled, faulty.direct) if needs_it == "input" else (faulty.direct, troubled)
            is_concurrent = needs_it == "concurrent output"
            consumer = await rig.consumer(
                source, Deserializer(sides[0]), auto_done=not is_concurrent, idle_timeout=1
            )
            seen = []
            producer = rig.producer(Serializer(sides[1], TICK))
            async with producer, consumer, asyncio.TaskGroup() as tasks:
                tasks.create_task(recover())
                async for event in consumer:
                    seen.append(event)
                    task = tasks.create_task(relay(event))
                    if not is_concurrent:
                        await task
            assert await rig.read(source) == []
    assert numbers(seen[-5:]) == [0, 1, 2, 3, 4]
    assert max(event.message.headers.get("x-delivery-count", 0) for event in seen) == 1
    assert caplog.text.count("Lost the channel") == 1
