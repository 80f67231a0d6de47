"""Chooses the schema in which `forward` writes an event."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property, partial
from time import monotonic
from typing import Any

from wiretag.serdes import framing
from wiretag.serdes.error_redaction import hide_payload_keys
from wiretag.serdes.errors import DecodeError, EncodeError, IncompatibleSchema, RuleError
from wiretag.serdes.event import Event, Plan
from wiretag.serdes.forwarding.equality import same
from wiretag.serdes.forwarding.errors import (
    UnrecognisedPart,
    left_decoded,
    left_decrypted,
    left_sealed,
)
from wiretag.serdes.forwarding.pairing import Rewrite
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_source import SchemaSource, Wait
from wiretag.serdes.subject_rules import SubjectRules, Unprotected
from wiretag.serdes.transforms.pipeline import Pipeline, as_named_in, body_start, changes_of

_FRESH_SECONDS = 1.0


class _LeftBare(Exception):
    """Its argument says what a schema would leave unprotected."""


class CandidateSchema:
    """A schema in which `forward` may be able to write one writer's events."""

    def __init__(self, plan: Plan, schema: Schema, label: str, id: int | None = None) -> None:
        self.schema = schema
        self.label = label
        self.id = id
        """None until the subject has the schema."""
        self.prefix: bytes | None = None
        """None until the id is known to have no rules that stand in the way."""
        self.refusal: Exception | None = None
        self.pipeline: Pipeline | None = None
        """The transforms and the rules of its id."""
        self._plan = plan

    def message(self, prefix: bytes, body: bytes) -> bytes:
        if self.pipeline is None:
            return prefix + body
        return self.pipeline.encode(prefix + body, body_start(prefix, self.schema))

    def body(self, event: Event, value: Any) -> bytes:
        old = event._body()
        if self.schema is not self._plan.writer:
            return event._rewritten(self._rewrite, value, self._convert(old))
        try:
            return event._rewritten(self._plan.rewrite, value, old)
        except EncodeError as error:
            # Another library can write what we would not, such as a single field twice.
            if not isinstance(error, UnrecognisedPart) and same(event._as_read(), value):
                return old
            raise

    @cached_property
    def _rewrite(self) -> Rewrite:
        reader, writer, binding = self._plan.reader_schema, self._plan.writer, self._plan.binding
        if binding is None:
            return reader.rewrite_as(writer, self.schema)
        return binding.rewrite(reader, writer, self.schema)

    @cached_property
    def _convert(self) -> Callable[[bytes], bytes]:
        """Turns the writer's body into this schema's, if nothing is lost on the way."""
        writer, write = self._plan.writer, self.schema.writer().encode
        there = self.schema.resolve(writer)
        back, as_written = writer.resolve(self.schema).reader, writer.resolve(writer).reader

        def convert(body: bytes) -> bytes:
            if there.unseen:
                raise EncodeError(f"it lacks {', '.join(there.unseen):.500}")
            if writer.self_describing:
                return body
            try:
                converted = write(there.reader.decode(body))
                path = _first_difference(as_written.decode(body), back.decode(converted))
            except DecodeError as error:
                path = error.path
            if path is not None:
                raise EncodeError("it cannot hold the value that was written", path)
            return converted

        return convert


