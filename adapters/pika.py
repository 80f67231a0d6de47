"""Messages for pika, which has no hook for a serializer."""

from typing import Any

from pika import BasicProperties, DeliveryMode

from wiretag.adapters import fingerprints
from wiretag.serdes import framing
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.event import Event
from wiretag.serdes.serializer import Serializer
from wiretag.serdes.subjects import MessageContext


def message(serializer: Serializer, value: Any, **properties: Any) -> tuple[bytes, BasicProperties]:
    """The body and the properties for `basic_publish`. The message is persistent."""
    headers = dict(properties.pop("headers", None) or {})
    body = serializer(value, MessageContext(None, "value", headers))
    if body is not None:
        headers.update([fingerprints.HeaderCache(serializer, None).header(body, headers)])
        schema = serializer.schema_for(value)
        properties = {"content_type": schema.content_type, "type": schema.name, **properties}
    properties["delivery_mode"] = DeliveryMode.Persistent
    return body or b"", BasicProperties(headers=headers, **properties)


def read(deserializer: Deserializer, properties: BasicProperties, body: bytes) -> Event:
    kind = properties.type if isinstance(properties.type, str) else None
    context = MessageContext(None, "value", properties.headers, type=kind)
    data = framing.amqp_payload(body, properties.headers)
    return fingerprints.FingerprintCheck(deserializer).read(data, context)
