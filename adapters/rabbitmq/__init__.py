"""Events on RabbitMQ, at least once, over aio-pika."""

from wiretag.adapters.rabbitmq.blocking_consumer import BlockingEventConsumer
from wiretag.adapters.rabbitmq.blocking_producer import BlockingEventProducer
from wiretag.adapters.rabbitmq.consumer import EventConsumer, RabbitMQEvent
from wiretag.adapters.rabbitmq.producer import EventProducer

__all__ = [
    "BlockingEventConsumer",
    "BlockingEventProducer",
    "EventConsumer",
    "EventProducer",
    "RabbitMQEvent",
]
