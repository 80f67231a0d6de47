"""Joins a class to its own JSON Schema, so that its own library reads the messages."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from random import Random
from typing import Any

from wiretag.serdes.codec.nodes import Converted, Reader
from wiretag.serdes.errors import EncodeError, SchemaError, ValueFault
from wiretag.serdes.formats.json_schema import JsonSchema
from wiretag.serdes.formats.json_schema.body_nodes import BodyReader, BodyWriter
from wiretag.serdes.formats.json_schema.codec import LimitedBody
from wiretag.serdes.formats.json_schema.compatibility import PROPERTY_ADDED
from wiretag.serdes.formats.json_schema.match import Match
from wiretag.serdes.formats.json_schema.reading import Defaults
from wiretag.serdes.formats.json_schema.steps import KEEP
from wiretag.serdes.forwarding.pairing import Rewrite
from wiretag.serdes.schema import Resolution
from wiretag.serdes.schema_files import nesting_checked
from wiretag.serdes.typed.binding import Binding
from wiretag.serdes.typed.json_schema import forwarding
from wiretag.serdes.typed.json_schema.deriving import class_json
from wiretag.serdes.typed.json_schema.reading import InstanceLoader
from wiretag.serdes.typed.json_schema.samples import ClassSampler
from wiretag.serdes.typed.json_schema.unseen import (
    Comparison,
    Differences,
    differences,
    undeclared_in,
)
from wiretag.serdes.typed.json_schema.writing import InstanceDumper
from wiretag.serdes.typed.masked_fields import Masks
from wiretag.serdes.typed.shapes import ANY
from wiretag.serdes.typed.type_hints import shape_of


class _NotingLoader(InstanceLoader):
    def build(self, value: bytes, origins: Any) -> Any:
        instance = InstanceLoader.build(self, value, None)
        if origins is not None:
            forwarding.note_parts(instance, origins)
        return instance


class OwnJsonBinding(Binding):
    """Its readers give the bytes of a body, from which its builder has the library read."""

    builder: InstanceLoader

    def __init__(self, schema: Any) -> None:
        self._schema: JsonSchema = schema
        self._library = class_json(schema.source_class)
        self._encoding = schema._encoding
        self._limited = LimitedBody(self._encoding)
        self.builder = _NotingLoader(schema)
        self.hints, self.shape = [schema.source_class], (ANY,)
        self._pair = lru_cache(self._paired)
        self.hides = self.needs_digits = False

    def resolve(self, reader: Any, writer: Any) -> Resolution:
        node, (unseen, defaulted, _) = self._pair(writer)

        def others(body: bytes) -> tuple[str, ...]:
            found = self._unseen_in(body, node.decode(body), unseen)
            return tuple(path for path in found if path not in unseen)

        return Resolution(node, unseen, defaulted, others)

    def narrowed(self, resolution: Resolution, writer: Any) -> Resolution:
        return resolution

    def unread(self) -> tuple[str, ...]:
        return ()

    def rewrite(self, reader: Any, writer: Any, target: Any) -> Rewrite:
        """`plain` has done the merging. The libraries write times that `format` would refuse."""
        written = BodyWriter(self._encoding, target._root, formats=False)
        node, declared = self._pair(writer)
        # Noting each part costs more than reading does, and only nested differences need it.
        watches = node is not self._limited or declared.are_nested
        return Rewrite(written, None, None, watches)

    def build(self, plain: Any) -> Any:
        return self.builder.build(self._encoding.dumps(plain), None)

    def as_plain(self, instance: Any, *, as_held: bool = False) -> Any:
        return self._encoding.loads(self._library.dump(instance))

    def plain(self, event: Any, origins: Any) -> Any:
        try:
            again = self.builder.build(event._as_read(), None)
            forwarding.require_repeatable(self._schema, again)
            unseen = self._pair(event.writer)[1].unseen
            comparison = Comparison(self._schema, event._body(), again, unseen)
            self._masks.require_instances(event.value)
            body = self._dumper.dump(event.value)
            return forwarding.merged(self._schema, comparison, again, event.value, body, origins)
        except Exception as error:
            raise EncodeError.of(error)  # noqa: B904

    def read_bare(self, body: bytes) -> tuple[Any, Callable[[bytes], tuple[str, ...]]]:
        """The instance in JSON that has no schema id, and what gives its unseen paths."""
        instance = self.builder.build(self._limited.decode(body), None)
        return instance, lambda _: self._unseen_in(body, body, ())

    def json_of(self, plain: Any) -> bytes:
        """Of what a user's function made, which may hold times, decimals and instances."""
        return self._library.dump_plain(plain)

    def sample(self, random: Random, redraws: int, fixed: Mapping[str, Any], extremes: bool) -> Any:
        """As the class writes it."""
        with nesting_checked():
            instance = self._sampler.instance(random, redraws, fixed, extremes)
        try:
            return self.as_plain(instance)
        except Exception as error:
            raise EncodeError.of(error)  # noqa: B904

    def _paired(self, writer: JsonSchema) -> tuple[Reader, Differences]:
        if writer == self._schema:
            return self._limited, Differences()
        with nesting_checked():
            return self._across_versions(writer), differences(writer, self._schema)

    def _across_versions(self, writer: JsonSchema) -> Reader:
        """The libraries convert between types, and know nothing of the writer's defaults.

        So unless the versions differ only in optional properties, the reader's schema goes first.
        """
        match = Match(writer._root, self._schema._root)
        reader = BodyReader(self._encoding, match, defaults=Defaults.WRITERS)
        with suppress(SchemaError):
            rules = {each.rule for each in self._schema.mismatches(writer)}
            if rules <= {PROPERTY_ADDED} and reader.steps.first is KEEP:
                return self._limited
        return Converted(reader, self._encoding.dumps)

    def _unseen_in(self, body: bytes, read: bytes, declared: tuple[str, ...]) -> tuple[str, ...]:
        try:
            instance = self.builder.build(read, None)
            return tuple(Comparison(self._schema, body, instance, declared).unseen)
        except (ValueFault, ValueError):  # The class cannot write it, so its schema must tell.
            found = undeclared_in(self._encoding.loads(body), [self._schema.value_type()], "")
            return tuple(dict.fromkeys(found))

    @cached_property
    def _masks(self) -> Masks:
        return Masks(shape_of(self._schema.source_class))

    @cached_property
    def _dumper(self) -> InstanceDumper:
        return InstanceDumper(self._schema)

    @cached_property
    def _sampler(self) -> ClassSampler:
        return ClassSampler(self._schema)
