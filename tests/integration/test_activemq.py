"""What is particular to ActiveMQ. test_delivery.py has the rules that all brokers share."""

import asyncio
import logging
import ssl
import time
from contextlib import contextmanager, suppress

import pytest
import trustme

from tests.integration.rigs import ActiveMQRig, bodies
from tests.integration.streams import TICK, in_event_loop, numbers, soon, take, unknown
from tests.services.containers import HOST, free_port
from tests.services.link import Link
from wiretag import (
    BrokerError,
    DecodeError,
    DeliveryError,
    Deserializer,
    EncodeError,
    Protobuf,
    Registry,
    Serializer,
)
from wiretag.adapters import Retry, add_interceptor, remove_interceptor
from wiretag.adapters.activemq import EventConsumer, EventProducer, connection, transport

REGISTRY = Registry("memory://")
WRITE, READ = Serializer(REGISTRY, TICK), Deserializer(REGISTRY, TICK)
LARGEST_FRAME = 10 * 2**20

ODD_HEADERS = {
    "escapes": "a:b\\c\\n\r\n ",
    " odd:\\name\n": " é😀",
    "empty": "",
    "nul": "a\0b",
    "binary": bytes(range(256)),
    "wiretag-text-x": "%41",
    # The broker would act on these.
    "persistent": "false",
    "JMSDeliveryMode": "NON_PERSISTENT",
    "expires": "1",
    "JMSExpiration": "1",
    "priority": "high",
    "destination": "/queue/elsewhere",
    "transformation": "jms-map-json",
    "content-length": "1",
    "receipt": "0",
}


@pytest.fixture
def rig(activemq):
    return ActiveMQRig(activemq)


def ticks(count):
    return [WRITE({"n": n}) for n in range(count)]


async def all_in(rig, stream, read=READ, **options):
    async with await rig.consumer(stream, read, **{"idle_timeout": 0.3, **options}) as consumer:
        return await take(consumer)


async def first(rig, stream, count, read=READ):
    async with await rig.consumer(stream, read, idle_timeout=30) as consumer:
        return await take(consumer, count)


@in_event_loop
async def test_bodies_keys_and_headers_are_unaltered_when_forwarded_and_dead_lettered(rig):
    source, sink, dead = [await rig.stream() for _ in range(3)]
    schema = Protobuf('syntax = "proto3"; message A { bytes b = 1; }')
    write, read = Serializer(REGISTRY, schema, schema_id="header"), Deserializer(REGISTRY)
    values = [{"b": bytes(range(256)) * 4000 + b"\0\n\n"}, {"b": b""}, None]
    given = {"correlation_id": "c:1", "priority": 7, "reply_to": "/queue/answers"}
    async with rig.producer(write) as producer:
        for value in values:
            await producer.publish(source, value, key="k:\n1", headers=ODD_HEADERS, **given)
        async with await rig.consumer(source, read, dead_letter=dead) as consumer:
            async for event in consumer:
                await producer.forward(sink, event)
                await consumer.reject(event, "no")
    for stream in sink, dead:
        events = await first(rig, stream, 3, read)
        assert [(event.key, event.value) for event in events] == [("k:\n1", v) for v in values]
        for message in (event.message for event in events):
            assert message.headers.items() >= ODD_HEADERS.items()
            kept = {"correlation-id": "c:1", "priority": "7", "reply-to": "/queue/answers"}
            kept |= {"persistent": "true", "expires": "0"}
            assert message.properties.items() >= kept.items()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"headers": {"n": 1}}, "text or bytes"),
        ({"headers": {"long": "x" * 11_000}}, "no header of over"),
        ({"headers": {str(n): "" for n in range(1000)}}, "fewer than 1,000"),
        ({"headers": {"a": "\ud800"}}, "surrogate"),
        ({"key": b"\xff"}, "key on ActiveMQ is text"),
        ({"priority": 10}, "0 to 9"),
        ({"expiration": 0}, "seconds"),
    ],
)
@in_event_loop
async def test_what_the_broker_cannot_carry_is_refused(rig, options, complaint):
    async with rig.producer(WRITE) as producer:
        with pytest.raises(EncodeError, match=complaint):
            await producer.publish(await rig.stream(), {"n": 0}, **options)


