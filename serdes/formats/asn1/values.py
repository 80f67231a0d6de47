"""Reads a value in ASN.1's notation, such as a DEFAULT."""

import math
import re
from collections.abc import Callable
from typing import Any

from wiretag.serdes.errors import ValueFault
from wiretag.serdes.formats.asn1.contents import packed_bits
from wiretag.serdes.formats.asn1.layout import blank, contents_of, trimmed
from wiretag.serdes.formats.asn1.tokens import Tokens
from wiretag.serdes.formats.by_name.match import class_of
from wiretag.serdes.formats.by_name.model import Enumeration, Items, Record, Type

Follow = Callable[[Tokens, Type], Any]
"""Reads a value's name, and gives that value."""

_WORDS: dict[str, dict[str, Any]] = {
    "BOOLEAN": {"TRUE": True, "FALSE": False},
    "NULL": {"NULL": True},
    "REAL": {"PLUS-INFINITY": math.inf, "MINUS-INFINITY": -math.inf, "NOT-A-NUMBER": math.nan},
}
_FIRST_ARCS = {"itu-t": 0, "ccitt": 0, "iso": 1, "joint-iso-itu-t": 2, "joint-iso-ccitt": 2}
_ISO_ARCS = {"standard": 0, "member-body": 2, "identified-organization": 3}
_NUMBER = re.compile(r"-?[0-9]{1,1000}(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_BITS = re.compile(r"'([01\s]*)'B|'([0-9A-Fa-f\s]*)'H")
_MOST_NAMED_BITS = 2**16


def read(tokens: Tokens, kind: Type, follow: Follow) -> Any:
    word, builtin = tokens.peek(), kind.wire.builtin
    if isinstance(kind, Enumeration) and word in kind.symbols:
        return tokens.take()
    if word in (words := kind.wire.named if builtin == "INTEGER" else _WORDS.get(builtin, {})):
        return words[tokens.take()]
    if isinstance(kind, Record) and word in kind.fields and tokens.accept(word, ":"):
        return {word: read(tokens, kind.fields[word].type, follow)}
    if word[:1].islower() or (word[:1].isupper() and tokens.peek(1) == "."):
        return follow(tokens, kind)
    if word == "{":
        return _in_braces(tokens, kind, follow)
    if (value := _literal(word, kind)) is None:
        if word[:1].isupper() and not word.isupper():
            raise tokens.unsupported(f"the type {word} as a constraint")
        raise tokens.unexpected(f"a value of {kind.name}")
    tokens.take()
    return value


def _literal(word: str, kind: Type) -> Any:
    builtin = kind.wire.builtin
    if number := _NUMBER.fullmatch(word):
        is_whole = builtin == "INTEGER" and not any(number.groups())
        return int(word) if is_whole else float(word) if builtin == "REAL" else None
    if found := _BITS.fullmatch(word):
        nibbles = (f"{int(each, 16):04b}" for each in "".join((found[2] or "").split()))
        bits = "".join((found[1] or "").split()) + "".join(nibbles)
        if builtin == "BIT STRING":
            return trimmed(kind, bits)
        return packed_bits(bits) if class_of(kind) is bytes else None
    if len(word) < 2 or word[0] != '"':
        return None
    text = re.sub(r"[ \t]*(?:\n[ \t]*)+", "", word[1:-1]).replace('""', '"')
    if builtin.endswith("Time"):
        try:
            return contents_of(kind)[1](text.encode())
        except ValueFault:
            return None
    return text if builtin.endswith(("String", "Descriptor")) else None


def _in_braces(tokens: Tokens, kind: Type, follow: Follow) -> Any:
    if isinstance(kind, Items):
        return [read(tokens, kind.item, follow) for _ in tokens.listed()]
    if isinstance(kind, Record) and not kind.is_choice:
        record = blank(kind)()
        for _ in tokens.listed():
            name = _one_of(tokens, kind.fields)
            record[name] = read(tokens, kind.fields[name].type, follow)
        return record
    if kind.wire.builtin == "BIT STRING":
        ones = {kind.wire.named[_one_of(tokens, kind.wire.named)] for _ in tokens.listed()}
        if (size := max(ones, default=-1) + 1) > _MOST_NAMED_BITS:
            raise tokens.unsupported(f"a value of over {_MOST_NAMED_BITS} bits")
        return trimmed(kind, "".join(str(int(each in ones)) for each in range(size)))
    if kind.wire.builtin != "OBJECT IDENTIFIER":
        raise tokens.unsupported(f"a value of {kind.name} in braces")
    arcs: list[object] = []
    tokens.take()
    while not tokens.accept("}"):
        arcs.append(_arc(tokens, kind, follow, arcs))
    return ".".join(map(str, arcs))


def _arc(tokens: Tokens, kind: Type, follow: Follow, before: list[object]) -> object:
    known = _ISO_ARCS if before == [1] else {} if before else _FIRST_ARCS
    if tokens.peek(1) == "(":
        tokens.at += 2
        number = _arc(tokens, kind, follow, [None])
        tokens.expect(")")
        return number
    if tokens.peek() in known:
        return known[tokens.take()]
    if tokens.peek().isdecimal():
        return int(tokens.take()[:100])
    if before:
        raise tokens.unexpected("a number")
    return follow(tokens, kind)


def _one_of(tokens: Tokens, names: Any) -> str:
    if tokens.peek() not in names:
        raise tokens.unexpected(f"one of {', '.join(names):.200}")
    return tokens.take()
