"""`Serializer`, which registers its schema and writes messages that start with the schema's id."""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Any, Literal, TypedDict, Unpack, overload

from wiretag.serdes import framing
from wiretag.serdes.bounded_cache import remember
from wiretag.serdes.changes import Changes
from wiretag.serdes.codec.nodes import Writer
from wiretag.serdes.conversion import converting, taking_generated
from wiretag.serdes.error_redaction import hide_payload_keys
from wiretag.serdes.errors import EncodeError, IncompatibleSchema, RuleError, SchemaError
from wiretag.serdes.event import Event, Plan
from wiretag.serdes.event_types import versions_of
from wiretag.serdes.fast_path import EventChoice, FastSerializer, SubjectWriter
from wiretag.serdes.forwarding.errors import left_decoded, left_decrypted
from wiretag.serdes.key_store import Kms
from wiretag.serdes.plan_cache import origin_of
from wiretag.serdes.registered_versions import (
    Destination,
    as_held,
    latest_version,
)
from wiretag.serdes.rules.runner import RuleRunner
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_arguments import Schemas, as_schemas, classes_in
from wiretag.serdes.schema_source import SchemaSource, Wait, block, refuse_confluents_client
from wiretag.serdes.subject_rules import SubjectRules
from wiretag.serdes.subjects import (
    MessageContext,
    SerializationContext,
    Strategy,
    likely_subjects,
    record_subject,
    topic_record_subject,
    topic_subject,
)
from wiretag.serdes.target_schema import TargetSchema
from wiretag.serdes.transforms.bypass_guard import refuse_bypass
from wiretag.serdes.transforms.pipeline import (
    Pipeline,
    TransformingWriter,
    as_transforms,
    body_start,
    changes_of,
)
from wiretag.serdes.transforms.transform import Transform
from wiretag.serdes.type_variables import Classes, T
from wiretag.serdes.typed.writing import index_for, require_read_as, require_repeatable, writers_for


class SerializerOptions(TypedDict, total=False):
    """The keyword arguments of `Serializer` and `AsyncSerializer`."""

    subject: str | Strategy | None
    auto_register: bool
    use_latest: bool
    schema_id: Literal["prefix", "header"]
    kms: Kms | None
    ignore_rules: Iterable[str]
    transforms: Iterable[Transform]


