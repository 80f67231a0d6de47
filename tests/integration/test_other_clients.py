"""What the examples do not show of pika, aiokafka, kombu, Celery and FastStream."""

import asyncio
import uuid

import kombu
import pika
import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from celery import Celery
from faststream.rabbit import RabbitBroker

from tests.serdes.support import PAID
from tests.services.faulty import FaultyRegistry, reply
from wiretag import AsyncDeserializer, AsyncSerializer, Deserializer, Registry, Serializer
from wiretag.adapters import aiokafka as with_aiokafka, kombu as with_kombu, pika as with_pika
from wiretag.adapters.faststream import Codec

STALE = {"__value_schema_id": b"\0\0\0\0\1", "trace": b"t-1"}


@pytest.fixture
def refusing_at_first():
    """A serializer, and a deserializer whose first fetch is refused."""
    with FaultyRegistry() as server, Registry(server.url) as registry:
        serialize = Serializer(registry, PAID)
        serialize.prepare()
        server.cue(reply(403, {"error_code": 40301, "message": "not yet"}))
        yield serialize, Deserializer(registry, PAID)
        assert sum("/schemas/ids/" in str(each) for each in server.requests) == 2


def test_pika_and_kombu_read_each_other(rabbitmq, refusing_at_first):
    serialize, deserialize = refusing_at_first
    with_kombu.register(serialize, deserialize)
    name = uuid.uuid4().hex
    with (
        kombu.Connection(rabbitmq.url, transport_options={"confirm_publish": True}) as connection,
        connection.SimpleQueue(name, serializer="wiretag", accept=["wiretag"]) as queue,
        pika.BlockingConnection(pika.URLParameters(rabbitmq.url)) as other,
    ):
        channel = other.channel()
        channel.confirm_delivery()
        channel.basic_publish("", name, *with_pika.message(serialize, {"id": 1}, headers=STALE))
        message = queue.get_nowait()
        assert (message.payload, list(message.headers)) == ({"id": 1}, ["trace", "wiretag-schema"])
        assert (message.properties["type"], message.properties["delivery_mode"]) == ("shop.Paid", 2)
        for value in {"id": 2}, None:
            queue.put(value)
            assert with_pika.read(deserialize, *channel.basic_get(name)[1:]).value == value


def test_aiokafka_has_the_topics_subject_and_tombstones(kafka):
    registry, topic = Registry("memory://"), kafka.create_topic(partitions=1)
    serialize, deserialize = AsyncSerializer(registry, PAID), AsyncDeserializer(registry)

    async def main():
        async with AIOKafkaProducer(bootstrap_servers=kafka.bootstrap) as producer:
            for value in {"id": 1}, None:
                await with_aiokafka.publish(
                    producer, serialize, topic, value, key=b"k", headers=STALE
                )
        options = {"bootstrap_servers": kafka.bootstrap, "auto_offset_reset": "earliest"}
        async with AIOKafkaConsumer(topic, **options) as consumer:
            return [await with_aiokafka.read(deserialize, await consumer.getone()) for _ in "12"]

    assert [(e.key, e.value) for e in asyncio.run(main())] == [(b"k", {"id": 1}), (b"k", None)]
    assert registry.subjects() == [f"{topic}-value"]


def test_a_celery_call_that_would_lose_something_is_refused():
    registry = Registry("memory://")
    with_kombu.register_for_tasks(Serializer(registry, PAID), Deserializer(registry))
    with Celery(broker="memory://", task_serializer="wiretag-task") as app:
        app.send_task("bill", [{"id": 1}])
        for more in {"kwargs": {"rush": True}}, {"link": app.signature("ship")}:
            with pytest.raises(kombu.exceptions.EncodeError, match="only argument"):
                app.send_task("bill", [{"id": 1}], **more)


def test_faststream_keeps_a_message_while_the_registry_refuses(rabbitmq, refusing_at_first):
    broker, name = RabbitBroker(rabbitmq.url, codec=Codec(*refusing_at_first)), uuid.uuid4().hex
    handled = asyncio.Queue()

    @broker.subscriber(name)
    async def handle(paid: dict):
        handled.put_nowait(paid)

    async def main():
        async with broker:
            await broker.start()
            await broker.publish({"id": 1}, name)
            return await asyncio.wait_for(handled.get(), 30)

    assert asyncio.run(main()) == {"id": 1}
