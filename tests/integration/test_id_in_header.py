"""`schema_id="header"` on every producer, and with Confluent's deserializers."""

import asyncio

import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.serialization import SerializationContext

from tests.integration.drivers import DRIVERS, async_producer, blocking_producer, consumer_on, run
from tests.integration.rigs import RIGS
from tests.integration.streams import in_event_loop
from tests.serdes.versions import new_order, version
from tests.services.served import ServedRegistry
from wiretag import Avro, Deserializer, Protobuf, Registry, Serializer
from wiretag.adapters.kafka import EventProducer


@pytest.mark.parametrize("broker", RIGS)
@pytest.mark.parametrize("driver", DRIVERS)
@in_event_loop
async def test_an_empty_body_is_not_a_tombstone(request, broker, driver):
    registry, schema = (
        Registry("memory://"),
        Protobuf('syntax = "proto3"; message A { int32 n = 1; }'),
    )
    serialize, values = Serializer(registry, schema, schema_id="header"), [{"n": 1}, {"n": 0}, None]
    seen = []
    async with RIGS[broker](request.getfixturevalue(broker)) as rig:
        stream = await rig.stream()
        if driver == "blocking":
            with blocking_producer(rig, serialize) as producer:
                await asyncio.to_thread(lambda: [producer.publish(stream, each) for each in values])
        else:
            async with async_producer(rig, serialize) as producer:
                for each in values:
                    await producer.publish(stream, each)
        await run(await consumer_on(rig, driver, stream, Deserializer(registry)), seen.append)
    assert [event.value for event in seen] == values
    body = seen[0].message.value() if broker == "kafka" else seen[0].message.body
    assert body == b"\x08\x01"


@pytest.mark.parametrize("form", ["avro", "json"])
def test_confluents_deserializers_read_the_header(kafka, form):
    topic, config = kafka.create_topic(), {"bootstrap.servers": kafka.bootstrap}
    with ServedRegistry() as server:
        registry, client = Registry(server.url), SchemaRegistryClient({"url": server.url})
        values = Serializer(registry, version(form, 2), schema_id="header")
        keys = Serializer(registry, Avro("string"), schema_id="header")
        with EventProducer(config, values, key_serializer=keys) as producer:
            producer.publish(topic, new_order(), key="order-7")
        with Consumer(config | {"group.id": topic}) as consumer:
            consumer.assign([TopicPartition(topic, 0, 0)])
            message = consumer.poll(30)
        avro = AvroDeserializer(client)
        theirs = avro if form == "avro" else JSONDeserializer(None, schema_registry_client=client)
        key, value = (SerializationContext(topic, f, message.headers()) for f in ("key", "value"))
        assert (message.key(), avro(message.key(), key)) == (b"\x0eorder-7", "order-7")
        assert theirs(message.value(), value) == new_order()
