"""For aiokafka, whose own hooks get no topic or headers, and would block the event loop."""

from typing import TYPE_CHECKING, Any

from wiretag.adapters import fingerprints
from wiretag.adapters.headers import pairs
from wiretag.serdes.asynchronous import AsyncDeserializer, AsyncSerializer
from wiretag.serdes.event import Event
from wiretag.serdes.subjects import MessageContext

if TYPE_CHECKING:
    from aiokafka import AIOKafkaProducer, ConsumerRecord


async def publish(
    producer: "AIOKafkaProducer", serializer: AsyncSerializer, topic: str, value: Any, **more: Any
) -> None:
    """Waits for the broker. `more` goes to `send_and_wait`."""
    headers = pairs(more.pop("headers", None))
    data = await serializer(value, MessageContext(topic, "value", headers))
    if data is not None:
        headers.append(fingerprints.HeaderCache(serializer.blocking, topic).header(data, headers))
    await producer.send_and_wait(topic, data, headers=headers, **more)


async def read(deserializer: AsyncDeserializer, record: "ConsumerRecord[Any, bytes]") -> Event:
    context = MessageContext(record.topic, "value", record.headers)
    event = await fingerprints.read(deserializer, record.value, context)
    event.key, event.message = record.key, record
    return event
