"""Producers and consumers of three versions, as processes, replaced one at a time in mid-stream.

Each process works in every format at once, so that a further format takes little more time.
"""

import asyncio
import re
import signal
import threading
import uuid
from contextlib import ExitStack
from itertools import product

import pytest

from tests.integration.rigs import ALL_RIGS
from tests.integration.rolling_formats import FORMATS
from tests.integration.streams import eventually
from tests.integration.workers import Worker

VERSIONS = (1, 2, 3)


class Service(Worker):
    def __init__(self, job):
        super().__init__("rolling_worker", job)
        self.version = job["version"]
        self.dealt = 0
        self._events = []

    def events(self):
        """The format, the id and the value's repr, which also tells types and scales apart."""
        for line in self.lines[len(self._events) :]:
            name, value = line.strip().split(" ", 1)
            self._events.append((name, int(re.search(r"'id': (\d+)", value)[1]), value))
        return self._events


class Traffic:
    """Deals numbers to the producers in turn, as they keep up, and notes who wrote which."""

    def __init__(self, producers):
        self.producers = producers
        self.writers = []
        self._lock = threading.Lock()
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._over.set()
        self._thread.join()

    def replace(self, slot, producer):
        with self._lock:
            old, self.producers[slot] = self.producers[slot], producer
        return old

    def _run(self):
        while not self._over.wait(0.01 * len(FORMATS)):
            with self._lock:
                n = len(self.writers)
                producer = self.producers[n % len(self.producers)]
                if producer.dealt < len(producer.lines) + 3:
                    producer.dealt += 1
                    self.writers.append(producer.version)
                    print(n, file=producer.process.stdin)


async def declare(rig, groups):
    async with rig:
        return {name: await rig.broadcast([each[name] for each in groups]) for name in FORMATS}


@pytest.mark.parametrize("broker", ALL_RIGS)
def test_rolling_upgrade(request, tmp_path, broker):
    groups = [{name: f"service-{uuid.uuid4()}" for name in FORMATS} for _ in VERSIONS]
    rig = ALL_RIGS[broker](request.getfixturevalue(broker))
    job = {"broker": broker, "address": rig.address, "streams": asyncio.run(declare(rig, groups))}
    job["registry"] = f"sqlite:///{tmp_path}/schemas.db"
    services = [[] for _ in groups]  # For each, the consumers that it has run, in order.

    with ExitStack() as stack:

        def producer(version):
            return stack.enter_context(Service(job | {"role": "producer", "version": version}))

        def start_consumer(service, version):
            own = {"role": "consumer", "version": version, "groups": groups[service]}
            services[service].append(stack.enter_context(Service(job | own)))

        def replace_consumer(service, version, how):
            old = services[service][-1]
            assert old.stop(how) == (0 if how == signal.SIGTERM else -how)
            start_consumer(service, version)
            catch_up()

        def replace_producer(slot, version):
            assert traffic.replace(slot, producer(version)).stop() == 0
            catch_up()

        def catch_up():
            """Until every running consumer has an event from each running producer."""
            start = len(traffic.writers)

            def is_served(consumer):
                assert consumer.process.poll() is None
                sources = {(name, n % 2) for name, n, _ in consumer.events() if n >= start}
                return len(sources) == 2 * len(FORMATS)

            eventually(lambda: all(is_served(consumers[-1]) for consumers in services))

        for service in range(3):
            start_consumer(service, 1)
        with Traffic([producer(1), producer(1)]) as traffic:
            catch_up()
            replace_consumer(1, 2, signal.SIGTERM)
            replace_producer(0, 2)
            replace_consumer(2, 3, signal.SIGKILL)
            replace_producer(0, 3)
            replace_producer(1, 2)
            replace_consumer(0, 2, signal.SIGKILL)
            replace_consumer(1, 3, signal.SIGTERM)
            replace_producer(1, 3)
        assert [worker.stop() for worker in traffic.producers] == [0, 0]

        everything = set(product(FORMATS, range(len(traffic.writers))))
        for consumers in services:
            eventually(
                lambda ours=consumers: {e[:2] for c in ours for e in c.events()} == everything
            )
            assert consumers[-1].stop(signal.SIGTERM) == 0

    pairs = set()
    for consumer in (consumer for consumers in services for consumer in consumers):
        for name, n, value in consumer.events():
            writer = traffic.writers[n]
            assert value == repr(FORMATS[name].read(consumer.version, writer, n))
            pairs.add((name, writer, consumer.version))
    assert pairs == set(product(FORMATS, VERSIONS, VERSIONS))
