"""A quorum queue drops a message that has come back 21 times. None may get that far."""

import asyncio
import json
from contextlib import suppress

import pytest

from tests.integration.queues import QUORUM, open_line, output_of, start_worker
from tests.integration.streams import in_event_loop, numbers, take
from wiretag import DeliveryError
from wiretag.adapters import Retry

LIVES = 25
POISON = 3  # The worker's too.
SINGLE_ACTIVE = QUORUM | {"x-single-active-consumer": True}
both_ways = pytest.mark.parametrize("has_dead_letter", [False, True], ids=["bare", "dead_letter"])


class Crash(BaseException):
    """`run` neither retries nor dead-letters for one of these."""


async def loop(consumer, handle):
    async for event in consumer:
        handle(event)


async def run(consumer, handle):
    await consumer.run(handle, retry=Retry(attempts=1))


async def crash_loop(line, drive=loop, error=KeyError, **options):
    """Restarts a service until it gets through. Returns what it handled, in order."""

    def handle(event):
        if event.value["n"] == POISON:
            raise error
        handled.append(event.value["n"])

    handled = []
    for _ in range(LIVES):
        with suppress(error, DeliveryError):
            async with line.consumer(**options) as consumer:
                await drive(consumer, handle)
            break
    return handled


async def left_in(line):
    await asyncio.sleep(0.2)  # The queue learns of a closed channel after its client does.
    return await line.drain()


def all_but_poison(count):
    return [n for n in range(count) if n != POISON]


@both_ways
@pytest.mark.parametrize(("drive", "error"), [(loop, KeyError), (run, Crash)], ids=["loop", "run"])
@in_event_loop
async def test_a_crash_loop_loses_nothing(rabbitmq, drive, error, has_dead_letter):
    async with open_line(rabbitmq, 40, arguments=QUORUM) as line:
        dead = await line.beside()
        options = {"dead_letter": dead.name} if has_dead_letter else {}
        assert sorted(await crash_loop(line, drive, error, **options)) == all_but_poison(40)
        left, letters = await left_in(line), await dead.drain()
        assert numbers(left + letters) == [POISON]
        errors = [each.message.headers["wiretag-dead-error"] for each in letters]
        assert errors == ["DeliveryLimit"] * has_dead_letter


@both_ways
@pytest.mark.parametrize("workers", [1, 4])
@in_event_loop
async def test_a_process_that_is_killed_loses_nothing(rabbitmq, workers, has_dead_letter):
    async with open_line(rabbitmq, 40, arguments=QUORUM) as line:
        dead = await line.beside()
        options = {"dead_letter": dead.name if has_dead_letter else None, "workers": workers}
        options = json.dumps(options | {"idle_timeout": 0.5})
        handled = await output_of(await start_worker("killed", rabbitmq.url, line.name, options))
        left, letters = numbers(await left_in(line)), numbers(await dead.drain())
        assert {*map(int, handled), *left, *letters} == set(range(40))
        assert (left, letters) == ([], [POISON]) if has_dead_letter else POISON in left


@in_event_loop
async def test_a_single_active_consumer_loses_nothing(rabbitmq):
    """Such a queue cannot be pulled, so every exit counts against all that were prefetched."""
    async with open_line(rabbitmq, 40, arguments=SINGLE_ACTIVE) as line:
        options = json.dumps({"workers": 1, "idle_timeout": 0.5})
        handled = await output_of(await start_worker("killed", rabbitmq.url, line.name, options))
        async with line.consumer(idle_timeout=0.5) as consumer:
            assert {*map(int, handled), *numbers(await take(consumer))} == set(range(40))


@in_event_loop
async def test_a_single_active_consumer_with_a_prefetch_of_one_finds_the_poison(rabbitmq):
    async with open_line(rabbitmq, 8, arguments=SINGLE_ACTIVE) as line:
        dead = await line.beside()
        assert await crash_loop(line, dead_letter=dead.name, prefetch=1) == all_but_poison(8)
        assert numbers(await dead.drain()) == [POISON]


@in_event_loop
async def test_the_poison_outlasts_a_dead_letter_queue_that_is_full(rabbitmq):
    async with open_line(rabbitmq, 5, arguments=QUORUM) as line:
        full = await line.beside({"x-max-length": 0, "x-overflow": "reject-publish"})
        assert sorted(await crash_loop(line, dead_letter=full.name)) == all_but_poison(5)
        assert numbers(await left_in(line)) == [POISON]


