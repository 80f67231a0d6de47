"""Makes the document of `JsonSchema.from_type`, from the one that the class's library makes."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, get_origin

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.json_schema import JsonSchema
from wiretag.serdes.formats.json_schema.model import NO_DEFAULT
from wiretag.serdes.formats.json_schema.references import META_SCHEMAS, subschemas_in
from wiretag.serdes.typed import annotated
from wiretag.serdes.typed.class_fields import is_record_class
from wiretag.serdes.typed.json_schema.class_json import ClassJson
from wiretag.serdes.typed.json_schema.msgspec_json import MsgspecJson
from wiretag.serdes.typed.shapes import unparametrized
from wiretag.serdes.typed.tags import refuse_tags_in_own_json
from wiretag.serdes.typed.type_hints import shape_of


@lru_cache(maxsize=1000)
def class_json(hint: Any) -> ClassJson:
    cls = get_origin(hint) or hint
    if not is_record_class(cls):
        raise SchemaError(
            "JsonSchema.from_type takes a pydantic model, msgspec Struct, dataclass or attrs class"
        )
    with _library_errors(hint):
        if not hasattr(cls, "__pydantic_fields__"):
            return MsgspecJson(hint)
        # Here, since pydantic is installed only where a class uses it.
        from wiretag.serdes.typed.json_schema.pydantic_json import PydanticJson

        return PydanticJson(hint)


def derive(hint: Any) -> Any:
    library = class_json(hint)
    refuse_tags_in_own_json(shape_of(hint))
    with _library_errors(hint):
        document = _document(library.output_schema())
    cls = unparametrized(get_origin(hint) or hint)
    marks = annotated.class_marks(cls)
    if named := annotated.last(annotated.Name, marks):
        document["title"] = named.name
    if aliases := annotated.aliases_in(marks):
        document["aliases"] = list(aliases)
    schema = JsonSchema(document)
    if schema.name is None:
        document["title"] = cls.__name__
    if not library.has_serializers:
        _require_valid_defaults(schema)
    return document


def input_schema(hint: Any) -> JsonSchema:
    """What the class takes. It has bounds that the written form lacks, such as a Decimal's."""
    with _library_errors(hint):
        return JsonSchema(_document(class_json(hint).input_schema()))


def _document(made: dict[str, Any]) -> dict[str, Any]:
    """Without what can change while the class's JSON does not, since that would be a version."""
    document = {"$schema": META_SCHEMAS[2020], **made}
    for each in subschemas_in(document):
        each.pop("description", None)
        if each.get("required") == []:
            del each["required"]
        if each.get("uniqueItems") and isinstance(each.get("default"), list):
            each["default"] = sorted(each["default"], key=json.dumps)
    return document


def _require_valid_defaults(schema: JsonSchema) -> None:
    """The libraries do not check a default, so `count: int = None` is written as null."""
    model = schema._root.model
    faults = [
        f"{record.get('title', schema.name)}.{name}"
        for record in subschemas_in(list(model.targets.values()))
        for name, field in record.get("properties", {}).items()
        if isinstance(field, dict) and "default" in field
        if model.node([field]).default is NO_DEFAULT
    ]
    if faults:
        raise SchemaError(
            f"the class could not read its own JSON, since the default of "
            f"{', '.join(dict.fromkeys(faults))} does not fit its field. Change the default, "
            "or widen the annotation, as with `| None`"
        )


@contextmanager
def _library_errors(hint: Any) -> Iterator[None]:
    try:
        yield
    except (TypeError, NameError, ValueError, RuntimeError) as error:
        name = (get_origin(hint) or hint).__name__
        raise SchemaError(f"{name} has no JSON Schema: {error}") from error
