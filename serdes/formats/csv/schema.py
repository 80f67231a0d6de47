"""The CSV format. Its values, resolution and rules are JSON Schema's, over another encoding."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import Any, Self

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.catalog import FORMATS, json_format
from wiretag.serdes.formats.csv.rows import Column, Row
from wiretag.serdes.formats.json_schema import JsonSchema
from wiretag.serdes.formats.json_schema.compatibility import PROPERTY_UNSEEN
from wiretag.serdes.formats.json_schema.encoding import Encoding
from wiretag.serdes.formats.json_schema.model import NO_DEFAULT, Case
from wiretag.serdes.mismatches import DEFAULT_CHANGED, REQUIRED_DEFAULTED, Mismatch
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_files import (
    in_file,
    nesting_checked,
    parse_json,
    print_json,
    read_document,
    stored_document,
)
from wiretag.serdes.values.json_scalars import float_with_digits

# They add properties, or tell an absent one from a null one, which a row cannot.
_NOT_FLAT = (
    *("$ref", "allOf", "anyOf", "oneOf", "not", "if", "patternProperties", "propertyNames"),
    *("dependencies", "dependentRequired", "dependentSchemas", "minProperties", "maxProperties"),
)
# These are about JSON's other readers. A row's defaults are always written out.
_JSON_ONLY = (PROPERTY_UNSEEN, REQUIRED_DEFAULTED, DEFAULT_CHANGED)
_DECIMAL_ADVICE = (
    ". If it is a pydantic Decimal, annotate it as "
    'Annotated[Decimal, pydantic.WithJsonSchema({"type": "number"})]'
)


class Csv(JsonSchema):
    """One row, whose columns are the `properties` of a flat JSON Schema, in their order."""

    _format = "Csv"
    [content_type] = FORMATS[_format].media_types
    registry_can_judge = False

    columns: tuple[str, ...]
    """The header row that a message's id stands in for."""

    def __init__(self, schema: Any) -> None:
        if isinstance(schema, JsonSchema):
            schema = schema.text
        data = parse_json(schema) if isinstance(schema, str | bytes) else schema
        self._parse(print_json(data) if json_format(data) == self._format else _document(data), {})
        self.validate()

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:  # type: ignore[override]
        """A JSON Schema file, or one that holds a schema's `text`. It can import nothing."""
        with in_file(Path(path)):
            return cls(read_document(Path(path)))._given_as(f"{Path(path)}+csv")

    @classmethod
    def from_type(cls, hint: Any) -> Self:
        raise SchemaError("a class's own library writes JSON; use Csv(JsonSchema.from_type(cls))")

    def validate(self) -> None:
        super().validate()
        self.writer()

    def content(self) -> str:
        return print_json([self.content_type, self.columns, self._declared], sort_keys=True)

    def layout(self) -> object:
        return [self.name, self.columns]

    def text_with_field(self, name: str) -> str:
        columns = {each: self._declared["properties"][each] for each in self.columns}
        return _document(self._declared | {"properties": columns | {name: {"type": "string"}}})

    def mismatches(self, writer: Self, between: Sequence[Self] = ()) -> list[Mismatch]:
        return [each for each in super().mismatches(writer) if each.rule not in _JSON_ONLY]

    def from_json(self, data: Any) -> Any:
        """A number keeps its scale, so that `0.10` is written as it was given."""
        row = super().from_json(data)
        for name, cell in row.items() if isinstance(row, dict) else ():
            if isinstance(cell, float) and isinstance(data[name], Decimal) and isfinite(cell):
                row[name] = float_with_digits(str(data[name]))
        return row

    def definitions(self) -> Mapping[str, Self]:
        return {}

    @cached_property
    def _encoding(self) -> Encoding:  # type: ignore[override]
        rows = self._root.cases_of("object")
        if len(rows) != 1 or not rows[0].required.keys() <= set(self.columns):
            raise SchemaError("a row's schema is an object that requires only its own properties")
        with nesting_checked():
            return Row(_column(rows[0], name) for name in self.columns)

    def _parse(self, text: str, imports: Mapping[str, Schema]) -> None:
        match parse_json(text, strict=False):
            case {"x-csv": {"columns": [*columns], "schema": str(declared)}}:
                self._declared, self.columns = parse_json(declared), tuple(columns)
            case _:
                raise SchemaError("the document does not hold a CSV schema under 'x-csv'")
        if sorted(columns, key=str) != sorted(_columns(self._declared)):
            raise SchemaError("the document's columns are not its schema's properties")
        closed = self._declared | {"type": "object", "additionalProperties": False}
        super()._parse(print_json(closed), {})
        self.text = text


def _document(declared: Any) -> str:
    """The schema is inside as text, and its columns as a list: a registry may reorder keys."""
    match declared:
        case {"$ref": str(pointer), "$defs": dict(defined)} if pointer.startswith("#/$defs/"):
            # As msgspec describes a class.
            root = defined.get(pointer.removeprefix("#/$defs/"))
            if isinstance(root, dict) and "properties" not in declared:
                declared = root | {key: each for key, each in declared.items() if key != "$ref"}
    held = {"columns": _columns(declared), "schema": print_json(declared)}
    title = declared.get("title")
    return stored_document(
        title if isinstance(title, str) else None, Csv.content_type, "x-csv", held
    )


def _columns(declared: Any) -> list[str]:
    properties = declared.get("properties") if isinstance(declared, dict) else None
    if not (properties and isinstance(properties, dict)) or declared.get("type") not in (
        None,
        "object",
    ):
        raise SchemaError("a row's schema is an object, with its columns as `properties`")
    others = [each for each in _NOT_FLAT if each in declared]
    others += ["additionalProperties"] * isinstance(declared.get("additionalProperties"), dict)
    if others:
        raise SchemaError(f"a row's schema is flat, so CSV does not support `{others[0]}` on it")
    return list(properties)


def _column(row: Case, name: str) -> Column:
    node = row.part(name)
    kinds = {kind for case in node.cases for kind in case.kinds}
    match list(kinds - {"null"}):
        case ["string" | "number" | "boolean" as kind]:
            default = None if node.default is NO_DEFAULT else node.default
            return Column(name, kind, node.accepts(None), name in row.required, default)
    raise SchemaError(
        f"the column {name!r} needs one `type` of string, integer, number and boolean, with or "
        "without null, since a cell does not say which it holds"
        + _DECIMAL_ADVICE
        * (kinds - {"null"} == {"string", "number"})
    )
