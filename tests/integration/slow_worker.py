"""A service with two workers, whose handlers return only once its input has ended."""

import asyncio
import signal
import sys

from tests.integration.drivers import consumer_on
from tests.integration.workers import own_job, rig_for, say
from wiretag import Deserializer, Registry


def handle(event):
    say(f"start {event.value['n']}")
    sys.stdin.read()
    say(f"end {event.value['n']}")


async def main(job):
    options = {"workers": 2, "key": lambda _: None}
    signal.signal(signal.SIGTERM, lambda *_: say("stopping"))  # As a web server's would.
    async with rig_for(job) as rig:
        read = Deserializer(Registry(job.registry))
        consumer = await consumer_on(rig, job.driver, job.source, read, idle_timeout=None)
        if job.driver == "blocking":
            with consumer:
                consumer.run(handle, **options)
        else:
            async with consumer:
                await consumer.run(lambda event: asyncio.to_thread(handle, event), **options)


if __name__ == "__main__":
    asyncio.run(main(own_job()))
