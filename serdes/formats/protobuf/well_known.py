"""The well-known messages that a dict holds as plain Python values."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.values.json_scalars import check_not_missing
from wiretag.serdes.values.numpy_scalars import python_scalar
from wiretag.serdes.values.times import nanos_in, span_of, with_nanosecond

MessageDict = dict[str, Any]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NANOS = 10**9
_TIMESTAMP_SECONDS = range(-62_135_596_800, 253_402_300_800)
_LONGEST_SECONDS = 315_576_000_000


class Form(NamedTuple):
    """Converts between a well-known message's fields and the Python value that stands for it."""

    from_fields: Callable[[MessageDict], Any]
    to_fields: Callable[[Any], MessageDict]


def _timestamp(fields: MessageDict) -> datetime:
    seconds, nanos = fields["seconds"], fields["nanos"]
    if seconds not in _TIMESTAMP_SECONDS or not 0 <= nanos < _NANOS:
        raise DecodeError("it is outside the range of a Timestamp")
    return with_nanosecond(_EPOCH + timedelta(0, seconds, nanos // 1000), nanos % 1000)


def _timestamp_fields(value: Any) -> MessageDict:
    if type(value) is not datetime:
        value = python_scalar(value)
    if type(value) is int:
        seconds, nanos = value, 0
    elif not isinstance(value, datetime):
        raise EncodeError(f"expected a datetime, got {type(value).__name__}")
    else:
        check_not_missing(value)
        if value.utcoffset() is None:
            raise EncodeError("the datetime is naive; give it a time zone")
        since = value - _EPOCH
        seconds = since.days * 86_400 + since.seconds
        nanos = since.microseconds * 1000 + getattr(value, "nanosecond", 0)
    if seconds not in _TIMESTAMP_SECONDS:
        raise EncodeError("it is outside the range of a Timestamp, the years 1 to 9999")
    return {"seconds": seconds, "nanos": nanos}


def _duration(fields: MessageDict) -> timedelta:
    seconds, nanos = fields["seconds"], fields["nanos"]
    if abs(seconds) > _LONGEST_SECONDS or abs(nanos) >= _NANOS or seconds * nanos < 0:
        raise DecodeError("it is outside the range of a Duration")
    return span_of(seconds * _NANOS + nanos)


def _duration_fields(value: Any) -> MessageDict:
    if type(value) is not timedelta:
        value = python_scalar(value)
    if not isinstance(value, timedelta):
        raise EncodeError(f"expected a timedelta, got {type(value).__name__}")
    seconds, nanos = divmod(abs(total := nanos_in(value)), _NANOS)
    if seconds > _LONGEST_SECONDS:
        raise EncodeError("it is outside the range of a Duration, 10,000 years")
    sign = -1 if total < 0 else 1
    return {"seconds": sign * seconds, "nanos": sign * nanos}


TIMESTAMP = Form(_timestamp, _timestamp_fields)
DURATION = Form(_duration, _duration_fields)
WRAPPER = Form(lambda fields: fields["value"], lambda value: {"value": value})

_WRAPPED = "Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes"
FORMS = {
    "google.protobuf.Timestamp": TIMESTAMP,
    "google.protobuf.Duration": DURATION,
    **{f"google.protobuf.{name}Value": WRAPPER for name in _WRAPPED},
}
