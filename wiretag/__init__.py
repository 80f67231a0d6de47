"""Schema-versioned events for Kafka and RabbitMQ, wire-compatible with Confluent."""

from importlib import import_module
from typing import TYPE_CHECKING

from wiretag.registry_client import Registry
from wiretag.serdes import formats as _formats
from wiretag.serdes.codec.branch import Branch
from wiretag.serdes.compatibility import Finding, Report, check
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import (
    BrokerError,
    DecodeError,
    DeliveryError,
    EncodeError,
    IncompatibleSchema,
    MissingExtra,
    RegistryError,
    RegistryUnavailable,
    SchemaError,
    Undelivered,
    UnknownSchema,
    UnknownType,
    WiretagError,
)
from wiretag.serdes.event import Event
from wiretag.serdes.limits import limits
from wiretag.serdes.rules import Example
from wiretag.serdes.schema import Schema
from wiretag.serdes.serializer import Serializer
from wiretag.serdes.source import Version
from wiretag.serdes.subjects import (
    MessageContext,
    record_subject,
    topic_record_subject,
    topic_subject,
)

if TYPE_CHECKING:
    from wiretag.serdes.asynchronous import AsyncDeserializer, AsyncSerializer
    from wiretag.serdes.avro import Avro, Duration
    from wiretag.serdes.json_schema import JsonSchema as JsonSchema
    from wiretag.serdes.messagepack import MessagePack as MessagePack
    from wiretag.serdes.protobuf import Protobuf as Protobuf
    from wiretag.serdes.thrift import Thrift as Thrift
else:
    _MODULES = {
        "AsyncDeserializer": "asynchronous",
        "AsyncSerializer": "asynchronous",
        "Duration": "avro",
    }

    def __getattr__(name):
        """Formats and asyncio load on first use."""
        if name in _formats.FORMATS:
            return _formats.format_class(name)
        if name in _MODULES:
            return getattr(import_module(f"wiretag.serdes.{_MODULES[name]}"), name)
        raise AttributeError(f"module 'wiretag' has no attribute {name!r}")


# The formats that need an extra are left out, so that `import *` works without it.
__all__ = [
    "AsyncDeserializer",
    "AsyncSerializer",
    "Avro",
    "Branch",
    "BrokerError",
    "DecodeError",
    "DeliveryError",
    "Deserializer",
    "Duration",
    "EncodeError",
    "Event",
    "Example",
    "Finding",
    "IncompatibleSchema",
    "MessageContext",
    "MissingExtra",
    "Registry",
    "RegistryError",
    "RegistryUnavailable",
    "Report",
    "Schema",
    "SchemaError",
    "Serializer",
    "Undelivered",
    "UnknownSchema",
    "UnknownType",
    "Version",
    "WiretagError",
    "check",
    "limits",
    "record_subject",
    "topic_record_subject",
    "topic_subject",
]
