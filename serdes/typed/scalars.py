"""Converts scalars and Enum members that a schema holds as another class, such as text."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum, Flag
from typing import Any
from uuid import UUID

from wiretag.serdes.codec.branch import Symbol
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.forwarding.snapshot import twin_of
from wiretag.serdes.limits import limits
from wiretag.serdes.typed.shapes import EnumShape, ScalarShape, Shape, symbol_for
from wiretag.serdes.typed.text_types import is_text_type
from wiretag.serdes.typed.type_lookup import named_after
from wiretag.serdes.values import variable_scale
from wiretag.serdes.values.json_scalars import (
    WrittenFloat,
    exact_decimal,
    scalar_to_json,
)
from wiretag.serdes.values.numpy_scalars import python_scalar
from wiretag.serdes.values.time_counts import is_instance_of, to_count
from wiretag.serdes.values.value_type import ValueType

# In order of preference: a date's text would also do for a datetime.
AS_TEXT = (date, datetime, time, UUID, Decimal)


def plain_classes(shape: Shape, value_type: ValueType) -> set[type]:
    """Those of the scalars that may come, and that the shape may have a use for."""
    classes = {*value_type.classes, *value_type.rare}
    if value_type.open:
        classes |= {str, int, float, *(each.cls for each in shape if isinstance(each, ScalarShape))}
        classes |= {type(_value(v)) for o in shape if isinstance(o, EnumShape) for v in o.values}
    return classes


def lookup_of(options: Iterable[EnumShape], cls: type, *, by_name: bool) -> dict[Any, Any]:
    """The member or literal that each plain value of one class stands for."""
    values = [each for option in options for each in option.values]
    members = [each for each in values if isinstance(each, Enum) and by_name and cls is str]
    known = {symbol_for(each): each for each in members}
    return known | {_value(each): each for each in values if type(_value(each)) is cls}


def symbol_among(member: Enum, symbols: Collection[str]) -> str:
    return (
        member.value if isinstance(member.value, str) and member.value in symbols else member.name
    )


def plain_scalar(value: Any, value_type: ValueType) -> Any:
    """What cannot be converted exactly is left for the format to refuse."""
    if type(value) is timedelta and (count := value_type.count) and count.stands_for is timedelta:
        return to_count(value, count)
    if isinstance(value, Flag) and int in value_type.classes:
        return value.value
    if isinstance(value, Enum):
        return _plain_member(value, value_type)
    value = python_scalar(value)
    if (value_type.open or str in value_type.classes) and is_text_type(value.__class__):
        return str(value)
    if value_type.open or isinstance(value, tuple(value_type.classes - {date})):
        return value
    if (count := value_type.count) and count.stands_for and is_instance_of(value, count.stands_for):
        return to_count(value, count)
    if isinstance(value, Decimal) and any(each.is_decimal for each in value_type.records):
        return variable_scale.fields_of(value)
    if value_type.has_iso_date and type(value) is date:
        return f"{value}Z"
    takes_digits = value_type.numbers_are_text and float in value_type.classes
    if takes_digits and isinstance(value, Decimal) and value.is_finite():
        return value  # As a float, it would lose its scale.
    if isinstance(value, float | Decimal):
        for cls in (each for each in (int, float) if each in value_type.classes):
            with suppress(EncodeError):
                return exactly_as(cls, value)
    as_text = isinstance(value, AS_TEXT) or (value_type.base64 and isinstance(value, bytes))
    return scalar_to_json(value) if as_text and str in value_type.classes else value


def _plain_member(member: Enum, value_type: ValueType) -> Any:
    """A symbol is a new object each time, or a rewrite would take it for one that was read."""
    if not value_type.enums:
        by_value = value_type.open or type(member.value) in value_type.classes
        return member.name if str in value_type.classes and not by_value else member.value
    enums = value_type.enums
    if (enum := enums[0] if len(enums) == 1 else named_after(type(member), enums)) is None:
        expected = " or ".join(each.name for each in enums)
        raise EncodeError(f"expected {expected}, got {type(member).__name__}")
    symbol = symbol_among(member, enum.symbols)
    return Symbol(enum.name, symbol) if value_type.labelled else twin_of(symbol)


def exactly_as(cls: type, number: Any) -> Any:
    """A float counts as the decimal that it was written as, or else prints as."""
    with suppress(ArithmeticError, ValueError):
        exact = exact_decimal(number)
        if abs(exact.adjusted()) <= limits.decimal_digits:
            converted = cls(exact)
            is_same = converted == number and not isinstance(number, WrittenFloat)
            if is_same or exact_decimal(converted) == exact:
                return converted
    raise EncodeError("the number would change")


def _value(symbol: Any) -> Any:
    return symbol.value if isinstance(symbol, Enum) else symbol
