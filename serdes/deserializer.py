"""Turns messages into values, reading each writer's schema as this service's own."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any
from uuid import UUID

from wiretag.serdes import framing
from wiretag.serdes.bounded import remember
from wiretag.serdes.codec.nodes import Converted, Failing, Rest
from wiretag.serdes.errors import DecodeError, SchemaError, UnknownType
from wiretag.serdes.event import Plan
from wiretag.serdes.given import Schemas, as_schemas
from wiretag.serdes.schema import Resolution, Schema
from wiretag.serdes.source import SchemaSource, Wait, block
from wiretag.serdes.upgrades import Upgrade, guarded, nearest, successor
from wiretag.serdes.warm import WarmDeserializer

Fallback = Callable[[bytes], Any]
Upgrades = Mapping[Any, Callable[[Any], Any]]


class Deserializer(WarmDeserializer):
    """Call it as `deserialize(data, ctx=None)`, or `.read` for an `Event`.

    With no schema it reads each message as it was written. `upgrades` has a function for each old
    schema across a breaking change, and `fallback` reads messages that have no prefix.
    It is safe to share between threads.
    """

    def __init__(
        self,
        registry: SchemaSource,
        schema: Schemas | None = None,
        *,
        upgrades: Upgrades | None = None,
        fallback: Fallback | None = None,
    ) -> None:
        self.registry = registry
        self.schemas = () if schema is None else as_schemas(schema)
        self._upgrades = [
            Upgrade(old, function, successor(old, self.schemas))
            for given, function in (upgrades or {}).items()
            for old in as_schemas(given)
        ]
        self._wait: Wait = block
        self._unframed = None
        if fallback is not None:
            self._unframed = Plan(Resolution(Converted(Rest(), partial(_fall_back, fallback))))

    def prepare(self, topic: str | None = None) -> None:
        """Reach the registry now, so that a service fails at start-up."""
        self.registry.ping()

    def _plan(self, message: bytes) -> Plan:
        if self._unframed is not None and not framing.is_framed(message):
            return self._unframed
        schema_id, start = framing.split(message)
        fetch = partial(self._fetch, schema_id)
        return self._wait(schema_id, fetch, partial(self._add_plan, message, schema_id, start))

    def _fetch(self, schema_id: int | UUID) -> Schema:
        with _blaming(schema_id):
            return self.registry.schema(schema_id)

    def _add_plan(self, message: bytes, schema_id: int | UUID, start: int, found: Schema) -> Plan:
        with _blaming(schema_id):
            writer, length = found.select(message[start:])
            plan = self._plan_for(schema_id, writer)
        key = schema_id.bytes if isinstance(schema_id, UUID) else schema_id
        plan.place(message[start : start + length], start + length, self._plans.get(key))
        return remember(self._plans, key, plan)

    def _plan_for(self, schema_id: int | UUID, writer: Schema) -> Plan:
        readers = [each for each in self.schemas or [writer] if each.reads(writer)]
        if writer.self_describing and writer.name is None and len(readers) > 1:
            readers = []  # Nothing says which type it is, and it may well fit the wrong one.
        reader = min(readers, key=lambda each: each.name != writer.name, default=None)
        if upgrade := nearest(writer, reader, self._upgrades):
            return Plan(upgrade.resolve(writer), schema_id, writer, upgrade.current)
        if reader is not None:
            return Plan(reader.resolve(writer), schema_id, writer, reader, reader.rewrite(writer))
        known = " or ".join(each.described for each in self.schemas)
        reason = f"it is {writer.described}, and the reader knows only {known}"
        return Plan(Resolution(Failing(reason, kind=UnknownType)), schema_id, writer)


@contextmanager
def _blaming(schema_id: int | UUID) -> Iterator[None]:
    try:
        yield
    except SchemaError as error:
        fault = DecodeError(f"its schema is unusable: {error}")
        fault.schema_id = schema_id
        raise fault from error
    except DecodeError as error:
        error.schema_id = schema_id
        raise


def _fall_back(fallback: Fallback, data: bytes) -> Any:
    return guarded(fallback, f"{framing.unframed(data)}; the fallback")(data)
