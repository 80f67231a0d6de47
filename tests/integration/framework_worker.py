"""A Celery, kombu or FastStream worker with the documented set-up. It prints each event's id.

Usage: framework_worker.py FRAMEWORK BROKER REGISTRY SOURCE DEAD_LETTER GRACE
"""

import asyncio
import os
import sys

from wiretag import Deserializer, Protobuf, Registry, Serializer
from wiretag.serdes.formats.protobuf import compiler

framework, address, url, source, dead_letter, grace = sys.argv[1:]
registry = Registry(url)
serdes = Serializer(registry, Protobuf(os.environ["SCHEMA"])), Deserializer(registry)
options = {"unknown_id_grace": float(grace)} | ({"dead_letter": dead_letter} if dead_letter else {})
# protoc's process fails for as long as this file exists.
compiler._PROTOC = (
    f"import os; assert not os.path.exists({os.environ['NO_PROTOC']!r}); {compiler._PROTOC}"
)


def show(event: dict) -> None:
    os.write(1, b"%d\n" % event["id"])


def celery(pool):
    from celery import Celery
    from kombu import Queue

    from wiretag.adapters.kombu import register_for_tasks

    write = serdes[0]
    register_for_tasks(write, Deserializer(registry, write.schemas[0]), **options)
    app = Celery(broker=address)
    app.conf.update(
        task_serializer="wiretag-task",
        accept_content=["wiretag-task", "json"],
        task_acks_late=True,
        task_default_queue=source,
        task_default_exchange="celery",
        worker_enable_remote_control=False,
    )
    app.task(name="show")(show)

    @app.task(name="again", bind=True)
    def again(task, event):
        raise task.retry(countdown=0, queue=Queue(dead_letter, no_declare=True))

    alone = "--without-mingle", "--without-gossip", "--without-heartbeat"
    app.worker_main(["--quiet", "worker", f"--pool={pool}", "--concurrency=1", *alone])


def kombu():
    from kombu import Connection, Queue
    from kombu.mixins import ConsumerMixin

    from wiretag.adapters.kombu import register

    class Worker(ConsumerMixin):
        connection = Connection(address)

        def get_consumers(self, consumer, _):
            callbacks = [lambda event, message: (show(event), message.ack())]
            return [
                consumer([Queue(source, no_declare=True)], accept=["wiretag"], callbacks=callbacks)
            ]

    register(*serdes, **options)
    Worker().run()


def faststream(client):
    from faststream import AckPolicy, FastStream

    from wiretag.adapters.faststream import Codec

    class CommittedEarly(Codec):
        async def decode(self, msg):
            if msg.body == b"\xff":  # As when the last message's asynchronous commit runs late.
                await msg.consumer.commit(asynchronous=False)
            return await super().decode(msg)

    if client == "rabbit":
        from faststream.rabbit import RabbitBroker, RabbitQueue

        broker = RabbitBroker(address, codec=Codec(*serdes, **options), logger=None)
        broker.subscriber(RabbitQueue(source, declare=False))(show)
    else:
        if dead_letter:
            options["kafka"] = {"bootstrap.servers": address}
        module = __import__(f"faststream.{client}", fromlist=["KafkaBroker"])
        codec = CommittedEarly if client == "confluent" and not dead_letter else Codec
        broker = module.KafkaBroker(address, codec=codec(*serdes, **options), logger=None)
        reading = {"auto_offset_reset": "earliest", "ack_policy": AckPolicy.REJECT_ON_ERROR}
        broker.subscriber(source, group_id=source, **reading)(show)
    asyncio.run(FastStream(broker, logger=None).run())


name, *variant = framework.split("-")
{"celery": celery, "kombu": kombu, "faststream": faststream}[name](*variant)