@in_event_loop
async def test_an_oversized_message_fails_alone(rig):
    stream, sent = await rig.stream(), ticks(9)
    async with rig.producer(None) as producer:
        data = [*sent[:4], bytes(LARGEST_FRAME), *sent[4:]]
        sends = (producer.publish_encoded(stream, each) for each in data)
        outcomes = await asyncio.gather(*sends, return_exceptions=True)
    failure = outcomes.pop(4)
    assert (type(failure), failure.retriable, outcomes) == (DeliveryError, False, [None] * 9)
    assert list(dict.fromkeys(bodies(await rig.read(stream)))) == sent


@in_event_loop
async def test_a_dead_letter_near_the_size_limit_gains_fewer_headers(rig):
    stream, dead, body = await rig.stream(), await rig.stream(), b"!" * (LARGEST_FRAME - 250)
    async with rig.producer(None) as producer:
        await producer.publish_encoded(stream, body)
    async with await rig.consumer(stream, READ, dead_letter=dead, idle_timeout=None) as consumer:
        task = asyncio.create_task(take(consumer))
        await soon(lambda: task.done() or any(c.set_aside for c in consumer.counts.values()))
        consumer.stop()
        await task
    [letter] = await first(rig, dead, 1, Deserializer(REGISTRY, TICK, fallback=lambda _: {"n": 0}))
    assert letter.message.body == body
    assert letter.message.headers == {"wiretag-dead-queue": stream}


@in_event_loop
async def test_a_full_queue_is_an_outage(rig):
    async with rig.producer(WRITE) as producer:
        with pytest.raises(DeliveryError, match="Memory Limit") as caught:
            await producer.publish(await rig.refusing_stream(), {"n": 0})
    assert caught.value.retriable


@in_event_loop
async def test_no_number_of_redeliveries_drops_a_message(rig):
    stream = await rig.stream()
    await rig.send(stream, ticks(1))
    await rig.send(stream, ticks(2)[1:], {"persistent": "false"})
    for _ in range(12):  # JMS clients give up after 6.
        assert numbers(await first(rig, stream, 1)) == [0]
    events = await all_in(rig, stream)
    assert numbers(events) == [0, 1]
    assert events[0].message.properties["redelivered"] == "true"


@in_event_loop
async def test_a_dead_letter_is_persistent_and_does_not_expire(rig):
    stream, dead, expires = (
        await rig.stream(),
        await rig.stream(),
        str(int(time.time() + 99) * 1000),
    )
    headers = {"persistent": "false", "expires": expires}
    await rig.send(stream, [b"some text"], headers, add_content_length=False)
    assert await all_in(rig, stream, dead_letter=dead) == []
    [letter] = await rig.messages(dead)
    wanted = {"persistent": "true", "expires": "0", "wiretag-dead-queue": stream}
    wanted |= {"wiretag-dead-persistent": "false", "wiretag-dead-expires": expires}
    assert letter.headers.items() >= wanted.items()
    assert (letter.body, "content-length" in letter.headers) == (b"some text", False)


@in_event_loop
async def test_a_body_that_stomp_may_hide_is_neither_a_tombstone_nor_copied(rig):
    stream, dead = await rig.stream(), await rig.stream()
    await rig.send(stream, [b""], add_content_length=False)  # As a JMS MapMessage arrives.
    with pytest.raises(DecodeError, match="JMS map"):
        await all_in(rig, stream)
    with pytest.raises(DeliveryError, match=r"not dead-lettered.*JMS map"):
        await all_in(rig, stream, dead_letter=dead)
    assert (len(await rig.read(stream)), await rig.read(dead)) == (1, [])


@in_event_loop
async def test_a_restart_keeps_what_is_unfinished_on_a_topic_and_nothing_else(rig, activemq):
    topic = await rig.broadcast(["billing", "audit"])
    async with rig.producer(WRITE) as producer:
        await asyncio.gather(*(producer.publish(topic, {"n": n}) for n in range(6)))
        async with await rig.listener(topic, "billing", READ, auto_done=False) as consumer:
            for event in (await take(consumer))[1::2]:
                await consumer.done(event)
        await asyncio.to_thread(activemq.restart)
        await producer.publish(topic, {"n": 6})
    assert numbers(await all_in(rig, topic, subscription="billing")) == [0, 2, 4, 6]
    assert numbers(await all_in(rig, topic, subscription="audit")) == list(range(7))


