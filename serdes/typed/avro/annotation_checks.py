"""Refuses what a class's Avro schema would take, and the class would misread or could not read."""

import ipaddress
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum, Flag
from functools import partial
from pathlib import PurePath
from types import NoneType
from typing import Any
from uuid import UUID

from wiretag.serdes.codec.nodes import Writer
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.typed.class_fields import is_named_tuple, is_typed_dict
from wiretag.serdes.typed.scalar_builders import converted
from wiretag.serdes.typed.scalars import plain_scalar
from wiretag.serdes.typed.shapes import (
    ClassShape,
    DictShape,
    EnumShape,
    ScalarShape,
    Shape,
    ShapeOption,
    has_integer_keys,
    inner_shapes,
    options_within,
    records_within,
    spelled,
    symbol_for,
    unparametrized,
)
from wiretag.serdes.typed.text_types import integer_from_text, is_text_type
from wiretag.serdes.typed.value_checks import CheckedWriter, ValueCheck
from wiretag.serdes.values.numpy_scalars import python_scalar
from wiretag.serdes.values.value_type import TEXT

_TIMES = (datetime, date, time, timedelta)
_NUMBERS = (int, float, Decimal)
_PARSED_KEYS = (int, UUID, date)


class AnnotationChecks:
    """Builds a check for each annotation that has a time, a Flag, or text that is parsed."""

    def __init__(self) -> None:
        self._fields: dict[ClassShape, list[tuple[str, str, ValueCheck]]] = {}

    def around(self, writer: Writer, shape: Shape) -> Writer:
        check = self._check(shape)
        return CheckedWriter(writer, check) if check else writer

    def _check(self, shape: Shape) -> ValueCheck | None:
        if not any(map(_is_narrower, _all_within(shape))):
            return None
        check = _scalar_check(shape, _require_value)
        for option in shape:
            if isinstance(option, ClassShape):
                cls = dict if is_typed_dict(option.cls) else unparametrized(option.cls)
                check.records.append((cls, self._fields_of(option)))
            elif isinstance(option, DictShape):
                check.has_map, check.entry = True, self._check(option.item)
                if _has_parsed_keys(option):
                    check.key = _scalar_check(option.key, _require_key)
            elif parts := inner_shapes(option):
                check.item = self._check(sum(parts, ()))
        return check

    def _fields_of(self, record: ClassShape) -> list[tuple[str, str, ValueCheck]]:
        if record not in self._fields:
            fields = self._fields[record] = []  # Filled afterwards, since a class may hold itself.
            for each in record.with_avro_names.fields.values():
                if check := self._check(each.shape):
                    fields.append((each.name, each.member.attribute, check))
        return self._fields[record]


def needs_flattening(shape: Shape) -> bool:
    """Whether a dict of the class's own values has any that its schema holds as another class."""
    return any(
        each.cls is timedelta
        or _is_flag(each)
        or _is_text(each)
        or is_named_tuple(each.cls)
        or has_integer_keys(each)
        or (isinstance(each, DictShape) and any(map(_is_text, each.key)))
        for each in _all_within(shape)
    )


def _all_within(shape: Shape) -> list[ShapeOption]:
    fields = [f.shape for record in records_within(shape) for f in record.fields.values()]
    return [option for each in (shape, *fields) for option in options_within(each)]


def _is_narrower(option: ShapeOption) -> bool:
    if isinstance(option, DictShape):
        return _has_parsed_keys(option)
    return option.cls in _TIMES or _is_flag(option) or _is_text(option)


def _has_parsed_keys(option: DictShape) -> bool:
    classes = [each.cls for each in option.key if isinstance(each, ScalarShape)]
    return str not in classes and any(c in _PARSED_KEYS or is_text_type(c) for c in classes)


def _is_flag(option: ShapeOption) -> bool:
    return isinstance(option, ScalarShape) and issubclass(option.cls, Flag)


def _is_text(option: ShapeOption) -> bool:
    return isinstance(option, ScalarShape) and is_text_type(option.cls)


def _scalar_check(shape: Shape, require: Any) -> ValueCheck:
    check = ValueCheck()
    classes = [o.cls for o in shape if isinstance(o, ScalarShape) or issubclass(o.cls, Enum)]
    check.exact = tuple(dict.fromkeys([*(c for cls in classes for c in _held(cls)), NoneType]))
    # No other subclass will do: an IPv4Interface is an IPv4Address whose text is not one.
    check.bases = tuple(cls for cls in classes if cls in _TIMES or issubclass(cls, PurePath))
    check.require = partial(require, shape)
    return check


def _held(cls: type) -> list[type]:
    """The classes of the values that reading gives."""
    if not is_text_type(cls):
        return [cls]
    if cls.__name__.startswith("IPvAny"):
        return [getattr(ipaddress, cls.__name__.replace("Any", version)) for version in "46"]
    return [type(cls("")) if issubclass(cls, PurePath) else cls]


def _require_value(shape: Shape, value: Any) -> None:
    value = python_scalar(value)
    if _is_listed(shape, value):
        return
    expected = f"expected {spelled(shape)}, got {type(value).__name__}"
    takes_numbers = any(isinstance(o, ScalarShape) and o.cls in _NUMBERS for o in shape)
    is_member = isinstance(value, Enum)
    if isinstance(value.value if is_member else value, _NUMBERS) and not takes_numbers:
        if flags := [each.cls for each in shape if _is_flag(each)]:
            if is_member:
                raise EncodeError(expected)
            if not _converts(value, flags):
                raise EncodeError(f"{expected} with bits that the Flag lacks")
        elif any(each.cls in _TIMES for each in shape):
            raise EncodeError(f"{expected}. A number does not say its unit, so convert it first")
    elif texts := [each.cls for each in shape if _is_text(each)]:
        is_other = any(not _is_text(o) and isinstance(value, o.cls) for o in _scalars(shape))
        text = None if is_other else plain_scalar(value, TEXT)
        if isinstance(text, str) and not _converts(text, texts):
            raise EncodeError(f"{expected} whose text is not one")


def _require_key(shape: Shape, key: Any) -> None:
    text = plain_scalar(key, TEXT)
    classes = [each.cls for each in _scalars(shape)]
    if isinstance(text, str) and not _is_listed(shape, key) and not _converts(text, classes):
        raise EncodeError(f"expected a key that is {spelled(shape)}, got {type(key).__name__}")


def _scalars(shape: Shape) -> list[ScalarShape]:
    return [each for each in shape if isinstance(each, ScalarShape)]


def _is_listed(shape: Shape, value: Any) -> bool:
    listed = [each for option in shape if isinstance(option, EnumShape) for each in option.values]
    return isinstance(value, str | int) and (value in listed or value in [*map(symbol_for, listed)])


def _converts(plain: Any, classes: list[type]) -> bool:
    for cls in classes:
        with suppress(EncodeError):
            integer_from_text(plain) if cls is int else converted(plain, cls)
            return True
    return False