@pytest.mark.parametrize("arguments", [QUORUM, SINGLE_ACTIVE], ids=["usual", "single_active"])
@in_event_loop
async def test_clean_restarts_lose_nothing(rabbitmq, arguments):
    async with open_line(rabbitmq, 100, arguments=arguments) as line:
        dead, handled = await line.beside(), []
        for _ in range(LIVES):
            async with line.consumer(dead_letter=dead.name, idle_timeout=5) as consumer:
                handled += numbers(events := await take(consumer, 2))
                for event in events:
                    await consumer.done(event)
        assert sorted(handled + await line.rest()) == list(range(100))
        assert await dead.drain() == []


@in_event_loop
async def test_order_is_kept_over_clean_restarts(rabbitmq):
    async def handle(event):
        handled.append(event.value["n"])
        if len(handled) in (5, 10, 15, 100):
            await asyncio.sleep(0.05)
            consumer.stop()

    async with open_line(rabbitmq, 100, arguments=QUORUM) as line:
        handled = []
        for _ in range(4):
            async with line.consumer(prefetch=30, idle_timeout=5) as consumer:
                await consumer.run(handle)
            await asyncio.sleep(0.1)
        assert handled == list(range(100))


@in_event_loop
async def test_order_is_kept_after_a_crash(rabbitmq):
    async with open_line(rabbitmq, 100, arguments=QUORUM) as line:
        async with line.consumer(prefetch=30, idle_timeout=5) as consumer:
            await take(consumer, 6)
        await asyncio.sleep(0.1)
        assert await line.rest() == list(range(5, 100))


@in_event_loop
async def test_a_moved_message_keeps_its_key_and_properties(rabbitmq):
    async with open_line(rabbitmq, arguments=QUORUM | {"x-delivery-limit": 4}) as line:
        await line.queue.bind("amq.direct", key := f"{line.name}.paid")
        async with line.producer(await line.channel.get_exchange("amq.direct")) as producer:
            await producer.publish(key, {"n": 1}, headers={"trace": "t"}, message_id="m")
        for _ in range(10):
            async with line.consumer(idle_timeout=5) as consumer:
                [event] = await take(consumer, 1)
            message = event.message
            assert (event.key, message.exchange) == (key, "amq.direct")
            assert (message.message_id, message.headers["trace"]) == ("m", "t")


@in_event_loop
async def test_a_message_that_cannot_be_moved_is_dead_lettered(rabbitmq):
    async with open_line(rabbitmq, arguments=SINGLE_ACTIVE | {"x-delivery-limit": 4}) as line:
        dead = await line.beside()
        async with line.producer() as producer:
            await producer.publish(line.name, {"n": 1}, headers={"pad": "x" * (2**17 - 190)})
        for _ in range(6):
            async with line.consumer(dead_letter=dead.name) as consumer:
                await take(consumer, 1)
        assert numbers(await dead.drain()) == [1]


@in_event_loop
async def test_a_message_waits_for_room_in_a_full_queue(rabbitmq):
    bounded = {"x-delivery-limit": 4, "x-max-length": 3, "x-overflow": "reject-publish"}
    async with open_line(rabbitmq, 1, arguments=QUORUM | bounded) as line:
        for _ in range(3):
            async with line.consumer(idle_timeout=5) as consumer:
                await take(consumer, 1)
        with suppress(DeliveryError):
            await line.fill(range(1, 20))
        async with line.consumer(idle_timeout=1) as consumer:
            handled = numbers(await take(consumer))
        assert handled[0] == 1
        assert sorted(handled) == list(range(len(handled)))


@in_event_loop
async def test_a_limit_that_the_queue_object_does_not_show_is_given(rabbitmq):
    async with open_line(rabbitmq, 5, arguments=QUORUM | {"x-delivery-limit": 4}) as line:
        dead, line.queue = await line.beside(), await line.channel.get_queue(line.name)
        await crash_loop(line, dead_letter=dead.name, delivery_limit=4)
        assert numbers(await dead.drain()) == [POISON]


@pytest.mark.parametrize("is_seen", [True, False], ids=["declared", "by_name"])
@in_event_loop
async def test_a_dead_letter_exchange_is_left_to_the_broker(rabbitmq, is_seen):
    async with open_line(rabbitmq) as dead:
        route = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead.name}
        line = await dead.beside(QUORUM | route)
        await line.fill(range(10))
        line.queue = line.queue if is_seen else await line.channel.get_queue(line.name)
        options = {} if is_seen else {"delivery_limit": None}
        assert sorted(await crash_loop(line, **options)) == all_but_poison(10)
        [letter] = await left_in(dead)
        assert letter.value == {"n": POISON}
        assert letter.message.headers["x-first-death-reason"] == "delivery_limit"


@in_event_loop
async def test_a_loop_that_finishes_events_late_is_not_taken_for_idle(rabbitmq):
    async with (
        open_line(rabbitmq, 10, arguments=QUORUM) as line,
        line.consumer(auto_done=False) as consumer,
    ):
        assert numbers(await take(consumer)) == list(range(10))
