"""JSON Schema, drafts 4 to 2020-12, with JSON as the encoding."""

from wiretag.serdes.formats.json_schema.schema import JsonSchema

__all__ = ["JsonSchema"]
