"""Turns values into JSON data that people read and type, and back, guided by their `ValueType`."""

import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from types import NoneType
from typing import Any

from wiretag.serdes.codec.branch import Symbol
from wiretag.serdes.errors import EncodeError, SchemaError
from wiretag.serdes.values.json_scalars import (
    is_whole_number,
    iso_text,
    scalar_from_json,
    scalar_to_json,
)
from wiretag.serdes.values.times import (
    Duration,
    duration_from_text,
    duration_text,
    nanos_in,
    timestamp_from_text,
)
from wiretag.serdes.values.value_type import (
    ANYTHING,
    NULL,
    Alternative,
    EnumType,
    ListType,
    MapType,
    RecordType,
    ScalarType,
    ValueType,
)

Convert = Callable[[ValueType, Any], Any]

_AS_THEY_ARE = frozenset([str, int, bool, NoneType])
_EPOCH = datetime(1970, 1, 1)
_NANOS_PER_UNIT = {"ms": 10**6, "us": 10**3, "ns": 1, None: 10**9}


class JsonForm:
    """Converts in both directions. Data of the wrong kind is left for the writer to refuse.

    Of unions, it knows only null and one other type. A format that has other unions must say how
    a branch is named, in a subclass.
    """

    def to_json(self, value_type: ValueType, value: Any) -> Any:
        if type(value) in _AS_THEY_ARE:
            return value
        branch = _only_branch(value_type)
        if isinstance(value, dict | Mapping):
            if isinstance(branch, RecordType):
                return _fields(self.to_json, branch, value)
            entries = _entries(self.to_json, value_type.entry or ANYTHING, value)
            return {_key_to_json(key): item for key, item in entries.items()}
        if isinstance(value, set | frozenset):
            value = sorted(value, key=lambda item: (isinstance(item, str), item))
        if isinstance(value, list | tuple) and not isinstance(value, Duration):
            return _items(self.to_json, value_type.item or ANYTHING, value)
        return _scalar_to_json(value)

    def from_json(self, value_type: ValueType, data: Any) -> Any:
        cls = type(data)
        if data is None or (cls in _AS_THEY_ARE and cls in value_type.classes):
            return data
        match branch := _only_branch(value_type):
            case ScalarType(stored_as=RecordType() as record) if isinstance(data, dict):
                return _fields(self.from_json, record, data)
            case ScalarType():
                return _scalar_from_json(branch, data)
            case EnumType(unknown=type() as unknown) if type(data) is int:
                symbols = (symbol for symbol, number in branch.symbols.items() if number == data)
                return next(symbols, unknown(data))
            case EnumType():
                return scalar_from_json(data, object)
            case RecordType() if isinstance(data, dict):
                return _fields(self.from_json, branch, data)
            case MapType() if isinstance(data, dict):
                return self._map_from_json(branch, data)
            case ListType() if isinstance(data, list | tuple):
                return _collected(branch.cls, _items(self.from_json, branch.item, data))
        return data

    def _map_from_json(self, mapped: MapType, data: dict[Any, Any]) -> dict[Any, Any]:
        entries = _entries(self.from_json, mapped.value, data)
        keys = _entries(self._key_from_json, mapped.key, {key: key for key in data})
        keyed = {keys[key]: item for key, item in entries.items()}
        if len(keyed) < len(data):
            raise EncodeError("two keys stand for the same value")
        return keyed

    def _key_from_json(self, key_type: ValueType, key: Any) -> Any:
        """JSON has only text for a key, so a number or a bool is spelled out in it."""
        is_symbol = any(key in each.symbols for each in key_type.enums)
        if not is_symbol and (key_type.enums or key_type.classes & {int, float, bool}):
            with suppress(ValueError, TypeError):
                key = number if isinstance(number := json.loads(key), int | float) else key
        return self.from_json(key_type, key)


def _fields(convert: Convert, record: RecordType, fields: Mapping[str, Any]) -> dict[str, Any]:
    converted = {}
    try:
        for name, item in fields.items():
            converted[name] = convert(record.types.get(name, ANYTHING), item)
    except EncodeError as error:
        raise error.in_field(name) from None
    return converted


def _entries(convert: Convert, entry: ValueType, entries: Mapping[Any, Any]) -> dict[Any, Any]:
    try:
        return {key: convert(entry, item) for key, item in entries.items()}
    except EncodeError as error:
        raise error.in_entry() from None


def _items(convert: Convert, item: ValueType, items: Iterable[Any]) -> list[Any]:
    converted: list[Any] = []
    try:
        for each in items:
            converted.append(convert(item, each))
    except EncodeError as error:
        raise error.in_item(len(converted)) from None
    return converted


def _only_branch(value_type: ValueType) -> Alternative | None:
    """Null aside. None where any value can come."""
    branches = value_type.branches
    if len(branches) > 1:
        branches = tuple(each for each in branches if each != NULL)
    if len(branches) > 1:
        raise SchemaError("this format has no JSON form for a union of several types")
    return branches[0] if branches else None


def _collected(cls: type, items: list[Any]) -> Any:
    """A set would hide repeated items, so they stay in a list, which the writer refuses."""
    with suppress(TypeError):
        if cls is not list and len(collected := cls(items)) == len(items):
            return collected
    return items


def _key_to_json(key: Any) -> str:
    data = _scalar_to_json(key)
    return data if isinstance(data, str) else json.dumps(data)


def _scalar_to_json(value: Any) -> Any:
    if isinstance(value, datetime):
        return iso_text(value)
    if isinstance(value, timedelta):
        return duration_text(value)
    if isinstance(value, Duration):
        return value._asdict()
    return str(value) if isinstance(value, Symbol) else scalar_to_json(value)


def _scalar_from_json(scalar: ScalarType, data: Any) -> Any:
    if isinstance(data, str):
        if scalar.as_int:
            return _count_since_1970(scalar, timestamp_from_text(data))
        if scalar.cls is datetime and scalar.unit == "ns":
            return timestamp_from_text(data)
        if scalar.cls is timedelta:
            return duration_from_text(data)
    if scalar.cls is int and is_whole_number(data):
        return int(data)
    if type(data) is int and scalar.cls is datetime and scalar.unit and not scalar.as_int:
        _refuse_coarser_count(data, scalar.unit)
    if scalar.cls is Duration and isinstance(data, dict) and set(data) <= set(Duration._fields):
        return Duration(**data)
    return scalar_from_json(data, scalar.cls)


def _refuse_coarser_count(count: int, unit: str) -> None:
    """Seconds or milliseconds from 2001 on, taken for a finer unit, would all fall in 1970."""
    if 10**9 <= count < 365 * 86_400 * 10**9 // _NANOS_PER_UNIT[unit]:
        raise EncodeError(
            f"as a count of {unit}, the number is a time in 1970, so it may be in another unit. "
            'Write it in ISO 8601, as pandas does with date_format="iso"'
        )


def _count_since_1970(scalar: ScalarType, moment: datetime) -> int:
    is_naive = moment.utcoffset() is None
    if is_naive and not scalar.local:
        raise EncodeError("the datetime is naive; give it a time zone")
    if scalar.local and not is_naive:
        raise EncodeError("the datetime has a time zone, and a local timestamp has none")
    since = moment - (_EPOCH if is_naive else _EPOCH.replace(tzinfo=UTC))
    nanos = nanos_in(since) + getattr(moment, "nanosecond", 0)
    return nanos // _NANOS_PER_UNIT[scalar.unit]
