"""What a class can say about its schema beyond its types: in `Annotated`, or as a decorator."""

from wiretag.serdes.typed.annotated import (
    Aliases,
    AvroType,
    DefaultSymbol,
    Fixed,
    Float32,
    Int32,
    Name,
    Precision,
)

__all__ = ["Aliases", "AvroType", "DefaultSymbol", "Fixed", "Float32", "Int32", "Name", "Precision"]
