"""The built-in scalars, and their contents in DER, which the other encodings use for some too.

Each function raises `ValueFault`, `ValueError` or `OverflowError` for what it cannot convert.
"""

import math
import re
import string
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple

from wiretag.serdes.errors import ValueFault
from wiretag.serdes.formats.by_name.bounds import Bound, made_of, one_of, passing
from wiretag.serdes.formats.by_name.writing import check_digits
from wiretag.serdes.values.times import with_nanosecond
from wiretag.serdes.values.value_type import ScalarType

_SPECIAL_REALS = {b"": 0.0, b"\x40": math.inf, b"\x41": -math.inf, b"\x42": math.nan, b"\x43": -0.0}
_DECIMAL_REAL = re.compile(rb" *[+-]?(?:\d++[.,]?\d*+|[.,]\d++)(?:[eE][+-]?\d++)?")
_OID = re.compile(r"(?:[01]\.[1-3]?[0-9]|2\.(?:0|[1-9][0-9]{0,99}))(?:\.(?:0|[1-9][0-9]{0,99}))*+")
_ARC = re.compile(rb"(?:[\x81-\xff][\x80-\xff]{0,46})?[\x00-\x7f]")
_INEXACT = "a float cannot hold this REAL exactly"
_TIME = re.compile(
    r"(\d{8})(\d{4}|\d{6}(?=[.,Z+-]))(?:(?<=\d{14})[.,](\d{1,9}))?(Z|[+-]\d\d(?:\d\d)?)", re.A
)


class Builtin(NamedTuple):
    """A scalar type of the language."""

    tag: int
    value: ScalarType
    encode: Callable[[Any], bytes]
    decode: Callable[[bytes], Any]
    bounds: tuple[Bound, ...] = ()
    alphabet: range | tuple[int, ...] | None = None
    """The codes of its characters, if each takes the same number of bytes."""


