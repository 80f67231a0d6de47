"""What holds on every broker."""

import asyncio
import gc
import json
import logging
import sys
import threading
import time
from unittest.mock import ANY

import pytest

from tests.integration.rigs import ALL_RIGS, RIGS, bodies
from tests.integration.streams import NOTED, TICK, eventually, in_event_loop, numbers, take, unknown
from tests.services.faulty import FaultyRegistry, forward, reply
from wiretag import (
    AsyncDeserializer,
    AsyncSerializer,
    Avro,
    BrokerError,
    DecodeError,
    DeliveryError,
    Deserializer,
    EncodeError,
    MissingExtra,
    Registry,
    RegistryError,
    RegistryUnavailable,
    Serializer,
    UnknownSchema,
    UnknownType,
)
from wiretag.serdes.forwarding import other_events

OTHER = Avro({"type": "record", "name": "Other", "fields": []})
DOWN = reply(502, b"<html>Bad Gateway</html>")


@pytest.fixture(params=ALL_RIGS)
def rig(request):
    return ALL_RIGS[request.param](request.getfixturevalue(request.param))


@pytest.fixture
def registry():
    return Registry("memory://")


@pytest.fixture
def faulty():
    with FaultyRegistry() as faulty:
        yield faulty


def ticks(registry, numbers, schema=TICK, **fields):
    write = Serializer(registry, schema)
    return [write({"n": n, **fields}) for n in numbers]


def after_requests(faulty, count, then):
    """Calls `then` once the registry has had `count` more requests."""
    count += len(faulty.requests)

    def watch():
        eventually(lambda: len(faulty.requests) >= count)
        then()

    threading.Thread(target=watch).start()


def outage(faulty, requests=8):
    faulty.always = DOWN
    after_requests(faulty, requests, lambda: setattr(faulty, "always", forward))


@in_event_loop
async def test_a_registry_outage_is_waited_out_in_order(rig, faulty, caplog):
    async with rig:
        stream, dead = await rig.stream(), await rig.stream()
        await rig.send(stream, ticks(faulty.direct, range(5)))
        read = AsyncDeserializer(Registry(faulty.url, timeout=0.2), TICK)
        outage(faulty)
        async with await rig.consumer(stream, read, dead_letter=dead) as consumer:
            assert numbers(await take(consumer)) == [0, 1, 2, 3, 4]
        assert await rig.read(stream) == await rig.read(dead) == []
    assert caplog.text.count("Waiting for the registry") == 1


@in_event_loop
async def test_stop_ends_the_wait_and_the_messages_stay(rig, faulty):
    async with rig:
        stream, sent = await rig.stream(), ticks(faulty.direct, range(2))
        await rig.send(stream, sent)
        faulty.always = DOWN
        read = Deserializer(Registry(faulty.url, timeout=0.2))
        async with await rig.consumer(stream, read) as consumer:
            after_requests(faulty, 3, consumer.stop)
            assert await take(consumer) == []
            faulty.always = forward
            assert await take(consumer) == []
        assert bodies(await rig.read(stream)) == sent


@in_event_loop
async def test_refused_credentials_raise_and_the_message_stays(rig, faulty):
    async with rig:
        stream, dead, sent = await rig.stream(), await rig.stream(), ticks(faulty.direct, [0])
        await rig.send(stream, sent)
        faulty.always = reply(401)
        read = Deserializer(Registry(faulty.url))
        async with await rig.consumer(stream, read, dead_letter=dead) as consumer:
            with pytest.raises(RegistryError, match="credentials"):
                await take(consumer)
        assert (bodies(await rig.read(stream)), await rig.read(dead)) == (sent, [])


@in_event_loop
async def test_a_missing_extra_ends_the_batch_and_the_message_stays(rig, faulty, monkeypatch):
    async with rig:
        stream, dead = await rig.stream(), await rig.stream()
        sent = [*ticks(faulty.direct, [0]), unknown(7)]
        await rig.send(stream, sent)
        read = Deserializer(Registry(faulty.url))
        read(sent[0])
        faulty.always = reply(200, {"schemaType": "PROTOBUF", "schema": "message M {}"})
        monkeypatch.setitem(sys.modules, "wiretag.serdes.formats.protobuf", None)
        async with await rig.consumer(stream, read, dead_letter=dead) as consumer:
            batches = consumer.batches(10, linger=5)
            assert numbers(await anext(batches)) == [0]
            with pytest.raises(MissingExtra, match="protobuf"):
                await anext(batches)
        assert (bodies(await rig.read(stream)), await rig.read(dead)) == (sent[1:], [])


