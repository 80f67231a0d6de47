"""Writes a schema's text into Python source as literals and docstrings, so that it stays text."""

import re
import textwrap
from collections.abc import Iterator

WIDTH = 88
INDENT = "    "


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