def signed(number: int) -> bytes:
    return number.to_bytes((number + (number < 0)).bit_length() // 8 + 1, signed=True)


def unsigned(number: int) -> bytes:
    return number.to_bytes((number.bit_length() + 7) // 8 or 1)


def from_signed(data: bytes) -> int:
    number = from_unsigned(data, signed=True)
    if len(data) > 1 and (data[0], data[1] >> 7) in ((0, 0), (255, 1)):
        raise ValueFault("an integer is overlong")
    return number


def from_unsigned(data: bytes, *, signed: bool = False) -> int:
    if not 0 < len(data) <= 8:
        check_digits(len(data) * 12 // 5 - 3)
        if not data:
            raise ValueFault("an integer has no bytes")
    return int.from_bytes(data, signed=signed)


def base128(number: int) -> bytes:
    sevens = range(max(number.bit_length() - 1, 0) // 7 * 7, -1, -7)
    return bytes(number >> shift & 0x7F | bool(shift) << 7 for shift in sevens)


def from_base128(data: bytes) -> int:
    return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(reversed(data)))


def packed_bits(bits: str) -> bytes:
    return (int(bits or "0", 2) << -len(bits) % 8).to_bytes((len(bits) + 7) // 8)


def unpacked_bits(data: bytes, count: int) -> str:
    return f"{int.from_bytes(data):0{8 * len(data)}b}"[:count]


def _from_bit_string(data: bytes) -> str:
    if not data or data[0] > (7 if len(data) > 1 else 0):
        raise ValueError
    return unpacked_bits(data[1:], 8 * len(data) - 8 - data[0])


def _from_table(table: dict[bytes, bool], data: bytes) -> bool:
    if data not in table:
        raise ValueError
    return table[data]


def _real(number: float) -> bytes:
    if not number or not math.isfinite(number):
        return next(data for data, each in _SPECIAL_REALS.items() if str(each) == str(number))
    numerator, denominator = abs(number).as_integer_ratio()
    zeros = (numerator & -numerator).bit_length() - 1
    exponent = signed(zeros + 1 - denominator.bit_length())
    first = 0x80 | (number < 0) << 6 | len(exponent) - 1
    return bytes([first]) + exponent + unsigned(numerator >> zeros)


def _from_real(data: bytes) -> float:
    if data in _SPECIAL_REALS:
        return _SPECIAL_REALS[data]
    first, start = data[0], 1 + (data[0] & 3 == 3)
    if first in (1, 2, 3) and _DECIMAL_REAL.fullmatch(data, 1):
        return _from_decimal_real(data[1:].replace(b",", b".").decode())
    if first < 0x80 or first >> 4 & 3 == 3 or len(data) < 3:
        raise ValueError
    end = start + (data[1] if start == 2 else (first & 3) + 1)
    exponent = from_unsigned(data[start:end], signed=True) * (1, 3, 4)[first >> 4 & 3]
    mantissa, exponent = from_unsigned(data[end:]), exponent + (first >> 2 & 3)
    number = math.ldexp(mantissa, exponent)
    if math.ldexp(number, -exponent) != mantissa:
        raise ValueFault(_INEXACT)
    return -number if first & 0x40 else number


def _from_decimal_real(text: str) -> float:
    """The float must print as these digits. Other libraries print more of them than Python."""
    number, digits = float(text), _significant(text)
    spellings = repr(number), f"{number:.{min(max(len(digits) - 1, 0), 800)}e}"
    if digits not in map(_significant, spellings):
        raise ValueFault(_INEXACT)
    return number


def _significant(text: str) -> str:
    return text.lower().partition("e")[0].replace(".", "").lstrip(" +-").strip("0")


def _oid(text: str) -> bytes:
    if not _OID.fullmatch(text):
        raise ValueError
    first, second, *rest = map(int, text.split("."))
    return b"".join(map(base128, [40 * first + second, *rest]))


def _from_oid(data: bytes) -> str:
    check_digits(len(data) // 4)
    if not data or b"".join(arcs := _ARC.findall(data)) != data:
        raise ValueError
    both, *rest = map(from_base128, arcs)
    return ".".join(map(str, [first := min(both // 40, 2), both - 40 * first, *rest]))


def _generalized_time(moment: datetime) -> bytes:
    if moment.utcoffset() is None:
        raise ValueFault("the datetime is naive; give it a time zone")
    utc, nanosecond = moment.astimezone(UTC), getattr(moment, "nanosecond", 0)
    fraction = f".{utc.microsecond:06}{nanosecond:03}".rstrip("0").rstrip(".")
    return f"{utc.year:04}{utc:%m%d%H%M%S}{fraction}Z".encode()


def _from_generalized_time(data: bytes) -> datetime:
    if (found := _TIME.fullmatch(data.decode("ascii"))) is None:
        raise ValueFault("it is not a time with minutes and a zone, to at most a nanosecond")
    day, clock, fraction, zone = found.groups("0")
    moment = datetime.fromisoformat(f"{day}T{clock:0<6}.{fraction[:6]}{zone}").astimezone(UTC)
    return with_nanosecond(moment, int(fraction[6:].ljust(3, "0")))


def _utc_time(moment: datetime) -> bytes:
    if not b"1950" <= (text := _generalized_time(moment)) < b"2050":
        raise ValueFault("a UTCTime is from 1950 to 2049")
    return text[2:14] + b"Z"


def _from_utc_time(data: bytes) -> datetime:
    return _from_generalized_time((b"19" if data >= b"50" else b"20") + data)


def _text(tag: int, name: str, letters: str, *, is_fixed: bool = True) -> Builtin:
    codes = tuple(sorted(map(ord, letters))) if is_fixed else None
    return _coded(tag, "ascii", (made_of(letters, name),), codes)


def _coded(tag: int, encoding: str, bounds: tuple[Bound, ...], codes: Any) -> Builtin:
    encode, decode = methodcaller("encode", encoding), methodcaller("decode", encoding)
    return Builtin(tag, ScalarType(str), encode, decode, bounds, codes)


_ASCII = "".join(map(chr, range(128)))
_PRINTABLE = string.ascii_letters + string.digits + " '()+,-./:=?"
_IN_THE_BMP = passing(
    "have no character past U+FFFF", lambda text: max(text, default="") <= "\uffff"
)
_IS_OID = passing(
    "be an OID, such as 2.5.4.3", _OID.fullmatch, lambda r: f"2.5.4.{r.randrange(99)}"
)
# Beyond ASCII, these switch between character sets in ways that no two libraries agree on.
_ISO_2022 = {"TeletexString": 20, "T61String": 20, "VideotexString": 21, "GraphicString": 25}
_ISO_2022 |= {"GeneralString": 27, "ObjectDescriptor": 7}

BUILTINS = {
    "BOOLEAN": Builtin(
        1,
        ScalarType(bool),
        lambda value: b"\xff" if value else b"\x00",
        partial(_from_table, {b"\x00": False, b"\xff": True}),
    ),
    "INTEGER": Builtin(2, ScalarType(int), signed, from_signed),
    "BIT STRING": Builtin(
        3,
        ScalarType(str),
        lambda bits: bytes([-len(bits) % 8]) + packed_bits(bits),
        _from_bit_string,
        (made_of("01", "bits, 0 and 1"),),
    ),
    "OCTET STRING": Builtin(4, ScalarType(bytes), bytes, bytes),
    "NULL": Builtin(
        5, ScalarType(bool), lambda value: b"", partial(_from_table, {b"": True}), (one_of([True]),)
    ),
    "OBJECT IDENTIFIER": Builtin(6, ScalarType(str), _oid, _from_oid, (_IS_OID,)),
    "REAL": Builtin(9, ScalarType(float, bits=64), _real, _from_real),
    "UTF8String": _coded(12, "utf-8", (), None),
    "NumericString": _text(18, "NumericString", " " + string.digits),
    "PrintableString": _text(19, "PrintableString", _PRINTABLE),
    "IA5String": _text(22, "IA5String", _ASCII),
    "UTCTime": Builtin(23, ScalarType(datetime), _utc_time, _from_utc_time),
    "GeneralizedTime": Builtin(
        24, ScalarType(datetime, unit="ns"), _generalized_time, _from_generalized_time
    ),
    **dict.fromkeys(["VisibleString", "ISO646String"], _text(26, "VisibleString", _ASCII[32:127])),
    "UniversalString": _coded(28, "utf-32-be", (), range(2**32)),
    "BMPString": _coded(30, "utf-16-be", (_IN_THE_BMP,), range(2**16)),
    **{name: _text(tag, "ASCII", _ASCII, is_fixed=False) for name, tag in _ISO_2022.items()},
}


def guarded(convert: Callable[[Any], Any], name: str) -> Callable[[Any], Any]:
    def call(given: Any) -> Any:
        try:
            return convert(given)
        except (ValueError, OverflowError):
            pass  # Its text may quote the payload.
        raise ValueFault(f"it is not a valid {name}")

    return call
