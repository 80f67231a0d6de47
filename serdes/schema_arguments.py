"""Turns the `schema` and `into` arguments of a serde into lists of schemas and classes."""

import sys
from collections.abc import Sequence
from typing import Any, get_origin

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.catalog import format_class
from wiretag.serdes.schema import Schema
from wiretag.serdes.typed.binding import Binding
from wiretag.serdes.typed.class_fields import is_record_class
from wiretag.serdes.typed.type_lookup import named_after

Schemas = Schema | type | Sequence[Schema | type]


def as_schema(given: object) -> Schema:
    """A schema, or the one that a class stands for."""
    if isinstance(given, Schema):
        return _of_class(given, given.source_class, "+json") if given.source_class else given
    if has_fields(given):
        from wiretag.serdes.formats.avro import Avro

        return _of_class(Avro.from_type(given), given)
    if is_generated(given):
        return _of_class(format_class("Protobuf")(given), given)  # type: ignore[call-arg]
    found = f"the class {given.__name__}" if isinstance(given, type) else type(given).__name__
    raise SchemaError(
        "expected a schema, such as Avro(text) or Avro.load(path), or a dataclass, pydantic model, "
        f"msgspec Struct or attrs class; got {found}"
    )


def _of_class(schema: Schema, cls: Any, encoding: str = "") -> Schema:
    """A command can import the class only if its module has it under its name."""
    module, name = sys.modules.get(cls.__module__), cls.__qualname__
    if getattr(module, name, None) is not cls:
        return schema
    place = getattr(module, "__file__", None) if cls.__module__ == "__main__" else cls.__module__
    return schema._given_as(f"{place}:{name}{encoding}") if place else schema


def as_schemas(given: Schemas) -> tuple[Schema, ...]:
    """One schema, or one for each of several event types."""
    schemas = tuple(map(as_schema, listed(given) or [given]))
    names = {each.name for each in schemas}
    if len(schemas) > 1 and (None in names or len(names) < len(schemas)):
        raise SchemaError("a list has one schema for each event type, each with its own name")
    return schemas


def classes_in(given: Schemas) -> list[Any]:
    """For each schema, the class that it is derived from, or None."""
    return [each if has_fields(each) else None for each in listed(given)]


def source_classes(given: Schemas) -> list[Any] | None:
    """For `into`, if every one of the schemas has a class that its own library reads."""
    classes = [getattr(each, "source_class", None) for each in listed(given)]
    return classes if all(classes) else None


def classes_for(schemas: Sequence[Schema], given: Schemas, into: Any) -> list[list[Any]]:
    """For each schema, the classes to build. Several are paired by name, and the rest in order."""
    if into is None:
        return [[cls] if cls else [] for cls in classes_in(given)]
    classes = listed(into)
    if len(schemas) == 1 and classes:
        return [classes]
    if len(classes) != len(schemas) or not all(map(has_fields, classes)):
        raise SchemaError("into= takes a class for each schema")
    named: dict[Schema, Any] = {}
    others = []
    for cls in classes:
        if (schema := named_after(get_origin(cls) or cls, schemas)) and schema not in named:
            named[schema] = cls
        else:
            others.append(cls)
    return [[named.get(schema) or others.pop(0)] for schema in schemas]


def binding_for(schema: Schema, classes: list[Any]) -> Binding:
    """Builds instances of `classes` from what `schema` reads."""
    if classes != [schema.source_class]:
        return Binding(schema, classes)
    # Here, since JSON Schema's libraries are an extra.
    from wiretag.serdes.typed.json_schema.binding import OwnJsonBinding

    return OwnJsonBinding(schema)


def has_fields(given: object) -> bool:
    return is_record_class(get_origin(given) or given)


def is_generated(given: object) -> bool:
    runtime = sys.modules.get("google.protobuf.message")  # A generated class has imported it.
    return runtime is not None and isinstance(given, type) and issubclass(given, runtime.Message)


def listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]
