"""The commands on ActiveMQ."""

import asyncio
import time

import fastavro
import pytest

from tests.cli.command import from_lines, record, refuse, rehearse, start, succeed, to_lines
from tests.integration.rigs import ActiveMQRig, bodies
from tests.integration.streams import in_event_loop, take
from wiretag import Deserializer, Registry


@pytest.fixture
def rig(activemq):
    return ActiveMQRig(activemq)


@pytest.fixture
def here(activemq, tmp_path):
    return {"WIRETAG_ACTIVEMQ": activemq.url, "WIRETAG_REGISTRY": f"sqlite:///{tmp_path}/r.db"}


@in_event_loop
async def test_a_rehearsal_leaves_no_subscription(rig, activemq):
    done = succeed("rehearse", "--activemq", activemq.url, "--count", 20)
    assert f"on ActiveMQ at 127.0.0.1:{activemq.port}" in done.stdout
    assert "9 of 9 pairs passed" in done.stdout
    [topic] = [word for word in done.stderr.split() if word.startswith("/topic/")]
    await rig.send(topic, [b"only a subscription would keep it"])
    async with await rig.listener(topic, "v1", Deserializer(Registry("memory://"))) as consumer:
        assert await take(consumer) == []
    done = rehearse("--activemq", activemq.url.replace(":guest@", ":hunter2@"))
    assert (done.returncode, "password is invalid" in done.stderr) == (2, True)
    assert "hunter2" not in done.stderr


@in_event_loop
async def test_messages_go_in_and_out_of_a_queue(rig, here, tmp_path):
    queue, copy = await rig.stream(), await rig.stream()
    order, values = record(tmp_path / "order.avsc", id="long"), [{"id": n} for n in range(700)]
    lines = [{"value": v, "key": "k", "headers": [["t", {"base64": "/wA="}]]} for v in values]
    succeed("publish", queue, "--schema", order, "--envelope", stdin=to_lines(lines), **here)
    shown = succeed("tail", queue, "--peek", 600, "--envelope", **here).stdout
    assert [{name: each[name] for name in lines[0]} for each in from_lines(shown)] == lines[:600]
    assert from_lines(shown)[0]["stomp"].items() >= {"type": "Order", "persistent": "true"}.items()
    succeed("publish", copy, "--envelope", stdin=shown, **here)
    succeed("export", copy, file := tmp_path / "a.avro", "--peek", 1000, **here)
    with file.open("rb") as exported:
        assert list(fastavro.reader(exported)) == values[:600]
    assert len(await rig.read(queue)) == 700
    assert "--peek N" in refuse("tail", queue, **here)
    assert "cannot be browsed" in refuse("export", "/topic/t", tmp_path / "b.avro", **here)


@in_event_loop
async def test_a_topic_is_followed(rig, activemq):
    topic, place = await rig.broadcast([]), ("--activemq", activemq.url, "--registry", "memory://")
    with start("tail", topic, "--count", 2, *place) as process:
        assert process.stderr.readline() == f"Following {topic}.\n"
        await rig.send(topic, [b'{"n": 0}', b"", b'{"n": 2}'])
        assert from_lines(process.communicate(timeout=30)[0]) == [{"n": 0}, None]


@in_event_loop
async def test_redrive_reaches_past_many_that_stay_and_keeps_their_order(rig, here):
    queue, dead, sent = await rig.stream(), await rig.stream(), [b"%d" % n for n in range(500)]
    async with rig.producer(None) as producer:
        for n, body in enumerate(sent):
            await producer.publish_encoded(queue, body, key="yes" if n % 240 == 1 else "no")
    async with await rig.consumer(
        queue, Deserializer(Registry("memory://")), dead_letter=dead
    ) as c:
        await take(c)
    planned = from_lines(succeed("redrive", dead, "--key", "yes", "--dry-run", **here).stdout)
    assert [(each["number"], each["to"]) for each in planned] == [(n, queue) for n in (2, 242, 482)]
    assert "Sent back 3" in succeed("redrive", dead, "--key", "yes", **here).stderr
    assert await rig.read(queue) == [(each, {"wiretag-key": "yes"}) for each in sent[1::240]]
    assert bodies(await rig.read(dead)) == [each for each in sent if each not in sent[1::240]]
    assert "to itself" in refuse("redrive", dead, "--to", f"/queue/{dead}", **here)


@in_event_loop
async def test_an_expired_message_is_redriven_from_the_brokers_own_dead_letters(rig, here):
    queue = await rig.stream()
    async with rig.producer(None) as producer:
        await producer.publish_encoded(queue, b"late", expiration=0.3)
    time.sleep(0.4)
    async with await rig.consumer(queue, Deserializer(Registry("memory://"))) as consumer:
        assert await take(consumer) == []
    succeed("redrive", "ActiveMQ.DLQ", "--from", queue, "--error", "expired", **here)
    [message] = await rig.messages(queue)
    assert (message.body, message.headers["expires"]) == (b"late", "0")


@in_event_loop
async def test_a_message_that_another_client_nacked_is_redriven(rig, here):
    queue, frames = await rig.stream(), asyncio.Queue()
    await rig.send(queue, [b"unwanted"])
    async with rig.client() as client:
        subscription = await client.subscribe_with_manual_ack(queue, frames.put)
        await (await frames.get()).nack()
        await subscription.unsubscribe()
    assert await rig.read(queue) == []
    succeed("redrive", "ActiveMQ.DLQ", "--from", queue, "--error", "poison", **here)
    assert bodies(await rig.read(queue)) == [b"unwanted"]


@in_event_loop
async def test_redrive_says_when_the_broker_showed_it_only_some(rig, here):
    queue, dead = await rig.stream(), f"small.{await rig.stream()}"
    await rig.send(dead, [bytes(6_000)] * 600, {"wiretag-dead-queue": queue})
    runs = 1
    while "Run this again" in succeed("redrive", dead, **here).stderr:
        runs += 1
    assert runs > 1
    assert (len(await rig.read(queue)), await rig.read(dead)) == (600, [])


def test_redrive_says_that_an_empty_queue_may_be_a_missing_one(here):
    assert "empty or does not exist" in succeed("redrive", "no-such-queue", **here).stderr
