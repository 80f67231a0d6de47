"""Makes sense of the `schema` argument that serializers and deserializers take."""

import sys
from collections.abc import Sequence

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats import format_class
from wiretag.serdes.schema import Schema

Schemas = Schema | type | Sequence[Schema | type]


def as_schemas(given: Schemas) -> tuple[Schema, ...]:
    """One schema, or one for each of several event types."""
    schemas = tuple(given) if isinstance(given, list | tuple) else (given,)
    checked = tuple(each for each in map(_of_class, schemas) if isinstance(each, Schema))
    if not checked or len(checked) < len(schemas):
        raise SchemaError("expected a schema, such as Avro(text) or Avro.load(path), or a list")
    names = {each.name for each in checked}
    if len(checked) > 1 and (None in names or len(names) < len(checked)):
        raise SchemaError("a list has one schema for each event type, each with its own name")
    return checked


def _of_class(given: object) -> object:
    """The schema that a class stands for. Anything else stays as it is."""
    runtime = sys.modules.get("google.protobuf.message")  # A generated class has imported it.
    if runtime and isinstance(given, type) and issubclass(given, runtime.Message):
        return format_class("Protobuf")(given)  # type: ignore[call-arg]
    return given
