"""The well-known messages that a dict holds as plain Python values."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.values.json_scalars import check_not_missing, scalar_from_json

Fields = dict[str, Any]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NANOS = 10**9
_MICROSECOND = timedelta(microseconds=1)
_TIMESTAMP_SECONDS = range(-62_135_596_800, 253_402_300_800)
_LONGEST_SECONDS = 315_576_000_000


class Form(NamedTuple):
    from_fields: Callable[[Fields], Any]
    to_fields: Callable[[Any], Fields]
    from_text: Callable[[str], Any] | None = None
    """Reads its JSON form. A wrapper has that of its one field."""


class _Precise:
    """Has up to 999 nanoseconds more than Python's own type can. Arithmetic leaves them behind."""

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return *super().__reduce_ex__(protocol)[:2], vars(self)


# The attributes are named as in pandas, whose values are so written in full too.
class PreciseDatetime(_Precise, datetime):
    nanosecond = 0


class PreciseTimedelta(_Precise, timedelta):
    nanoseconds = 0


def timestamp_text(moment: datetime) -> str:
    if nanosecond := getattr(moment, "nanosecond", 0):
        text = datetime.isoformat(moment, timespec="microseconds")
        return f"{text[:26]}{nanosecond:03}{text[26:]}"
    return moment.isoformat()


def duration_text(span: timedelta) -> str:
    seconds, nanos = divmod(abs(total := _nanos_in(span)), _NANOS)
    return f"{'-' * (total < 0)}{seconds}.{nanos:09}".rstrip("0").rstrip(".") + "s"


def _timestamp(fields: Fields) -> datetime:
    seconds, nanos = fields["seconds"], fields["nanos"]
    if seconds not in _TIMESTAMP_SECONDS or not 0 <= nanos < _NANOS:
        raise DecodeError("it is outside the range of a Timestamp")
    return _with_nanosecond(_EPOCH + timedelta(0, seconds, nanos // 1000), nanos % 1000)


def _with_nanosecond(moment: datetime, nanosecond: int) -> datetime:
    if nanosecond:
        moment = PreciseDatetime.combine(moment.date(), moment.timetz())
        moment.nanosecond = nanosecond
    return moment


def _timestamp_fields(value: Any) -> Fields:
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


def _timestamp_from_text(text: str) -> datetime:
    finer = re.search(r"\.[0-9]{6}([0-9]{1,3})", text)
    nanosecond = int(finer[1].ljust(3, "0")) if finer else 0
    return _with_nanosecond(scalar_from_json(text, datetime), nanosecond)


def _duration(fields: Fields) -> timedelta:
    seconds, nanos = fields["seconds"], fields["nanos"]
    if abs(seconds) > _LONGEST_SECONDS or abs(nanos) >= _NANOS or seconds * nanos < 0:
        raise DecodeError("it is outside the range of a Duration")
    return _span_of(seconds * _NANOS + nanos)


def _span_of(nanos: int) -> timedelta:
    if nanos % 1000 == 0:
        return timedelta(microseconds=nanos // 1000)
    span = PreciseTimedelta(microseconds=nanos // 1000)
    span.nanoseconds = nanos % 1000
    return span


def _nanos_in(span: timedelta) -> int:
    return span // _MICROSECOND * 1000 + getattr(span, "nanoseconds", 0)


def _duration_fields(value: Any) -> Fields:
    if not isinstance(value, timedelta):
        raise EncodeError(f"expected a timedelta, got {type(value).__name__}")
    seconds, nanos = divmod(abs(total := _nanos_in(value)), _NANOS)
    if seconds > _LONGEST_SECONDS:
        raise EncodeError("it is outside the range of a Duration, 10,000 years")
    sign = -1 if total < 0 else 1
    return {"seconds": sign * seconds, "nanos": sign * nanos}


def _duration_from_text(text: str) -> timedelta:
    if not re.fullmatch(r"-?[0-9]{1,12}(\.[0-9]{1,9})?s", text):
        raise EncodeError('the text is not a duration, such as "1.5s"')
    return _span_of(int(Decimal(f"{text[:-1]}e9")))


TIMESTAMP = Form(_timestamp, _timestamp_fields, _timestamp_from_text)
DURATION = Form(_duration, _duration_fields, _duration_from_text)
WRAPPER = Form(lambda fields: fields["value"], lambda value: {"value": value})

_WRAPPED = "Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes"
FORMS = {
    "google.protobuf.Timestamp": TIMESTAMP,
    "google.protobuf.Duration": DURATION,
    **{f"google.protobuf.{name}Value": WRAPPER for name in _WRAPPED},
}
