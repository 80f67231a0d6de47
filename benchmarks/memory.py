"""The memory of a relay that works off a backlog, on real brokers. Needs Linux and containers.

python -m benchmarks.memory [kafka] [rabbitmq]
"""

import asyncio
import logging
import re
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from benchmarks.workloads.values import VALUES
from tests.integration.rigs import RIGS
from wiretag import Avro, Deserializer, Registry, Serializer

BACKLOGS = (100_000, 1_000_000)
MARKS = (0.1, 0.25, 0.5, 0.75, 1)
WRITER, READER = (Avro.load(Path(__file__).parent / f"workloads/order_v{n}.avsc") for n in (1, 2))


def mebibytes(field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def messages(registry: str, count: int) -> Iterator[bytes]:
    data = Serializer(Registry(registry), WRITER, subject="orders")(VALUES["order"])
    return (data if n % 100 else data[:-1] for n in range(count))


async def fill(job: SimpleNamespace) -> list[str]:
    async with RIGS[job.broker](job.service) as rig:
        streams = [await rig.stream(partitions=3) for _ in range(3)]
        backlog = messages(job.registry, job.count)
        while lot := list(islice(backlog, 2000)):
            await rig.send(streams[0], lot)
    return streams


async def relay(job: SimpleNamespace, source: str, sink: str, dead: str) -> list[float]:
    registry, good = Registry(job.registry), job.count - job.count // 100
    sizes, seen = [], 0
    async with RIGS[job.broker](job.service) as rig:
        read = Deserializer(registry, READER)
        consumer = await rig.consumer(source, read, dead_letter=dead, idle_timeout=60)
        async with rig.producer(Serializer(registry, READER)) as producer, consumer:
            async for batch in consumer.batches(100):
                await asyncio.gather(*(producer.forward(sink, event) for event in batch))
                seen += len(batch)
                if seen >= good * MARKS[len(sizes)]:
                    sizes.append(mebibytes("VmRSS"))
                if seen == good:
                    consumer.stop()
    assert seen == good
    return [*sizes, mebibytes("VmHWM")]


def measure(job: SimpleNamespace, streams: list[str]) -> list[float]:
    logging.disable()
    return asyncio.run(relay(job, *streams))


def main() -> None:
    from tests.services.containers import Kafka, RabbitMQ  # Kept out of the measured process.

    print(f"| MiB | Backlog | {' | '.join(f'{mark:.0%}' for mark in MARKS)} | Peak |")
    print("|---|" + "--:|" * (len(MARKS) + 2))
    for broker in sys.argv[1:] or RIGS:
        kind = {"kafka": Kafka, "rabbitmq": RabbitMQ}[broker]
        with kind() as service, TemporaryDirectory() as folder:
            job = SimpleNamespace(broker=broker, registry=f"sqlite:///{folder}/schemas.db")
            for job.count in BACKLOGS:
                job.service = service
                streams = asyncio.run(fill(job))
                address = RIGS[broker](service).address
                job.service = SimpleNamespace(bootstrap=address, url=address)
                with ProcessPoolExecutor(1, get_context("spawn")) as process:
                    sizes = process.submit(measure, job, streams).result()
                cells = " | ".join(f"{size:.0f}" for size in sizes)
                print(f"| {kind.__name__} | {job.count:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
