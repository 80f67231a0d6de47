"""Finds the format for a registry's document or a file."""

from collections.abc import Mapping
from importlib import import_module
from os import PathLike
from pathlib import Path

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.schema import Schema

_CLASSES = {"AVRO": ("avro", "Avro")}
_SUFFIXES = {".avsc": "AVRO", ".json": "AVRO"}

SCHEMA_TYPES = tuple(_CLASSES)


def parse_schema(schema_type: str, text: str, imports: Mapping[str, Schema]) -> Schema:
    """The schema that a registry holds as `text`."""
    return _format(schema_type).from_registry(text, imports)


def load_schema(path: str | PathLike[str]) -> Schema:
    """The schema in a file, in the format that its extension names."""
    schema_type = _SUFFIXES.get(Path(path).suffix.lower())
    if schema_type is None:
        raise SchemaError(f"{path}: a schema file's name must end in {', '.join(_SUFFIXES)}")
    return _format(schema_type).load(path)


def _format(schema_type: str) -> type[Schema]:
    if schema_type not in _CLASSES:
        raise SchemaError(f"unknown schema type {schema_type!r}; known: {', '.join(_CLASSES)}")
    folder, name = _CLASSES[schema_type]
    found: type[Schema] = getattr(import_module(f"wiretag.serdes.{folder}"), name)
    return found
