"""Turns messages into values, reading each writer's schema as this service's own."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, overload
from uuid import UUID

from wiretag.serdes import framing
from wiretag.serdes.codec.nodes import Failing
from wiretag.serdes.errors import DecodeError, SchemaError, UnknownType
from wiretag.serdes.event import Plan
from wiretag.serdes.fallback import Fallback
from wiretag.serdes.given import Schemas, as_schemas, classes_for, classes_in
from wiretag.serdes.schema import Resolution, Schema
from wiretag.serdes.source import SchemaSource, Wait, block
from wiretag.serdes.subjects import Context, MessageContext
from wiretag.serdes.typed.binding import Binding
from wiretag.serdes.upgrades import Upgrade, nearest, successor
from wiretag.serdes.warm import WarmDeserializer

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    T = TypeVar("T", default=Any)
else:
    from typing import TypeVar

    T = TypeVar("T")

Classes = type[T] | Sequence[type[T]]
Upgrades = Mapping[Any, Callable[[Any], Any]]


class Options(TypedDict, total=False):
    upgrades: Upgrades | None
    fallback: Callable[[bytes], Any] | None
    fallback_with_context: Callable[[bytes, MessageContext], Any] | None


class Deserializer(WarmDeserializer[T]):
    """Call it as `deserialize(data, ctx=None)`, or `.read` for an `Event`.

    With no schema it reads each message as it was written. It builds instances if the schema is a
    class, or `into` is given. `upgrades` has a function for each old schema across a breaking
    change. `fallback(data)`, or `fallback_with_context(data, ctx)`, reads messages that have no
    prefix. It is safe to share between threads.
    """

    @overload
    def __init__(
        self, registry: SchemaSource, schema: Classes[T], **options: Unpack[Options]
    ) -> None: ...
    @overload
    def __init__(
        self,
        registry: SchemaSource,
        schema: Schemas | None = None,
        *,
        into: Classes[T] | None = None,
        **options: Unpack[Options],
    ) -> None: ...
    def __init__(
        self,
        registry: SchemaSource,
        schema: Schemas | None = None,
        *,
        into: Any = None,
        upgrades: Upgrades | None = None,
        fallback: Callable[[bytes], Any] | None = None,
        fallback_with_context: Callable[[bytes, MessageContext], Any] | None = None,
    ) -> None:
        self.registry = registry
        if schema is None:
            schema, into = into, None
        self.schemas = () if schema is None else as_schemas(schema)
        classes = [] if schema is None else classes_for(self.schemas, schema, into)
        self._bindings: dict[Schema | None, Binding] = {
            each: Binding(each, built)
            for each, built in zip(self.schemas, classes, strict=True)
            if built
        }
        self._upgrades = [
            Upgrade(old, function, successor(old, self.schemas), cls and Binding(old, [cls]))
            for given, function in dict(upgrades or {}).items()
            for old, cls in zip(as_schemas(given), classes_in(given), strict=True)
        ]
        self._wait: Wait = block
        registry.watch(self._plans.forget)
        if fallback is not None and fallback_with_context is not None:
            raise SchemaError("give fallback= or fallback_with_context=, not both")
        read = fallback_with_context if fallback is None else lambda data, _: fallback(data)
        self._fallback = None if read is None else Fallback(read, self.schemas, classes)

    def prepare(self, topic: str | None = None) -> None:
        """Reach the registry now, so that a service fails at start-up."""
        self.registry.ping()

    def _plan(self, message: bytes, ctx: Context | None) -> Plan:
        if self._fallback is not None and not framing.is_framed(message):
            return self._fallback.plan(message, ctx)
        schema_id, start = framing.split(message)
        fetch = partial(self._fetch, schema_id)
        return self._wait(schema_id, fetch, partial(self._add_plan, message, schema_id, start))

    def _fetch(self, schema_id: int | UUID) -> tuple[int, Schema]:
        with _blaming(schema_id):
            return self._plans.doubts, self.registry.schema(schema_id)

    def _add_plan(
        self, message: bytes, schema_id: int | UUID, start: int, fetched: tuple[int, Schema]
    ) -> Plan:
        if known := self._plans.find(message):
            return known  # Another thread or task that shared the fetch has made it.
        doubts, found = fetched
        with _blaming(schema_id):
            writer, length = found.select(message[start:])
            plan = self._plan_for(schema_id, writer)
        self._plans.add(plan, message[: start + length], doubts)
        return plan

    def _plan_for(self, schema_id: int | UUID, writer: Schema) -> Plan:
        readers = [each for each in self.schemas or [writer] if each.reads(writer)]
        if writer.self_describing and writer.name is None and len(readers) > 1:
            readers = []  # Nothing says which type it is, and it may well fit the wrong one.
        reader = min(readers, key=lambda each: each.name != writer.name, default=None)
        if upgrade := nearest(writer, reader, self._upgrades):
            resolution, binding = upgrade.resolve(writer), self._bindings.get(upgrade.current)
            if binding and upgrade.current:
                resolution = binding.narrowed(resolution, upgrade.current)
            return Plan(resolution, schema_id, writer, upgrade.current, None, binding)
        if reader is not None:
            resolution = reader.resolve(writer)
            if binding := self._bindings.get(reader):
                resolution = binding.narrowed(resolution, writer)
            return Plan(resolution, schema_id, writer, reader, reader.rewrite(writer), binding)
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
