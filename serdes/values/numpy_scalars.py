"""Converts numpy's scalars, its times included, to Python's. It never imports numpy."""

import sys
from datetime import date, datetime, timedelta
from typing import Any

from wiretag.serdes.codec.numpy_numbers import numpy_kind, python_number
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.values.json_scalars import check_not_missing
from wiretag.serdes.values.times import span_of, with_nanosecond

_EPOCH = datetime(1970, 1, 1)
_ATTOS_PER_NANO = 10**9
_ATTOS = {
    **{unit: 1000**power for power, unit in enumerate(["as", "fs", "ps", "ns", "us", "ms", "s"])},
    **{unit: n * 10**18 for unit, n in {"m": 60, "h": 3600, "D": 86_400, "W": 604_800}.items()},
}


def python_scalar(value: Any) -> Any:
    """Any other value is returned as it is."""
    if numpy_kind(value) not in ("M", "m"):
        return python_number(value)
    check_not_missing(value)
    return _time(value, *sys.modules["numpy"].datetime_data(value.dtype))


def _time(value: Any, unit: str, step: int) -> date | timedelta:
    """`item` gives a bare count for nanoseconds, and for what Python's classes cannot hold."""
    is_duration = value.dtype.kind == "m"
    if not is_duration and isinstance(moment := value.item(), date):
        return moment
    if is_duration and unit not in _ATTOS:
        raise EncodeError("the timedelta64's unit has no fixed length; convert it to days or less")
    if unit in _ATTOS:
        nanos, finer = divmod(int(value.astype("int64")) * step * _ATTOS[unit], _ATTOS_PER_NANO)
        if finer:
            raise EncodeError("the time is finer than a nanosecond")
        try:
            if is_duration:
                return span_of(nanos)
            return with_nanosecond(_EPOCH + timedelta(microseconds=nanos // 1000), nanos % 1000)
        except OverflowError:
            pass
    raise EncodeError(f"the {type(value).__name__} is outside the range of Python's own class")
