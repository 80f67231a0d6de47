"""Times and durations that Python's own classes cannot hold, and their text in the JSON form."""

import re
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from wiretag.serdes.errors import EncodeError
from wiretag.serdes.values.json_scalars import scalar_from_json

_NANOS = 10**9
_MICROSECOND = timedelta(microseconds=1)


class Duration(NamedTuple):
    """The value of Avro's `duration`. A timedelta cannot hold months."""

    months: int = 0
    days: int = 0
    milliseconds: int = 0


class _Precise:
    """Has up to 999 nanoseconds more than Python's own type can. Arithmetic leaves them behind."""

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return *super().__reduce_ex__(protocol)[:2], vars(self)


# The attributes are named as in pandas, whose values are so written in full too.
class PreciseDatetime(_Precise, datetime):
    """A datetime with nanoseconds."""

    nanosecond = 0


class PreciseTimedelta(_Precise, timedelta):
    """A timedelta with nanoseconds."""

    nanoseconds = 0


def duration_text(span: timedelta) -> str:
    seconds, nanos = divmod(abs(total := nanos_in(span)), _NANOS)
    return f"{'-' * (total < 0)}{seconds}.{nanos:09}".rstrip("0").rstrip(".") + "s"


def with_nanosecond(moment: datetime, nanosecond: int) -> datetime:
    if nanosecond:
        moment = PreciseDatetime.combine(moment.date(), moment.timetz())
        moment.nanosecond = nanosecond
    return moment


def timestamp_from_text(text: str) -> datetime:
    finer = re.search(r"[.,][0-9]{6}([0-9]{1,3})", text)
    nanosecond = int(finer[1].ljust(3, "0")) if finer else 0
    return with_nanosecond(scalar_from_json(text, datetime), nanosecond)


def span_of(nanos: int) -> timedelta:
    if nanos % 1000 == 0:
        return timedelta(microseconds=nanos // 1000)
    span = PreciseTimedelta(microseconds=nanos // 1000)
    span.nanoseconds = nanos % 1000
    return span


def nanos_in(span: timedelta) -> int:
    return span // _MICROSECOND * 1000 + getattr(span, "nanoseconds", 0)


def duration_from_text(text: str) -> timedelta:
    if not re.fullmatch(r"-?[0-9]{1,12}(\.[0-9]{1,9})?s", text):
        raise EncodeError('the text is not a duration, such as "1.5s"')
    return span_of(int(Decimal(f"{text[:-1]}e9")))
