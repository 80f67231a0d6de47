"""Chooses the schema that writes each value or key. Registering waits until all are checked."""

from contextlib import suppress
from functools import cached_property
from typing import Any
from uuid import UUID

from wiretag.adapters.tools.errors import UsageError
from wiretag.cli import terminal
from wiretag.registry_client import Registry
from wiretag.serdes import framing
from wiretag.serdes.bounded_cache import remember
from wiretag.serdes.errors import EncodeError, RegistryUnavailable, SchemaError, UnknownSchema
from wiretag.serdes.rules.rule_sets import WRITING, RuleCheck
from wiretag.serdes.schema import Schema

UNREGISTERED = b"?" * len(framing.prefix(0))
"""Stands in for the prefix of a schema that has no id yet."""


class SelectedSchema:
    """A schema, with the prefix that its messages get."""

    def __init__(self, schema: Schema, prefix: bytes) -> None:
        self.schema = schema
        self.prefix = prefix
        self._writer = schema.writer()

    def write(self, data: Any) -> bytes:
        """From a value's JSON form."""
        return self._writer.encode(self.schema.from_json(data), self.prefix + self.schema.marker)


class SchemaSelection:
    """Uses `given` if there is one, else the id that a line names, else the latest version.

    With no `subject`, a schema's subject is its full name.
    """

    def __init__(
        self, registry: Registry, given: Schema | None, subject: str | None, rules: RuleCheck
    ) -> None:
        self._rules = rules
        self._registry = registry
        self._given = given
        self.is_given = given is not None
        self._subject = subject
        self._chosen: dict[tuple[Any, Any], SelectedSchema] = {}

    def choose(self, schema_id: Any = None, name: Any = None) -> SelectedSchema:
        if not (isinstance(schema_id, int | str | None) and isinstance(name, str | None)):
            raise EncodeError("schema_id is a number or a GUID, and type is text")
        if selected := self._chosen.get((schema_id, name)):
            return selected
        whole, prefix = self._usual if self._given or schema_id is None else self._of_id(schema_id)
        schema = (whole if name is None else whole.type_named(name)) or self._given
        if schema is None:
            raise EncodeError(f"its schema has no type {name!r:.80}")
        return remember(self._chosen, (schema_id, name), SelectedSchema(schema, prefix))

    def dry_run(self) -> None:
        """Raises if `register` would be refused."""
        if self._given and self._chosen:
            subject = self._subject_of(self._given)
            self._require_compatible(subject, self._given)
            # A new version would inherit the latest one's rules.
            found = self._registry.lookup(subject, self._given)
            for version in [found] if found else self._registry.history(subject)[-1:]:
                self._prefix(version.id, subject)

    def register(self) -> bytes:
        """The prefix that `UNREGISTERED` stands for, if anything was written with it."""
        if not (self._given and self._chosen):
            return b""
        subject = self._subject_of(self._given)
        # Looking up needs fewer rights. A file that is yet to be made counts as unavailable.
        found = None
        with suppress(RegistryUnavailable):
            found = self._registry.lookup(subject, self._given)
        if found:
            return self._prefix(found.id, subject)
        self._require_no_rules(None, subject)
        schema_id = self._registry.register(subject, self._given)
        terminal.note(f"Registered {self._given.described} under {subject}, with id {schema_id}.")
        return self._prefix(schema_id, subject)

    @cached_property
    def _usual(self) -> tuple[Schema, bytes]:
        if self._given:
            return self._given, UNREGISTERED
        if not (self._subject and (versions := self._registry.history(self._subject))):
            lack = f"subject {self._subject!r} has no versions, so " if self._subject else ""
            raise UsageError(f"{lack}give --schema or --subject to choose the schema")
        return versions[-1].schema, self._prefix(versions[-1].id, self._subject)

    def _of_id(self, given: int | str) -> tuple[Schema, bytes]:
        """The id is used as it is: registering it here could make an old version the latest."""
        try:
            schema_id = UUID(given) if isinstance(given, str) else given
            schema = self._registry.schema(schema_id, self._subject)
        except (ValueError, UnknownSchema):
            raise EncodeError(f"the registry has no schema with id {given!r:.40}") from None
        if subject := self._subject or schema.name:
            self._require_compatible(subject, schema)
        return schema, self._prefix(schema_id, subject)

    def _prefix(self, schema_id: int | UUID, subject: str | None) -> bytes:
        """Raises if a rule would apply to the messages."""
        if subject is None:
            self._rules.require_none(
                WRITING, schema_id, self._registry.registered(schema_id).declared
            )
        else:
            self._require_no_rules(schema_id, subject)
        return b"\1" + schema_id.bytes if isinstance(schema_id, UUID) else framing.prefix(schema_id)

    def _require_no_rules(self, schema_id: int | UUID | None, subject: str) -> None:
        """Messages wait in a file until all are checked, and that is no place for plaintext."""
        own, latest = self._registry.rule_sets(schema_id, subject)
        self._rules.require_none(WRITING, subject, own, latest.declared if latest else own)

    def _require_compatible(self, subject: str, schema: Schema) -> None:
        if self._registry.lookup(subject, schema):
            return
        verdict = self._registry.verdict(subject, schema)
        if not verdict.compatible:
            reasons = "".join(f"\n  {each}" for each in verdict.messages)
            raise SchemaError(f"subject {subject!r} refuses this {schema.described}{reasons}")

    def _subject_of(self, schema: Schema) -> str:
        if subject := self._subject or schema.name:
            return subject
        raise UsageError("the schema has no name to make a subject from; give --subject")
