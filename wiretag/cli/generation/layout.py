"""Lays out Python source so that a formatter leaves it alone, at any width from 88 up.

A trailing comma holds most breaks in place. A statement with any other says `fmt: skip`.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rich.cells import cell_len

WIDTH = 88
INDENT = "    "


@dataclass(frozen=True)
class Brackets:
    opening: str
    """With all that comes before the bracket."""
    items: Sequence[Code]
    closing: str

    def __str__(self) -> str:
        return f"{self.opening}{', '.join(map(str, self.items))}{self.closing}"


@dataclass(frozen=True)
class Either:
    options: Sequence[Code]

    def __str__(self) -> str:
        return " | ".join(map(str, self.options))


Code = str | Brackets | Either


def call(function: str, *arguments: Code) -> Brackets:
    return Brackets(f"{function}(", arguments, ")")


def subscript(generic: str, *arguments: Code) -> Brackets:
    return Brackets(f"{generic}[", arguments, "]")


def after(lead: str, code: Code) -> Code:
    if isinstance(code, Either):
        return Brackets(f"{lead}(", [code], ")")
    return lead + code if isinstance(code, str) else replace(code, opening=lead + code.opening)


def statement(lead: str, code: Code, value: Code | None = None, indent: str = "") -> list[str]:
    """`lead`, then `code`, then `= value` if there is one."""
    rest = "" if value is None else f" = {value}"
    if fits(line := f"{indent}{lead}{code}{rest}"):
        return [line]
    lines = _Lines()
    if isinstance(value, Brackets) and fits(f"{indent}{lead}{code} = {value.opening}"):
        lines.add(after(f"{lead}{code} = ", value), indent)
    else:
        lines.add(after(lead, code), indent, split=True)
        if value is not None:
            lines.add(after(f"{lines.done.pop().lstrip()} = ", value), indent)
    if not lines.held or not all(map(fits, lines.done)):
        lines.done[-1] += "  # fmt: skip"
    return lines.done


def fits(line: str) -> bool:
    return cell_len(line) <= WIDTH


class _Lines:
    def __init__(self) -> None:
        self.done: list[str] = []
        self.held = True
        """Whether trailing commas hold every break."""

    def add(self, code: Code, indent: str, end: str = "", *, split: bool = False) -> None:
        line = f"{indent}{code}{end}"
        if isinstance(code, str) or (fits(line) and not split):
            self.done.append(line)
        elif isinstance(code, Either):
            self.held = False
            for place, option in enumerate(code.options, 1):
                last = end if place == len(code.options) else ""
                self.add(after("| " if place > 1 else "", option), indent, last)
        else:
            # With a comma, `list[int,]` and `(int | str,)` would hold tuples.
            is_literal_or_call = re.search(r"(\w\(|(^|[ =])[\[{])$", code.opening)
            comma = "," if is_literal_or_call or len(code.items) > 1 else ""
            self.held &= bool(comma and code.items)
            self.done.append(f"{indent}{code.opening}")
            for item in code.items:
                self.add(item, indent + INDENT, comma)
            self.done.append(f"{indent}{code.closing}{end}")


def quoted(value: str | bytes) -> str:
    text = value if isinstance(value, str) else value.decode("latin-1")
    quote = "'" if text.count('"') > text.count("'") else '"'
    body = _escaped(text).replace(quote, f"\\{quote}")
    if isinstance(value, bytes):
        return f"b{quote}{body.encode('ascii', 'backslashreplace').decode()}{quote}"
    return f"{quote}{body}{quote}"


def docstring(text: str) -> list[str]:
    """For a class's body. It keeps the text's lines, and wraps those that are too long."""
    lines = [re.sub(r'^"|"(?=")|"$', r'\\"', line) for line in _wrapped(text)]
    if not lines:
        return []
    if len(lines) == 1:
        return [f'{INDENT}"""{lines[0]}"""']
    return [line and INDENT + line for line in [f'"""{lines[0]}', *lines[1:], '"""']]


def _wrapped(text: str) -> Iterator[str]:
    room = WIDTH - len(INDENT) - len('""""""')
    # A class cannot have half of a surrogate pair in its docstring, even as an escape.
    for line in text.encode(errors="replace").decode().strip().splitlines():
        escaped = _escaped(line.expandtabs(4).strip())
        yield from textwrap.wrap(escaped, room, break_long_words=False, break_on_hyphens=False) or [
            ""
        ]


def _escaped(text: str) -> str:
    return "".join(c if c.isprintable() and c != "\\" else ascii(c)[1:-1] for c in text)
