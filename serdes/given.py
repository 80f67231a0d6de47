"""Makes sense of the `schema` argument that serializers and deserializers take."""

from collections.abc import Sequence

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.schema import Schema

Schemas = Schema | Sequence[Schema]


def as_schemas(given: Schemas) -> tuple[Schema, ...]:
    """One schema, or one for each of several event types."""
    schemas = tuple(given) if isinstance(given, list | tuple) else (given,)
    checked = tuple(each for each in schemas if isinstance(each, Schema))
    if not checked or len(checked) < len(schemas):
        raise SchemaError("expected a schema, such as Avro(text) or Avro.load(path), or a list")
    names = {each.name for each in checked}
    if len(checked) > 1 and (None in names or len(names) < len(checked)):
        raise SchemaError("a list has one schema for each event type, each with its own name")
    return checked
