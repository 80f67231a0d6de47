"""Each broker's blocking and asyncio consumer, so that one test holds all four to the same rule."""

import asyncio
from collections.abc import Mapping

from wiretag.adapters import kafka, rabbitmq

DRIVERS = ("blocking", "asyncio")


async def consumer_on(rig, driver, stream, deserializer, **options):
    options = {"idle_timeout": 0.5, **options}
    if rig.name == "kafka":
        cls = kafka.EventConsumer if driver == "blocking" else kafka.AsyncEventConsumer
        config = rig.config | {"group.id": stream} | options.pop("config", {})
        return cls(config, deserializer, topics=[stream], **options)
    if driver == "blocking":
        return rabbitmq.BlockingEventConsumer(rig.address, deserializer, queue=stream, **options)
    return await rig.consumer(stream, deserializer, **options)


def blocking_producer(rig, serializer, **options):
    if rig.name == "kafka":
        return kafka.EventProducer(rig.config, serializer, **options)
    return rabbitmq.BlockingEventProducer(rig.address, serializer, **options)


def async_producer(rig, serializer, **options):
    if rig.name == "kafka":
        return kafka.AsyncEventProducer(rig.config, serializer, **options)
    if rig.name == "activemq":
        return rig.producer(serializer, **options)
    return rabbitmq.EventProducer(rig.channel.default_exchange, serializer, **options)


async def run(consumer, handler, **options):
    """Runs and closes `consumer`. The handlers may block, whichever kind it is."""

    def run_blocking():
        with consumer:
            consumer.run(handler, **options)

    def off_the_loop(function):
        return lambda event: asyncio.to_thread(function, event)

    if hasattr(consumer, "__enter__"):
        return await asyncio.to_thread(run_blocking)
    async with consumer:
        if isinstance(handler, Mapping):
            return await consumer.run({k: off_the_loop(v) for k, v in handler.items()}, **options)
        return await consumer.run(off_the_loop(handler), **options)
