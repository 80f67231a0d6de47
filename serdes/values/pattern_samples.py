"""Makes up text that a regular expression may match."""

import re
import string
from collections.abc import Callable, Iterator
from functools import lru_cache
from random import Random

Matches = Callable[[str, str], bool]
"""Takes a pattern and a text. Dialects differ in what a class such as `\\w` holds."""

_ATOM = r"\[(?:\\.|[^\]\\])*\] | \\(?:[pP]\{[^}]*\} | u[0-9a-fA-F]{4} | x[0-9a-fA-F]{2} | .)"
TOKEN = re.compile(
    rf"""(?P<text> {_ATOM} | \((?:\?(?:[:=!]|<[=!]|P?<\w+>))? | .)
    (?: (?P<sign>[*+?]) | \{{ (?P<least>\d{{1,9}}) (?P<comma>,(?P<most>\d{{0,9}}))? \}} )? \??""",
    re.VERBOSE | re.DOTALL,
)
_ALPHABETS = (string.ascii_letters + string.digits, string.punctuation + " \t\né東")
_SIGNS = {"*": (0, 4), "+": (1, 6), "?": (0, 1)}
_LONGEST = 10_000


def text_for(pattern: str, random: Random, matches: Matches) -> str:
    """It pays no heed to lookarounds and backreferences, so check the result."""
    return _group(TOKEN.finditer(pattern), random, matches)


def _group(tokens: Iterator[re.Match[str]], random: Random, matches: Matches) -> str:
    """Up to the end of the pattern, or of the group that was just opened."""
    options, times = [""], 1
    for token in tokens:
        text = token["text"]
        if text == ")":
            times = _times(token, random)
            break
        if text == "|":
            options.append("")
        elif text.startswith("("):
            inside = _group(tokens, random, matches)
            options[-1] += "" if text[-1] in "=!" else inside
        elif letters := _letters(text, matches):
            options[-1] += "".join(random.choices(letters, k=_times(token, random)))
        options[-1] = options[-1][:_LONGEST]
    chosen = random.choice(options)
    return chosen * min(times, _LONGEST // (len(chosen) or 1))


def _times(token: re.Match[str], random: Random) -> int:
    if token["least"] is None:
        return random.randint(*_SIGNS.get(token["sign"], (1, 1)))
    least = int(token["least"])
    most = int(token["most"] or least + 4) if token["comma"] else least
    return min(random.randint(least, max(least, min(most, least + 8))), _LONGEST)


@lru_cache(maxsize=1_000)
def _letters(atom: str, matches: Matches) -> str:
    if atom in ("^", "$", r"\b", r"\B", r"\A", r"\Z"):
        return ""
    if len(atom) == 1 and atom != ".":
        return atom
    fitting = ("".join(c for c in each if matches(f"^{atom}$", c)) for each in (*_ALPHABETS, atom))
    return next(filter(None, fitting), "")
