"""The builders that convert a scalar to the class of its field, such as text to a datetime."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from enum import Flag
from typing import Any

from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.typed import annotated
from wiretag.serdes.typed.builders import Builder
from wiretag.serdes.typed.origins import Origins
from wiretag.serdes.typed.scalars import AS_TEXT, exactly_as
from wiretag.serdes.typed.shapes import ScalarShape
from wiretag.serdes.typed.text_types import from_text, integer_from_text, is_text_type
from wiretag.serdes.values import variable_scale
from wiretag.serdes.values.json_scalars import WrittenFloat, scalar_from_json
from wiretag.serdes.values.time_counts import from_count
from wiretag.serdes.values.value_type import ScalarType, ValueType

_NUMBERS = (int, float, Decimal)


@dataclass(eq=False)
class Converting(Builder):
    """Builds the first of some classes that holds the value exactly."""

    classes: list[type]
    suffix: str = ""
    """What the text of a date ends in."""

    @classmethod
    def of(cls, plain: type, wanted: Collection[type], value_type: ValueType) -> Converting | None:
        able: Iterable[type] = ()
        if plain is str:
            able = (*AS_TEXT, bytes) if value_type.base64 else AS_TEXT
            able = (*able, *filter(is_text_type, wanted))
        elif plain in (int, float):
            able = _NUMBERS[1:] if plain in value_type.classes else _NUMBERS
            able = (*able, *(each for each in wanted if plain is int and issubclass(each, Flag)))
        classes = [each for each in able if each in wanted]
        return cls(classes, "Z" * (plain is str and value_type.has_iso_date)) if classes else None

    def build(self, value: Any, origins: Origins | None) -> Any:
        for cls in self.classes:
            with suppress(EncodeError):
                built = converted(value.removesuffix(self.suffix) if self.suffix else value, cls)
                if origins is not None:
                    origins.note_scalar(built, value)
                return built
        expected = " or ".join(each.__name__ for each in self.classes)
        raise DecodeError(f"the {type(value).__name__} is not exactly a {expected}")


def converted(value: Any, cls: type) -> Any:
    if isinstance(value, str):
        return from_text(value, cls) if is_text_type(cls) else scalar_from_json(value, cls)
    if not issubclass(cls, Flag):
        return exactly_as(cls, value)
    with suppress(ValueError):
        # A Flag's boundary may have it drop unknown bits, or give a plain int.
        if isinstance(flags := cls(value), cls) and flags.value == value:
            return flags
    raise EncodeError("it has bits that the Flag lacks")


@dataclass(eq=False)
class CountedTime(Builder):
    """Builds the time that a plain integer counts."""

    kind: ScalarType
    local: bool

    @classmethod
    def of(cls, options: Iterable[ScalarShape], value_type: ValueType) -> CountedTime | None:
        for option in options:
            if value_type.count and option.cls is value_type.count.stands_for:
                mark = annotated.last(annotated.AvroType, option.marks)
                return cls(value_type.count, mark is not None and mark.name.startswith("local"))
        return None

    def build(self, value: Any, origins: Origins | None) -> Any:
        if (built := from_count(value, self.kind, local=self.local)) is None:
            raise DecodeError(
                "the field's class cannot hold this time. To read such values, as PostgreSQL's "
                "infinity, declare the field as an int, or add their numbers as a Literal"
            )
        return built


class VariableScale(Builder):
    """Builds a `Decimal` from Debezium's record."""

    def build(self, value: Any, origins: Origins | None) -> Any:
        return variable_scale.decimal_of(value)


class IntegerKey(Builder):
    """Builds an `int` from a map's key, where keys are text."""

    def build(self, value: Any, origins: Origins | None) -> Any:
        try:
            return integer_from_text(value) if isinstance(value, str) else value
        except EncodeError:
            raise DecodeError("the key is not an integer") from None


class PlainFloats(Builder):
    """Drops the digits that came with the floats in a value, which other libraries would refuse."""

    def build(self, value: Any, origins: Origins | None) -> Any:
        if type(value) is WrittenFloat:
            built: Any = float(value)
            if origins is not None:
                origins.note_scalar(built, value)
            return built
        if not _has_digits(value):
            return value
        if isinstance(value, dict):
            built = {key: self.build(item, origins) for key, item in value.items()}
        else:
            built = [self.build(item, origins) for item in value]
        if origins is not None:
            origins.link(built, value)
        return built


def _has_digits(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_digits, value.values() if isinstance(value, dict) else value))
    return type(value) is WrittenFloat
