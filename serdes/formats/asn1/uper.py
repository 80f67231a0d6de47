"""The unaligned Packed Encoding Rules (X.691)."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from wiretag.serdes.errors import ValueFault
from wiretag.serdes.formats.asn1 import contents
from wiretag.serdes.formats.asn1.bits import Input, Output
from wiretag.serdes.formats.asn1.constraints import letters_in
from wiretag.serdes.formats.asn1.contents import BUILTINS, guarded
from wiretag.serdes.formats.asn1.layout import contents_of, root_and_additions, trimmed
from wiretag.serdes.formats.asn1.packed import Codec, Counted, PackedRules, converted
from wiretag.serdes.formats.by_name.model import Enumeration, Field, Items, Record, Type

C = TypeVar("C", Codec, Counted)

_FRAGMENT = 2**14
_MOST_CONSTRAINED_LENGTH = 2**16 - 1


def _write_length(out: Output, count: int) -> Iterator[int]:
    while count >= _FRAGMENT:
        out.put(0xC0 | (fragments := min(count // _FRAGMENT, 4)), 8)
        yield fragments * _FRAGMENT
        count -= fragments * _FRAGMENT
    out.put(*((count, 8) if count < 128 else (0x8000 | count, 16)))
    yield count


def _read_length(source: Input) -> Iterator[int]:
    while (first := source.take(8)) >= 0xC0:
        if not 0xC1 <= first <= 0xC4:
            raise ValueFault("a length is not valid")
        yield (first & 7) * _FRAGMENT
    yield first if first < 128 else (first & 0x3F) << 8 | source.take(8)


_LENGTH = Counted(_write_length, _read_length)


def _whole_number(low: int, high: int) -> Codec:
    width = (high - low).bit_length()
    return Codec(lambda out, number: out.put(number - low, width), lambda it: it.take(width) + low)


def _run(
    length: Counted,
    put: Callable[[Output, Any], None],
    take: Callable[[Input, int], Any],
    empty: Any,
) -> Codec:
    """Bytes, bits or characters, after their length."""

    def write(out: Output, value: Any) -> None:
        start = 0
        for size in length.write(out, len(value)):
            put(out, value[start : start + size])
            start += size

    return Codec(write, lambda source: empty.join([take(source, n) for n in length.read(source)]))


def _put_bits(out: Output, bits: str) -> None:
    out.put(int(bits or "0", 2), len(bits))


_bytes = partial(_run, put=Output.put_bytes, take=Input.take_bytes, empty=b"")
_bits = partial(_run, put=_put_bits, take=Input.take_bits, empty="")
_OCTETS = _bytes(_LENGTH)
_SIGNED = converted(_OCTETS, contents.signed, contents.from_signed)
_UNSIGNED = converted(_OCTETS, contents.unsigned, contents.from_unsigned)


def _either(is_root: Callable[[Any], bool], root: C, other: C) -> C:
    """A bit says which of two codecs, or of two kinds of length, follows."""

    def write(out: Output, value: Any) -> Any:
        out.put(is_other := not is_root(value), 1)
        return (other if is_other else root).write(out, value)

    return type(root)(write, lambda source: (other if source.take(1) else root).read(source))


def _counted(number: Codec) -> Counted:
    def write(out: Output, count: int) -> list[int]:
        number.write(out, count)
        return [count]

    return Counted(write, lambda source: [number.read(source)])


def _root_length(kind: Type) -> Counted:
    low, high = kind.wire.hull("size")
    return _LENGTH if high > _MOST_CONSTRAINED_LENGTH else _counted(_whole_number(low, high))


def _sized(kind: Type, root: C, other: C, size: Callable[[Any], int] = len) -> C:
    if "size" not in kind.wire.extensible:
        return root
    low, high = kind.wire.hull("size")
    return _either(lambda value: low <= size(value) <= high, root, other)


def _integer(kind: Type) -> Codec:
    low, high = kind.wire.hull("value")
    if low == -math.inf:
        root = _SIGNED
    elif high == math.inf:
        root = converted(_UNSIGNED, lambda number: number - low, lambda offset: offset + low)
    else:
        root = _whole_number(low, high)
    return _either(lambda it: low <= it <= high, root, _SIGNED) if kind.wire.extensible else root


def _characters(length: Counted, codes: Sequence[int], name: str) -> Codec:
    """Each is its own code if that fits the bits that the alphabet needs, and else its index."""
    width = (len(codes) - 1).bit_length()
    if isinstance(codes, range):
        encode, decode = (guarded(each, name) for each in BUILTINS[name][2:4])
        size = width // 8
        return _run(
            length,
            lambda o, s: o.put_bytes(encode(s)),
            lambda i, n: decode(i.take_bytes(n * size)),
            "",
        )
    numbers = codes if codes[-1] < 1 << width else range(len(codes))
    bits = {chr(c): f"{n:0{width}b}"[:width] for c, n in zip(codes, numbers, strict=True)}
    letters = {each: letter for letter, each in bits.items()}

    def put(out: Output, text: str) -> None:
        if not bits.keys() >= set(text):
            raise ValueFault("it has a character outside its alphabet")
        _put_bits(out, "".join(map(bits.__getitem__, text)))

    def take(source: Input, count: int) -> str:
        if not width:
            source.budget.zero_width(count)
            return letters[""] * count
        run = f"{source.take(count * width):0{count * width}b}"
        found = [letters.get(run[at : at + width], "") for at in range(0, count * width, width)]
        if len(text := "".join(found)) < count:
            raise ValueFault("it has a character outside its alphabet")
        return text

    return _run(length, put, take, "")


def _alphabet(kind: Type) -> Sequence[int] | None:
    own = BUILTINS[kind.wire.builtin].alphabet
    if own is None or "alphabet" not in kind.wire.allowed:
        return own
    return [each for each in letters_in(kind.wire.allowed["alphabet"]) if each in own] or own


def _index(kind: Type, root: list[str], additions: list[str], what: str) -> Codec:
    def listed(number: Codec, names: list[str]) -> Codec:
        def name_at(index: int) -> str:
            if index >= len(names):
                raise ValueFault(f"it is not {what} of {kind.name}")
            return names[index]

        return converted(number, {name: at for at, name in enumerate(names)}.__getitem__, name_at)

    own = listed(_whole_number(0, len(root) - 1), root)
    small = _either(lambda index: index < 64, _whole_number(0, 63), _UNSIGNED)
    return (
        _either(set(root).__contains__, own, listed(small, additions)) if kind.extensible else own
    )


def _names(kind: Enumeration | Record) -> tuple[list[str], list[str]]:
    if isinstance(kind, Enumeration):
        root = sorted(kind.wire.named, key=kind.symbols.__getitem__)
        return root, list(kind.symbols)[len(root) :]
    fields, additions = root_and_additions(kind)
    return [f.name for f in fields], [f.name for f in additions if isinstance(f, Field)]


class Uper(PackedRules):
    """A constraint takes bits away: a number from 0 to 7 has three."""

    name, alignment, if_empty, octets = "UPER", 1, b"\0", _OCTETS
    bitmap = _bits(_either(lambda count: count <= 64, _counted(_whole_number(1, 64)), _LENGTH))

    def scalar(self, kind: Type) -> Codec | None:
        name = kind.wire.builtin
        match name:
            case "BOOLEAN":
                return converted(_whole_number(0, 1), int, bool)
            case "NULL":
                return Codec(lambda out, value: None, lambda source: True)
            case "INTEGER":
                return _integer(kind)
            case "OCTET STRING":
                return _sized(kind, _bytes(_root_length(kind)), _OCTETS)
            case "BIT STRING":
                bits, trim = (
                    _sized(kind, _bits(_root_length(kind)), _bits(_LENGTH)),
                    partial(trimmed, kind),
                )
                return converted(bits, guarded(trim, name), trim)
            case "UTCTime" | "GeneralizedTime":
                encode, decode = contents_of(kind)
                text = _characters(_LENGTH, BUILTINS["VisibleString"].alphabet or (), name)
                return converted(
                    text, lambda it: encode(it).decode(), lambda it: decode(it.encode())
                )
        if (codes := _alphabet(kind)) is None:
            return None
        root, beyond = (_characters(each, codes, name) for each in (_root_length(kind), _LENGTH))
        return _sized(kind, root, beyond)

    def enumeration(self, kind: Enumeration) -> Codec:
        return _index(kind, *_names(kind), "a symbol")

    def count(self, kind: Items) -> Counted:
        return _sized(kind, _root_length(kind), _LENGTH, int)

    def member_name(self, kind: Record) -> Codec:
        return _index(kind, *_names(kind), "an alternative")

    def form(self, kind: Type) -> object:
        name, is_list = kind.wire.builtin, isinstance(kind, Items)
        codes = None if is_list else _alphabet(kind)
        if not (is_list or codes or name in ("INTEGER", "OCTET STRING", "BIT STRING")):
            return None
        low, high = kind.wire.hull("value" if name == "INTEGER" else "size")
        if name != "INTEGER" and high > _MOST_CONSTRAINED_LENGTH:
            low, high = 0, math.inf
        width = (high - low).bit_length() if high - low < math.inf else None
        return (
            low,
            width,
            kind.wire.extensible and high,
            codes if isinstance(codes, range) else tuple(codes or ()),
        )

    def positions(self, kind: Enumeration | Record) -> tuple[int, dict[str, object]]:
        """The bits of an index into its root, and how each symbol or alternative is named."""
        root, additions = _names(kind)
        places = {name: at for at, name in enumerate(root)}
        return (len(root) - 1).bit_length(), {
            **places,
            **{n: (at,) for at, n in enumerate(additions)},
        }
