"""Events on RabbitMQ, at least once, over aio-pika."""

from wiretag.adapters.rabbitmq.consumer import EventConsumer
from wiretag.adapters.rabbitmq.producer import EventProducer

__all__ = ["EventConsumer", "EventProducer"]
