"""Turns values into messages that start with their schema's id."""

from wiretag.serdes import framing
from wiretag.serdes.bounded import remember
from wiretag.serdes.codec.choice import Choice
from wiretag.serdes.errors import SchemaError
from wiretag.serdes.given import Schemas, as_schemas
from wiretag.serdes.schema import Schema
from wiretag.serdes.source import SchemaSource
from wiretag.serdes.subjects import (
    MessageContext,
    Strategy,
    record_subject,
    topic_record_subject,
    topic_subject,
)
from wiretag.serdes.warm import Route, WarmSerializer


class Serializer(WarmSerializer):
    """Call it as `serialize(value, ctx=None)`. It is safe to share between threads.

    `subject` is a name or a strategy. By default it is `<topic>-value` or `<topic>-key`;
    `<topic>-<record>` for a list of schemas; the record's full name where there is no topic.
    """

    def __init__(
        self, registry: SchemaSource, schema: Schemas, *, subject: str | Strategy | None = None
    ) -> None:
        self.registry = registry
        self.schemas = as_schemas(schema)
        self._subject = subject
        self._writers = [each.writer() for each in self.schemas]
        self._several = isinstance(schema, list | tuple)
        names = [each.name or "" for each in self.schemas]
        self._choice = Choice(self._writers, names) if self._several else None
        super().__init__(len(self.schemas), self._choice)

    def prepare(self, topic: str | None = None, *, key: bool = False) -> None:
        """Do the registry's work now, so that a service fails at start-up."""
        for index in range(len(self.schemas)):
            self._route(index, topic, key)

    def schema_for(self, value: object) -> Schema:
        """The schema that would write `value`."""
        return self.schemas[self._choice.choose(value)[0] if self._choice else 0]

    def _route(self, index: int, topic: str | None, is_key: bool) -> Route:
        schema = self.schemas[index]
        schema_id = self.registry.register(self._subject_of(schema, topic, is_key), schema)
        route = Route(framing.prefix(schema_id) + schema.marker, self._writers[index], schema.name)
        return remember((self._key_routes if is_key else self._value_routes)[index], topic, route)

    def _subject_of(self, schema: Schema, topic: str | None, is_key: bool) -> str:
        if isinstance(self._subject, str):
            return self._subject
        usual = topic_record_subject if self._several else topic_subject
        strategy = self._subject or (record_subject if topic is None else usual)
        subject = strategy(MessageContext(topic, "key" if is_key else "value"), schema.name)
        if not subject:
            raise SchemaError(f"the subject strategy gave no subject for {schema.name}")
        return subject