@in_event_loop
async def test_a_second_consumer_of_a_subscription_stands_by(rig):
    topic, seen = await rig.broadcast(["billing"]), []
    await rig.send(topic, ticks(2))
    active, standby = [await rig.listener(topic, "billing", READ) for _ in range(2)]
    async with active:
        await standby.__aenter__()
        running = asyncio.create_task(standby.run(seen.append))
        await soon(lambda: standby.status().waiting_for == "the subscription's other consumer")
        assert not standby.status().ready
    await running
    await standby.close()
    assert numbers(seen) == [0, 1]


@in_event_loop
async def test_a_virtual_topic_is_consumed_as_a_queue(rig):
    name = f"VirtualTopic.{await rig.stream()}"
    assert await all_in(rig, f"Consumer.billing.{name}") == []
    async with rig.producer(WRITE) as producer:
        await producer.publish(f"/topic/{name}", {"n": 0})
    assert numbers(await all_in(rig, f"Consumer.billing.{name}")) == [0]


@in_event_loop
async def test_a_subscriptions_name_can_serve_two_topics(rig):
    topics = [await rig.broadcast(["billing"])]
    await rig.send(topics[0], ticks(1))
    topics.append(await rig.broadcast(["billing"]))
    assert numbers(await all_in(rig, topics[0], subscription="billing")) == [0]


@in_event_loop
async def test_a_relay_goes_on_in_order_after_its_link_is_cut(rig, activemq):
    source, sink = await rig.stream(), await rig.stream()
    await rig.send(source, ticks(300))
    with Link(activemq) as link:
        consumer = EventConsumer(link.url, READ, destination=source, idle_timeout=0.5, prefetch=50)

        async def mend():
            await soon(lambda: consumer.status().waiting_for == "the broker")
            link.mend()

        async with EventProducer(link.url, WRITE) as producer, consumer:
            mending = None
            async for batch in consumer.batches(20):
                sends = asyncio.gather(*(producer.forward(sink, event) for event in batch))
                if mending is None and batch[0].value["n"] >= 100:
                    assert consumer.status().assignment == (f"/queue/{source}",)
                    await asyncio.sleep(0)
                    link.cut()
                    mending = asyncio.create_task(mend())
                await sends
            await mending
    assert list(dict.fromkeys(bodies(await rig.read(sink)))) == ticks(300)
    assert await rig.read(source) == []


@in_event_loop
async def test_run_retries_keeps_each_keys_order_and_is_intercepted(rig):
    stream, dead, calls, spans = await rig.stream(), await rig.stream(), [], []

    class Tracer:
        @contextmanager
        def publishing(self, message):
            message.headers.append(("trace", message.key))
            spans.append((message.broker, message.destination))
            yield

        @contextmanager
        def handling(self, event):
            spans.append(event.message.headers["trace"])
            yield

    async def handle(event):
        calls.append(event.value["n"])
        if event.value["n"] == 0:
            raise KeyError

    add_interceptor(tracer := Tracer())
    try:
        async with rig.producer(WRITE) as producer:
            for n, key in enumerate("aba"):
                await producer.publish(stream, {"n": n}, key=key)
        async with await rig.consumer(stream, READ, dead_letter=dead) as consumer:
            await consumer.run(handle, workers=3, retry=Retry(attempts=2, delay=0.4))
    finally:
        remove_interceptor(tracer)
    assert calls == [0, 1, 0, 2]
    assert spans == [("activemq", stream)] * 3 + list("abaa")
    [letter] = await rig.read(dead)
    assert (letter.headers["wiretag-dead-attempts"], letter.headers["wiretag-key"]) == ("2", "a")


