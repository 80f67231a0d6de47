"""What the examples share: a new producer, an old consumer, and where the services are."""

import os
from decimal import Decimal
from pathlib import Path

from wiretag import Avro, Deserializer, Registry, Serializer

KAFKA = os.environ.get("WIRETAG_KAFKA", "127.0.0.1:9092")
AMQP = os.environ.get("WIRETAG_AMQP", "amqp://guest:guest@127.0.0.1:5672/")
ACTIVEMQ = os.environ.get("WIRETAG_ACTIVEMQ", "stomp://guest:guest@127.0.0.1:61613")

V1, V2 = (Avro.load(Path(__file__).with_name(f"order.v{number}.avsc")) for number in (1, 2))
ORDER = {"id": 17, "total": Decimal("19.99"), "currency": "GBP"}

registry = Registry(os.environ.get("WIRETAG_REGISTRY", "memory://"))
serialize = Serializer(registry, V2)
deserialize = Deserializer(registry, V1)
