"""Schema-versioned events for Kafka and RabbitMQ, wire-compatible with Confluent."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if find_spec("wiretag.serdes") is None:
    raise ImportError(
        "wiretag/serdes must be a symbolic link to ../serdes, and in this checkout it is not. "
        "Clone again with `git clone --config core.symlinks=true`. On Windows, turn on Developer "
        "Mode first."
    )

if TYPE_CHECKING:
    from wiretag.registry_client import Registry as Registry
    from wiretag.serdes.asynchronous import (
        AsyncDeserializer as AsyncDeserializer,
        AsyncSerializer as AsyncSerializer,
    )
    from wiretag.serdes.codec.branch import Branch as Branch
    from wiretag.serdes.compatibility.checker import Report as Report, check as check
    from wiretag.serdes.deserializer import Deserializer as Deserializer
    from wiretag.serdes.errors import (
        BrokerError as BrokerError,
        DecodeError as DecodeError,
        DeliveryError as DeliveryError,
        EncodeError as EncodeError,
        IncompatibleSchema as IncompatibleSchema,
        KmsUnavailable as KmsUnavailable,
        MissingExtra as MissingExtra,
        RegistryError as RegistryError,
        RegistryUnavailable as RegistryUnavailable,
        RuleError as RuleError,
        SchemaError as SchemaError,
        Undelivered as Undelivered,
        UnknownSchema as UnknownSchema,
        UnknownType as UnknownType,
        WiretagError as WiretagError,
    )
    from wiretag.serdes.event import Event as Event
    from wiretag.serdes.formats.exports import *  # noqa: F403
    from wiretag.serdes.limits import limits as limits
    from wiretag.serdes.mismatches import Example as Example, Finding as Finding
    from wiretag.serdes.schema import Schema as Schema
    from wiretag.serdes.schema_source import Version as Version
    from wiretag.serdes.serializer import Serializer as Serializer
    from wiretag.serdes.subjects import (
        MessageContext as MessageContext,
        record_subject as record_subject,
        topic_record_subject as topic_record_subject,
        topic_subject as topic_subject,
    )
else:
    _MODULES = {
        "registry_client": "Registry",
        "serdes.asynchronous": "AsyncDeserializer AsyncSerializer",
        "serdes.formats.avro": "Avro Duration",
        "serdes.codec.branch": "Branch",
        "serdes.compatibility.checker": "Report check",
        "serdes.deserializer": "Deserializer",
        "serdes.errors": (
            "BrokerError DecodeError DeliveryError EncodeError IncompatibleSchema KmsUnavailable "
            "MissingExtra RegistryError RegistryUnavailable RuleError SchemaError "
            "Undelivered UnknownSchema UnknownType WiretagError"
        ),
        "serdes.event": "Event",
        "serdes.limits": "limits",
        "serdes.mismatches": "Example Finding",
        "serdes.schema": "Schema",
        "serdes.serializer": "Serializer",
        "serdes.schema_source": "Version",
        "serdes.subjects": "MessageContext record_subject topic_record_subject topic_subject",
    }
    _HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
    # The formats that need an extra are left out, so that `import *` works without it.
    __all__ = sorted(_HOMES)

    def __getattr__(name):
        """Each name loads on first use."""
        from wiretag.serdes.formats.catalog import FORMATS, format_class

        if name in _HOMES:
            found = getattr(import_module(f"wiretag.{_HOMES[name]}"), name)
        elif name in FORMATS:
            found = format_class(name)
        else:
            raise AttributeError(f"module 'wiretag' has no attribute {name!r}")
        return globals().setdefault(name, found)

    def __dir__():
        return sorted({*globals(), *__all__})
