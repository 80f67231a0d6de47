"""Reads a subtype constraint, and applies it to a type."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

from wiretag.serdes.formats.asn1.layout import Layout, Ranges
from wiretag.serdes.formats.asn1.tokens import Tokens
from wiretag.serdes.formats.by_name import bounds
from wiretag.serdes.formats.by_name.bounds import Bound
from wiretag.serdes.formats.by_name.match import class_of
from wiretag.serdes.formats.by_name.model import Items, Record, Type

ReadValue = Callable[[Tokens, str], Any]
"""Reads a value for an aspect: `value`, `listed`, `size` or `alphabet`."""

_UNSUPPORTED = ("WITH", "PATTERN", "INCLUDES", "ALL", "EXCEPT", "SETTINGS")
_MOST_LETTERS = 2**16


class Constraint(NamedTuple):
    """The ranges that each aspect may be in, and the aspects that may also be outside them."""

    allowed: dict[str, Ranges]
    extensible: frozenset[str] = frozenset()


def constrained(kind: Type, tokens: Tokens, read_value: ReadValue) -> Type:
    place, wire = tokens.here(), kind.wire
    parser = _Parser(tokens, read_value, is_whole=class_of(kind) is int)
    aspect = "value" if wire.builtin in ("INTEGER", "REAL") else "listed"
    if isinstance(kind, Record) and tokens.peek(1) not in ("CONSTRAINED", *_UNSUPPORTED):
        raise place.unsupported(f"a constraint on the {wire.builtin} {kind.name}")
    new = parser.element(aspect)
    if not new.allowed:
        return kind
    is_sized = isinstance(kind, Items) or "STRING" in wire.builtin.upper()
    for each in new.allowed.keys() - {
        aspect,
        *["size"] * is_sized,
        *["alphabet"] * ("String" in wire.builtin),
    }:
        raise place.fault(f"{wire.builtin} has no {each} to constrain")
    if wire.extensible - new.allowed.keys():
        raise place.unsupported("another kind of constraint on top of an extensible one")
    both = _intersection(Constraint(dict(wire.allowed)), Constraint(new.allowed)).allowed
    if not all(both.values()):
        raise place.fault("no value meets the constraint")
    if sum(high - low for low, high in both.get("alphabet", ())) > _MOST_LETTERS:
        raise place.unsupported(f"an alphabet of over {_MOST_LETTERS} characters")
    added, sample_bounds = (
        tuple(bound for each in sorted(aspects) for bound in _bounds(each, both[each]))
        for aspects in (new.allowed.keys() - new.extensible, new.extensible)
    )
    if "alphabet" in new.extensible:  # No encoding heeds it.
        both = {each: ranges for each, ranges in both.items() if each != "alphabet"}
        both |= {each: ranges for each, ranges in wire.allowed.items() if each == "alphabet"}
    layout: Layout = wire._replace(allowed=both, extensible=new.extensible - {"alphabet"})
    return replace(kind, bounds=kind.bounds + added, sample_bounds=sample_bounds, wire=layout)


def letters_in(ranges: Ranges) -> list[int]:
    return sorted({code for low, high in ranges for code in range(low, high + 1)})


def _bounds(aspect: str, ranges: Ranges) -> list[Bound]:
    if aspect == "alphabet":
        letters = "".join(map(chr, letters_in(ranges)))
        return [bounds.made_of(letters, f"{letters!r:.200}")]
    if aspect == "listed" or (
        aspect == "value" and len(ranges) > 1 and all(a == b for a, b in ranges)
    ):
        return [bounds.one_of(low for low, _ in ranges)]
    low, high = min(each[0] for each in ranges), max(each[1] for each in ranges)
    is_size = aspect == "size"
    found = (
        [(bounds.shortest if is_size else bounds.at_least)(low)]
        if low > (0 if is_size else -math.inf)
        else []
    )
    found += [(bounds.longest if is_size else bounds.at_most)(high)] if high < math.inf else []
    if len(ranges) > 1:
        measure: Callable[[Any], Any] = len if is_size else lambda value: value
        shown = " | ".join(str(a) if a == b else f"{a}..{b}" for a, b in ranges)
        demand = f"{'have a length' if is_size else 'be'} within {shown}"
        found.append(
            bounds.passing(demand, lambda it: any(a <= measure(it) <= b for a, b in ranges))
        )
    return found


def _intersection(one: Constraint, other: Constraint) -> Constraint:
    allowed, shared = one.allowed | other.allowed, one.allowed.keys() & other.allowed.keys()
    for aspect in shared:
        pairs = ((a, b) for a in one.allowed[aspect] for b in other.allowed[aspect])
        if aspect == "listed":
            allowed[aspect] = tuple(dict.fromkeys(a for a, b in pairs if a == b))
        else:
            overlaps = ((max(a[0], b[0]), min(a[1], b[1])) for a, b in pairs)
            allowed[aspect] = tuple(dict.fromkeys(each for each in overlaps if each[0] <= each[1]))
    closed = shared - (one.extensible & other.extensible)
    return Constraint(allowed, (one.extensible | other.extensible) - closed)


class _Parser:
    def __init__(self, tokens: Tokens, read_value: ReadValue, *, is_whole: bool) -> None:
        self._tokens, self._read_value, self._is_whole = tokens, read_value, is_whole

    def element(self, aspect: str) -> Constraint:
        tokens = self._tokens
        if (word := tokens.peek()) in _UNSUPPORTED:
            raise tokens.unsupported(f"the constraint {word}{' COMPONENTS' * (word == 'WITH')}")
        if word == "(" and tokens.peek(1) in ("CONTAINING", "ENCODED", "CONSTRAINED"):
            tokens.skip_group()  # It is for the application to keep to.
            return Constraint({})
        if word == "(":
            return self._specification(aspect)
        if tokens.accept("SIZE") or tokens.accept("FROM"):
            return self._specification("size" if word == "SIZE" else "alphabet")
        return Constraint({aspect: self._ranges(aspect)})

    def _specification(self, aspect: str) -> Constraint:
        self._tokens.expect("(")
        found = self._union(aspect)
        if self._tokens.accept(",", "..."):
            found = found._replace(extensible=frozenset(found.allowed))
            if self._tokens.accept(","):
                self._union(aspect)
        if self._tokens.accept("!"):
            self._tokens.skip_value()
        if self._tokens.peek() == "EXCEPT":
            raise self._tokens.unsupported("the constraint EXCEPT")
        self._tokens.expect(")")
        return found

    def _union(self, aspect: str) -> Constraint:
        options = [self._intersections(aspect)]
        while self._tokens.accept("|") or self._tokens.accept("UNION"):
            options.append(self._intersections(aspect))
        if len(options) == 1:
            return options[0]
        aspects = {each for option in options for each in option.allowed or [""]}
        if len(aspects) > 1 or (aspects == {"alphabet"} and aspect != "alphabet"):
            raise self._tokens.unsupported("a union of different constraints")
        [only] = aspects
        ranges = tuple(each for option in options for each in option.allowed.get(only, ()))
        return Constraint({only: ranges}, frozenset[str]().union(*(o.extensible for o in options)))

    def _intersections(self, aspect: str) -> Constraint:
        found = [self.element(aspect)]
        while self._tokens.accept("^") or self._tokens.accept("INTERSECTION"):
            found.append(self.element(aspect))
        return reduce(_intersection, found)

    def _ranges(self, aspect: str) -> Ranges:
        tokens, lowest = self._tokens, -math.inf if aspect == "value" else 0
        low: Any = lowest if tokens.accept("MIN") else self._read_value(tokens, aspect)
        if tokens.peek() not in ("..", "<"):
            if isinstance(low, list | dict):
                raise tokens.unsupported("a constraint to one list")
            if aspect == "alphabet" and isinstance(low, str):
                return tuple((ord(each), ord(each)) for each in low)
            return ((low, low),)
        above = tokens.accept("<")
        tokens.expect("..")
        below = tokens.accept("<")
        high = math.inf if tokens.accept("MAX") else self._read_value(tokens, aspect)
        if aspect == "alphabet":
            low, high = (ord(e) if isinstance(e, str) and len(e) == 1 else e for e in (low, high))
        is_open_real = (above or below) and aspect == "value" and not self._is_whole
        if aspect == "listed" or is_open_real or isinstance(low, str) or isinstance(high, str):
            raise tokens.unsupported("this range")
        return ((low + above, high - below),) if low + above <= high - below else ()
