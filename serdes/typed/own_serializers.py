"""Finds the serializers that a class declares. pydantic's are run, and any other's are refused."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from wiretag.serdes.errors import EncodeError
from wiretag.serdes.typed.shapes import ClassField, ClassShape, unparametrized

CoreSchema = Mapping[str, Any]
"""A part of pydantic's core schema, which has every serializer however it was declared."""

_DUMP_METHODS: dict[str, Callable[[Any], Any]] = {
    "model_dump_json": lambda model: json.loads(model.model_dump_json()),
    "model_dump": lambda model: model.model_dump(mode="json"),
}
_NOT_SCHEMAS = ("config", "default", "expected", "members", "metadata")
_PYDANTIC_DECORATORS = ("FieldSerializerDecoratorInfo", "ModelSerializerDecoratorInfo")
_MASHUMARO_HOOKS = ("__pre_serialize__", "__post_serialize__")


class OwnSerializers(NamedTuple):
    """How to run the serializers that a pydantic class declares."""

    dump: Callable[[Any], Any]
    """Gives JSON data, since a serializer may mask a value only on its way into JSON."""
    attributes: frozenset[str] | None = None
    """Those that `dump` answers for. None for the whole instance."""


def own_serializers(record: ClassShape) -> OwnSerializers | None:
    """None if the attributes go out as they are."""
    cls: Any = record.cls
    if not hasattr(cls, "__pydantic_fields__"):
        _refuse_those_of_other_libraries(record)
        return None
    for name, dump in _DUMP_METHODS.items():
        if _overrides(cls, name, libraries=("pydantic", "sqlmodel")):
            return OwnSerializers(dump)
    schema = cls.__pydantic_core_schema__
    if not isinstance(schema, dict):  # It is a placeholder until the class is fully defined.
        return OwnSerializers(_dump)
    definitions = {each["ref"]: each for each in schema.get("definitions", ())}
    fields = _field_schemas(schema, definitions)
    if fields is None:
        return OwnSerializers(_dump)
    attributes = frozenset(
        attribute
        for attribute in (each.member.attribute for each in record.written.values())
        if any(map(_serializes, _within(fields.get(attribute), definitions, set())))
    )
    if getattr(cls, "__pydantic_root_model__", False) and attributes:
        return OwnSerializers(_dump)
    return OwnSerializers(partial(_dump, include=attributes), attributes) if attributes else None


def _dump(instance: Any, include: frozenset[str] | None = None) -> Any:
    # pydantic's warnings would quote the payload.
    data = instance.__pydantic_serializer__.to_python(
        instance, mode="json", by_alias=True, include=include, warnings=False
    )
    return {"root": data} if getattr(instance, "__pydantic_root_model__", False) else data


def _field_schemas(
    node: CoreSchema, definitions: Mapping[str, CoreSchema]
) -> dict[str, CoreSchema] | None:
    """By attribute. None if a serializer applies to more than one field."""
    while not _serializes(node):
        if node["type"] in ("model-fields", "dataclass-args"):
            if any(map(_serializes, _within(node.get("extras_schema"), definitions, set()))):
                return None
            fields = node["fields"]
            named = fields if isinstance(fields, dict) else {f["name"]: f for f in fields}
            return named | {f["property_name"]: f for f in node.get("computed_fields", ())}
        if node.get("root_model"):
            return {"root": node["schema"]}
        inner = definitions[node["schema_ref"]] if "schema_ref" in node else node.get("schema")
        if inner is None:
            break
        node = inner
    return None


def _within(
    part: Any, definitions: Mapping[str, CoreSchema], seen: set[str]
) -> Iterator[CoreSchema]:
    """At any depth, short of the fields of another pydantic class, which answers for itself."""
    if isinstance(part, dict) and isinstance(part.get("type"), str):
        yield part
        if (name := part.get("schema_ref")) and name not in seen:
            seen.add(name)
            yield from _within(definitions[name], definitions, seen)
        if not hasattr(part.get("cls"), "__pydantic_fields__"):
            inner = [each for key, each in part.items() if key not in _NOT_SCHEMAS]
            yield from _within(inner, definitions, seen)
    elif isinstance(part, dict | list | tuple):
        for each in part.values() if isinstance(part, dict) else part:
            yield from _within(each, definitions, seen)


def _serializes(node: CoreSchema) -> bool:
    """pydantic's own functions only spell its types as JSON, which a format does for itself."""
    if node.get("serialization_exclude_if") or node.get("serialization_exclude"):
        return True
    serialization = node.get("serialization", {})
    if "function" in serialization:
        return _library_of(serialization["function"]) != "pydantic"
    return serialization.get("type") in ("format", "to-string")


def _refuse_those_of_other_libraries(record: ClassShape) -> None:
    cls = unparametrized(record.cls)
    places = [(cls.__name__, _class_serializer(cls))]
    places += [
        (f"{cls.__name__}.{name}", _field_serializer(f)) for name, f in record.fields.items()
    ]
    for place, library in places:
        if library == "pydantic":
            raise EncodeError(
                f"{place} has a pydantic serializer, which would be bypassed. Make {cls.__name__} "
                "a pydantic model, or a pydantic dataclass"
            )
        if library:
            raise EncodeError(
                f"{place} has a {library} serializer, which would be bypassed. Publish the dict "
                f"that {library} makes, or an instance of a class that holds just what may be sent"
            )


def _class_serializer(cls: type) -> str | None:
    """The library that would run it."""
    declared = [each for base in cls.__mro__ for each in vars(base).values()]
    proxies = [each for each in declared if type(each).__name__ == "PydanticDescriptorProxy"]
    kinds = {type(each.decorator_info).__name__ for each in proxies}
    # Once a model has used the class, pydantic may have moved them here.
    moved = getattr(cls, "__pydantic_decorators__", None)
    if not kinds.isdisjoint(_PYDANTIC_DECORATORS) or (
        moved and (moved.field_serializers or moved.model_serializers)
    ):
        return "pydantic"
    hooked = any(_overrides(cls, each, libraries=("mashumaro",)) for each in _MASHUMARO_HOOKS)
    return "mashumaro" if hooked else None


def _field_serializer(field: ClassField) -> str | None:
    for mark in (*field.metadata, field.member.default):
        library = _library_of(type(mark))
        if library == "pydantic" and (
            type(mark).__name__ in ("PlainSerializer", "WrapSerializer")
            or _has_any(mark, "exclude", "exclude_if")
        ):
            return library
        if library == "cattrs" and _has_any(mark, "omit", "unstruct_hook"):
            return library
    options = field.member.options
    if {"encoder", "exclude"} & set(options.get("dataclasses_json", ())):
        return "dataclasses-json"
    how = options.get("serialize")
    is_mashumaros = callable(how) or how == "omit" or options.get("serialization_strategy")
    return "mashumaro" if is_mashumaros else None


def _has_any(mark: object, *attributes: str) -> bool:
    return any(getattr(mark, each, None) for each in attributes)


def _overrides(cls: type, method: str, libraries: tuple[str, ...]) -> bool:
    return any(method in vars(base) and _library_of(base) not in libraries for base in cls.__mro__)


def _library_of(thing: object) -> str:
    return str(getattr(thing, "__module__", "")).partition(".")[0]
