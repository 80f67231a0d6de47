"""Events on ActiveMQ Classic, at least once, over STOMP."""

from wiretag.adapters.activemq.consumer import ActiveMQEvent, EventConsumer
from wiretag.adapters.activemq.message import Message
from wiretag.adapters.activemq.producer import EventProducer

__all__ = ["ActiveMQEvent", "EventConsumer", "EventProducer", "Message"]
