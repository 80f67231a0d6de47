"""Keeps a number's digits through an upgrade or a fallback, for a class's `Decimal` or `int`.

A float that came from the message carries its digits. Any other may have been rounded already.
"""

import math
import sys
from copy import copy
from decimal import Decimal
from enum import Enum
from functools import cached_property
from typing import Any

from wiretag.serdes.errors import DecodeError
from wiretag.serdes.typed.class_fields import is_record_class
from wiretag.serdes.typed.scalar_builders import Converting
from wiretag.serdes.typed.shapes import (
    ClassShape,
    DictShape,
    EnumShape,
    ListShape,
    ScalarShape,
    Shape,
    TupleShape,
    inner_shapes,
    options_within,
    records_within,
)
from wiretag.serdes.typed.type_hints import shape_of
from wiretag.serdes.values.json_scalars import WrittenFloat, exact_decimal

_AS_INTEGER = Converting([int])
_PASSED_OVER = frozenset([str, int, bool, bytes, type(None)])


def has_decimal(shape: Shape) -> bool:
    shapes = [shape, *(f.shape for each in records_within(shape) for f in each.fields.values())]
    return any(option.cls is Decimal for each in shapes for option in options_within(each))


def with_digits(value: Any) -> Any:
    """Marks each float of a value that was just read as the message's own. It edits in place."""
    if type(value) is float and math.isfinite(value):
        written = WrittenFloat(value)
        written.text = repr(value)
        return written
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if type(item) not in _PASSED_OVER:
                value[key] = with_digits(item)
    return value


class ExactNumbers:
    """Gives each number of a function's result the type that a class has in its place.

    `source` names the function in an error, and `remedy` says how to mend it.
    """

    def __init__(self, shape: Shape, source: str, remedy: str) -> None:
        self._shape, self._source, self._remedy = shape, source, remedy
        self._made: dict[tuple[int, ...], ExactNumbers] = {}
        """Shared by all the nodes, so that a recursive class needs only a few."""
        self._classes = {cls for each in shape for cls in _classes_of(each)}

    def convert(self, value: Any) -> Any:
        """It leaves `value` as it is, and returns it if no number changes."""
        if isinstance(value, float | Decimal):
            return self._number(value)
        if isinstance(value, dict):
            changes = self._changes(value)
            if changes:
                value = copy(value)
                value.update(changes)
            return value
        if isinstance(value, list | tuple | set | frozenset):
            return self._of_items(value)
        return self._of_instance(value) if is_record_class(type(value)) else value

    def _number(self, number: float | Decimal) -> Any:
        classes, is_float = self._classes, isinstance(number, float)
        has_digits = isinstance(number, WrittenFloat | Decimal)
        if not is_float and not classes.isdisjoint((Decimal, object)):
            return number
        if float in classes or object in classes or classes.isdisjoint((Decimal, int)):
            is_rounded = is_float or (float in classes and math.isfinite(number))
            return float(number) if has_digits and is_rounded else number
        if has_digits:
            return exact_decimal(number) if Decimal in classes else _AS_INTEGER.build(number, None)
        if Decimal in classes or math.fabs(number) >= 2**53:
            wanted = "a Decimal" if Decimal in classes else "a large int"
            reason = f"{self._source} gave a float for {wanted}, so digits may have been lost"
            raise DecodeError(reason).advising(self._remedy)
        return number

    def _changes(self, entries: dict[Any, Any]) -> dict[Any, Any]:
        changes = {}
        for key, item in entries.items():
            if type(item) not in _PASSED_OVER:
                try:
                    converted = self._fields.get(key, self._entry).convert(item)
                except DecodeError as error:
                    raise error.in_field(key) if key in self._fields else error.in_entry() from None
                if converted is not item:
                    changes[key] = converted
        return changes

    def _of_items(self, value: Any) -> Any:
        items: list[Any] = []
        try:
            for index, item in enumerate(value):
                items.append(self._positions.get(index, self._item).convert(item))
        except DecodeError as error:
            raise error.in_item(len(items)) from None
        if all(new is old for new, old in zip(items, value, strict=True)):
            return value
        return tuple(items) if isinstance(value, tuple) else items

    def _of_instance(self, value: Any) -> Any:
        records = [each for each in shape_of(type(value)) if isinstance(each, ClassShape)]
        names = {name: f.member.attribute for each in records for name, f in each.fields.items()}
        changes = self._changes({name: getattr(value, each, None) for name, each in names.items()})
        if changes:  # Not by the constructor, whose hooks have run once.
            value, is_struct = copy(value), hasattr(value, "__struct_fields__")
            put = sys.modules["msgspec"].structs.force_setattr if is_struct else object.__setattr__
            for name, item in changes.items():
                put(value, names[name], item)
        return value

    @cached_property
    def _fields(self) -> dict[str, "ExactNumbers"]:
        shapes: dict[str, list[Shape]] = {}
        for record in (each for each in self._shape if isinstance(each, ClassShape)):
            for name, field in record.fields.items():
                shapes.setdefault(name, list(self._inner(DictShape))).append(field.shape)
        return {name: self._within(each) for name, each in shapes.items()}

    @cached_property
    def _entry(self) -> "ExactNumbers":
        return self._within(self._inner(DictShape))

    @cached_property
    def _item(self) -> "ExactNumbers":
        """Where the class has no list, a tuple is a union's `(name, value)`."""
        return self._within(self._inner(ListShape) or [self._shape])

    @cached_property
    def _positions(self) -> dict[int, "ExactNumbers"]:
        return {index: self._within([each]) for index, each in enumerate(self._inner(TupleShape))}

    def _inner(self, kind: type) -> list[Shape]:
        return [inner for o in self._shape if isinstance(o, kind) for inner in inner_shapes(o)]

    def _within(self, shapes: list[Shape]) -> "ExactNumbers":
        """Where the classes of a union disagree, the one that wants digits counts."""
        exact = [each for each in shapes if _is_exact(each)]
        options = tuple(option for each in exact or shapes for option in each)
        node = ExactNumbers(options, self._source, self._remedy)
        node._made = self._made
        return self._made.setdefault(tuple(dict.fromkeys(map(id, options))), node)


def _is_exact(shape: Shape) -> bool:
    classes = {each.cls for each in shape}
    return Decimal in classes and float not in classes


def _classes_of(option: object) -> list[type]:
    if isinstance(option, EnumShape):
        return [type(each.value if isinstance(each, Enum) else each) for each in option.values]
    return [option.cls] if isinstance(option, ScalarShape) else []
