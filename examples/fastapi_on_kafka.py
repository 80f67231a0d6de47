"""A service that publishes from its routes, and consumes beside them.

uvicorn fastapi_on_kafka:app
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from decimal import Decimal
from typing import Any, Literal

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, Field
from shop import KAFKA, deserialize, serialize

from wiretag import Event
from wiretag.adapters.kafka import AsyncEventConsumer, AsyncEventProducer

TOPIC = "checkouts"


class Order(BaseModel):
    id: int
    total: Decimal = Field(max_digits=5, decimal_places=2)
    currency: Literal["EUR", "GBP", "USD"]


async def ship(event: Event) -> None:
    await asyncio.sleep(0.2)  # Stands for a call to the warehouse.
    print(event.value, flush=True)


async def consume(consumer: AsyncEventConsumer) -> None:
    try:
        await consumer.run(ship, workers=8)
    except Exception:
        logging.exception("The consumer has stopped")  # /health now fails, too.


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Any]]:
    config = {"bootstrap.servers": KAFKA}
    group = config | {"group.id": "shipping"}
    async with (
        AsyncEventProducer(config, serialize) as producer,
        AsyncEventConsumer(
            group, deserialize, topics=[TOPIC], dead_letter=f"{TOPIC}.dlq"
        ) as consumer,
    ):
        running = asyncio.create_task(consume(consumer))
        try:
            yield {"producer": producer, "consumer": consumer}
        finally:
            consumer.stop()
            await running  # The handlers finish their events, and the offsets are committed.


app = FastAPI(lifespan=lifespan)


@app.post("/orders", status_code=202)
async def place(order: Order, request: Request) -> None:
    # It returns once Kafka has the event.
    await request.state.producer.publish(TOPIC, order.model_dump(), key=str(order.id))


@app.get("/health")
async def health(request: Request, response: Response) -> dict[str, Any]:
    status = request.state.consumer.status()
    response.status_code = 200 if status.ready else 503
    return {"ready": status.ready, "lag": status.lag, "waiting_for": status.waiting_for}
