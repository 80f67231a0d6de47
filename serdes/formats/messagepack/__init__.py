"""MessagePack: JSON Schema's documents and rules, with a binary encoding and real bytes."""

from wiretag.serdes.formats.messagepack.schema import MessagePack

__all__ = ["MessagePack"]
