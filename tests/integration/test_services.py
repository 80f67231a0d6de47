"""The fixtures do what other tests rely on."""

import asyncio
import json
import uuid

import aio_pika
from confluent_kafka import Consumer, Producer
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient


def record(*fields):
    return json.dumps({"type": "record", "name": "R", "fields": fields})


def test_kafka_keeps_a_message_over_a_restart(kafka):
    topic = kafka.create_topic(partitions=2)
    with Producer({"bootstrap.servers": kafka.bootstrap}) as producer:
        producer.produce(topic, b"kept", partition=1)
        assert producer.flush(30) == 0

    kafka.restart()

    group = {"group.id": topic, "auto.offset.reset": "earliest"}
    with Consumer({"bootstrap.servers": kafka.bootstrap, **group}) as consumer:
        consumer.subscribe([topic])
        assert consumer.poll(30).value() == b"kept"


def test_rabbitmq_keeps_a_message_over_a_restart(rabbitmq):
    queue = f"q-{uuid.uuid4().hex}"

    async def publish():
        async with await aio_pika.connect(rabbitmq.url) as connection:
            channel = await connection.channel()
            await channel.declare_queue(queue, durable=True)
            message = aio_pika.Message(b"kept", delivery_mode=aio_pika.DeliveryMode.PERSISTENT)
            await channel.default_exchange.publish(message, queue)

    asyncio.run(publish())
    rabbitmq.restart()
    assert f"{queue}\t1" in rabbitmq.ctl("list_queues", "name", "messages")


def test_foreign_registry_serves_confluents_client(foreign_registry):
    schema = record({"name": "n", "type": "int"})
    with SchemaRegistryClient({"url": foreign_registry.url}) as client:
        schema_id = client.register_schema(f"s-{uuid.uuid4().hex}", Schema(schema, "AVRO"))
    with SchemaRegistryClient({"url": foreign_registry.url}) as client:
        assert json.loads(client.get_schema(schema_id).schema_str) == json.loads(schema)


def test_java_resolves_or_says_why_not(avro_java):
    old = record({"name": "n", "type": "int"})
    new = record({"name": "n", "type": "long"}, {"name": "s", "type": "string", "default": "é"})

    resolved, mismatched, overlong = avro_java.rewrite(
        [(old, new, b"\x02"), (old, '"string"', b"\x02"), (old, old, b"\x02\x00")]
    )

    assert resolved == (b"\x02\x04\xc3\xa9", '{"n":1,"s":"é"}', None)
    assert "AvroTypeException" in mismatched.error
    assert "bytes remain" in overlong.error


def test_java_makes_the_same_values_from_the_same_seed(avro_java):
    schema = record({"name": "m", "type": {"type": "map", "values": ["null", "long"]}})

    data, again = avro_java.random_each([schema, schema], 20, seed=1)

    assert data == again
    assert data != avro_java.random(schema, 20, seed=2)
    assert avro_java.rewrite((schema, schema, datum.body) for datum in data) == data
