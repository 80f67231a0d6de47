"""One producer or consumer process of the rolling upgrade, with a stream for each format.

A producer publishes the numbers that it is sent, one a line, and echoes them. A consumer prints a
line for each event, until SIGTERM.
"""

import asyncio
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack

from tests.integration.rolling_formats import FORMATS
from tests.integration.workers import own_job, rig_for, say
from wiretag import Deserializer, Registry, Serializer


async def produce():
    async with rig_for(job) as rig, AsyncExitStack() as stack:
        producers = {}
        for name, orders in FORMATS.items():
            write = Serializer(registry, orders.schema(job.version), subject=name)
            producer = await rig.broadcaster(job.streams[name], write)
            producers[name] = await stack.enter_async_context(producer)
        while line := await asyncio.to_thread(sys.stdin.readline):
            values = {name: FORMATS[name].written(job.version, int(line)) for name in FORMATS}
            await asyncio.gather(
                *(producers[f].publish(job.streams[f], values[f]) for f in FORMATS)
            )
            say(line.strip())


async def consume(name):
    try:
        async with rig_for(job) as rig:
            read = Deserializer(registry, FORMATS[name].schema(job.version))
            source = job.streams[name], job.groups[name]
            async with await rig.listener(*source, read, idle_timeout=None) as consumer:
                consumers.append(consumer)
                async for event in consumer:
                    say(f"{name} {event.value!r}")
                    time.sleep(0.002)
    finally:
        stop()


def stop(*_):
    for consumer in consumers:
        consumer.stop()


if __name__ == "__main__":
    job, consumers = own_job(), []
    registry = Registry(job.registry)
    if job.role == "producer":
        asyncio.run(produce())
    else:
        signal.signal(signal.SIGTERM, stop)
        with ThreadPoolExecutor(len(FORMATS)) as pool:
            list(pool.map(asyncio.run, map(consume, FORMATS)))
