"""What a type checker knows of serializers, producers and events."""

from importlib.resources import files

import pytest

from tests.services.checkers import mypy

PROGRAM = """
from dataclasses import dataclass
from typing import Any, assert_type

from aio_pika import Exchange, Queue

from wiretag import AsyncDeserializer, AsyncSerializer, Avro, Deserializer, Event, Registry
from wiretag import Serializer, check
from wiretag.adapters import kafka
from wiretag.adapters import rabbitmq
from wiretag.typed import Int32, Name

@Name("shop.Order")
@dataclass
class Order:
    id: Int32

@dataclass
class Refund:
    id: int

registry, schema, data = Registry(), Avro("int"), b""
Serializer(registry, [Order, Refund, schema])(Order(1))
check(Order, [Order, schema])
registry.register("orders", Order)

assert_type(Deserializer(registry, Order)(data), Order | None)
assert_type(Deserializer(registry, Order, fallback=bytes).read(data), Event[Order])
assert_type(Deserializer(registry, Order).read(data).value.id, int)
assert_type(Deserializer(registry, schema, into=Order)(data), Order | None)
assert_type(Deserializer(registry, schema).read(data), Event[Any])
assert_type(Deserializer(registry).read(data), Event[Any])
assert_type(Deserializer(registry, [schema, Order]).read(data), Event[Any])
assert_type(Deserializer[Order | Refund](registry, [Order, Refund])(data), Order | Refund | None)
Deserializer(registry, [Order, Refund])
Deserializer(registry, [schema, schema], into=[Order, Refund])
for event in kafka.EventConsumer({}, Deserializer(registry, Order), topics=["orders"]):
    assert_type(event, kafka.KafkaEvent[Order])
    event.message.ofset()  # type: ignore[attr-defined]

async def main(queue: Queue, exchange: Exchange) -> None:
    async for batch in rabbitmq.EventConsumer(queue, AsyncDeserializer(registry, Order)).batches(9):
        assert_type(batch, list[rabbitmq.RabbitMQEvent[Order]])
    assert_type(await AsyncDeserializer(registry, Order)(data), Order | None)
    assert_type(await AsyncDeserializer(registry, schema, into=Order).read(data), Event[Order])
    assert_type(AsyncDeserializer.of(Deserializer(registry, Order)), AsyncDeserializer[Order])
    producer = rabbitmq.EventProducer(exchange, AsyncSerializer(registry, Order))
    await producer.publish("k", Order(1), correlation_id="c")
    await producer.publish("k", Order(1), corelation_id="c")  # type: ignore[call-arg]
    await producer.publish("k", Refund(1))  # type: ignore[arg-type]
    reply = await producer.request("k", Order(1), reply=Deserializer(registry, Refund), timeout=1)
    assert_type(reply, rabbitmq.RabbitMQEvent[Refund])

def plain(event: Event[Order]) -> None: ...
def on_kafka(event: kafka.KafkaEvent[Order]) -> None: ...
def of_refunds(event: Event[Refund]) -> None: ...

consumer = kafka.EventConsumer({}, Deserializer(registry, Order), topics=["orders"])
consumer.run(plain)
consumer.run(on_kafka)
consumer.run(of_refunds)  # type: ignore[arg-type]

orders = kafka.EventProducer({}, Serializer(registry, Order))
for value in Order(1), None:
    orders.publish("t", value)
orders.publish("t", {"id": 1})
orders.publish("t", Refund(1))  # type: ignore[arg-type]
kafka.EventProducer({}, Serializer(registry, schema)).publish("t", 1)
kafka.EventProducer({}, Serializer(registry, [Order, Refund])).publish("t", Refund(1))
kafka.EventProducer({}, {"t": Serializer(registry, Order)}).publish("t", Order(1))
kafka.EventProducer({}).publish_encoded("t", data)
Serializer[Order | Refund](registry, [Order, Refund])(1)  # type: ignore[arg-type]

Deserializer(registry, Order).read(data).value.total  # type: ignore[attr-defined]
"""


@pytest.mark.skipif(
    not files("confluent_kafka").joinpath("py.typed").is_file(),
    reason="this confluent-kafka has no types",
)
def test_mypy_infers_the_class(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    mypy(tmp_path / "program.py")
