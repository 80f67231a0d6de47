"""How XML spells numbers, booleans, bytes and times. Parsers raise `ValueError` for other text."""

import math
import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta, tzinfo as TimeZone
from decimal import Decimal
from typing import Any

from wiretag.serdes.errors import ValueFault
from wiretag.serdes.formats.by_name.writing import check_digits
from wiretag.serdes.values.json_scalars import iso_text
from wiretag.serdes.values.times import with_nanosecond

_DIGITS = r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)"
_ZONE = r"(Z|[+-](?:(?:0[0-9]|1[0-3]):[0-5][0-9]|14:00))?"
_DAY = r"([0-9]{4}-[0-9]{2}-[0-9]{2})"
_CLOCK = r"([0-9]{2}:[0-9]{2}:[0-9]{2})(?:\.([0-9]++))?"

_INTEGER = re.compile(r"[+-]?[0-9]+")
_DECIMAL = re.compile(_DIGITS)
_DOUBLE = re.compile(rf"{_DIGITS}(?:[eE][+-]?[0-9]++)?")
_DATE, _TIME = re.compile(_DAY + _ZONE), re.compile(_CLOCK + _ZONE)
_DATE_TIME = re.compile(f"{_DAY}T{_CLOCK}{_ZONE}")
_HEX = re.compile(r"[0-9a-fA-F]*")
_SPACES = re.compile(r"[ \t\r\n]+")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_NOT_FINITE = {"INF": math.inf, "+INF": math.inf, "-INF": -math.inf, "NaN": math.nan}
_AS_SPACES = str.maketrans("\t\r\n", "   ")


class ZonedDate(date):
    """A date that was written with a time zone, which it keeps so that it is written again."""

    tzinfo: TimeZone | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return *super().__reduce__()[:2], vars(self)


def replaced(text: str) -> str:
    return text.translate(_AS_SPACES)


def collapsed(text: str) -> str:
    return _SPACES.sub(" ", text).strip(" ")


def _parts(pattern: re.Pattern[str], text: str) -> re.Match[str]:
    if (found := pattern.fullmatch(text)) is None:
        raise ValueError
    return found


def boolean(text: str) -> bool:
    if text not in _BOOLEANS:
        raise ValueError
    return _BOOLEANS[text]


def integer(text: str) -> int:
    if len(text) < 20 and text.isascii() and text.isdecimal():
        return int(text)
    check_digits(len(text) - 1)
    return int(_parts(_INTEGER, text)[0])


def decimal(text: str) -> Decimal:
    check_digits(len(text) - 2)
    return Decimal(_parts(_DECIMAL, text)[0])


def double(text: str) -> float:
    if text in _NOT_FINITE:
        return _NOT_FINITE[text]
    if math.isinf(number := float(_parts(_DOUBLE, text)[0])):
        raise ValueFault("the number is past a float's range")
    return number


def hexadecimal(text: str) -> bytes:
    return bytes.fromhex(_parts(_HEX, text)[0])


def base64(text: str) -> bytes:
    return b64decode(_SPACES.sub("", text), validate=True)


def day(text: str) -> date:
    plain, zone = _parts(_DATE, text).groups()
    if zone is None:
        return date.fromisoformat(plain)
    zoned = ZonedDate.fromisoformat(plain)
    zoned.tzinfo = time.fromisoformat(f"00:00{zone}").tzinfo
    return zoned


def clock(text: str) -> time:
    whole, fraction, zone = _parts(_TIME, text).groups("")
    return time.fromisoformat(_clock(whole, fraction, 6) + zone)


def moment(text: str) -> datetime:
    plain, whole, fraction, zone = _parts(_DATE_TIME, text).groups("")
    if len(fraction) <= 6 and whole < "24":
        return datetime.fromisoformat(text)
    found = datetime.fromisoformat(f"{plain}T{_clock(whole, fraction, 9)}{zone}")
    if whole.startswith("24"):
        return found + timedelta(days=1)
    return with_nanosecond(found, int(fraction[6:9].ljust(3, "0")))


def _clock(whole: str, fraction: str, most: int) -> str:
    if fraction[most:].strip("0"):
        raise ValueFault(f"the time has more than {most} digits after the point")
    if whole == "24:00:00" and not fraction.strip("0"):
        return "00:00:00"
    return f"{whole}.{fraction[:6] or 0}"


def show_boolean(value: bool) -> str:
    return "true" if value else "false"


def show_decimal(value: Decimal) -> str:
    return f"{value:f}"


def show_double(value: float) -> str:
    text = float.__repr__(value)
    return {"inf": "INF", "-inf": "-INF", "nan": "NaN"}.get(text, text)


def show_hexadecimal(value: bytes) -> str:
    return value.hex().upper()


def show_base64(value: bytes) -> str:
    return b64encode(value).decode()


def show_day(value: date) -> str:
    zone = value.tzinfo if isinstance(value, ZonedDate) else None
    return value.isoformat() + (show_time(time(tzinfo=zone))[8:] if zone else "")


def show_time(value: time | datetime) -> str:
    offset = value.utcoffset()
    if offset is None and value.tzinfo is not None:
        raise ValueFault("its time zone has no offset without a date")
    if offset and (offset.seconds % 60 or offset.microseconds or abs(offset) > timedelta(hours=14)):
        if isinstance(value, time):
            raise ValueFault("XML has only offsets of whole minutes, up to 14 hours")
        return show_time(with_nanosecond(value.astimezone(UTC), getattr(value, "nanosecond", 0)))
    return iso_text(value).replace("+00:00", "Z")


def respellings(value: object, text: str) -> Iterator[str]:
    """`text`, and then other spellings of the same value, one of which a pattern may ask for."""
    yield text
    if isinstance(value, bool):
        yield str(int(value))
    elif isinstance(value, bytes) and text == show_hexadecimal(value):
        yield text.lower()
    elif isinstance(value, int | Decimal | float) and _DECIMAL.fullmatch(text):
        whole, _, fraction = text.partition(".")
        fraction = fraction.rstrip("0")
        sizes = [0] if isinstance(value, int) else range(len(fraction), len(fraction) + 10)
        for plain in (f"{whole}.{fraction.ljust(size, '0')}".rstrip(".") for size in sizes):
            yield from (plain.zfill(len(plain) + zeros) for zeros in range(20))
            yield plain if plain.startswith("-") else f"+{plain}"
    elif isinstance(value, datetime | time) and (found := re.search(_CLOCK, text)):
        fraction, zone = (found[2] or "").rstrip("0"), text[found.end() :]
        for size in range(len(fraction), 10):
            plain = f"{text[: found.end(1)]}.{fraction.ljust(size, '0')}".rstrip(".")
            yield from (plain + zone, plain + zone.replace("Z", "+00:00"))
