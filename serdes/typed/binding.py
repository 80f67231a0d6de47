"""Joins a reader's class to its schema. This is all that a deserializer knows of classes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from wiretag.serdes.errors import EncodeError, SchemaError
from wiretag.serdes.forwarding.pairing import Rewrite
from wiretag.serdes.schema import Resolution, Schema
from wiretag.serdes.schema_files import nesting_checked
from wiretag.serdes.typed.builders import Builder
from wiretag.serdes.typed.flattening import flatten
from wiretag.serdes.typed.forwarding.serializers import ReadEvent, SerializerForwarding
from wiretag.serdes.typed.forwarding.unseen_fields import restored
from wiretag.serdes.typed.origins import Origins
from wiretag.serdes.typed.reading import Builders, ClassMismatch
from wiretag.serdes.typed.shapes import ClassShape, DictShape, ListShape, Shape, spelled
from wiretag.serdes.typed.tags import require_tags_declared
from wiretag.serdes.typed.type_hints import shape_of
from wiretag.serdes.typed.type_lookup import named_after, plain_type
from wiretag.serdes.values.field_paths import is_within
from wiretag.serdes.values.graphs import paths
from wiretag.serdes.values.value_type import ANYTHING, RecordType, ValueType


class Binding:
    """Builds instances from what one schema reads, and turns them back into dicts for `forward`."""

    def __init__(self, schema: Schema | None, hints: list[Any]) -> None:
        """With no `schema`, every value is checked as it is built."""
        shape: Shape = tuple(option for hint in hints for option in shape_of(hint))
        self._value_type = plain_type(schema) if schema else ANYTHING
        try:
            with nesting_checked():
                fitting = Builders(shape, self._value_type)
        except ClassMismatch as misfit:
            fitted = schema.described if schema else "a plain value"
            raise SchemaError(f"{spelled(shape)} does not fit {fitted}: {misfit.located}") from None
        if schema:
            require_tags_declared(shape, self._value_type)
        self.builder: Builder | None = fitting.builder
        self.hides = fitting.hides
        self.needs_digits = fitting.needs_digits
        self.shape = shape
        self.hints = hints
        self._relaying = None
        if schema and self.builder and SerializerForwarding.is_needed(shape):
            self._relaying, self.hides = SerializerForwarding(schema, shape, self.builder), True

    def resolve(self, reader: Schema, writer: Schema) -> Resolution:
        return reader.resolve_for_class(writer, needs_digits=self.needs_digits)

    def narrowed(self, resolution: Resolution, writer: Schema) -> Resolution:
        """What the class lacks of the value that is read is unseen too."""
        # Where a message names its own fields, a reader keeps even those that it does not declare.
        value_type = writer.value_type() if writer.self_describing else self._value_type
        with nesting_checked():
            lacking = lacking_paths(self.shape, value_type)
        known = {*resolution.defaulted, *resolution.unseen}
        unseen = tuple(path for path in lacking if not is_within(path, known))
        defaulted = tuple(path for path in resolution.defaulted if path not in lacking)
        return replace(resolution, unseen=resolution.unseen + unseen, defaulted=defaulted)

    def unread(self) -> tuple[str, ...]:
        """The paths that the schema has and the class lacks."""
        with nesting_checked():
            return lacking_paths(self.shape, self._value_type)

    def rewrite(self, reader: Schema, writer: Schema, target: Schema) -> Rewrite:
        """Writes what `plain` gives for a message of `writer`, as `target`."""
        return reader.rewrite(writer) if target is writer else reader.rewrite_as(writer, target)

    def as_plain(self, instance: Any, *, as_held: bool = False) -> Any:
        return flatten(instance, self._value_type, as_held=as_held)

    def build(self, plain: Any) -> Any:
        """It leaves `plain` as it is."""
        return plain if self.builder is None else self.builder.build(plain, Origins(plain))

    def plain(self, event: ReadEvent, origins: Origins | None) -> Any:
        """The event's edited value as the schema would have read it."""
        if origins is None or not self.hides:
            return flatten(event.value, self._value_type, origins)
        try:
            if self._relaying is not None:
                return self._relaying.plain(event, origins)
            return restored(event.value, self._value_type, origins, [])
        except RecursionError as error:
            raise EncodeError.of(error) from None


_ShapeAndType = tuple[Shape, ValueType]


def lacking_paths(shape: Shape, value_type: ValueType) -> tuple[str, ...]:
    return paths((shape, value_type), _parts, _lacking)


def _lacking(place: _ShapeAndType) -> list[str]:
    return [n for record, fields in _pairs(*place) for n in fields.types if n not in record.written]


def _parts(place: _ShapeAndType) -> Iterator[tuple[str, _ShapeAndType]]:
    shape, value_type = place
    for record, fields in _pairs(shape, value_type):
        for name, field in record.fields.items():
            if name in fields.types:
                yield name, (field.shape, fields.types[name])
    for option in shape:
        if isinstance(option, ListShape) and value_type.item:
            yield "[]", (option.item, value_type.item)
        elif isinstance(option, DictShape) and value_type.entry:
            yield "[]", (option.item, value_type.entry)


def _pairs(shape: Shape, value_type: ValueType) -> list[tuple[ClassShape, RecordType]]:
    records = [each for each in shape if isinstance(each, ClassShape)]
    if len(records) == len(value_type.records) == 1:
        pairs = [(records[0], value_type.records[0])]
    else:
        pairs = [(r, fields) for r in records if (fields := named_after(r.cls, value_type.records))]
    return [(record.named_as(fields.types), fields) for record, fields in pairs]