class TargetSchema:
    """Forwards the events of one writer's schema to one subject.

    It tries the writer's schema, the subject's versions from the newest, and the serializer's own,
    and takes the first that holds the whole event. It must encode all that was decoded.
    """

    def __init__(
        self,
        registry: SchemaSource,
        subject: str,
        plan: Plan,
        own: Schema,
        register: Callable[[Schema], int] | None,
        rules: SubjectRules,
    ) -> None:
        if plan.decoded.sealed:
            raise left_sealed(plan.decoded.sealed)
        if plan.decoded.transformed and not rules.has_transforms:
            raise left_decoded(plan.decoded.transformed)
        self._rules = rules
        self._registry = registry
        self._subject = subject
        self._plan = plan
        self._register = register
        self._auto_register = register is not None
        self._writer = CandidateSchema(plan, plan.writer, "the writer's schema")
        self._own = CandidateSchema(plan, own, "the serializer's schema")
        self._versions: list[CandidateSchema] | None = None
        self._listed_at = 0.0
        self._has_written = False
        """Since the versions were listed. Else the list was made for the event in hand."""
        self.prefix: bytes | None = None
        """The writer's, if the subject has its schema and no transform applies. The fast path's."""
        if found := registry.lookup(subject, plan.writer):
            self._writer.id = found.id
            self._open(self._writer)

    def write(self, event: Event, value: Any, wait: Wait) -> bytes:
        is_stale = self._has_written and monotonic() > self._listed_at + _FRESH_SECONDS
        faults: list[tuple[str, Exception]] = []
        for target in self._targets(wait):
            try:
                body = target.body(event, value)
            except UnrecognisedPart:
                raise  # No other schema would help.
            except EncodeError as error:
                if target.schema.self_describing:
                    schemas = self._plan.writer, self._plan.reader_schema, target.schema
                    hide_payload_keys(error, schemas)
                faults.append((target.label, error))
                continue
            if target.prefix is None and target.refusal is None:
                wait(target, partial(self._open, target))
            if target.prefix is not None:
                self._has_written = True
                return target.message(target.prefix, body)
            faults.append((target.label, target.refusal or EncodeError("it is not registered")))
        # Someone may be about to register one that can hold it.
        self._versions, self._has_written = None, False
        if is_stale:
            return self.write(event, value, wait)
        for _, fault in faults:  # The service is at fault, and not the event.
            if isinstance(fault, RuleError):
                raise copy(fault)
        # A plain mistake is the better message. A class's own JSON was checked as it was written.
        if self._plan.binding is None or self._plan.reader_schema.source_class is None:
            self._plan.reader_schema.writer().encode(value)
        raise self._no_room(event, faults)

    def _targets(self, wait: Wait) -> Iterator[CandidateSchema]:
        while (versions := self._versions) is None:
            wait(self, self._list_versions)
        listed = self._writer.id is not None
        if listed:
            yield self._writer
        yield from versions
        if self._auto_register and not listed:
            yield self._writer
        known = [self._writer.schema, *(each.schema for each in versions)]
        if self._auto_register and self._own.schema not in known:
            yield self._own

    def _list_versions(self) -> None:
        versions, writer = [], self._plan.writer
        for version in reversed(self._registry.history(self._subject)):
            if schema := version.schema.counterpart(writer):
                if schema != writer:
                    label = f"version {version.number}"
                    versions.append(CandidateSchema(self._plan, schema, label, version.id))
                elif self._writer.id is None:
                    self._writer.id = version.id
        self._writer.refusal = self._own.refusal = None
        self._versions, self._listed_at = versions, monotonic()

    def _open(self, target: CandidateSchema) -> None:
        """Gives it its prefix, or its refusal."""
        subject, schema = self._subject, target.schema
        try:
            if target.id is None:
                assert self._register is not None
                self._require_encoded(schema, self._rules.before_registering(subject, schema))
                target.id = self._register(schema)
            schema_id, target.pipeline = self._rules.of_id(subject, schema, target.id)
            self._require_encoded(schema, target.pipeline)
        except (IncompatibleSchema, Unprotected, _LeftBare) as refusal:
            target.refusal = refusal.args[0] if isinstance(refusal, _LeftBare) else refusal
        else:
            target.prefix = framing.prefix(schema_id) + schema.marker
            if target is self._writer and target.pipeline is None:
                self.prefix = target.prefix

    def _require_encoded(self, schema: Schema, pipeline: Pipeline | None) -> None:
        """Versions may differ in their tags, and `forward` must not pick one that has fewer."""
        name = self._plan.writer.name
        needed = as_named_in(schema, self._plan.decoded, self._plan.writer, name)
        if (own := self._rules.expected(self._subject, self._own.schema)) is not None:
            needed |= own.changes_within(schema, name)
        if (bare := needed.beyond(changes_of(pipeline, name))).encrypted:
            raise _LeftBare(left_decrypted(self._subject, bare.encrypted))
        if bare:
            raise _LeftBare(EncodeError(bare.complaint()))

    def _no_room(self, event: Event, faults: list[tuple[str, Exception]]) -> EncodeError:
        reason = f"no schema of subject {self._subject!r} can hold the event"
        if event.unseen:  # Only the schema's names are shown; the others are from the payload.
            reason += f" with its unseen fields {', '.join(self._plan.unseen):.500}".rstrip()
        for label, fault in faults[:10]:
            reason += f"\n  {label}: {fault.located if isinstance(fault, EncodeError) else fault}"
        advice = "Register a version that can" + (
            "" if self._auto_register else " (auto_register is off)"
        )
        paths = [fault.path for _, fault in faults if isinstance(fault, EncodeError) and fault.path]
        return EncodeError(
            f"{reason}\n{advice}, or publish event.value to drop what is unseen.",
            next(iter([*paths, *self._plan.unseen]), ""),
        )


def _first_difference(one: Any, other: Any) -> str | None:
    if same(one, other):
        return None
    if isinstance(one, dict) and isinstance(other, dict):
        return next((str(key) for key in one if not same(one[key], other.get(key))), "")
    return ""