class Serializer(FastSerializer[T]):
    """Call it as `serialize(value, ctx=None)`. It is safe to share between threads.

    `subject` is a name or a strategy. By default it is `<topic>-value` or `<topic>-key`;
    `<topic>-<record>` for a list of schemas; the record's full name where there is no topic.
    With `use_latest`, it registers nothing, and writes values as the subject's latest version.
    Without `auto_register`, it only looks its schemas up. `kms` has the keys for the registry's
    encryption rules, and `ignore_rules` names other rules to skip.
    `transforms` change the fields or the body of every message, forwarded ones too.
    With `schema_id="header"`, the id is added to `ctx.headers`, and the result is the bare body.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        refuse_bypass(cls, "forward")

    @overload
    def __init__(
        self, registry: SchemaSource, schema: Classes[T], **options: Unpack[SerializerOptions]
    ) -> None: ...
    @overload
    def __init__(
        self, registry: SchemaSource, schema: Schemas, **options: Unpack[SerializerOptions]
    ) -> None: ...
    def __init__(
        self,
        registry: SchemaSource,
        schema: Schemas,
        *,
        subject: str | Strategy | None = None,
        auto_register: bool = True,
        use_latest: bool = False,
        schema_id: Literal["prefix", "header"] = "prefix",
        kms: Kms | None = None,
        ignore_rules: Iterable[str] = (),
        transforms: Iterable[Transform] = (),
    ) -> None:
        if schema_id not in ("prefix", "header"):
            raise SchemaError(f'schema_id is "prefix" or "header", not {schema_id!r}')
        refuse_confluents_client(registry)
        self.registry = registry
        self.schemas = as_schemas(schema)
        self._subject = subject
        self._auto_register = auto_register and not use_latest
        self._use_latest = use_latest
        runner = RuleRunner(registry, ignore_rules, kms)
        self._rules = SubjectRules(registry, runner, as_transforms(transforms))
        self._wait: Wait = block
        self._written: dict[tuple[str | None, bool, int], Schema] = {}
        """The schema of each id that it has written, by topic and by whether for a key."""
        given = zip(classes_in(schema), self.schemas, strict=True)
        classes = self._classes = [cls or each.source_class for cls, each in given]
        self._writers = list(
            map(taking_generated, map(writers_for, self.schemas, classes), self.schemas)
        )
        self._choice = None
        if isinstance(schema, list | tuple):
            self._choice = EventChoice(
                [each.writer() for each in self.schemas],
                [each.name or "" for each in self.schemas],
                lru_cache(partial(index_for, self.schemas, classes)),
            )
        super().__init__(len(self.schemas), self._choice, schema_id == "header")

    def prepare(self, topic: str | None = None, *, key: bool = False) -> None:
        """Do the registry's work now, so that a service fails at start-up."""
        for index in range(len(self.schemas)):
            self._route(index, topic, key)

    def schema_for(self, value: object) -> Schema:
        """The schema that would write `value`."""
        return self.schemas[self._choice.choose(value)[0] if self._choice else 0]

    def _type_and_body_of(self, value: object) -> tuple[int, bytes]:
        """Without the registry, and so without an id or transforms."""
        index, value = self._choice.choose(value) if self._choice else (0, value)
        return index, self._writers[index](type(value)).encode(value)

    def _written_with(self, data: bytes, topic: str | None, is_key: bool) -> tuple[int, Schema]:
        """The schema id and the schema of a message that this serializer made."""
        schema_id, start = framing.split(data)
        assert isinstance(schema_id, int)
        key = topic, is_key, schema_id

        def fetch() -> Schema:
            names, listed = [each.name for each in self.schemas], self._choice is not None
            subjects = likely_subjects(self._subject, topic, is_key, names, listed=listed)
            return self.registry.registered(schema_id, subjects).schema

        schema = self._written.get(key) or self._wait(
            key, fetch, partial(remember, self._written, key)
        )
        # A marker that is part of the body may have been through a transform.
        return schema_id, schema.select(data[start:])[0] if schema.marker_is_prefix else schema

    def _move_id_to_header(
        self, message: bytes, ctx: SerializationContext | None, topic: str | None, is_key: bool
    ) -> bytes:
        """For `forward`, which may have written any version."""
        schema = self._written_with(message, topic, is_key)[1]
        length = framing.split(message)[1]
        if schema.marker_is_prefix:
            length += schema.select(message[length:])[1]
        return framing.move_to_header(message, length, ctx and ctx.headers, is_key)

    def _route(self, index: int, topic: str | None, is_key: bool) -> SubjectWriter:
        schema = self.schemas[index]
        subject = self._subject_of(schema, topic, is_key)

        def add(fetched: tuple[Pipeline | None, Destination]) -> SubjectWriter:
            pipeline, to = fetched
            prefix = framing.prefix(to.id) + to.schema.marker
            writer_for = self._writers[index]
            if self._use_latest:
                writer_for = converting(writer_for, schema, to.schema, to.label)
            start = body_start(prefix, to.schema)
            if pipeline is not None:
                writer_for = partial(_transforming, writer_for, pipeline, start)
            remember(self._written, (topic, is_key, to.id), to.schema)
            routes = (self._key_routes if is_key else self._value_routes)[index]
            changes = changes_of(pipeline, to.schema.name)
            return remember(
                routes, topic, SubjectWriter(prefix, start, writer_for, schema.name, changes)
            )

        return self._wait((subject, schema), partial(self._destination, subject, schema), add)

    def _recheck(self) -> None:
        was_idle = self._timer.age >= 2 * self._timer.interval
        self._rules.recheck(self._wait, self._forget_routes, was_idle=was_idle)
        self._timer.reset()

    def _forget_routes(self) -> None:
        self._target_schemas.clear()
        for routes in (*self._value_routes, *self._key_routes):
            routes.clear()

    def _destination(self, subject: str, schema: Schema) -> tuple[Pipeline | None, Destination]:
        if self._use_latest:
            to = latest_version(self.registry, subject, schema)
            return self._rules.of_latest(subject, schema, to), to
        schema_id, pipeline = self._rules.of_id(subject, schema, self._id_of(subject, schema))
        return pipeline, Destination(schema_id, as_held(self.registry, subject, schema, schema_id))

    def _id_of(self, subject: str, schema: Schema) -> int:
        if self._auto_register:
            self._rules.before_registering(subject, schema)
            return self.registry.register(subject, schema)
        if found := self.registry.lookup(subject, schema):
            return found.id
        raise SchemaError(
            f"this version of {schema.described} is not registered under {subject!r}, and "
            "auto_register is off. Register it first, or pass use_latest=True."
        )

    def _register_to_forward(self, subject: str, schema: Schema) -> int:
        schema_id = self.registry.register(subject, schema)
        if as_held(self.registry, subject, schema, schema_id).marker != schema.marker:
            raise IncompatibleSchema(f"the registry has {schema.described} at other indexes")
        return schema_id

    def _target_schema(self, plan: Plan, topic: str | None, is_key: bool) -> TargetSchema:
        _refuse_ciphertext(plan)
        own = self._own_version(plan)
        if own is None:
            known = " or ".join(each.described for each in self.schemas)
            raise EncodeError(
                f"the event is {plan.writer.described}; this serializer writes {known}"
            )
        for schema, cls in zip(self.schemas, self._classes, strict=True):
            if cls is not None and schema == own:
                require_read_as(cls, plan.binding)
        subject = self._subject_of(own, topic, is_key)
        key = plan, topic, is_key
        register = partial(self._register_to_forward, subject) if self._auto_register else None
        fetch = partial(TargetSchema, self.registry, subject, plan, own, register, self._rules)

        def add(target_schema: TargetSchema) -> TargetSchema:
            if target_schema.prefix is not None:
                schema_id = int(framing.split(target_schema.prefix)[0])
                remember(self._written, (topic, is_key, schema_id), plan.writer)
            return remember(self._target_schemas, key, target_schema)

        return self._wait(key, fetch, add)

    def _own_version(self, plan: Plan) -> Schema | None:
        for event_type in (plan.reader_schema, plan.writer):
            fitting = filter(None, (each.counterpart(event_type) for each in self.schemas))
            found = versions_of(event_type, fitting, listed=self._choice is not None)
            if len({each.name for each in found}) == 1:
                return found[0]
        return None

    def _require_same_type(self, plan: Plan, value: object) -> None:
        """An instance is flattened by its fields, which another type's class may have too."""
        own, now = self._own_version(plan), self.schema_for(value)
        if own is not None and own.name != now.name:
            raise EncodeError(
                f"the event is {own.name}, and its value is now {now.name}. Publish that as a new "
                "event. In a database row, assign None and flush first"
            )

    def _forward_elsewhere(
        self,
        event: Event,
        value: object,
        target_schema: TargetSchema,
        topic: str | None,
        is_key: bool,
    ) -> bytes:
        try:
            data = target_schema.write(event, value, self._wait)
        except EncodeError as error:
            error.schema_name, error.__context__ = event.name, None
            raise
        self._written_with(data, topic, is_key)
        return data

    def _forward_afresh(
        self, event: Event, plan: Plan | None, ctx: SerializationContext | None
    ) -> bytes | None:
        """For a tombstone, and for a value that a function made."""
        if event.value is None:
            return self(None, ctx)
        _refuse_ciphertext(plan)
        if event.unseen:
            raise EncodeError(
                "the event came from a fallback or an upgrade, so it has no place for the fields "
                "in event.unseen. Add them to the reader's schema, or publish event.value to drop "
                "them."
            )
        # By name, or a dict would go out as whichever type its keys fit.
        is_named = self._choice and any(each.name == event.name for each in self.schemas)
        value = (event.name, event.value) if is_named else event.value
        try:
            require_repeatable(event.value, schema := self.schema_for(value))
            if plan is not None and plan.decoded:
                self._require_encoded_again(plan.decoded, schema, *origin_of(ctx))
            return self(value, ctx)
        except EncodeError as error:
            hide_payload_keys(error, self.schemas)
            raise

    def _require_encoded_again(
        self, decoded: Changes, schema: Schema, topic: str | None, is_key: bool
    ) -> None:
        """An upgrade may have moved the data to any field, so a rule must cover its old path."""
        index = self.schemas.index(schema)
        route = (self._key_routes if is_key else self._value_routes)[index].get(topic)
        changes = (route or self._route(index, topic, is_key)).changes
        if decoded.transformed and not self._rules.has_transforms:
            raise left_decoded(decoded.transformed)
        if bare := decoded.beyond(changes).encrypted:
            raise left_decrypted(self._subject_of(schema, topic, is_key), bare)

    def _subject_of(self, schema: Schema, topic: str | None, is_key: bool) -> str:
        if isinstance(self._subject, str):
            return self._subject
        usual = topic_record_subject if self._choice else topic_subject
        strategy = self._subject or (record_subject if topic is None else usual)
        subject = strategy(MessageContext(topic, "key" if is_key else "value"), schema.name)
        if not subject:
            raise SchemaError(f"the subject strategy gave no subject for {schema.name}")
        return subject


def _refuse_ciphertext(plan: Plan | None) -> None:
    """It would be encrypted twice, or pass for the value where no rule applies."""
    if plan is not None and (ignored := plan.decoded.ignored_rules):
        raise RuleError(
            f"the event holds ciphertext, since its deserializer ignored the rule "
            f"{ignored[0]!r:.80}. Give the deserializer kms= in place of that, or send the "
            "message's own bytes with publish_encoded."
        )


def _transforming(
    writer_for: Callable[[type], Writer], pipeline: Pipeline, start: int, cls: type
) -> Writer:
    return TransformingWriter(writer_for(cls), pipeline, start)
