"""Turns the values that readers give into those that the engine takes without changing them."""

from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, Inexact, InvalidOperation
from typing import Any
from uuid import UUID

from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp
from google.protobuf.wrappers_pb2 import BytesValue, StringValue

from wiretag.serdes.rules.cel.descriptors import DecimalMessage

EXACT = Context(prec=10_000, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[Inexact, InvalidOperation])

_FIRST_DAY = date(1970, 1, 1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECOND = timedelta(seconds=1)


class CannotEvaluate(Exception):
    """The engine could not give the right answer for this message. Its text quotes no value."""


def to_cel(value: Any) -> Any:
    return (_CONVERSIONS.get(type(value)) or _for_subclass(value))(value)


def _for_subclass(value: Any) -> Callable[[Any], Any]:
    known = (_CONVERSIONS[each] for each in type(value).__mro__ if each in _CONVERSIONS)
    return next(known, _unreachable)


def _unreachable(value: Any) -> None:
    """`static_types` lets no expression name a value that CEL has no type for."""


class _Text:
    """A `StringValue` that can be a key. The engine would cut a plain `str` off at a NUL."""

    DESCRIPTOR = StringValue.DESCRIPTOR

    def __init__(self, text: str) -> None:
        self.SerializePartialToString = StringValue(value=text).SerializePartialToString


def _text(value: str) -> str | _Text:
    return _Text(value) if "\0" in value else str.__str__(value)


def _integer(value: int) -> int:
    if not -(2**63) <= value < 2**64:
        raise CannotEvaluate("it has an integer of over 64 bits")
    return int(value)


def _timestamp(value: datetime) -> Timestamp:
    seconds, rest = divmod((value if value.tzinfo else value.replace(tzinfo=UTC)) - _EPOCH, _SECOND)
    return Timestamp(seconds=seconds, nanos=rest.microseconds * 1000)


def _duration(value: timedelta) -> Duration:
    duration = Duration()
    duration.FromTimedelta(value)
    return duration


def _decimal(value: Decimal) -> Any:
    if not value.is_finite() or len(value.as_tuple().digits) > EXACT.prec:
        raise CannotEvaluate(f"it has a decimal that is not a number of up to {EXACT.prec} digits")
    return DecimalMessage(text=str(EXACT.normalize(value)) if value else "0")


def _same(value: Any) -> Any:
    return value


def _list(items: Any) -> list[Any]:
    return [to_cel(each) for each in items]


_CONVERSIONS: dict[type, Callable[[Any], Any]] = {
    type(None): _same,
    bool: _same,
    float: float,
    int: _integer,
    str: _text,
    bytes: lambda value: BytesValue(value=value),  # Plain bytes would be cut off too.
    dict: lambda value: {to_cel(key): to_cel(each) for key, each in value.items()},
    list: _list,
    set: _list,
    datetime: _timestamp,
    date: lambda value: (value - _FIRST_DAY).days,
    timedelta: _duration,
    Decimal: _decimal,
    UUID: str,
    Message: _same,
}
CLASSES = frozenset(_CONVERSIONS)
