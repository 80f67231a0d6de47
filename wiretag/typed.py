"""Annotations and decorators that control the schema which is derived from a class."""

from wiretag.serdes.typed.annotated import (
    Aliases,
    AvroType,
    DefaultSymbol,
    Fixed,
    Float32,
    Int32,
    Name,
    Precision,
    Tags,
)

__all__ = [
    "Aliases",
    "AvroType",
    "DefaultSymbol",
    "Fixed",
    "Float32",
    "Int32",
    "Name",
    "Precision",
    "Tags",
]
