import asyncio

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from shop import KAFKA, ORDER, V1, V2, registry

from wiretag import AsyncDeserializer, AsyncSerializer
from wiretag.adapters.aiokafka import publish, read

serialize, deserialize = AsyncSerializer(registry, V2), AsyncDeserializer(registry, V1)


async def main() -> None:
    async with AIOKafkaProducer(bootstrap_servers=KAFKA, enable_idempotence=True) as producer:
        await publish(producer, serialize, "orders.aiokafka", ORDER, key=b"o-17")

    async with AIOKafkaConsumer(
        "orders.aiokafka",
        bootstrap_servers=KAFKA,
        group_id="billing.aiokafka",
        auto_offset_reset="earliest",
        enable_auto_commit=False,  # Or it commits what could not be read.
    ) as consumer:
        event = await read(deserialize, await consumer.getone())
        print(event.value)
        await consumer.commit()


asyncio.run(main())
