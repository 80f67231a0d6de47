"""Matches a schema's regular expressions, and limits the text that a slow one may search."""

import re
from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

import jsonschema_rs

from wiretag.serdes.errors import EncodeError
from wiretag.serdes.limits import limits
from wiretag.serdes.values.pattern_samples import TOKEN

_LOOKAROUNDS = ("(?=", "(?!", "(?<=", "(?<!")
_BACKREFERENCE = re.compile(r"\\[1-9k]")
_FEW_TIMES = 100

_overrun: ContextVar[str | None] = ContextVar("overrun", default=None)


@lru_cache(maxsize=1_000)
def matcher(pattern: str) -> Callable[[str], bool] | None:
    """Searches as JSON Schema does, which is not as `re` does. None if the pattern is faulty."""
    try:
        return jsonschema_rs.Draft202012Validator({"pattern": pattern}, offline=True).is_valid
    except ValueError:
        return None


def matches(pattern: str, text: str) -> bool:
    search = matcher(pattern)
    return search is not None and search(text)


@lru_cache(maxsize=1_000)
def is_slow(pattern: str) -> bool:
    """Whether it may scan the rest of the text again from each place in it.

    The library is linear until a lookaround or a backreference makes it backtrack. Even then, one
    that is anchored scans once for each lookaround that comes before any repetition.
    """
    groups: list[bool] = []  # Whether each open one is a lookaround.
    is_anchored, backtracks, repeats, scans, rescans = (
        pattern[:1] == "^",
        False,
        False,
        False,
        False,
    )
    for token in TOKEN.finditer(pattern):
        text = token["text"]
        if text.startswith("("):
            groups.append(text in _LOOKAROUNDS)
        elif text == ")" and groups:
            groups.pop()
        is_anchored &= text != "|" or bool(groups)
        backtracks |= text in _LOOKAROUNDS or bool(_BACKREFERENCE.match(text))
        if _repeats(token) and any(groups):
            scans, rescans = True, rescans or repeats or not groups[0] or sum(groups) > 1
        elif _repeats(token):
            repeats = True
    return backtracks and (rescans if is_anchored else repeats or scans)


def check_length(pattern: str, text: str) -> None:
    if len(text) > limits.lookaround_characters and is_slow(pattern):
        raise _too_long(pattern)


class BoundedPattern:
    """Takes the place of the library's `pattern` keyword, which cannot be told to give up."""

    def __init__(self, parent: object, pattern: str, path: object) -> None:
        self._pattern, self._search = pattern, matcher(pattern)

    def validate(self, value: object) -> None:
        if not isinstance(value, str):
            return
        if len(value) > limits.lookaround_characters and is_slow(self._pattern):
            _overrun.set(self._pattern)  # Under `not`, a failure would count as a success.
        elif not (self._search and self._search(value)):
            raise ValueError


def bounded(is_valid: Callable[[Any], bool]) -> Callable[[Any], bool]:
    """A validator that has `BoundedPattern`, made to raise where that gave up."""

    def check(value: Any) -> bool:
        _overrun.set(None)
        verdict = is_valid(value)
        if (pattern := _overrun.get()) is not None:
            raise _too_long(pattern)
        return verdict

    return check


def _repeats(token: re.Match[str]) -> bool:
    if token["least"] is None:
        return token["sign"] in ("*", "+")
    most = token["most"] if token["comma"] else token["least"]
    return not most or int(most) > _FEW_TIMES


def _too_long(pattern: str) -> EncodeError:
    return EncodeError(
        f"the pattern {pattern!r:.200} would take too long on a text of over "
        f"{limits.lookaround_characters} characters (limits.lookaround_characters)"
    )
