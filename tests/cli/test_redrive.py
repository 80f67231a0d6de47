import asyncio
import signal
from contextlib import closing

import aio_pika
import pytest

from tests.cli.command import refuse, start, succeed
from tests.cli.streams import OnKafka, Raw
from tests.integration.streams import eventually
from wiretag import Deserializer, Registry
from wiretag.adapters import kafka, rabbitmq

UNREADABLE = [Raw(b"{%d" % n, b"key.%d" % n, (("trace", b"\xff"),)) for n in range(3)]


def letters(origin, count):
    facts = {"topic": origin, "partition": "0", "queue": origin, "routing-key": "k"}
    headers = tuple((f"wiretag-dead-{name}", fact) for name, fact in facts.items())
    return [Raw(b"%d" % n, b"k", headers) for n in range(count)]


def test_kafka_letters_go_back_to_their_partition_once(on_kafka):
    origin, dead = on_kafka.create(partitions=3), on_kafka.create()
    on_kafka.put(origin, UNREADABLE, partition=1)
    config, read = on_kafka.config | {"group.id": origin}, Deserializer(Registry("memory://"))
    with kafka.EventConsumer(
        config, read, topics=[origin], dead_letter=dead, idle_timeout=0.2
    ) as c:
        eventually(lambda: not list(c) and len(on_kafka.take(dead)) == 3)
    redrive = "redrive", dead, *on_kafka.address
    assert "Sent back 1 message." in succeed(*redrive, "--count", 1).stderr
    assert "Sent back 2 messages." in succeed(*redrive).stderr
    assert on_kafka.take(origin, 1) == UNREADABLE * 2


def test_rabbitmq_letters_reach_only_their_own_queue(on_rabbitmq):
    origin, dead = on_rabbitmq.create(), on_rabbitmq.create()
    bystander = on_rabbitmq.create(exchange=origin)
    refusing = on_rabbitmq.create(exchange=origin, dead_letter_exchange=dead)
    on_rabbitmq.put(origin, UNREADABLE)

    async def set_aside():
        async with await aio_pika.connect(on_rabbitmq.address[1]) as connection:
            queue = await (await connection.channel()).get_queue(origin)
            read = Deserializer(Registry("memory://"))
            async with rabbitmq.EventConsumer(queue, read, dead_letter=dead, idle_timeout=0.2) as c:
                while on_rabbitmq.length(dead) < 3:
                    assert [event async for event in c] == []

    asyncio.run(set_aside())
    for _ in UNREADABLE:  # The broker's own dead letters.
        on_rabbitmq.channel.basic_reject(
            on_rabbitmq.channel.basic_get(refusing)[0].delivery_tag, False
        )
    eventually(lambda: on_rabbitmq.length(dead) == 6)
    assert "Sent back 6 messages." in succeed("redrive", dead, *on_rabbitmq.address).stderr
    for name in origin, refusing, bystander:
        assert on_rabbitmq.take(name) == UNREADABLE
    assert on_rabbitmq.take(dead) == []


def test_a_letter_with_nowhere_to_go_stays(broker):
    origin, dead = broker.create(), broker.create()
    broker.put(dead, [Raw(b"stray", b"k"), *letters(f"{origin}-gone", 1)])
    redrive = "redrive", dead, *broker.address
    assert "does not say where it came from" in refuse(*redrive)
    succeed(*redrive, "--count", 1, "--to", origin)
    assert f"{origin}-gone" in refuse(*redrive)
    succeed(*redrive, "--to", origin)
    assert broker.take(origin) == [Raw(b"stray", b"k"), Raw(b"0", b"k")]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_loses_none(broker, stop):
    origin, dead = broker.create(), broker.create()
    is_kafka = isinstance(broker, OnKafka)
    broker.put(dead, sent := letters(origin, 30_000 if is_kafka else 400))
    with start("redrive", dead, *broker.address) as process:
        while not broker.length(origin):
            assert process.poll() is None
        process.send_signal(stop)
        process.communicate()
    assert process.returncode in (130, -signal.SIGKILL)
    if not is_kafka:  # The broker takes a moment to notice a kill.
        eventually(lambda: broker.length(origin) + broker.length(dead) >= len(sent))
    succeed("redrive", dead, *broker.address)
    left = [] if is_kafka else broker.take(dead)
    assert {each.value for each in broker.take(origin) + left} == {each.value for each in sent}


def test_letters_that_fail_again_wait_for_the_next_run(broker):
    origin, dead = broker.create(), broker.create()
    broker.put(dead, letters(origin, 3))
    with closing(broker.as_the_commands_see_it()) as opened:
        sent = 0
        for more in opened.redrive(dead, None, None, "again"):
            broker.put(dead, letters(origin, more))
            assert (sent := sent + more) <= 3
    assert len(broker.take(origin)) == 3
