"""Producers and consumers of three versions, as processes, replaced one at a time in mid-stream."""

import asyncio
import json
import re
import signal
import subprocess
import sys
import threading
import uuid
from contextlib import ExitStack
from pathlib import Path

import aio_pika
import pytest

from tests.integration.rolling_formats import FORMATS
from tests.integration.streams import eventually

VERSIONS = (1, 2, 3)


class Worker:
    def __init__(self, job):
        self.version = job["version"]
        self.lines = []
        self.process = subprocess.Popen(
            [sys.executable, "-m", "tests.integration.rolling_worker", json.dumps(job)],
            cwd=Path(__file__).parents[2],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
        )
        self._reader = threading.Thread(target=self.lines.extend, args=[self.process.stdout])
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)
        self.process.stdin.close()
        self.process.stdout.close()

    def stop(self, how=None):
        """Without a signal, ends its input and lets it finish."""
        if how is None:
            self.process.stdin.close()
        else:
            self.process.send_signal(how)
        status = self.process.wait(60)
        self._reader.join()
        return status

    def events(self):
        """Pairs of an id and the value's repr, which also tells types and scales apart."""
        return [(int(re.search(r"'id': (\d+)", line)[1]), line.strip()) for line in self.lines[:]]


class Traffic:
    """Deals numbers to the producers in turn, without a pause, and notes who wrote which."""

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
        while not self._over.wait(0.01):
            with self._lock:
                n = len(self.writers)
                producer = self.producers[n % len(self.producers)]
                self.writers.append(producer.version)
                print(n, file=producer.process.stdin)


def kafka_stream(kafka, groups):
    return kafka.bootstrap, kafka.create_topic("orders", partitions=3)


def rabbitmq_stream(rabbitmq, groups):
    async def declare():
        async with await aio_pika.connect(rabbitmq.url) as connection:
            channel = await connection.channel()
            exchange = await channel.declare_exchange(f"orders-{uuid.uuid4()}", "fanout")
            for group in groups:
                await (await channel.declare_queue(group, durable=True)).bind(exchange)
            return exchange.name

    return rabbitmq.url, asyncio.run(declare())


STREAMS = {"kafka": kafka_stream, "rabbitmq": rabbitmq_stream}


@pytest.mark.parametrize("format_name", FORMATS)
@pytest.mark.parametrize("broker", STREAMS)
def test_rolling_upgrade(request, tmp_path, broker, format_name):
    groups = [f"service-{uuid.uuid4()}" for _ in VERSIONS]
    address, stream = STREAMS[broker](request.getfixturevalue(broker), groups)
    job = {"broker": broker, "format": format_name, "address": address, "stream": stream}
    job["registry"] = f"sqlite:///{tmp_path}/schemas.db"
    services = [[] for _ in groups]  # For each, the consumers that it has run, in order.

    with ExitStack() as stack:

        def producer(version):
            return stack.enter_context(Worker(job | {"role": "producer", "version": version}))

        def start_consumer(service, version):
            own = {"role": "consumer", "version": version, "group": groups[service]}
            services[service].append(stack.enter_context(Worker(job | own)))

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
                return len({n % 2 for n, _ in consumer.events() if n >= start}) == 2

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

        everything = set(range(len(traffic.writers)))
        for consumers in services:
            eventually(
                lambda ours=consumers: {n for c in ours for n, _ in c.events()} == everything
            )
            assert consumers[-1].stop(signal.SIGTERM) == 0

    pairs = set()
    for consumer in (consumer for consumers in services for consumer in consumers):
        for n, value in consumer.events():
            writer = traffic.writers[n]
            assert value == repr(FORMATS[format_name].read(consumer.version, writer, n))
            pairs.add((writer, consumer.version))
    assert pairs == {(writer, reader) for writer in VERSIONS for reader in VERSIONS}
