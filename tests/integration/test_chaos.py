"""An old relay feeds a new consumer while the registry, the broker and the services fail."""

import asyncio
import random
import signal
import time
from contextlib import ExitStack
from itertools import product

import pytest

from tests.integration.chaos_worker import order_schema
from tests.integration.rigs import ALL_RIGS, RIGS, bodies
from tests.integration.streams import Stream, eventually, in_event_loop
from tests.integration.workers import Worker
from tests.services.served import ServerProcess
from wiretag import Registry, Serializer

EVENTS = 20_000
# Of the relay, the consumer, a second relay and a second consumer.
DRIVERS = {
    "loop": ["loop"] * 4,
    "run": ["blocking", "asyncio", "asyncio", "blocking"],
    "mixed": ["asyncio", "loop", "loop", "asyncio"],
}
DAMAGE = [
    lambda data, rng: data[: rng.randrange(1, len(data))],
    lambda data, rng: data + rng.randbytes(3),
    lambda data, rng: b"\0\x7f" + rng.randbytes(3) + data[5:],
    lambda data, rng: b"\xee" + data[1:],
]


def order(n, version):
    items = [{"sku": f"s-{n}-{place}", "off": n + place} for place in range(n % 4)]
    value = {"n": n, "relayed": False, "status": "HELD", "items": items, "note": f"note {n}"}
    if version < 3:
        del value["note"]
    if version < 2:
        value |= {"status": "NEW", "items": [{"sku": item["sku"]} for item in items]}
    return value


def script(registry, count):
    """The messages, those of them that are damaged, and the lines that the rest must become."""
    rng = random.Random(4)
    writers = {version: Serializer(registry, order_schema(version)) for version in (1, 2, 3)}
    spoilt = set(rng.sample(range(count), count // 100))
    messages, lines = [], set()
    for n in range(count):
        version = rng.randint(1, 2 if n < count // 4 else 3)  # So that the outage meets a new id.
        value = order(n, version)
        messages.append(writers[version](value))
        if n in spoilt:
            messages[n] = rng.choice(DAMAGE)(messages[n], rng)
        else:
            items = [{**item, "off": item.get("off", 0)} for item in reversed(value["items"])]
            value |= {"relayed": True, "items": items, "note": value.get("note", "")}
            lines.add(f"event {value!r}\n")
    return messages, {messages[n] for n in spoilt}, lines


def events(*workers):
    return [line for worker in workers for line in worker.lines[:] if line.startswith("event ")]


@pytest.mark.parametrize(
    ("style", "broker"), [*product(["loop", "run"], RIGS), ("mixed", "activemq")]
)
@in_event_loop
async def test_nothing_is_lost(request, tmp_path, broker, style):
    service, brake = request.getfixturevalue(broker), tmp_path / "brake"
    running, consumers = [], []
    per_act = 1500 if broker == "activemq" else EVENTS // 4  # To keep the suite short.
    drivers = iter(DRIVERS[style])

    def start(version, source, sink=None):
        job = {"broker": broker, "address": rig.address, "registry": server.url, "dead": dead}
        job |= {"version": version, "source": source, "sink": sink, "brake": str(brake)}
        worker = stack.enter_context(Worker("chaos_worker", job | {"driver": next(drivers)}))
        running.append(worker)
        if sink is None:
            consumers.append(worker)
        return worker

    def kill(worker):
        running.remove(worker)
        assert worker.stop(signal.SIGKILL) == -signal.SIGKILL

    async def until(condition):
        def check():
            assert [worker.process.poll() for worker in running] == [None] * len(running)
            return condition()

        await asyncio.to_thread(eventually, check, 120)

    async def act(number):
        await rig.send(source, messages[number * per_act : (number + 1) * per_act])

    async def caught_up(number):
        await until(lambda: len(set(events(*consumers))) >= (number + 1) * per_act - len(damaged))

    async def in_midst(number):
        brake.touch()
        before = {worker: len(events(worker)) for worker in running}
        await act(number)
        await until(lambda: all(len(events(w)) > count + 30 for w, count in before.items()))

    with ServerProcess(tmp_path / "schemas.db") as server, ExitStack() as stack:
        messages, damaged, expected = script(Registry(server.url), 4 * per_act)
        async with ALL_RIGS[broker](service) as rig:
            source, middle, dead = [await rig.stream(partitions=n) for n in (4, 4, 1)]
            relay, consumer = start(1, source, middle), start(3, middle)
            await act(0)
            await caught_up(0)

            server.stop()
            await act(1)
            await until(lambda: any("Waiting for the registry" in line for line in relay.lines[:]))
            joiner = start(1, source, middle)
            await until(lambda: any("Waiting for the registry" in line for line in joiner.lines[:]))
            server.start()
            await caught_up(1)

            await in_midst(2)
            await asyncio.to_thread(service.restart)
            assert len(set(events(*consumers))) < 3 * per_act - len(damaged)
            brake.unlink()
            await caught_up(2)

            await in_midst(3)
            kill(relay)
            kill(consumer)
            assert len(set(events(*consumers))) < len(expected)
            brake.unlink()
            start(3, middle)
            await until(lambda: len(set(events(*consumers))) >= len(expected))
            letters, deadline = set(), time.monotonic() + 60
            while not letters >= damaged and time.monotonic() < deadline:
                letters.update(bodies(await rig.read(dead)))
            assert [worker.stop(signal.SIGTERM) for worker in running] == [0, 0]
            letters.update(bodies(await rig.read(dead)))

    assert set(events(*consumers)) == expected
    assert letters == damaged


def test_exactly_once_through_kills_and_a_broker_restart(kafka, tmp_path):
    source, sink, dead = Stream(kafka, partitions=4), Stream(kafka, partitions=4), Stream(kafka)
    address = f"sqlite:///{tmp_path}/schemas.db"
    source.registry = sink.registry = dead.registry = Registry(address)
    source.fill(range(EVENTS))
    job = {"broker": "kafka", "address": kafka.bootstrap, "registry": address}
    job |= {"source": source.topic, "sink": sink.topic, "dead": dead.topic}
    brake = tmp_path / "brake"
    brake.touch()

    def start(driver):
        own = {"driver": driver, "brake": str(brake)}
        return stack.enter_context(Worker("transactional_worker", job | own))

    def at_work(*workers):
        before = {worker: len(events(worker)) for worker in workers}
        eventually(lambda: all(len(events(w)) > count + 300 for w, count in before.items()), 120)

    with ExitStack() as stack:
        blocking, on_asyncio = start("blocking"), start("asyncio")
        at_work(blocking, on_asyncio)
        blocking.stop(signal.SIGKILL)
        at_work(blocking := start("blocking"), on_asyncio)
        kafka.restart()
        at_work(blocking, on_asyncio)
        on_asyncio.stop(signal.SIGKILL)
        # It may have died with offsets in its transaction, which read_committed would wait for.
        assert source.committed({"isolation.level": "read_uncommitted"}) < EVENTS
        on_asyncio = start("asyncio")
        at_work(on_asyncio)
        brake.unlink()
        eventually(lambda: source.committed() == EVENTS, 120)
        assert [each.stop(signal.SIGTERM) for each in (blocking, on_asyncio)] == [0, 0]
    assert sorted(sink.rest()) == [n for n in range(EVENTS) if n % 2500]
    assert sorted(dead.rest()) == list(range(0, EVENTS, 2500))
