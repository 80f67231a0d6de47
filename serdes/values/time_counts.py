"""Converts between a time and the plain integer that counts it, as Kafka Connect's types do."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from wiretag.serdes.errors import EncodeError
from wiretag.serdes.values.json_scalars import check_not_missing
from wiretag.serdes.values.times import nanos_in, span_of, with_nanosecond
from wiretag.serdes.values.value_type import ScalarType

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NANOS = {None: 86_400 * 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def from_count(count: int, kind: ScalarType, *, local: bool = False) -> Any:
    """None if the class cannot hold it. With `local`, a timestamp is naive."""
    nanos = count * _NANOS[kind.unit]
    try:
        if kind.stands_for is timedelta:
            return span_of(nanos)
        moment = _EPOCH + timedelta(microseconds=nanos // 1000)
    except OverflowError:
        return None
    if kind.stands_for is time:
        return moment.time() if moment.date() == _EPOCH.date() and nanos % 1000 == 0 else None
    if kind.stands_for is date:
        return moment.date()
    return with_nanosecond(moment.replace(tzinfo=None) if local else moment, nanos % 1000)


def to_count(value: Any, kind: ScalarType) -> int:
    """It is floored to the unit, as Avro's own times are."""
    check_not_missing(value)
    if isinstance(value, timedelta):
        return nanos_in(value) // _NANOS[kind.unit]
    if isinstance(value, time):
        if value.tzinfo is not None:
            raise EncodeError("expected a naive time, got an aware time")
        value = datetime.combine(_EPOCH, value)
    elif not isinstance(value, datetime):
        value = datetime.combine(value, time())
    moment = datetime.combine(value, value.time(), UTC)
    since = moment - _EPOCH - (value.utcoffset() or timedelta())
    nanos: int = nanos_in(since) + getattr(value, "nanosecond", 0)
    return nanos // _NANOS[kind.unit]


def is_instance_of(value: object, cls: type) -> bool:
    """A datetime is no date."""
    return isinstance(value, cls) and (cls is not date or not isinstance(value, datetime))
