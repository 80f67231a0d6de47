"""Fits pydantic's JSON Schema to what `model_dump_json()` writes.

pydantic has one schema for what a class takes and one for what it writes. A registry holds the
second, so the class must be able to read whatever that describes.
"""

import re
from collections.abc import Callable, Iterator
from enum import Flag
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.typed.json_schema.extremes import decimal_extremes, with_extremes

Json = dict[str, Any]

_RECORDS = ("model", "dataclass", "typed-dict")
_HOLDERS = ("model-fields", "dataclass-args", "typed-dict")
_WORDS = re.compile(r"\\[wWbB]")
_NAIVE = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?$"


class InputSchema(GenerateJsonSchema):
    """What a class takes."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def datetime_schema(self, schema: Any) -> Json:
        """A `date-time` has an offset."""
        made = super().datetime_schema(schema)
        if schema.get("tz_constraint") == "naive" and made.pop("format", None):
            made |= {"pattern": _NAIVE, "examples": ["2024-05-17T12:30:45"]}
        return made

    def tagged_union_schema(self, schema: Any) -> Json:
        """Branches may overlap where a function tells them apart, or where a tag has a default."""
        made = super().tagged_union_schema(schema)
        return {"anyOf" if keyword == "oneOf" else keyword: part for keyword, part in made.items()}


class SampleSchema(InputSchema):
    """What a class takes, with the extremes that chance would not find."""

    def datetime_schema(self, schema: Any) -> Json:
        made = super().datetime_schema(schema)
        if schema.get("tz_constraint") is None:
            made |= with_extremes(["2024-05-17T12:30:45"])
        return made

    def decimal_schema(self, schema: Any) -> Json:
        made = super().decimal_schema(schema) | {"format": "decimal"}
        return made | with_extremes(decimal_extremes(schema))


class OutputSchema(InputSchema):
    """What a class writes."""

    def model_schema(self, schema: Any) -> Json:
        return self._with_its_names(super().model_schema, schema)

    def dataclass_schema(self, schema: Any) -> Json:
        return self._with_its_names(super().dataclass_schema, schema)

    def typed_dict_schema(self, schema: Any) -> Json:
        return self._with_its_names(super().typed_dict_schema, schema)

    def field_is_required(self, field: Any, total: bool) -> bool:
        """Only what a reader cannot do without, so that a field with a default can be added."""
        return field["schema"]["type"] != "default" and bool(field.get("required", total))

    def decimal_schema(self, schema: Any) -> Json:
        """pydantic's pattern differs between its releases, and leaves out `1E+3`.

        It writes an `int` as it is, such as the sum of no amounts. `json_encoders` may give floats.
        """
        number = "number" if "serialization" in schema else "integer"
        return {"type": ["string", number], "format": "decimal"}

    # In each of these, pydantic's schema would refuse some JSON that the class writes and reads.

    def str_schema(self, schema: Any) -> Json:
        """JSON Schema's word characters are ASCII."""
        made = super().str_schema(schema)
        return _without(made, "pattern") if _WORDS.search(made.get("pattern", "")) else made

    def bytes_schema(self, schema: Any) -> Json:
        return _without(super().bytes_schema(schema), "minLength", "maxLength")

    def float_schema(self, schema: Any) -> Json:
        return _without(super().float_schema(schema), "multipleOf")

    def enum_schema(self, schema: Any) -> Json:
        made = super().enum_schema(schema)
        return _without(made, "enum", "const") if issubclass(schema["cls"], Flag) else made

    def dict_schema(self, schema: Any) -> Json:
        made = super().dict_schema(schema)
        keys = self.resolve_ref_schema(made.get("propertyNames", {}))
        return made if keys.get("type", "string") == "string" else _without(made, "propertyNames")

    def _with_its_names(self, make: Callable[[Any], Json], schema: Any) -> Json:
        """pydantic's schema has every alias, though a class writes its own only if it says so."""
        outer, self.by_alias = self.by_alias, _writes_aliases(schema)
        made = make(schema)
        self.by_alias = outer
        if computed := set(_computed_names(schema)):
            made["required"] = [name for name in made.get("required", ()) if name not in computed]
        return made


def _without(made: Json, *keywords: str) -> Json:
    return {keyword: part for keyword, part in made.items() if keyword not in keywords}


