"""The Octet Encoding Rules (X.696). Only a constraint with no `...` changes an encoding."""

from functools import partial

from wiretag.serdes.errors import SchemaError, ValueFault
from wiretag.serdes.formats.asn1 import contents
from wiretag.serdes.formats.asn1.bits import Input, Output
from wiretag.serdes.formats.asn1.contents import BUILTINS, base128, from_base128
from wiretag.serdes.formats.asn1.layout import Tag, check_distinct, contents_of, symbol_of, trimmed
from wiretag.serdes.formats.asn1.packed import Codec, Counted, PackedRules, converted
from wiretag.serdes.formats.by_name.bounds import tightest
from wiretag.serdes.formats.by_name.model import Enumeration, Items, Record, Type

_CHARACTER_BYTES = {"BMPString": 2, "UniversalString": 4}


def _write_octets(out: Output, data: bytes) -> None:
    if len(data) > 127:
        length = contents.unsigned(len(data))
        out.put_bytes(bytes([0x80 | len(length)]) + length)
    else:
        out.put(len(data), 8)
    out.put_bytes(data)


def _read_octets(source: Input) -> bytes:
    if (size := source.take(8)) > 127:
        size = contents.from_unsigned(source.take_bytes(size & 0x7F))
    return source.take_bytes(size)


_OCTETS = Codec(_write_octets, _read_octets)
_UNSIGNED = converted(_OCTETS, contents.unsigned, contents.from_unsigned)
_SIGNED = converted(_OCTETS, contents.signed, lambda it: contents.from_unsigned(it, signed=True))
_BITS = converted(
    _OCTETS, *(contents.guarded(f, "BIT STRING") for f in BUILTINS["BIT STRING"][2:4])
)


def _fixed(size: int) -> Codec:
    def write(out: Output, data: bytes) -> None:
        if len(data) != size:
            raise ValueFault("it breaks a constraint that its encoding relies on")
        out.put_bytes(data)

    return Codec(write, lambda source: source.take_bytes(size))


def _integer_form(kind: Type) -> tuple[bool, int | None]:
    """Whether it has a sign, and its number of bytes if that is fixed."""
    low, high = (tightest(kind.bounds, each, (None,))[0] for each in ("least", "most"))
    for listed in (each.limit for each in kind.bounds if each.kind == "listed"):
        low, high = (min(listed), max(listed)) if low is None else (max(low, min(listed)), high)
        high = max(listed) if high is None else min(high, max(listed))
    is_signed = low is None or low < 0
    if low is None or high is None:
        return is_signed, None
    bits = max(high, ~low).bit_length() + 1 if is_signed else high.bit_length()
    return is_signed, next((size for size in (1, 2, 4, 8) if bits <= 8 * size), None)


def _fixed_size(kind: Type) -> int | None:
    name = kind.wire.builtin
    is_regular = name in ("OCTET STRING", "BIT STRING") or (
        name in BUILTINS and BUILTINS[name].alphabet
    )
    size: int = tightest(kind.bounds, "shortest", 0)
    return size if is_regular and size == tightest(kind.bounds, "longest") else None


def _tag(tag: Tag) -> bytes:
    first, number = tag[0] << 6, tag[1]
    return bytes([first | number]) if number < 63 else bytes([first | 63]) + base128(number)


def _read_tag(source: Input) -> Tag:
    first, rest = source.take(8), b""
    while first & 63 == 63 and len(rest) < 5 and (not rest or rest[-1] > 127):
        rest += source.take_bytes(1)
    return first >> 6, from_base128(rest) if rest else first & 63


class Oer(PackedRules):
    """Every field takes whole bytes."""

    name, alignment, if_empty, octets, bitmap = "OER", 8, b"", _OCTETS, _BITS

    def scalar(self, kind: Type) -> Codec | None:
        name, size = kind.wire.builtin, _fixed_size(kind)
        match name:
            case "BOOLEAN":
                return Codec(lambda out, it: out.put(255 * it, 8), lambda it: it.take(8) != 0)
            case "NULL":
                return Codec(lambda out, value: None, lambda source: True)
            case "INTEGER":
                signed, size = _integer_form(kind)
                if size is None:
                    return _SIGNED if signed else _UNSIGNED
                return Codec(
                    lambda out, number: out.put(number % (1 << 8 * size), 8 * size),
                    lambda source: int.from_bytes(source.take_bytes(size), signed=signed),
                )
            case "BIT STRING":
                if size is None:
                    return converted(_BITS, trim := partial(trimmed, kind), trim)
                unpack = partial(contents.unpacked_bits, count=size)
                return converted(_fixed((size + 7) // 8), contents.packed_bits, unpack)
        if size is None:
            return None
        return converted(_fixed(size * _CHARACTER_BYTES.get(name, 1)), *contents_of(kind))

    def enumeration(self, kind: Enumeration) -> Codec:
        def write(out: Output, symbol: str) -> None:
            if 0 <= (number := kind.symbols[symbol]) < 128:
                out.put(number, 8)
            else:
                data = contents.signed(number)
                out.put_bytes(bytes([0x80 | len(data)]) + data)

        def read(source: Input) -> str:
            if (number := source.take(8)) > 127:
                number = contents.from_unsigned(source.take_bytes(number & 0x7F), signed=True)
            return symbol_of(kind, number)

        return Codec(write, read)

    def count(self, kind: Items) -> Counted:
        def write(out: Output, count: int) -> list[int]:
            _UNSIGNED.write(out, count)
            return [count]

        return Counted(write, lambda source: [_UNSIGNED.read(source)])

    def member_name(self, kind: Record) -> Codec:
        check_distinct(kind, list(kind.fields.values()))
        for each in kind.fields.values():
            if not each.wire.tags:
                raise SchemaError(
                    f"in {kind.name}, {each.name} has no tag, and a CHOICE directly inside a "
                    "CHOICE is not supported in OER"
                )
        names = {each.wire.tags[0]: name for name, each in kind.fields.items()}
        tags = {name: _tag(tag) for tag, name in names.items()}

        def read(source: Input) -> str:
            if (name := names.get(_read_tag(source))) is None:
                raise ValueFault(f"it is not an alternative of {kind.name}")
            return str(name)

        return Codec(lambda out, name: out.put_bytes(tags[name]), read)

    def form(self, kind: Type) -> object:
        return _integer_form(kind) if kind.wire.builtin == "INTEGER" else _fixed_size(kind)
