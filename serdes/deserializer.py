"""Turns messages into values, reading each writer's schema as this service's own."""

from wiretag.serdes import framing
from wiretag.serdes.bounded import remember
from wiretag.serdes.codec.nodes import Failing
from wiretag.serdes.errors import DecodeError, SchemaError, UnknownType
from wiretag.serdes.event import Plan
from wiretag.serdes.given import Schemas, as_schemas
from wiretag.serdes.schema import Resolution, Schema
from wiretag.serdes.source import SchemaSource
from wiretag.serdes.warm import WarmDeserializer


class Deserializer(WarmDeserializer):
    """Call it as `deserialize(data, ctx=None)`, or `.read` for an `Event`.

    With no schema it reads each message as it was written. It is safe to share between threads.
    """

    def __init__(self, registry: SchemaSource, schema: Schemas | None = None) -> None:
        self.registry = registry
        self.schemas = () if schema is None else as_schemas(schema)

    def prepare(self, topic: str | None = None) -> None:
        """Reach the registry now, so that a service fails at start-up."""
        self.registry.ping()

    def _plan(self, message: bytes) -> Plan:
        schema_id, start = framing.split(message)
        try:
            writer, length = self.registry.schema(schema_id).select(message[start:])
            name, resolution = self._resolve(writer)
        except SchemaError as error:
            fault = DecodeError(f"its schema is unusable: {error}")
            fault.schema_id = schema_id
            raise fault from error
        except DecodeError as error:
            error.schema_id = schema_id
            raise
        marker, sibling = message[start : start + length], self._plans.get(schema_id)
        plan = Plan(schema_id, writer, name, resolution, marker, sibling)
        return remember(self._plans, schema_id, plan)

    def _resolve(self, writer: Schema) -> tuple[str | None, Resolution]:
        """The name that this service has for the writer's type, and how to read it."""
        readers = [
            each
            for each in self.schemas or [writer]
            if type(each) is type(writer) and each.is_same_type(writer)
        ]
        if not readers:
            known = " or ".join(map(_described, self.schemas))
            reason = f"it is {_described(writer)}, and the reader knows only {known}"
            return writer.name, Resolution(Failing(reason, kind=UnknownType))
        reader = min(readers, key=lambda each: each.name != writer.name)
        return reader.name or writer.name, reader.resolve(writer)


def _described(schema: Schema) -> str:
    return f"{type(schema).__name__} {schema.name or 'with no name'}"