def require_readable(nodes: list[Json], *, dumps_itself: bool) -> None:
    """`nodes` are the parts of a core schema. The error lists all the faults."""
    records = [each for each in nodes if each["type"] in _RECORDS]
    faults = dict.fromkeys(fault for each in records for fault in _faults(each, dumps_itself))
    if any(each["type"] == "json" for each in nodes):
        faults["a Json field is read from text, and not written as text. Use its own type"] = None
    if faults:
        raise SchemaError("\n  ".join(["the class could not read its own JSON:", *faults]))


def require_stated_names(nodes: list[Json]) -> None:
    """Only its callers know whether a class goes out with `by_alias=True`, unless it says so."""
    unstated = dict.fromkeys(
        _title(each)
        for each in nodes
        if each["type"] in _RECORDS
        and each.get("config", {}).get("serialize_by_alias") is None
        and _has_aliases(each)
    )
    if unstated:
        raise SchemaError(
            f"the JSON of {', '.join(unstated)} could have the aliases or the field names. In the "
            "config of each, set serialize_by_alias=True if you call "
            "model_dump_json(by_alias=True) today, or else serialize_by_alias=False"
        )


def _has_aliases(record: Json) -> bool:
    computed = _holder(record).get("computed_fields") or ()
    return any(each.get("alias") not in (None, each["property_name"]) for each in computed) or any(
        field.get("serialization_alias", name) != name and not field.get("serialization_exclude")
        for name, field in _fields(record).items()
    )


def _title(record: Json) -> str:
    return getattr(record.get("cls"), "__name__", "TypedDict")


def _faults(record: Json, dumps_itself: bool) -> Iterator[str]:
    config, title = record.get("config", {}), _title(record)
    writes_bytes, reads_bytes = (config.get(f"{way}_json_bytes", "utf8") for way in ("ser", "val"))
    if writes_bytes != reads_bytes:
        yield (
            f"{title} writes bytes as {writes_bytes} and reads them as {reads_bytes}. "
            "Set ser_json_bytes and val_json_bytes alike"
        )
    if "serialization" in record:  # A model serializer decides, so each body is read back.
        return
    if config.get("extra_fields_behavior") == "forbid":
        for name in _computed_names(record):
            yield (
                f'{title}.{name} is computed, and extra="forbid" refuses it. '
                'Set extra="ignore", or make it a plain property'
            )
    for name, field in _fields(record).items():
        alias = field.get("serialization_alias", name)
        written = alias if _writes_aliases(record) else name
        if field.get("serialization_exclude"):
            if field["schema"]["type"] != "default":
                yield f"{title}.{name} is excluded, but required. Give it a default"
        elif dumps_itself and written != alias:
            yield (
                f"{title}.{name} has an alias, and the class has its own model_dump_json. "
                "Set serialize_by_alias=True, so that the schema has the alias"
            )
        elif written not in _read_names(name, field, config):
            remedy = "Give it one alias= for both"
            if alias in _read_names(name, field, config):
                remedy = "Set serialize_by_alias=True to write the alias"
            if written == name:
                remedy += ", or set validate_by_name=True to read the name"
            yield f"{title}.{name} is written as {written!r}, and not read as that. {remedy}"


def _read_names(name: str, field: Json, config: Json) -> list[str]:
    alias = field.get("validation_alias")
    if alias is None or config.get("validate_by_alias") is False:
        return [name]
    paths = [[alias]] if isinstance(alias, str) else alias
    paths = paths if isinstance(paths[0], list) else [paths]
    by_name = config.get("validate_by_name") or config.get("populate_by_name")
    return [path[0] for path in paths if len(path) == 1] + [name] * bool(by_name)


def _writes_aliases(record: Json) -> bool:
    return bool(record.get("config", {}).get("serialize_by_alias"))


def _holder(record: Json) -> Json:
    """The node that has its fields, within any validators. A `RootModel` has none."""
    while record["type"] not in _HOLDERS and "schema" in record and not record.get("root_model"):
        record = record["schema"]
    return record


def _fields(record: Json) -> dict[str, Json]:
    fields = _holder(record).get("fields", {})
    return fields if isinstance(fields, dict) else {each["name"]: each for each in fields}


def _computed_names(record: Json) -> Iterator[str]:
    for each in _holder(record).get("computed_fields") or ():
        name = each["property_name"]
        yield each.get("alias", name) if _writes_aliases(record) else name
