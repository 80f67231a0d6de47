"""A relay with `exactly_once`, whose handler fails for a few events after it has published."""

import asyncio
import logging
import os
import time

from tests.integration.drivers import async_producer, blocking_producer, consumer_on
from tests.integration.streams import TICK
from tests.integration.workers import own_job, rig_for, say
from wiretag import Deserializer, Registry, Serializer
from wiretag.adapters import Retry


def pause():
    return 0.02 if os.path.exists(job.brake) else 0


def finish(event):
    say(f"event {event.value['n']}")
    if event.value["n"] % 2500 == 0:
        raise ValueError


async def main():
    def handle_blocking(event):
        producer.forward(job.sink, event)
        time.sleep(pause())
        finish(event)

    async def handle(event):
        await asyncio.gather(producer.forward(job.sink, event), asyncio.sleep(pause()))
        finish(event)

    rig, registry = rig_for(job), Registry(job.registry)
    read, write = Deserializer(registry, TICK), Serializer(registry, TICK)
    options = {"dead_letter": job.dead, "idle_timeout": None}
    consumer = await consumer_on(rig, job.driver, job.source, read, **options)
    rig.config |= {"transactional.id": f"{job.source}-{job.driver}", "linger.ms": 1}
    options = {"retry": Retry(2, delay=0.01), "workers": 4}
    if job.driver == "blocking":
        with blocking_producer(rig, write) as producer, consumer:
            consumer.run(handle_blocking, exactly_once=producer, **options)
    else:
        async with async_producer(rig, write) as producer, consumer:
            await consumer.run(handle, exactly_once=producer, **options)


if __name__ == "__main__":
    job = own_job()
    logging.basicConfig(format=f"%(asctime)s {job.driver}: %(message)s")
    asyncio.run(main())
