"""Writes and parses the scalars that JSON has no type for, such as bytes, dates and decimals."""

import math
from base64 import b64decode, b64encode
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from wiretag.serdes.errors import EncodeError

_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
_PARSERS: dict[type, tuple[str, Callable[[str], Any]]] = {
    bytes: ("base64", lambda text: b64decode(text, validate=True)),
    float: ("a number", {text: float(text) for text in _NOT_FINITE.values()}.__getitem__),
    Decimal: ("a decimal number", Decimal),
    UUID: ("a UUID", UUID),
    date: ("an ISO 8601 date", date.fromisoformat),
    time: ("an ISO 8601 time", time.fromisoformat),
    datetime: ("an ISO 8601 date and time", datetime.fromisoformat),
}


class WrittenFloat(float):
    """A number of JSON text, with the digits that a float may have lost."""

    __slots__ = ("text",)
    text: str

    def __repr__(self) -> str:
        # So that `Decimal(str(number))` is exact in an upgrade, and pydantic's conversion too.
        return self.text


def float_with_digits(text: str) -> float:
    """For a JSON parser. A plain float is one that is exactly what it prints as."""
    number = float(text)
    if math.isinf(number):
        raise ValueError("the number is past a float's range")
    if repr(number) == text and abs(number) < 2**53:
        return number
    written = WrittenFloat(number)
    written.text = text
    return written


def exact_decimal(number: int | float | Decimal) -> Decimal:
    """A float counts as the decimal that it was written as, or else prints as."""
    if isinstance(number, WrittenFloat):
        return Decimal(number.text)
    return Decimal(repr(float(number)) if isinstance(number, float) else number)


def is_whole_number(data: object) -> bool:
    """Whether a number that JSON wrote with a fraction or an exponent can be taken for an integer.

    pandas writes a column of integers as floats if one is missing, and rounds them from 2**53 on.
    """
    return isinstance(data, Decimal) and data.copy_abs() < 2**53 and data == int(data)


def check_not_missing(moment: date | time) -> None:
    """pandas' NaT passes for a datetime."""
    if moment != moment:
        raise EncodeError("NaT is not a time; write None for a missing one")


def iso_text(moment: date | time) -> str:
    check_not_missing(moment)
    if isinstance(moment, datetime) and (nanosecond := getattr(moment, "nanosecond", 0)):
        text = datetime.isoformat(moment, timespec="microseconds")
        return f"{text[:26]}{nanosecond:03}{text[26:]}"
    return moment.isoformat()


def scalar_to_json(value: Any) -> Any:
    if isinstance(value, bytes):
        return b64encode(value).decode()
    if isinstance(value, date | time):
        return iso_text(value)
    if isinstance(value, Decimal | UUID):
        return str(value)
    if isinstance(value, float) and not math.isfinite(value):
        return _NOT_FINITE[str(value)]
    return value


def scalar_from_json(data: Any, cls: type) -> Any:
    """`data` as a `cls` if it is that class's JSON form, else as it is.

    Parse JSON with `parse_float=Decimal`, so that a decimal given as a number stays exact.
    """
    if isinstance(data, Decimal) and cls is not Decimal:
        if math.isinf(data):
            raise EncodeError("the number is too large")
        return float(data)
    if isinstance(data, float) and cls is Decimal:
        return exact_decimal(data)
    if not isinstance(data, str) or cls not in _PARSERS:
        return data
    expected, parse = _PARSERS[cls]
    try:
        return parse(data)
    except (ValueError, ArithmeticError, KeyError):
        raise EncodeError(f"the text is not {expected}") from None
