"""Dramatiq actors on RabbitMQ whose first argument is a versioned event."""

from wiretag.adapters.dramatiq.actors import EventActor
from wiretag.adapters.dramatiq.broker import EventBroker

__all__ = ["EventActor", "EventBroker"]
