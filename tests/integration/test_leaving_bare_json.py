"""A pydantic team's stream on RabbitMQ moves to wiretag, one service at a time, in either order."""

import json
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from itertools import count
from typing import Any
from uuid import uuid4

import aio_pika
import pytest
from pydantic import BaseModel, Field, HttpUrl

from tests.integration.rigs import RabbitRig
from tests.integration.streams import in_event_loop, soon
from wiretag import Deserializer, JsonSchema, Registry, Serializer
from wiretag.adapters.rabbitmq import EventConsumer, EventProducer


class Order(BaseModel):
    id: int = Field(ge=0)
    total: Decimal
    placed: datetime
    receipt: HttpUrl | None = None
    extras: dict[str, Any] = {}


def order(number):
    placed = datetime(2026, 1, 2, 3, 4, tzinfo=timezone(timedelta(hours=5, minutes=30)))
    link = "https://example.com/r" if number % 2 else None
    return Order(id=number, total="19.90", placed=placed, receipt=link, extras={"é": [1.5, None]})


@pytest.mark.parametrize(
    "steps", [("producer", "consumer"), ("consumer", "producer")], ids="-".join
)
@in_event_loop
async def test_a_plain_consumer_reads_throughout(rabbitmq, steps):
    registry, schema, numbers = Registry("memory://"), JsonSchema.from_type(Order), count()
    sent, seen_by_plain, seen_by_mover = [], [], []

    async def plain_consumer(message):
        async with message.process():
            seen_by_plain.append((message.content_type, message.body))

    async def publish_plainly(value):
        body = value.model_dump_json().encode()
        await exchange.publish(aio_pika.Message(body, content_type="application/json"), "")

    async def publish_with_wiretag(value):
        serialize = Serializer(registry, schema, schema_id="header")
        async with EventProducer(exchange, serialize) as producer:
            await producer.publish("", value)

    async def consume_plainly():
        while message := await movers_queue.get(no_ack=True, fail=False):
            seen_by_mover.append(Order.model_validate_json(message.body))

    async def consume_with_wiretag():
        deserialize = Deserializer(registry, schema, into=Order, fallback=json.loads)
        async with EventConsumer(movers_queue, deserialize, idle_timeout=0.5) as consumer:
            await consumer.run(lambda event: seen_by_mover.append(event.value))

    async with RabbitRig(rabbitmq) as rig:
        names = [f"q-{uuid4().hex}" for _ in range(2)]
        exchange = await rig.channel.get_exchange(await rig.broadcast(names))
        plain_queue, movers_queue = [await rig.channel.get_queue(name) for name in names]
        await plain_queue.consume(plain_consumer)
        publish, consume = publish_plainly, consume_plainly
        for moving in (None, *steps):
            sent.append(order(next(numbers)))
            await publish(sent[-1])  # It is still in the queue when the service is replaced.
            publish = publish_with_wiretag if moving == "producer" else publish
            consume = consume_with_wiretag if moving == "consumer" else consume
            for _ in range(3):
                sent.append(order(next(numbers)))
                await publish(sent[-1])
            await consume()
        await soon(lambda: len(seen_by_plain) == len(sent))

    bodies = [each.model_dump_json().encode() for each in sent]
    assert seen_by_plain == [("application/json", body) for body in bodies]
    assert [each.model_dump_json().encode() for each in seen_by_mover] == bodies
