"""Converts message bodies to a container's records, and back."""

from collections.abc import Iterator
from typing import Any

from wiretag.serdes.codec.nodes import Reader, read_index
from wiretag.serdes.errors import DecodeError
from wiretag.serdes.formats.avro import Avro
from wiretag.serdes.limits import limits

_LENGTH = Avro("long").writer()


class RecordCodec:
    """A record is a message's body, but for the schema `bytes` it starts with its length."""

    def __init__(self, schema: Avro) -> None:
        self._reader: Reader = schema.resolve(schema).reader
        self._is_bytes = schema.canonical_form == '"bytes"'

    def of_body(self, body: bytes) -> bytes:
        return _LENGTH.encode(len(body)) + body if self._is_bytes else body

    def split(self, count: int, block: bytes) -> Iterator[tuple[bytes, Any]]:
        """The body and the value of each record."""
        if not 0 <= count <= max(len(block), limits.zero_width_items):
            raise DecodeError(f"its block cannot have {count} records")
        end = 0
        for _ in range(count):
            start, end = self._bounds(block, end)
            yield (body := block[start:end]), self._reader.decode(body)
        if end != len(block):
            raise DecodeError("its block has more bytes than records")

    def _bounds(self, block: bytes, start: int) -> tuple[int, int]:
        if self._is_bytes:
            length, start = read_index(block, start)
            if not 0 <= length <= len(block) - start:
                raise DecodeError("it is cut short")
            return start, start + length
        try:
            self._reader.decode(block, start)
        except DecodeError as error:
            # More records follow; or this one is damaged, and reading it alone will say so.
            if len(block) > limits.message_bytes or error.path:
                raise
            return start, error.offset or start
        return start, len(block)
