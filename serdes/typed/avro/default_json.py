"""Writes a default as JSON, which gives it in the underlying types."""

from dataclasses import replace
from typing import Any

from wiretag.serdes.codec.nodes import Reader
from wiretag.serdes.formats.avro.match import Matcher
from wiretag.serdes.formats.avro.model import Type
from wiretag.serdes.formats.avro.reading import Readers
from wiretag.serdes.formats.avro.scalar_nodes import leaf_reader
from wiretag.serdes.values.json_scalars import scalar_to_json


class UnderlyingReaders(Readers):
    def __init__(self) -> None:
        super().__init__(Matcher())

    def default_json(self, kind: Type, encoded: bytes) -> Any:
        return _as_json(self.as_written(kind).decode(encoded))

    def _leaf(self, writer: Type, reader: Type) -> Reader:
        underlying = replace(writer, logical=None)
        return leaf_reader(underlying, underlying)


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_json, value))
    return value.decode("latin-1") if isinstance(value, bytes) else scalar_to_json(value)
