"""Writes one version's values as another version of their type, without changing any."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from wiretag.serdes.codec.nodes import Writer
from wiretag.serdes.errors import DecodeError, EncodeError, ValueFault
from wiretag.serdes.forwarding.equality import same
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_arguments import as_schema, is_generated

WriterFor = Callable[[type], Writer]


class ConvertingWriter(Writer):
    """Writes a value with `plain`, as `source`, and turns that body into one of `target`."""

    def __init__(self, plain: Writer, source: Schema, target: Schema, label: str) -> None:
        # A generated class's schema would read generated messages, which cannot be compared.
        source = source.select(source.marker)[0] if source.marker_is_prefix else source
        self._plain, self._label = plain, label
        self._is_record = source.name is not None
        self._carried = target.body_carrier(source)
        self._write = target.writer().encode
        self._read_source = source.resolve(source).reader.decode
        self._read_target = target.resolve(target).reader.decode
        self._read_as_target = target.resolve(source).reader.decode
        self._read_back = source.resolve(target).reader.decode

    def encode(self, value: object, prefix: bytes = b"") -> bytes:
        body = self._plain.encode(value)
        try:
            carried = self._carried(body)
            return prefix + (self._converted(body) if carried is None else carried)
        except ValueFault as error:
            reason = f"{self._label} cannot hold it: {error.reason}"
            raise EncodeError(reason, error.path) from None

    def _converted(self, body: bytes) -> bytes:
        converted, given = self._write(self._read_as_target(body)), self._read_source(body)
        path = _first_loss(given, self._read_target(converted))
        if path is not None:
            # A field that was renamed, or left at its default, is still there for the old readers.
            with suppress(DecodeError):
                path = _first_loss(given, self._read_back(converted))
        if path is not None:
            raise EncodeError("the value would be dropped or changed", path * self._is_record)
        return converted


def converting(writer_for: WriterFor, source: Schema, target: Schema, label: str) -> WriterFor:
    """`writer_for` gives the writers of `source`, and the result those of `target`."""
    if (source.digest, source.name) == (target.digest, target.name):
        return writer_for
    return lru_cache(lambda cls: ConvertingWriter(writer_for(cls), source, target, label))


def taking_generated(writer_for: WriterFor, schema: Schema) -> WriterFor:
    """Lets a schema whose values are dicts write any version's generated messages too."""

    @lru_cache
    def extended(cls: type) -> Writer:
        if schema.value_class is dict and is_generated(cls) and schema.reads(own := as_schema(cls)):
            return converting(lambda _: own.writer(), own, schema, "the serializer's schema")(cls)
        return writer_for(cls)

    return extended


def _first_loss(given: Any, held: Any) -> str | None:
    """The outermost field of a value that `held` lacks or has changed. It may have more fields.

    The path goes no deeper, since a key further in may be a map's, and so the payload's.
    """
    if isinstance(given, dict) and isinstance(held, dict):
        for key, item in given.items():
            if key not in held or _first_loss(item, held[key]) is not None:
                return str(key)
        branch = getattr(given, "branch", None)
        return None if branch in (None, getattr(held, "branch", branch)) else ""
    if isinstance(given, list) and isinstance(held, list) and len(given) == len(held):
        return None if all(loss is None for loss in map(_first_loss, given, held)) else ""
    return None if same(given, held) else ""
