"""For each keyword that limits a value, such as `minimum`: can a writer exceed the reader's?"""

import math
import sys
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from wiretag.serdes.formats.json_schema.model import Case, Node, exact, kind_of

_FEW: dict[str, list[Any]] = {"null": [None], "boolean": [False, True]}


class Bound(NamedTuple):
    """How to check one keyword: the kind of value that it limits, and whether a writer obeys it."""

    kind: str
    is_kept: Callable[[Case, Any], bool]
    beyond: Callable[[Any], dict[str, Any]] = lambda bound: {}
    """Leads a search to values that break it."""


class Edge(NamedTuple):
    """The least number, or the negative of the greatest, so that more is always tighter."""

    value: Fraction | float
    is_exclusive: bool = False


def _edge(case: Case, keyword: str) -> Edge:
    sign = 1 if keyword == "minimum" else -1
    edges = [Edge(sign * exact(each)) for each in case.said(keyword)]
    edges += [Edge(sign * exact(each), True) for each in case.said(f"exclusive{keyword.title()}")]
    if case.is_whole:
        edges = [Edge(math.floor(v) + 1 if strict else math.ceil(v)) for v, strict in edges]
    return max(edges, default=Edge(-math.inf))


def is_multiple(case: Case, divisor: float) -> bool:
    steps = [*case.said("multipleOf"), *[1] * case.is_whole]
    return any(exact(step) % exact(divisor) == 0 for step in steps)


def _most_items(case: Case) -> int:
    ends = [place for place in range(case.prefix + 1) if case.part(place).is_nothing]
    return min([case.most("maxItems"), *ends])


def _most_properties(case: Case) -> int:
    closed = case.part(None).is_nothing and not case.patterns
    return min(case.most("maxProperties"), len(case.declared) if closed else sys.maxsize)


BOUNDS = {
    "minimum": Bound(
        "number",
        lambda case, n: _edge(case, "minimum") >= Edge(exact(n)),
        lambda n: {"exclusiveMaximum": n},
    ),
    "exclusiveMinimum": Bound(
        "number",
        lambda case, n: _edge(case, "minimum") > Edge(exact(n)),
        lambda n: {"maximum": n},
    ),
    "maximum": Bound(
        "number",
        lambda case, n: _edge(case, "maximum") >= Edge(-exact(n)),
        lambda n: {"exclusiveMinimum": n},
    ),
    "exclusiveMaximum": Bound(
        "number",
        lambda case, n: _edge(case, "maximum") > Edge(-exact(n)),
        lambda n: {"minimum": n},
    ),
    "multipleOf": Bound("number", is_multiple),
    "minLength": Bound(
        "string", lambda case, n: case.least("minLength") >= n, lambda n: {"maxLength": n - 1}
    ),
    "maxLength": Bound(
        "string", lambda case, n: case.most("maxLength") <= n, lambda n: {"minLength": n + 1}
    ),
    "pattern": Bound("string", lambda case, pattern: pattern in case.said("pattern")),
    "format": Bound("string", lambda case, name: name in case.said("format")),
    "minItems": Bound("array", lambda case, n: case.least("minItems") >= n),
    "maxItems": Bound(
        "array", lambda case, n: _most_items(case) <= n, lambda n: {"minItems": n + 1}
    ),
    "uniqueItems": Bound(
        "array",
        lambda case, unique: not unique or any(case.said("uniqueItems")) or _most_items(case) < 2,
        lambda unique: {"minItems": 2},
    ),
    "minProperties": Bound(
        "object", lambda case, n: max(case.least("minProperties"), len(case.required)) >= n
    ),
    "maxProperties": Bound(
        "object", lambda case, n: _most_properties(case) <= n, lambda n: {"minProperties": n + 1}
    ),
}


def few_values(case: Case, kind: str) -> list[Any] | None:
    """All of its values of that kind, if they can be listed."""
    listed = _FEW.get(kind, case.listed)
    if listed is None and kind == "number" and case.is_whole:
        low, high = _edge(case, "minimum").value, -_edge(case, "maximum").value
        bounded = low != -math.inf and high != math.inf
        listed = list(range(int(low), int(high) + 1)) if bounded and high - low < 64 else None
    return listed and [each for each in listed if kind_of(each) == kind and case.accepts(each)]


def are_apart(written: Case, other: Case, kind: str) -> bool:
    """Whether no value of that kind is both, given that a writer keeps to what it declares."""
    return kind not in other.kinds or any(_reasons_apart(written, other, kind))


def nodes_are_apart(written: Node, other: Node) -> bool:
    """It looks no deeper into lists and objects."""
    return all(
        kind not in rival.kinds or (kind != "object" and are_apart(case, rival, kind))
        for case in written.cases
        for kind in case.kinds
        for rival in other.cases
    )


def _reasons_apart(written: Case, other: Case, kind: str) -> Iterator[bool]:
    for one, two in ((written, other), (other, written)):
        if one.listed is not None and two.listed is not None:
            yield not any(each in two.listed for each in one.listed)
        elif one.listed is not None:
            is_valid = two.model.validator(*map(_without_unions, two.members))
            yield not any(is_valid(each) for each in one.listed if kind_of(each) == kind)
        if kind == "number":
            low, high = _edge(one, "minimum"), _edge(two, "maximum")
            yield (low.value, low.is_exclusive or high.is_exclusive) > (-high.value, False)
        if kind == "string":
            yield one.least("minLength") > two.most("maxLength")
        if kind == "array":
            yield one.least("minItems") > _most_items(two)
    if kind == "object":
        for name in written.required | other.required:
            yield nodes_are_apart(written.part(name), other.part(name))
            yield not written.is_map and name not in written.declared


def _without_unions(keywords: dict[str, Any]) -> dict[str, Any]:
    return {word: each for word, each in keywords.items() if word not in ("anyOf", "oneOf")}