@in_event_loop
async def test_a_relay_waits_out_an_outage_and_keeps_what_it_cannot_see(rig, faulty, registry):
    async with rig:
        source, sink = await rig.stream(), await rig.stream()
        await rig.send(source, ticks(registry, range(3), NOTED, note="new"), {"a": "1", "b": "1"})
        write = AsyncSerializer(Registry(faulty.url, timeout=0.2), TICK)
        outage(faulty)
        consumer = await rig.consumer(source, Deserializer(registry, TICK))
        async with rig.producer(write) as producer, consumer:
            async for event in consumer:
                event.value["n"] += 10
                options = {"headers": {"b": "2"}, "keep_headers": event.value["n"] < 12}
                await producer.forward(sink, event, **options)
        output = await rig.read(sink)
        assert await rig.read(source) == []
    values = list(map(Deserializer(faulty.direct), bodies(output)))
    assert values == [{"n": n, "note": "new"} for n in (10, 11, 12)]
    given = {"b": "2", "wiretag-schema": ANY}
    assert [each.headers for each in output] == [{"a": "1", **given}] * 2 + [given]


@in_event_loop
async def test_a_publish_that_no_consumer_waits_for_reports_the_outage(rig, faulty):
    faulty.always = DOWN
    write = Serializer(Registry(faulty.url, timeout=0.2), TICK)
    async with rig, rig.producer(write) as producer:
        with pytest.raises(RegistryUnavailable):
            await producer.publish("anywhere", {"n": 0})


@pytest.mark.parametrize("fault", [reply(401), DOWN], ids=["refused", "stopped"])
@in_event_loop
async def test_a_caught_error_is_the_handlers_own_unless_stop_cut_the_wait_short(
    rig, faulty, registry, fault
):
    async with rig:
        source, sent = await rig.stream(), ticks(registry, range(2))
        await rig.send(source, sent)
        consumer = await rig.consumer(source, Deserializer(registry))
        faulty.always = fault
        if fault is DOWN:
            after_requests(faulty, 3, consumer.stop)
        producer = rig.producer(Serializer(Registry(faulty.url, timeout=0.2), TICK))
        async with producer, consumer:
            async for event in consumer:
                with pytest.raises(RegistryError, match=r"credentials|did not answer"):
                    await producer.forward("anywhere", event)
        assert bodies(await rig.read(source)) == (sent if fault is DOWN else [])


@in_event_loop
async def test_one_bad_record_in_a_batch_of_ten(rig, registry):
    async with rig:
        stream, dead, sent = await rig.stream(), await rig.stream(), ticks(registry, range(10))
        sent[4] += b"!"
        await rig.send(stream, sent)
        async with await rig.consumer(stream, Deserializer(registry), dead_letter=dead) as consumer:
            batches = [numbers(batch) async for batch in consumer.batches(6, linger=5)]
        assert batches == [[0, 1, 2, 3, 5, 6], [7, 8, 9]]
        assert (await rig.read(stream), bodies(await rig.read(dead))) == ([], [sent[4]])


@in_event_loop
async def test_without_dead_letters_a_batch_ends_before_the_bad_record(rig, registry):
    async with rig:
        stream, sent = await rig.stream(), ticks(registry, range(5))
        sent[3] += b"!"
        await rig.send(stream, sent)
        async with await rig.consumer(stream, Deserializer(registry)) as consumer:
            assert numbers(await anext(consumer.batches(2, linger=5))) == [0, 1]
            batches = consumer.batches(10, linger=5)
            assert numbers(await anext(batches)) == [0, 1, 2]
            with pytest.raises(DecodeError, match="dead_letter="):
                await anext(batches)
        assert bodies(await rig.read(stream)) == sent[3:]


@in_event_loop
async def test_a_poison_message_is_set_aside_once_with_the_reason(rig, registry, caplog):
    caplog.set_level(logging.DEBUG, "wiretag")
    async with rig:
        stream, dead = await rig.stream(), await rig.stream()
        first, last = ticks(registry, range(2), NOTED, note="s3cret")
        poison = [first[:-1], b'{"note": "s3cret"}', unknown(7)]
        await rig.send(stream, [first, *poison, last], {"trace": "t-1"})
        options = {"dead_letter": dead, "unknown_id_grace": 0.1}
        async with await rig.consumer(stream, Deserializer(registry), **options) as consumer:
            events = await take(consumer)
        letters = await rig.read(dead)
        assert await rig.read(stream) == []
    schema_id = events[0].schema_id
    assert (numbers(events), bodies(letters)) == ([0, 1], poison)
    facts = ["trace", "wiretag-dead-error", "wiretag-dead-schema-id"]
    assert [[each.headers.get(name) for name in facts] for each in letters] == [
        ["t-1", "DecodeError", str(schema_id)],
        ["t-1", "DecodeError", None],
        ["t-1", "UnknownSchema", "7"],
    ]
    assert letters[0].headers["wiretag-dead-reason"].startswith("note: ")
    assert "plain JSON" in letters[1].headers["wiretag-dead-reason"]
    counts = {writer: (each.read, each.set_aside) for writer, each in consumer.counts.items()}
    assert counts == {schema_id: (2, 1), "unframed": (0, 1), "unknown": (0, 1)}
    assert caplog.text.count("Dead-lettered") == 3
    assert "s3cre" not in caplog.text + str([each.headers for each in letters])


