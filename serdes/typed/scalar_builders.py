"""The builders that convert a scalar to the class of its field, such as text to a datetime."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.typed.builders import Builder
from wiretag.serdes.typed.origins import Origins
from wiretag.serdes.typed.scalars import AS_TEXT, exactly_as
from wiretag.serdes.values.json_scalars import WrittenFloat, scalar_from_json
from wiretag.serdes.values.value_type import ValueType

_NUMBERS = (int, float, Decimal)


@dataclass(eq=False)
class Converting(Builder):
    """Builds the first of some classes that holds the value exactly."""

    classes: list[type]

    @classmethod
    def of(cls, plain: type, wanted: Collection[type], value_type: ValueType) -> Converting | None:
        able: Iterable[type] = ()
        if plain is str:
            able = (*AS_TEXT, bytes) if value_type.base64 else AS_TEXT
        elif plain in (int, float):
            able = _NUMBERS[1:] if plain in value_type.classes else _NUMBERS
        classes = [each for each in able if each in wanted]
        return cls(classes) if classes else None

    def build(self, value: Any, origins: Origins | None) -> Any:
        for cls in self.classes:
            with suppress(EncodeError):
                is_text = isinstance(value, str)
                built = scalar_from_json(value, cls) if is_text else exactly_as(cls, value)
                if origins is not None:
                    origins.note_scalar(built, value)
                return built
        expected = " or ".join(each.__name__ for each in self.classes)
        raise DecodeError(f"the {type(value).__name__} is not exactly a {expected}")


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
