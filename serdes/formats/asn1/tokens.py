"""Splits ASN.1 text into its words, without comments. Embedded ids derive from these words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from copy import copy

from wiretag.serdes.errors import SchemaError

_WORD = re.compile(
    r"""(?P<comment>--.*?(?:--|$)|/\*)|"(?:[^"]|"")*+"|'[^']*'[BH]|::=|\.\.\.?
    |-?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|&?[A-Za-z](?:-?[A-Za-z0-9_])*+|[^\s\ufeff]""",
    re.VERBOSE | re.MULTILINE,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_CLOSERS = {"{": "}", "(": ")"}


class Tokens:
    """A place in a file's words. `label` names the file in errors, unless it is the first."""

    def __init__(self, text: str, label: str = "") -> None:
        found = list(_words(text))
        self.words = [each[0] for each in found]
        self._starts = [each.start() for each in found]
        self._text, self._label, self.at = text, label, 0

    def peek(self, ahead: int = 0) -> str:
        """Empty at the end."""
        return self.words[self.at + ahead] if self.at + ahead < len(self.words) else ""

    def take(self) -> str:
        if not (word := self.peek()):
            raise self.fault("the text ends too soon")
        self.at += 1
        return word

    def accept(self, *words: str) -> bool:
        found = self.words[self.at : self.at + len(words)] == list(words)
        self.at += len(words) * found
        return found

    def expect(self, *words: str) -> None:
        if not self.accept(*words):
            raise self.unexpected(" ".join(words))

    def name(self, *, upper: bool) -> str:
        if not (self.peek()[:1].isupper() if upper else self.peek()[:1].islower()):
            raise self.unexpected(f"a name that starts in {'upper' if upper else 'lower'} case")
        return self.take()

    def listed(self) -> Iterator[None]:
        """Yields at each item between braces."""
        self.expect("{")
        if not self.accept("}"):
            yield None
            while self.accept(","):
                yield None
            self.expect("}")

    def here(self) -> Tokens:
        return copy(self)

    def skip_group(self) -> Tokens:
        """Passes over braces or parentheses, and gives where they start."""
        start, closers = self.here(), [_CLOSERS[self.take()]]
        while closers:
            if not self.peek():
                raise start.fault(f"this {start.peek()} is not closed")
            if (word := self.take()) in _CLOSERS:
                closers.append(_CLOSERS[word])
            elif word == closers[-1]:
                closers.pop()
        return start

    def skip_value(self) -> Tokens:
        """What a value means depends on its type, which may not be known yet."""
        start = self.here()
        while True:
            self.skip_group() if self.peek() == "{" else self.take()
            if not (self.accept(":") or self.accept(".")):
                return start

    def fault(self, reason: str) -> SchemaError:
        start = self._starts[self.at] if self.peek() else len(self._text)
        line = self._text.count("\n", 0, start) + 1
        return SchemaError(f"{self._label}: line {line}: {reason}".removeprefix(": "))

    def unexpected(self, wanted: str) -> SchemaError:
        found = repr(self.peek()[:50]) if self.peek() else "the end of the text"
        return self.fault(f"expected {wanted}, found {found}")

    def unsupported(self, what: str) -> SchemaError:
        return self.fault(f"{what} is not supported")


def _words(text: str) -> Iterator[re.Match[str]]:
    at = 0
    while found := _WORD.search(text, at):
        at, depth = found.end(), int(found[0] == "/*")
        while depth:
            if (edge := _COMMENT_EDGE.search(text, at)) is None:
                line = text.count("\n", 0, found.start()) + 1
                raise SchemaError(f"line {line}: this comment is not closed")
            at, depth = edge.end(), depth + (1 if edge[0] == "/*" else -1)
        if not found["comment"]:
            yield found
