"""Refuses a dict in place of a class whose serializers would mask or exclude some fields."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from wiretag.serdes.codec.nodes import Writer
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.typed import annotated
from wiretag.serdes.typed.class_fields import is_record_class, is_typed_dict
from wiretag.serdes.typed.own_serializers import own_serializers
from wiretag.serdes.typed.shapes import (
    ANY,
    ClassShape,
    DictShape,
    ListShape,
    Shape,
    TupleShape,
    avro_name,
    inner_shapes,
    options_within,
    records_within,
    spelled,
    unparametrized,
)


@lru_cache(maxsize=1000)
def excluded_names(record: ClassShape) -> frozenset[str]:
    """All that a message may call the fields that pydantic is told to exclude."""
    names = set()
    for name, info in getattr(record.cls, "__pydantic_fields__", {}).items():
        if info.exclude:
            aliases = getattr(info.validation_alias, "choices", [info.validation_alias])
            names |= {name, info.serialization_alias, *(a for a in aliases if isinstance(a, str))}
            names |= {mark.name for mark in info.metadata if isinstance(mark, annotated.Name)}
            names |= set(annotated.aliases_in(tuple(info.metadata)))
    names.discard(None)
    return frozenset((names | set(map(avro_name, names))) - record.written.keys())


@lru_cache(maxsize=1000)
def has_serializers(record: ClassShape) -> bool:
    with suppress(EncodeError):  # Those that cannot be run are refused when an instance is written.
        return own_serializers(record) is not None
    return False


def hides_data(record: ClassShape) -> bool:
    return has_serializers(record) or bool(excluded_names(record))


class Masks:
    """Finds the places in a class that must hold an instance, so that its serializers run."""

    def __init__(self, shape: Shape) -> None:
        records = records_within(shape)
        # A computed field may be the masked form of an excluded one.
        own = {r for r in records if has_serializers(r) or (r.computed and excluded_names(r))}
        self._shape = shape
        self._records = {r for r in records if own and not own.isdisjoint(records_within((r,)))}
        self._fields = {
            record: [each for each in record.fields.values() if self._is_masked(each.shape)]
            for record in self._records
        }

    def __bool__(self) -> bool:
        return bool(self._records)

    def require_instances(self, value: Any) -> None:
        try:
            self._require(value, self._shape)
        except (AttributeError, RecursionError) as error:
            raise EncodeError.of(error) from None

    def _is_masked(self, shape: Shape) -> bool:
        return any(isinstance(o, ClassShape) and o in self._records for o in options_within(shape))

    def _require(self, value: Any, shape: Shape) -> None:
        for record in (each for each in shape if isinstance(each, ClassShape)):
            has_keys, whole = is_typed_dict(record.cls), value
            if isinstance(value, Mapping if has_keys else unparametrized(record.cls)):
                for field in self._fields.get(record, ()):
                    try:
                        name = field.member.attribute
                        part = whole.get(name) if has_keys else getattr(whole, name)
                        self._require(part, field.shape)
                    except EncodeError as error:
                        raise error.in_field(field.name) from None
                return
        is_mapping = isinstance(value, Mapping)
        is_collection = is_mapping or isinstance(value, list | tuple | set | frozenset)
        kind: Any = DictShape if is_mapping else ListShape | TupleShape
        inner = tuple(o for s in shape if isinstance(s, kind) for p in inner_shapes(s) for o in p)
        if is_collection and inner:
            for index, item in enumerate(value.values() if is_mapping else value):
                try:
                    self._require(item, inner)
                except EncodeError as error:
                    raise (error.in_entry() if is_mapping else error.in_item(index)) from None
            return
        has_parts = is_collection or is_record_class(type(value))
        if has_parts and ANY not in shape and self._is_masked(shape):
            raise EncodeError(
                f"expected {spelled(shape)}, got {type(value).__name__}, which would bypass the "
                "class's own serializers. Make an instance of the class from it"
            )


class InstancesOnly(Writer):
    """A writer that first checks those places."""

    def __init__(self, inner: Writer, masks: Masks) -> None:
        self._inner = inner
        self._masks = masks

    def encode(self, value: object, prefix: bytes = b"") -> bytes:
        self._masks.require_instances(value)
        return self._inner.encode(value, prefix)


def excluding(shape: Shape, path: str) -> ClassShape | None:
    """The class that excludes the field at a path such as `lines[].cost`, if one does."""
    *way, name = path.replace("[]", ".[]").removeprefix(".").split(".")
    for step in way:
        records = [each.named_as([step]) for each in shape if isinstance(each, ClassShape)]
        fields = [each.written[step] for each in records if step in each.written]
        inner = [p for s in shape for p in inner_shapes(s)] if step == "[]" else []
        shape = tuple(o for part in (*inner, *(f.shape for f in fields)) for o in part)
    return next((r for r in shape if isinstance(r, ClassShape) and name in excluded_names(r)), None)
