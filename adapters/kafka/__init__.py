"""Events on Kafka, over confluent-kafka."""

from wiretag.adapters.kafka.async_producer import AsyncEventProducer
from wiretag.adapters.kafka.consumer import AsyncEventConsumer, EventConsumer, KafkaEvent
from wiretag.adapters.kafka.deliveries import Delivery, Position
from wiretag.adapters.kafka.producer import EventProducer

__all__ = [
    "AsyncEventConsumer",
    "AsyncEventProducer",
    "Delivery",
    "EventConsumer",
    "EventProducer",
    "KafkaEvent",
    "Position",
]
