"""`Deserializer`, which reads a message of any schema version as this service's own version."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, get_origin, overload
from uuid import UUID

from wiretag.serdes import framing
from wiretag.serdes.changes import Changes
from wiretag.serdes.codec.nodes import Failing, Reader
from wiretag.serdes.errors import DecodeError, SchemaError, UnknownType
from wiretag.serdes.event import Plan
from wiretag.serdes.event_types import versions_of
from wiretag.serdes.fallback import Fallback
from wiretag.serdes.fast_path import FastDeserializer
from wiretag.serdes.key_store import Kms
from wiretag.serdes.plan_cache import origin_of
from wiretag.serdes.rules.rule_sets import (
    READING_AS_ANOTHER_VERSION,
    READING_BODY,
    READING_VALUE,
)
from wiretag.serdes.rules.runner import RuleRunner
from wiretag.serdes.schema import Resolution, Schema
from wiretag.serdes.schema_arguments import Schemas, as_schemas, binding_for, classes_for
from wiretag.serdes.schema_source import (
    Declared,
    Registered,
    SchemaSource,
    Wait,
    block,
    refuse_confluents_client,
)
from wiretag.serdes.subjects import MessageContext, SerializationContext, Strategy, likely_subjects
from wiretag.serdes.transforms.bypass_guard import refuse_bypass
from wiretag.serdes.transforms.decoding import TransformedMessages
from wiretag.serdes.transforms.pipeline import Pipeline, as_transforms
from wiretag.serdes.transforms.transform import Transform
from wiretag.serdes.type_dispatch import dispatching_plan
from wiretag.serdes.type_variables import Classes, T
from wiretag.serdes.typed.binding import Binding
from wiretag.serdes.upgrades import Upgrades

if TYPE_CHECKING:
    from wiretag.serdes.arrow.table import Table
    from wiretag.serdes.arrow_reading import ReaderColumns, TableBuilder
    from wiretag.serdes.compatibility.reader_profile import ReaderProfile

Functions = Mapping[Any, Callable[[Any], Any] | None]


class Options(TypedDict, total=False):
    """The keyword arguments that both deserializers take."""

    subject: str | Strategy | None
    kms: Kms | None
    ignore_rules: Iterable[str]
    transforms: Iterable[Transform]
    upgrades: Functions | None
    fallback: Callable[[bytes], Any] | None
    fallback_with_context: Callable[[bytes, MessageContext], Any] | None


class Deserializer(FastDeserializer[T]):
    """Call it as `deserialize(data, ctx=None)` for a value, or `.read` for an `Event`.

    With no schema, it reads each message in the schema that wrote it. It builds instances if the
    schema is a class, or if `into` is given. It is safe to share between threads.

    `upgrades` maps each old schema from before a breaking change to a function that converts its
    values. `fallback(data)`, or `fallback_with_context(data, ctx)`, reads messages that have no
    schema id. `subject` is the producers' subject, if that is not the default one. `kms` has the
    keys for the registry's encryption rules, and `ignore_rules` names rules to skip. `transforms`
    undo those of the producers.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        refuse_bypass(cls, "read")
        refuse_bypass(cls, "to_arrow")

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
        subject: str | Strategy | None = None,
        kms: Kms | None = None,
        ignore_rules: Iterable[str] = (),
        transforms: Iterable[Transform] = (),
        upgrades: Functions | None = None,
        fallback: Callable[[bytes], Any] | None = None,
        fallback_with_context: Callable[[bytes, MessageContext], Any] | None = None,
    ) -> None:
        refuse_confluents_client(registry)
        self.registry = registry
        if schema is None:
            schema, into = into, None
        self.schemas = () if schema is None else as_schemas(schema)
        classes = [] if schema is None else classes_for(self.schemas, schema, into)
        self._value_classes = [
            get_origin(cls) or cls
            for each, built in zip(self.schemas, classes, strict=True)
            for cls in built or [each.value_class]
        ] or [dict]
        self._bindings: dict[Schema | None, Binding] = {
            each: binding_for(each, built)
            for each, built in zip(self.schemas, classes, strict=True)
            if built
        }
        self._is_list = isinstance(schema, list | tuple)
        self._upgrades = Upgrades(upgrades or {}, self.schemas, self._bindings)
        self._given = schema, upgrades or {}
        self._subject = subject
        self._rules = RuleRunner(registry, ignore_rules, kms)
        self._transforms = as_transforms(transforms)
        self._wait: Wait = block
        registry.watch(self._plans.forget)
        if fallback is not None and fallback_with_context is not None:
            raise SchemaError("give fallback= or fallback_with_context=, not both")
        read = fallback or fallback_with_context
        self._fallback = read and Fallback(read, self.schemas, classes, with_context=not fallback)
        self._reader_columns: dict[bool, ReaderColumns] = {}

    def prepare(self, topic: str | None = None) -> None:
        """Reach the registry now, so that a service fails at start-up."""
        self.registry.ping()

    def to_arrow(
        self,
        messages: Iterable[Any],
        ctx: SerializationContext | None = None,
        *,
        truncate_timestamps: bool = False,
    ) -> "Table":
        """A table with the reader's columns and a row for each message, whatever its version.

        `messages` are bytes, or a client's own messages. A tombstone is a row of nulls. The first
        bad message raises a `DecodeError`, whose `index` is its position.
        `truncate_timestamps` cuts nanoseconds to microseconds, so that every year fits its column.
        """
        builder = self._table_builder(truncate_timestamps)
        builder.extend(messages, ctx)
        return builder.finish()

    def _table_builder(self, truncate_timestamps: bool = False) -> "TableBuilder":
        # Here, since Arrow is an extra.
        from wiretag.serdes.arrow_reading import ReaderColumns, TableBuilder

        if (columns := self._reader_columns.get(truncate_timestamps)) is None:
            columns = ReaderColumns(self.schemas, truncate_timestamps=truncate_timestamps)
            self._reader_columns[truncate_timestamps] = columns
        return TableBuilder(self, columns)

    def _profile(self) -> "ReaderProfile":
        """What it reads, for `check --live`."""
        # Here, since most processes never ask, and comparing needs many more modules.
        from wiretag.serdes.compatibility.reader_profile import ReaderProfile

        return ReaderProfile.of(*self._given, self._bindings)

    def _plan(self, message: bytes, ctx: SerializationContext | None) -> Plan:
        if self._fallback is not None and not framing.is_framed(message):
            return self._fallback.plan(message, ctx)
        schema_id, start = framing.split(message)
        fetch = partial(self._fetch, schema_id, *origin_of(ctx))
        add = partial(self._add_plan, message, ctx, schema_id, start)
        return self._wait((schema_id, origin_of(ctx)), fetch, add)

    def _fetch(
        self, schema_id: int | UUID, topic: str | None, is_key: bool
    ) -> tuple[int, Registered]:
        names = [each.name for each in self.schemas]
        subjects = likely_subjects(self._subject, topic, is_key, names, listed=self._is_list)
        with _blaming(schema_id):
            return self._plans.generation, self.registry.registered(schema_id, subjects)

    def _add_plan(
        self,
        message: bytes,
        ctx: SerializationContext | None,
        schema_id: int | UUID,
        start: int,
        fetched: tuple[int, Registered],
    ) -> Plan:
        if known := self._plans.find(message, ctx):
            return known  # Another thread or task that shared the fetch has made it.
        generation, found = fetched
        self._rules.require_runnable(READING_BODY, schema_id, found.declared)
        has_rules = self._rules.has_any_for_reading(schema_id, found.declared)
        is_transformed = bool(self._transforms) or (has_rules and self._may_read(found.schema))
        if is_transformed:
            plan, end = self._transformed_plan(schema_id, found, start, message, ctx)
        else:
            plan, end = self._plan_without_transforms(schema_id, found, start, message)
        # A transform is bound to a subject, and so to a topic.
        origin = None if found.is_global and not is_transformed else origin_of(ctx)
        self._plans.add(plan, message[:end], origin, generation)
        return plan

    def _may_read(self, document: Schema) -> bool:
        """False if its messages are refused for their type, which then needs no key."""
        if not self.schemas or self._given[1] or document.name is None or document.marker_is_prefix:
            return True
        return bool(document.unmarked_types()) or any(e.reads(document) for e in self.schemas)

    def _plan_without_transforms(
        self, schema_id: int | UUID, found: Registered, start: int, message: bytes
    ) -> tuple[Plan, int]:
        """The plan, and the length of the prefix of the messages that it reads."""
        with _blaming(schema_id):
            writer, length = found.schema.select(message[start:])
            is_known = any(each.name == writer.name for each in self.schemas)
            types = writer.unmarked_types() if self._is_list and not is_known else ()

            def plan_for(chosen: Schema) -> Plan:
                with _blaming(schema_id):
                    return self._resolve_writer(schema_id, chosen, found.declared)

            if types:
                plan, length = dispatching_plan(schema_id, writer, types, start, plan_for), 0
            else:
                plan = plan_for(writer)
        if ignored := self._rules.ignored_encryption(schema_id, found.declared):
            plan.decoded = Changes(ignored_rules=ignored)
        return plan, start + length

    def _transformed_plan(
        self,
        schema_id: int | UUID,
        found: Registered,
        start: int,
        message: bytes,
        ctx: SerializationContext | None,
    ) -> tuple[Plan, int]:
        """A plan that decodes a message, and then hands it to a `_plan_without_transforms`."""
        writer, length = found.schema, 0
        if writer.marker_is_prefix:
            with _blaming(schema_id):
                writer, length = writer.select(message[start:])
        topic, is_key = origin_of(ctx)
        subjects = likely_subjects(
            self._subject, topic, is_key, [writer.name], listed=self._is_list
        )

        def bind() -> Pipeline:
            rules = self._rules.for_reading(schema_id, writer, found.declared, subjects)
            return Pipeline([*self._transforms, *rules], writer, subjects[-1] if subjects else None)

        plan_for = partial(self._plan_without_transforms, schema_id, found, start)
        plan = Plan(Resolution(Reader()), schema_id, writer)
        plan.transformed = TransformedMessages(start + length, bind, plan_for).decode
        return plan, start + length

    def _resolve_writer(self, schema_id: int | UUID, writer: Schema, declared: Declared) -> Plan:
        readers = versions_of(writer, self.schemas or [writer], listed=self._is_list)
        reader = readers[0] if len(readers) == 1 else None
        upgraded = self._upgrades.resolve(writer, reader, listed=self._is_list)
        if upgraded or reader:
            self._rules.require_runnable(READING_VALUE, schema_id, declared)
        if upgraded:
            resolution, current = upgraded
            return Plan(resolution, schema_id, writer, current, None, self._bindings.get(current))
        if reader is None:
            return Plan(Resolution(self._refusal(writer, readers)), schema_id, writer)
        if reader != writer:
            self._rules.require_runnable(READING_AS_ANOTHER_VERSION, schema_id, declared)
        if self._rules.masks and not self.schemas and writer.self_describing and declared.rule_set:
            anything = type(writer)({})  # type: ignore[call-arg]  # A mask may break constraints.
            return Plan(anything.resolve(anything), schema_id, writer, reader)
        if binding := self._bindings.get(reader):
            resolution = binding.narrowed(binding.resolve(reader, writer), writer)
            rewrite = binding.rewrite(reader, writer, writer)
        else:
            resolution, rewrite = reader.resolve(writer), reader.rewrite(writer)
        return Plan(resolution, schema_id, writer, reader, rewrite, binding)

    def _refusal(self, writer: Schema, rivals: Sequence[Schema]) -> Failing:
        """An ambiguous type is a plain `DecodeError`, since an `UnknownType` may be skipped."""
        known = " or ".join(each.described for each in rivals or self.schemas)
        if rivals and not (writer.self_describing and writer.name is None):
            return Failing(f"it is {writer.described}, which could be {known}; list its full name")
        reason = f"it is {writer.described}, and the reader knows only {known}"
        return Failing(reason, kind=UnknownType)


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