@in_event_loop
async def test_a_dead_letter_that_is_refused_raises_and_the_message_stays(rig, registry):
    async with rig:
        stream, sent = await rig.stream(), [*ticks(registry, [0]), b"poison"]
        await rig.send(stream, sent)
        options = {"dead_letter": await rig.refusing_stream()}
        async with await rig.consumer(stream, Deserializer(registry), **options) as consumer:
            for _ in range(2):
                with pytest.raises(DeliveryError, match="not dead-lettered"):
                    await take(consumer)
        assert bodies(await rig.read(stream)) == [b"poison"]
        assert consumer.counts["unframed"].set_aside == 0
        with pytest.raises(BrokerError, match="consumed"):
            await rig.consumer(stream, Deserializer(registry), dead_letter=stream)


@pytest.mark.parametrize("auto_done", [True, False])
@in_event_loop
async def test_a_handler_rejects_what_it_cannot_use(rig, registry, auto_done, caplog):
    async with rig:
        source, sink, dead = [await rig.stream() for _ in range(3)]
        sent = ticks(registry, range(3))
        await rig.send(source, sent)
        options = {"dead_letter": dead, "auto_done": auto_done}
        consumer = await rig.consumer(source, Deserializer(registry), **options)
        async with rig.producer(Serializer(registry, TICK)) as producer, consumer:
            async for event in consumer:
                if event.value["n"] == 0:
                    await consumer.reject(event, "no such\ncustomer")
                    await consumer.reject(event, "once is enough")
                    continue
                try:
                    await producer.publish(sink, {"n": "s3cret" if event.value["n"] == 1 else 2})
                except EncodeError as error:
                    await consumer.reject(event, error)
                await consumer.done(event)
        letters = await rig.read(dead)
        assert (await rig.read(source), len(await rig.read(sink))) == ([], 1)
    assert bodies(letters) == sent[:2]
    assert {each.headers["wiretag-dead-error"] for each in letters} == {"Rejected"}
    said, described = (each.headers["wiretag-dead-reason"] for each in letters)
    assert (said, described[:3]) == ("no such customer", "n: ")
    assert "s3cret" not in described
    assert "customer" not in caplog.text


@in_event_loop
async def test_reject_without_dead_letters_keeps_the_message(rig, registry):
    async with rig:
        stream, sent = await rig.stream(), ticks(registry, [0])
        await rig.send(stream, sent)
        async with await rig.consumer(stream, Deserializer(registry)) as consumer:
            events = aiter(consumer)
            with pytest.raises(DeliveryError, match="dead_letter="):
                await consumer.reject(await anext(events), "unusable")
            with pytest.raises(DeliveryError, match="dead_letter="):
                await anext(events)
        assert bodies(await rig.read(stream)) == sent


@in_event_loop
async def test_an_id_that_a_replica_learns_late_is_read_in_order(rig, faulty):
    async with rig:
        stream, dead = await rig.stream(), await rig.stream()
        await rig.send(stream, ticks(faulty.direct, [0], NOTED) + ticks(faulty.direct, [1]))
        faulty.cue(reply(404, {"error_code": 40403, "message": "Schema not found"}))
        read = Deserializer(Registry(faulty.url), TICK)
        async with await rig.consumer(stream, read, dead_letter=dead) as consumer:
            assert numbers(await take(consumer)) == [0, 1]
        assert await rig.read(dead) == []
    assert faulty.paths[0] == faulty.paths[1]


@in_event_loop
async def test_a_wrong_registry_sets_nothing_aside(rig, registry):
    async with rig:
        stream, dead, sent = await rig.stream(), await rig.stream(), ticks(registry, range(5))
        await rig.send(stream, sent)
        options = {"dead_letter": dead, "unknown_id_grace": 0.1}
        async with await rig.consumer(stream, Deserializer(Registry("memory://")), **options) as c:
            with pytest.raises(UnknownSchema, match="none of the schema ids seen"):
                await take(c)
        assert (bodies(await rig.read(stream)), await rig.read(dead)) == (sent, [])


