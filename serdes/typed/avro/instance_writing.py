"""Writes instances as Avro straight from their attributes, or else by way of `flatten`."""

from contextlib import suppress
from enum import Enum
from types import NoneType
from typing import Any

from wiretag.serdes.codec.nodes import Writer
from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.avro import Avro, codec, model
from wiretag.serdes.formats.avro.codec import (
    AttributeWriter,
    InstanceUnionWriter,
    InstanceWriter,
)
from wiretag.serdes.formats.avro.model import Collection, Type, Union
from wiretag.serdes.formats.avro.value_types import ValueTypes
from wiretag.serdes.formats.avro.writing import Writers
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_files import nesting_checked
from wiretag.serdes.typed.avro.annotation_checks import AnnotationChecks, needs_flattening
from wiretag.serdes.typed.class_fields import is_typed_dict
from wiretag.serdes.typed.field_mapping import takes_extras
from wiretag.serdes.typed.flattening import Flattening
from wiretag.serdes.typed.own_serializers import own_serializers
from wiretag.serdes.typed.shapes import (
    ClassShape,
    DictShape,
    EnumShape,
    ListShape,
    ScalarShape,
    Shape,
    ShapeOption,
)
from wiretag.serdes.typed.type_hints import shape_of
from wiretag.serdes.typed.type_lookup import named_after, plain_type
from wiretag.serdes.values.value_type import ValueType


def instance_writer(schema: Schema, record: ClassShape, source: Any) -> Writer | None:
    """A node that writes instances faster than by way of dicts, if the schema is Avro's.

    `source` is the class that the schema may have been derived from.
    """
    if not isinstance(schema, Avro):
        return None
    with nesting_checked():
        checks = AnnotationChecks() if _is_derived(schema, source) else None
        return InstanceWriters(schema._writers, checks).writer((record,), schema._written)


def dict_writer(schema: Schema, source: Any) -> Writer:
    """For a dict in place of an instance of `source`. It may hold the class's own types."""
    writer, shape = schema.writer(), shape_of(source)
    if not _is_derived(schema, source):
        return writer
    with nesting_checked():
        if needs_flattening(shape):
            writer = Flattening(writer, plain_type(schema))
        return AnnotationChecks().around(writer, shape)


def _is_derived(schema: Schema, source: Any) -> bool:
    with suppress(SchemaError):
        return isinstance(schema, Avro) and schema == Avro.from_type(source)
    return False


class InstanceWriters:
    """Builds one writer for each pair of a class and an Avro type."""

    def __init__(self, plain: Writers, checks: AnnotationChecks | None) -> None:
        self._checks = checks
        self._plain = plain
        self._types = ValueTypes()
        self._records: dict[tuple[ClassShape, Type], Writer] = {}

    def writer(self, shape: Shape, kind: Type) -> Writer:
        value_type = self._types.of(kind)
        if all(_needs_no_help(each, value_type) for each in shape):
            return self._checked(self._plain.writer(kind), shape)
        if not isinstance(kind, Union):
            direct = self._direct(shape[0], kind) if len(shape) == 1 else None
            return direct or self._flattening(shape, kind)
        known: dict[type, tuple[int, Writer]] = {}
        for option in shape:
            branch = kind.by_label.get(_label(option, value_type))
            alone = sum(each.cls is option.cls for each in shape) == 1
            if branch and alone and (direct := self._direct(option, branch)):
                known[option.cls] = kind.branches.index(branch), direct
        return InstanceUnionWriter(known, self._flattening(shape, kind))

    def _direct(self, option: ShapeOption, kind: Type) -> Writer | None:
        if isinstance(option, ClassShape) and isinstance(kind, model.Record):
            option = option.named_as([each.name for each in kind.fields])
            return self._records.get((option, kind)) or self._record(option, kind)
        if not isinstance(kind, Collection):
            return self._plain.writer(kind) if kind.kind == "null" else None
        if isinstance(option, ListShape) and option.cls in (list, tuple) and kind.kind == "array":
            return codec.ArrayWriter(self.writer(option.item, kind.item), kind.item.zero_width)
        if (
            isinstance(option, DictShape)
            and option.key == (ScalarShape(str),)
            and kind.kind == "map"
        ):
            return codec.MapWriter(self.writer(option.item, kind.item))
        return None

    def _record(self, record: ClassShape, kind: model.Record) -> Writer | None:
        names = {each.name for each in kind.fields}
        required = {each.name for each in kind.fields if each.default is None}
        fits = required <= record.written.keys() and record.fields.keys() <= names
        omits = any(each.member.can_be_unset for each in record.fields.values())
        has_keys = is_typed_dict(record.cls) or takes_extras(record.cls)
        if not fits or omits or has_keys or own_serializers(record):
            return None
        node = InstanceWriter(record.cls, self._flattening((record,), kind), kind.zero_width_fields)
        self._records[record, kind] = node
        node.define(self._attribute(record, each) for each in kind.fields)
        return node

    def _attribute(self, record: ClassShape, written: model.Field) -> AttributeWriter:
        field = record.written.get(written.name)
        writer = self.writer(field.shape if field else (), written.type)
        attribute = field.member.attribute if field else None
        return AttributeWriter(written.name, attribute, writer, written.default)

    def _flattening(self, shape: Shape, kind: Type) -> Writer:
        return self._checked(Flattening(self._plain.writer(kind), self._types.of(kind)), shape)

    def _checked(self, writer: Writer, shape: Shape) -> Writer:
        return self._checks.around(writer, shape) if self._checks else writer


def _needs_no_help(option: ShapeOption, value_type: ValueType) -> bool:
    if isinstance(option, EnumShape) and issubclass(option.cls, Enum):
        return bool(value_type.enums) and not value_type.labelled
    as_it_is = option.cls in value_type.classes or (option.cls is str and bool(value_type.enums))
    return isinstance(option, ScalarShape | EnumShape) and as_it_is


def _label(option: ShapeOption, value_type: ValueType) -> str:
    if not isinstance(option, ClassShape):
        return {NoneType: "null", dict: "map"}.get(option.cls, "array")
    records = value_type.records
    fields = records[0] if len(records) == 1 else named_after(option.cls, records)
    return fields.name if fields else ""