@in_event_loop
async def test_the_messages_of_one_key_go_to_one_consumer(rig):
    stream = await rig.stream()
    one, other = [await rig.consumer(stream, READ) for _ in range(2)]
    async with one, other, rig.producer(WRITE) as producer:
        for n in range(12):
            await producer.publish(stream, {"n": n}, key=str(n // 6))
        shares = map(numbers, await asyncio.gather(take(one), take(other)))
    assert sorted(shares) == [[0, 1, 2, 3, 4, 5], [6, 7, 8, 9, 10, 11]]


@in_event_loop
async def test_a_wrong_address_or_password_fails_at_once_and_a_spare_address_is_tried(rig):
    nobody, wrong = f"stomp://{HOST}:{free_port()}", rig.address.replace(":guest@", ":hunter2@")
    for url, cause in (nobody, "Connect call failed"), (wrong, "password is invalid"):
        for client in EventProducer(url), EventConsumer(url, READ, destination="q"):
            with pytest.raises(BrokerError, match=cause) as caught:
                await client.__aenter__()
            assert "hunter2" not in str(caught.value)
        with pytest.raises(BrokerError, match=cause):
            await EventProducer(url).publish_encoded("q", b"")
    async with EventProducer([nobody, rig.address]) as producer:
        await producer.publish_encoded(stream := await rig.stream(), b"x")
    assert bodies(await rig.read(stream)) == [b"x"]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"destination": "/topic/t"}, "durable subscription"),
        ({"destination": "q", "subscription": "s"}, "for a topic"),
        ({"destination": "q", "dead_letter": "/topic/t"}, "must be a queue"),
        ({"destination": "q", "dead_letter": "/queue/q"}, "is consumed"),
        ({"destination": "q", "prefetch": 0}, "prefetch"),
    ],
)
def test_settings_that_would_lose_messages_are_refused(options, complaint):
    with pytest.raises(BrokerError, match=complaint):
        EventConsumer(f"stomp://{HOST}", READ, **options)


async def copy(reader, writer):
    with suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
    writer.close()


@in_event_loop
async def test_tls_checks_the_certificate(rig, activemq):
    async def relay(reader, writer):
        from_broker, to_broker = await asyncio.open_connection(HOST, activemq.port)
        await asyncio.gather(copy(reader, to_broker), copy(from_broker, writer))

    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trusting)
    authority.issue_cert(HOST).configure_cert(own := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    server = await asyncio.start_server(relay, HOST, port := free_port(), ssl=own)
    url, stream = f"stomp+ssl://{HOST}:{port}", await rig.stream()
    with pytest.raises(BrokerError, match="CERTIFICATE_VERIFY_FAILED"):
        await EventProducer(url).__aenter__()
    async with EventProducer(url, WRITE, ssl=trusting) as producer:
        await producer.publish(stream, {"n": 0})
    async with EventConsumer(url, READ, destination=stream, ssl=trusting) as consumer:
        assert numbers(await take(consumer, 1)) == [0]
    server.close()


@in_event_loop
async def test_a_silent_broker_is_given_up(rig, monkeypatch, caplog):
    monkeypatch.setattr(connection, "_TICK", 0.02)  # Far sooner than the broker's heartbeats.
    async with await rig.consumer(await rig.stream(), READ):
        await soon(lambda: "heartbeats have stopped" in caplog.text)


@pytest.mark.parametrize(("prefetch", "waits"), [(2, 1), (3, 2)])
@in_event_loop
async def test_timestamps_share_a_grace_period_only_if_the_window_was_just_full(
    rig, caplog, monkeypatch, prefetch, waits
):
    monkeypatch.setattr(transport, "_REFILL_SECONDS", 600)
    caplog.set_level(logging.INFO, "wiretag")
    queue, dead = await rig.stream(), await rig.stream()
    damaged = [unknown(1), unknown(2)]
    await rig.send(queue, ticks(2))
    options = {"dead_letter": dead, "prefetch": prefetch, "unknown_id_grace": 0.1}
    async with await rig.consumer(queue, READ, **options, idle_timeout=1.5) as consumer:
        assert [numbers(each) async for each in consumer.batches(2, linger=30)] == [[0, 1]]
        for body in damaged:
            await rig.send(queue, [body], {"timestamp": "1000"})
            assert await take(consumer) == []
    assert bodies(await rig.read(dead)) == damaged
    assert caplog.text.count("retrying for 0.1 s") == waits