@in_event_loop
async def test_damaged_prefixes_share_a_grace_period_even_at_the_start(rig, registry, caplog):
    caplog.set_level(logging.INFO, "wiretag")
    async with rig:
        stream, dead, sent = await rig.stream(), await rig.stream(), ticks(registry, range(2000))
        sent[::100] = map(unknown, range(20))
        await rig.send(stream, sent)
        options = {"dead_letter": dead, "unknown_id_grace": 0.5}
        async with await rig.consumer(stream, Deserializer(registry), **options) as consumer:
            assert numbers(await take(consumer)) == [n for n in range(2000) if n % 100]
        assert bodies(await rig.read(dead)) == sent[::100]
    assert 1 <= caplog.text.count("retrying for 0.5 s") <= 3


@in_event_loop
async def test_a_later_message_gets_a_grace_period_of_its_own(rig, registry):
    async with rig:
        stream, dead = await rig.stream(), await rig.stream()
        await rig.send(stream, [*ticks(registry, [0]), unknown(7)])
        options = {"dead_letter": dead, "unknown_id_grace": 0.4}
        async with await rig.consumer(stream, Deserializer(registry), **options) as consumer:
            await take(consumer)
            began = time.time()
            await rig.send(stream, [unknown(8), *ticks(registry, [1])])
            assert numbers(await take(consumer)) == [1]
        assert consumer.counts["unknown"].last_seen >= began + 0.4


@in_event_loop
async def test_an_unknown_type_is_unreadable_unless_skipped(rig, registry):
    async with rig:
        stream, dead = await rig.stream(), await rig.stream()
        other = Serializer(registry, OTHER)({})
        await rig.send(stream, [other, b'{"n": 0}', other, *ticks(registry, [1])])
        read = Deserializer(registry, [TICK], fallback=json.loads)
        async with await rig.consumer(stream, read) as consumer:
            with pytest.raises(UnknownType):
                await take(consumer)
        async with await rig.consumer(stream, read, dead_letter=dead) as consumer:
            assert numbers(await take(consumer, 1)) == [0]
        async with await rig.consumer(stream, read, skip_unknown_types=True) as consumer:
            assert [event.name for event in await take(consumer)] == ["Tick", "Tick"]
        assert (await rig.read(stream), bodies(await rig.read(dead))) == ([], [other])
    assert [(each.read, each.skipped) for each in consumer.counts.values()] == [
        (1, 0),
        (0, 1),
        (1, 0),
    ]


@pytest.mark.parametrize("rig", RIGS, indirect=True)  # It is too slow to run on a third.
@in_event_loop
async def test_memory_grows_with_neither_the_messages_nor_the_backlog(rig, registry, caplog):
    caplog.set_level(logging.ERROR, "wiretag")  # Or pytest keeps a record of each dead letter.

    def blocks():
        # CPython keeps up to 4,096 of the attribute names that it has looked up.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        gc.collect()
        return sys.getallocatedblocks()

    async def relay(count):
        """Python's blocks in use: the most on the way, and those that are left."""
        await rig.send(source, (good + b"!" * (n % 10 == 0) for n in range(count)))
        most, seen = 0, 0
        async for batch in consumer.batches(45, linger=0.01):
            await asyncio.gather(*(producer.forward(sink, event) for event in batch))
            if (seen + len(batch)) // 200 > seen // 200:
                most = max(most, blocks())
            seen += len(batch)
        assert seen == count * 0.9
        del batch
        # Forwarding tracks each value until a periodic sweep. `most` would grow if none came.
        gc.collect()
        other_events.sweep()
        return most, blocks()

    async with rig:
        source, sink, dead = [await rig.stream() for _ in range(3)]
        [good] = ticks(registry, [0], NOTED, note="unseen")
        read = Deserializer(registry, TICK)
        consumer = await rig.consumer(
            source, read, dead_letter=dead, idle_timeout=1.5, **rig.window(200)
        )
        async with rig.producer(Serializer(registry, TICK)) as producer, consumer:
            # Both are long enough to fill the prefetch window, and to span several sweeps.
            small, large = await relay(2000), await relay(6500)
    assert large[0] - small[0] < 4000  # To hold the backlog would take several blocks a message.
    assert large[1] - small[1] < 400  # Fewer than one for each dead letter.
