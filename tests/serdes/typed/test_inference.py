"""What a type checker knows of a deserializer's results."""

from tests.services.checkers import mypy

PROGRAM = """
from dataclasses import dataclass
from typing import Any, assert_type

from aio_pika import Queue

from wiretag import AsyncDeserializer, Avro, Deserializer, Event, Registry, Serializer, check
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
    assert_type(event, Event[Order])

async def main(queue: Queue) -> None:
    async for batch in rabbitmq.EventConsumer(queue, AsyncDeserializer(registry, Order)).batches(9):
        assert_type(batch, list[Event[Order]])
    assert_type(await AsyncDeserializer(registry, Order)(data), Order | None)
    assert_type(await AsyncDeserializer(registry, schema, into=Order).read(data), Event[Order])
    assert_type(AsyncDeserializer.of(Deserializer(registry, Order)), AsyncDeserializer[Order])

Deserializer(registry, Order).read(data).value.total  # type: ignore[attr-defined]
"""


def test_mypy_infers_the_class(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    mypy(tmp_path / "program.py")
