"""Events on Kafka, at least once, over confluent-kafka."""

from wiretag.adapters.kafka.consumer import EventConsumer
from wiretag.adapters.kafka.producer import EventProducer

__all__ = ["EventConsumer", "EventProducer"]
