"""Turns values that were read into what their columns store: exactly, or with a `DecodeError`."""

import json
import sys
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from operator import attrgetter
from typing import Any
from uuid import UUID

from wiretag.serdes.arrow.column_types import ColumnType
from wiretag.serdes.codec.branch import Branch, Symbol
from wiretag.serdes.errors import DecodeError
from wiretag.serdes.values.times import Duration, nanos_in
from wiretag.serdes.values.value_type import EnumType, ListType, RecordType, ScalarType, ValueType

_NANOS_IN = {"ms": 10**6, "us": 10**3, "ns": 1}
_EPOCH = datetime(1970, 1, 1)
_EPOCH_UTC = _EPOCH.replace(tzinfo=UTC)


class BeyondNanoseconds(DecodeError):
    """Collects its field's path. The message is good, so `Rows` then makes it a `SchemaError`."""


def unfit(reason: str) -> DecodeError:
    return DecodeError(reason).advising("Read it without Arrow, or leave that field out.")


def converter(column: ColumnType) -> Callable[[Any], Any] | None:
    """None where the column stores the value as it is."""
    source = column.source
    if isinstance(source, ValueType):
        return None if column.branches else _json_text
    if isinstance(source, EnumType):
        return _symbol if source.unknown else None
    if isinstance(source, RecordType):
        return None if column.kind == "struct" else lambda record: True
    if isinstance(source, ScalarType) and column.truncates:
        return lambda moment: (moment if source.as_int else _since_1970(source, moment)) // 1000
    if not isinstance(source, ScalarType) or source.as_int:
        return None
    if source.cls is Decimal:
        return partial(_unscaled, source) if column.kind == "fixed" else str
    converters: dict[type, Callable[[Any], Any]] = {
        UUID: attrgetter("bytes"),
        Duration: Duration._asdict,
        date: lambda day: day.toordinal() - _EPOCH.toordinal(),
        time: partial(_time_ticks, source),
        datetime: lambda moment: _ticks(source, _since_1970(source, moment)),
        timedelta: lambda span: _ticks(source, nanos_in(span)),
    }
    return converters.get(source.cls)


def branch_finder(column: ColumnType) -> Callable[[Any], int]:
    """Gives the position of the child of a union's struct that holds a value."""
    by_class: dict[type, int] = {}
    by_name: dict[str, int] = {}
    by_symbol: dict[str, int] = {}
    by_keys: dict[frozenset[str], int] = {}
    for branch, place in column.branches.items():
        if isinstance(branch, ScalarType):
            by_class[branch.read_as] = place
        elif isinstance(branch, ListType):
            by_class[branch.cls] = place
        elif isinstance(branch, EnumType):
            by_name[branch.name] = place
            by_symbol |= dict.fromkeys(branch.symbols, place)
        elif isinstance(branch, RecordType):
            by_name[branch.name] = by_keys[frozenset(branch.fields)] = place
            by_class.setdefault(dict, place)
        else:
            by_name.setdefault("map", place)
            by_class[dict] = place
    if int in by_class:
        by_class.setdefault(float, by_class[int])  # JSON may write an integer as 1.0.

    def find(value: Any) -> int:
        if isinstance(value, Branch | Symbol):
            return by_name[value.branch]
        if isinstance(value, str) and value in by_symbol:
            return by_symbol[value]
        if isinstance(value, dict) and (keys := frozenset(value)) in by_keys:
            return by_keys[keys]
        for cls in type(value).__mro__:
            if cls in by_class:
                return by_class[cls]
        raise unfit(f"its column has no branch for a {type(value).__name__}")

    return find


def _symbol(value: str | int) -> str:
    return value if isinstance(value, str) else str(int(value))


def _json_text(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    except (TypeError, ValueError):
        raise unfit("its column holds JSON text, and JSON cannot hold this value") from None


def _unscaled(scalar: ScalarType, amount: Decimal) -> bytes:
    precision, scale = scalar.precision or 0, scalar.scale or 0
    if not amount or -scale <= amount.adjusted() < precision - scale:
        numerator, denominator = amount.as_integer_ratio()
        unscaled, rest = divmod(numerator * int(10**scale), denominator)
        if not rest:
            return unscaled.to_bytes(16, sys.byteorder, signed=True)
    raise unfit(f"its column, a decimal({precision}, {scale}), cannot hold it")


def _time_ticks(scalar: ScalarType, clock: time) -> int:
    if clock.tzinfo is not None:
        raise unfit("the time has a zone, and Arrow's times have none")
    return _ticks(scalar, nanos_in(datetime.combine(_EPOCH, clock) - _EPOCH))


def _since_1970(scalar: ScalarType, moment: datetime) -> int:
    """In nanoseconds."""
    if (moment.tzinfo is None) != scalar.local:
        raise unfit("of the timestamp and its column, only one has a time zone")
    span = moment - (_EPOCH if scalar.local else _EPOCH_UTC)
    return nanos_in(span) + getattr(moment, "nanosecond", 0)


def _ticks(scalar: ScalarType, nanos: int) -> int:
    ticks, rest = divmod(nanos, _NANOS_IN[scalar.unit or "us"])
    if rest:
        raise unfit("the time is finer than its column's unit")
    if -(2**63) <= ticks < 2**63:
        return ticks
    if scalar.cls is timedelta:
        raise unfit("Arrow's nanoseconds hold only 292 years")
    raise BeyondNanoseconds("its year is outside 1677 to 2262")
