"""The values at the edges of what a field takes, where its JSON Schema does not show them."""

from collections.abc import Mapping
from decimal import MAX_PREC, Decimal, localcontext
from operator import ge, gt, le, lt
from typing import Any

from wiretag.serdes.formats.json_schema.model import Node

_MARK = "x-extreme"
_UNLIMITED_DIGITS = 40
_BOUNDS = {"ge": ge, "gt": gt, "le": le, "lt": lt}


def with_extremes(values: list[str]) -> dict[str, Any]:
    """Marked examples, since a node has no unknown keywords. `allOf` leaves room for the user's."""
    return {"allOf": [{"examples": [{_MARK: each} for each in values]}]}


def extremes_of(node: Node) -> list[Any]:
    return [each[_MARK] for each in _listed(node) if _is_marked(each)]


def examples_of(node: Node) -> list[Any]:
    return [each for each in _listed(node) if not _is_marked(each)]


def _listed(node: Node) -> list[Any]:
    return [each for case in node.cases for said in case.said("examples") for each in said]


def _is_marked(example: Any) -> bool:
    return isinstance(example, dict) and _MARK in example


def decimal_extremes(limits: Mapping[str, Any]) -> list[str]:
    """The longest, the finest, and those at each bound. `limits` has pydantic's names."""
    digits, places = limits.get("max_digits"), limits.get("decimal_places")
    whole = _UNLIMITED_DIGITS if digits is None else digits - (places or 0)
    bounds = [(holds, Decimal(str(limits[n]))) for n, holds in _BOUNDS.items() if n in limits]
    with localcontext(prec=MAX_PREC):
        step = Decimal(1).scaleb(-(whole if places is None else places))
        largest = Decimal(1).scaleb(whole) - (1 if places is None else step)
        found = [largest, -largest, step, -step, Decimal(0)]
        found += [bound + way * step for _, bound in bounds for way in (0, 1, -1)]
    return [f"{n:f}" for n in found if all(holds(n, bound) for holds, bound in bounds)]
