"""Parses one IDL file, leaving the names in it unresolved."""

import re
from functools import cache
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken

from wiretag.serdes.errors import SchemaError

_GRAMMAR = r"""
start: (_statement _SEPARATOR?)*
_statement: include | cpp_include | namespace | typedef | const | enum | struct | service

include: "include" TEXT
namespace: "namespace" (NAME | STAR) NAME notes?
typedef: "typedef" type NAME notes?
const: "const" type NAME "=" value
enum: "enum" NAME "{" (symbol _SEPARATOR?)* "}" notes?
symbol: NAME ["=" integer] notes?
struct: (STRUCT | UNION | EXCEPTION) NAME "xsd_all"? "{" _fields "}" notes?
_fields: (field _SEPARATOR?)*
field: [integer ":"] [REQUIRED | OPTIONAL] type "&"? NAME ["=" value] xsd* notes?

type: NAME notes?
    | (LIST | SET) cpp_type? "<" type ">" cpp_type? notes?
    | MAP cpp_type? "<" type _SEPARATOR type ">" notes?

?value: integer | NAME
    | DOUBLE -> double
    | TEXT -> text
    | "[" (value _SEPARATOR?)* "]" -> sequence
    | "{" (value ":" value _SEPARATOR?)* "}" -> pairs
integer: INTEGER

// These say nothing about messages.
service: "service" NAME ("extends" NAME)? "{" (function _SEPARATOR?)* "}" notes?
function: ("oneway" | "async")? type NAME "(" _fields ")" ("throws" "(" _fields ")")? notes?
notes: "(" (NAME ("=" TEXT)? _SEPARATOR?)* ")"
cpp_include: "cpp_include" TEXT
cpp_type: "cpp_type" TEXT
xsd: "xsd_optional" | "xsd_nillable" | "xsd_attrs" "{" _fields "}"

STRUCT: "struct"
UNION: "union"
EXCEPTION: "exception"
REQUIRED: "required"
OPTIONAL: "optional"
LIST: "list"
SET: "set"
MAP: "map"
STAR: "*"
NAME: /[A-Za-z_](\.?[A-Za-z0-9_])*/
INTEGER: /[+-]?(0x[0-9A-Fa-f]+|[0-9]+)/
DOUBLE.2: /[+-]?([0-9]*\.[0-9]+([eE][+-]?[0-9]+)?|[0-9]+[eE][+-]?[0-9]+)/
TEXT: /"(\\[nrt"'\\]|[^"\\\n])*"|'(\\[nrt"'\\]|[^'\\\n])*'/
_SEPARATOR: /[,;]/

%ignore /\s+|(#|\/\/).*|\/\*[\s\S]*?\*\//
"""
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_UNFINISHED = {
    "/": "a comment is not closed",
    **dict.fromkeys("\"'", "a string is not closed on its line, or has an unknown escape"),
}
_LONGEST_INTEGER = 400  # characters: more than any double has


class TypeName(NamedTuple):
    """A type as it is written, with the types in its angle brackets."""

    name: Token
    parts: list["TypeName"]


class Pairs(NamedTuple):
    """A value in braces. The others are a number, a str, a list, or a name as a `Token`."""

    items: list[tuple[Any, Any]]


class FieldLine(NamedTuple):
    """A field as it is written."""

    id: int | None
    required: bool
    type: TypeName
    name: Token
    default: Any


class SymbolLine(NamedTuple):
    """An enum's symbol as it is written."""

    name: Token
    number: int | None


class Statement(NamedTuple):
    """One include, namespace or definition."""

    keyword: str
    name: Token
    body: Any


def parse(idl: str) -> list[Statement]:
    try:
        statements: Any = _parser().parse(idl)
    except UnexpectedToken as error:
        found = repr(error.token[:40]) if error.token else "end of the file"
        raise SchemaError(f"line {error.line}: unexpected {found}") from None
    except UnexpectedCharacters as error:
        reason = _UNFINISHED.get(error.char, f"unexpected {error.char!r}")
        raise SchemaError(f"line {error.line}: {reason}") from None
    return _only(Statement, statements)


def _only(cls: type, parts: list[Any]) -> list[Any]:
    return [each for each in parts if isinstance(each, cls)]


class _Builder(Transformer[Token, Any]):
    """Each method gets the parts of the rule that it is named for."""

    start = sequence = list

    def include(self, parts: list[Any]) -> Statement:
        return Statement("include", parts[0], self.text(parts))

    def namespace(self, parts: list[Any]) -> Statement:
        return Statement("namespace", parts[0], str(parts[1]))

    def typedef(self, parts: list[Any]) -> Statement:
        return Statement("typedef", parts[1], parts[0])

    def const(self, parts: list[Any]) -> Statement:
        return Statement("const", parts[1], parts[2])

    def enum(self, parts: list[Any]) -> Statement:
        return Statement("enum", parts[0], _only(SymbolLine, parts))

    def symbol(self, parts: list[Any]) -> SymbolLine:
        return SymbolLine(*parts[:2])

    def struct(self, parts: list[Any]) -> Statement:
        return Statement(str(parts[0]), parts[1], _only(FieldLine, parts))

    def field(self, parts: list[Any]) -> FieldLine:
        return FieldLine(parts[0], parts[1] == "required", *parts[2:5])

    def type(self, parts: list[Any]) -> TypeName:
        return TypeName(parts[0], _only(TypeName, parts))

    def pairs(self, parts: list[Any]) -> Pairs:
        return Pairs(list(zip(parts[::2], parts[1::2], strict=True)))

    def text(self, parts: list[Any]) -> str:
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), parts[0][1:-1])

    def double(self, parts: list[Any]) -> float:
        return float(parts[0])

    def integer(self, parts: list[Any]) -> int:
        [digits] = parts
        if len(digits) > _LONGEST_INTEGER:
            raise SchemaError(f"line {digits.line}: the number is too long")
        return int(digits, 16 if "x" in digits else 10)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", transformer=_Builder())
