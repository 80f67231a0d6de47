"""The old relay or the new consumer of the chaos test. It prints its events and its log."""

import asyncio
import logging
import os
import signal
import sys
import time
from functools import partial

from tests.integration.drivers import async_producer, blocking_producer, consumer_on
from tests.integration.workers import own_job, rig_for, say
from wiretag import Avro, Deserializer, Registry, Serializer


def order_schema(version):
    """Version 2 adds a field to the items and a symbol. Version 3 adds a field to the order."""
    item = [{"name": "sku", "type": "string"}, {"name": "off", "type": "int", "default": 0}]
    items = {"type": "record", "name": "Item", "fields": item[:version]}
    symbols = ["UNKNOWN", "NEW", "HELD"][: 1 + version]
    status = {"type": "enum", "name": "Status", "symbols": symbols, "default": "UNKNOWN"}
    fields = [
        {"name": "n", "type": "long"},
        {"name": "relayed", "type": "boolean"},
        {"name": "status", "type": status},
        {"name": "items", "type": {"type": "array", "items": items}},
        {"name": "note", "type": "string", "default": ""},
    ]
    return Avro({"type": "record", "name": "Order", "fields": fields[: 4 + (version == 3)]})


async def pace(place):
    """While the test holds the brake, a fault is sure to strike in the midst of the work."""
    if os.path.exists(job.brake):
        await asyncio.sleep(0.01 * place)


def edited(event):
    event.value["relayed"] = True
    event.value["items"].reverse()
    return event


async def handle(producer, event, place=4):
    await pace(place)
    if job.sink:
        await producer.forward(job.sink, edited(event))
    say(f"event {event.value!r}")


def handle_blocking(producer, event):
    if os.path.exists(job.brake):
        time.sleep(0.04)
    if job.sink:
        producer.forward(job.sink, edited(event))
    say(f"event {event.value!r}")


async def loop(consumer, producer):
    signal.signal(signal.SIGTERM, lambda *_: consumer.stop())
    if job.sink:
        async for batch in consumer.batches(100):
            await asyncio.gather(*(handle(producer, e, place) for place, e in enumerate(batch)))
    else:
        async for event in consumer:
            await handle(producer, event, 1)


async def main():
    registry, schema = Registry(job.registry, timeout=2), order_schema(job.version)
    write, read = Serializer(registry, schema), Deserializer(registry, schema)
    options = {"dead_letter": job.dead, "unknown_id_grace": 0.5, "idle_timeout": None}
    spread = {"workers": 4, "key": lambda event: event.value["n"] % 16}
    async with rig_for(job) as rig:
        if job.driver == "loop":
            consumer = await rig.consumer(job.source, read, **options)
            async with rig.producer(write) as producer, consumer:
                return await loop(consumer, producer)
        consumer = await consumer_on(rig, job.driver, job.source, read, **options)
        if job.driver == "asyncio":
            async with async_producer(rig, write) as producer, consumer:
                return await consumer.run(partial(handle, producer), **spread)
    with blocking_producer(rig, write) as producer, consumer:
        return consumer.run(partial(handle_blocking, producer), **spread)


if __name__ == "__main__":
    job = own_job()
    logging.getLogger("wiretag").addHandler(logging.StreamHandler(sys.stdout))
    asyncio.run(main())
