"""Services that the RabbitMQ tests run as processes: `SCENARIO URL QUEUE ...`."""

import json
import os
import signal
import sys
import time

from tests.integration.streams import TICK
from wiretag import Deserializer, Registry, Serializer
from wiretag.adapters.rabbitmq import BlockingEventConsumer, BlockingEventProducer

registry = Registry("memory://")
serialize, deserialize = Serializer(registry, TICK), Deserializer(registry, TICK)
serialize({"n": 0})  # An id is a hash of the schema, so this registry now agrees with the test's.


def say(line):
    os.write(1, f"{line}\n".encode())


def killed(url, queue, options):
    """Event 3 kills the process, which is started again up to 25 times."""

    def handle(event):
        if event.value["n"] == 3:
            os.kill(os.getpid(), signal.SIGKILL)
        say(event.value["n"])

    options = json.loads(options)
    workers = options.pop("workers")
    for _ in range(25):
        if (child := os.fork()) == 0:
            with BlockingEventConsumer(url, deserialize, queue=queue, **options) as consumer:
                consumer.run(handle, workers=workers, key=lambda _: None)
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            sys.exit(status)


def slow(url, queue, workers):
    def handle(event):
        say(f"began {event.value['n']}")
        time.sleep(0.3)
        say(f"ended {event.value['n']}")

    with BlockingEventConsumer(url, deserialize, queue=queue) as consumer:
        consumer.run(handle, workers=int(workers), key=lambda _: None)


def forking(url, queue):
    """The children exit as programs do, so that whatever they inherited is finalized."""
    with BlockingEventProducer(url, serialize) as producer:
        producer.publish(queue, {"n": 0})
        for n in 1, 2:
            if (child := os.fork()) == 0:
                producer.publish(queue, {"n": n})
                return
            assert os.waitpid(child, 0)[1] == 0
        producer.publish(queue, {"n": 3})


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
