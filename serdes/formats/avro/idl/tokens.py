"""Splits IDL text into tokens, and reads its literals and doc comments."""

import json
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.avro.defaults import UnescapedText

_WORD = r"(?:`[^\W\d]\w*`|[^\W\d]\w*)"
_ESCAPE = r"""\\(?:[nrbft\\'"]|[0-3][0-7]{2}|[0-7]{1,2}|u[0-9a-fA-F]{4})"""
_TOKEN = re.compile(
    rf"""
    (?P<space> [ \t\n\f]+ | //[^\n]* | /\*\*/ | /\*[^*].*?\*/ )
    | (?P<doc> /\*\*.*?\*/ )
    | (?P<string> "(?:[^"\\\n]|{_ESCAPE})*+" )
    | (?P<float> [+-]? (?: NaN | Infinity
        | 0[xX] (?:[0-9a-fA-F]++\.?[0-9a-fA-F]*+|\.[0-9a-fA-F]++) [pP][+-]?[0-9]+ [fFdD]?
        | (?:[0-9]++\.[0-9]*+|\.[0-9]++|[0-9]++(?=[eEfFdD])) (?:[eE][+-]?[0-9]+)? [fFdD]? ) (?!\w) )
    | (?P<integer> -? (?:0[xX][0-9a-fA-F]++|0[0-7]*+|[1-9][0-9]*+) [lL]? (?!\w) )
    | (?P<name> {_WORD} (?:[.-]{_WORD})* )
    | (?P<symbol> [(){{}}\[\]:;,@=?<>] )
    | (?P<end> \x1a | \Z )
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPED = {"n": "\n", "r": "\r", "b": "\b", "f": "\f", "t": "\t"}


class Token(NamedTuple):
    """A token, with the doc comment that comes just before it."""

    kind: str
    text: str
    line: int
    doc: str | None

    def fault(self, reason: str) -> SchemaError:
        return SchemaError(f"line {self.line}: {reason}")


def tokenize(data: bytes) -> Iterator[Token]:
    """The last token is of the kind `end`."""
    text, position, line, doc = _as_text(data), 0, 1, None
    while found := _TOKEN.match(text, position):
        if found.lastgroup == "doc":
            doc = _without_margin(found[0][3:-2].strip(" \t\n\f"))
        elif found.lastgroup != "space":
            yield Token(str(found.lastgroup), found[0], line, doc)
            if found.lastgroup == "end":
                return
            doc = None
        position, line = found.end(), line + found[0].count("\n")
    rest = text[position : position + 20].partition("\n")[0]
    if rest.startswith("/*"):
        raise SchemaError(f"line {line}: this comment has no end")
    if rest.startswith('"'):
        raise SchemaError(f"line {line}: this string has no end, or an escape that Java lacks")
    raise SchemaError(f"line {line}: cannot read {rest!r}")


def string_of(token: Token) -> str:
    if "\\" not in token.text:
        return UnescapedText(token.text[1:-1])
    text = re.sub(_ESCAPE, lambda found: _unescaped(found[0][1:]), token.text[1:-1])
    # Two escapes may be the halves of one character.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def integer_of(token: Token) -> int:
    """As in Java, a leading 0 means octal."""
    digits = re.sub("^(-?)0(?=[0-7])", r"\g<1>0o", token.text.rstrip("lL"))
    if len(digits) > 100 or not -(2**63) <= (number := int(digits, 0)) < 2**63:
        raise token.fault("this number does not fit in 64 bits")
    return number


def float_of(token: Token) -> float | str:
    """JSON has NaN and the infinities only as text."""
    digits = token.text.rstrip("fFdD")
    try:
        number = float.fromhex(digits) if "x" in digits.lower() else float(digits)
    except OverflowError:
        raise token.fault("this number does not fit in a double") from None
    return number if math.isfinite(number) else json.dumps(number)


def _as_text(data: bytes) -> str:
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SchemaError(f"line {line}: not UTF-8; save the file in that encoding") from None
    return re.sub("\r\n?", "\n", text)


def _unescaped(escape: str) -> str:
    if escape[0] == "u":
        return chr(int(escape[1:], 16))
    return chr(int(escape, 8)) if escape.isdigit() else _ESCAPED.get(escape, escape)


def _without_margin(doc: str) -> str:
    """Removes the stars that start every line, or else the indent that the later lines share."""
    first, *rest = doc.split("\n")
    bare = [line.lstrip(" \t") for line in (first, *rest)]
    for stars in ("**", "*"):
        if all(line.startswith(stars) for line in bare):
            return "\n".join(re.sub("^[ \t]", "", line.removeprefix(stars)) for line in bare)
    margin = min((len(line) - len(line.lstrip(" \t")) for line in rest), default=0)
    return "\n".join([first, *(line[margin:] for line in rest)])
