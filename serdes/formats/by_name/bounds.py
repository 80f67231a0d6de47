"""The constraints on a scalar or on a list's length, and which of them follow from which."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from operator import eq, ge, le
from random import Random
from typing import Any

_IS_AS_TIGHT = {"least": ge, "shortest": ge, "test": eq}


@dataclass(frozen=True)
class Bound:
    """One constraint. Two of one `kind` compare by their `limit`."""

    kind: str
    limit: Any
    holds: Callable[[Any], object]
    demand: str
    """Completes "it must"."""
    example: Callable[[Random], Any] | None = None
    """Makes a value that it is likely to hold for."""
    of_spelling: bool = False
    """Whether it is about the value's text, so that the format's codec must enforce it."""

    def follows_from(self, others: Iterable[Bound]) -> bool:
        for other in others:
            with suppress(TypeError):  # They constrain values of different classes.
                if other.kind == "listed" and all(map(self.holds, other.limit)):
                    return True
                is_as_tight = _IS_AS_TIGHT.get(self.kind, le)
                if other.kind == self.kind != "listed" and is_as_tight(other.limit, self.limit):
                    return True
        return False


def at_least(low: Any, *, exclusive: bool = False) -> Bound:
    if exclusive:
        return Bound("least", (low, True), lambda value: value > low, f"be more than {low}")
    return Bound("least", (low, False), partial(le, low), f"be at least {low}")


def at_most(high: Any, *, exclusive: bool = False) -> Bound:
    if exclusive:
        return Bound("most", (high, False), lambda value: value < high, f"be less than {high}")
    return Bound("most", (high, True), partial(ge, high), f"be at most {high}")


def shortest(size: int) -> Bound:
    return Bound("shortest", size, lambda it: len(it) >= size, f"have a length of at least {size}")


def longest(size: int) -> Bound:
    return Bound("longest", size, lambda it: len(it) <= size, f"have a length of at most {size}")


def most_digits(count: int) -> Bound:
    return Bound("digits", count, lambda n: sum(digits(n)) <= count, f"have at most {count} digits")


def most_decimals(count: int) -> Bound:
    demand = f"have at most {count} digits after the point"
    return Bound("decimals", count, lambda number: digits(number)[1] <= count, demand)


def one_of(values: Iterable[Any]) -> Bound:
    listed = list(values)
    demand = f"be one of {', '.join(map(str, listed)):.200}"
    return Bound("listed", listed, listed.__contains__, demand, lambda r: r.choice(listed))


def made_of(letters: Iterable[str], named: str) -> Bound:
    alphabet = frozenset(letters)
    return Bound("alphabet", alphabet, alphabet.issuperset, f"have only characters of {named}")


def passing(
    demand: str, holds: Callable[[Any], object], example: Callable[[Random], Any] | None = None
) -> Bound:
    """Any other constraint. It follows only from one that makes the same demand."""
    return Bound("test", demand, holds, demand, example)


def tightest(bounds: Iterable[Bound], kind: str, default: Any = None) -> Any:
    limits = [each.limit for each in bounds if each.kind == kind]
    return (max if kind in _IS_AS_TIGHT else min)(limits, default=default)


def digits(number: int | Decimal) -> tuple[int, int]:
    """How many come before the point and after it, without leading or trailing zeros."""
    whole, _, fraction = f"{Decimal(number):f}".lstrip("-0").partition(".")
    return len(whole), len(fraction.rstrip("0"))
