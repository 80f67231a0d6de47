"""MessagePack's schemas are JSON Schemas."""

from wiretag.serdes.typed.outlines.json_schema import outline

__all__ = ["outline"]
