"""The old relay or the new consumer of the chaos test. It prints its events and its log."""

import asyncio
import logging
import os
import signal
import sys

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


async def relay(consumer, producer):
    async def handle(place, event):
        await pace(place)
        event.value["relayed"] = True
        event.value["items"].reverse()
        await producer.forward(job.sink, event)
        say(f"event {event.value['n']}")

    async for batch in consumer.batches(100):
        await asyncio.gather(*(handle(*each) for each in enumerate(batch)))


async def consume(consumer):
    async for event in consumer:
        await pace(1)
        say(f"event {event.value!r}")


async def main():
    registry, schema = Registry(job.registry, timeout=2), order_schema(job.version)
    async with rig_for(job) as rig:
        options = {"dead_letter": job.dead, "unknown_id_grace": 0.5, "idle_timeout": None}
        consumer = await rig.consumer(job.source, Deserializer(registry, schema), **options)
        signal.signal(signal.SIGTERM, lambda *_: consumer.stop())
        async with rig.producer(Serializer(registry, schema)) as producer, consumer:
            await (relay(consumer, producer) if job.sink else consume(consumer))


if __name__ == "__main__":
    job = own_job()
    logging.getLogger("wiretag").addHandler(logging.StreamHandler(sys.stdout))
    asyncio.run(main())
