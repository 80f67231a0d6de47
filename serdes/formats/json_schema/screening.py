"""Builds the `Screen` of a schema."""

import math
import sys
from collections.abc import Callable

from wiretag.serdes.formats.json_schema.drafts import TAGS
from wiretag.serdes.formats.json_schema.encoding import Encoding
from wiretag.serdes.formats.json_schema.model import Case, Node
from wiretag.serdes.formats.json_schema.screen import Screen

_LENGTHS = {"string": "Length", "array": "Items", "object": "Properties"}
_SCREENED = {
    *("title", "$comment", "default", "examples", "format", "contentEncoding", TAGS),
    *("type", "enum", "const", "allOf", "anyOf", "items"),
    *("properties", "required", "additionalProperties"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *(f"{bound}{length}" for bound in ("min", "max") for length in _LENGTHS.values()),
}
_SHAPES = {
    "date-time": b"9999-99-99T99:99:99",
    "date": b"9999-99-99",
    "time": b"99:99:99",
    "uuid": b"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx",
    "decimal": b"s",
}


def screen_for(root: Node, encoding: Encoding) -> Screen:
    """Of a `format` it checks only the shape, to notice text that was put in a time's place."""
    anything = Screen()
    screens: dict[Node, Screen] = {}
    pending: list[Node] = []

    def of(node: Node) -> Screen:
        if node.is_anything:
            return anything
        if node not in screens:
            screens[node] = Screen()
            pending.append(node)
        return screens[node]

    first = of(root)
    for node in pending:
        screen = screens[node]
        for case in node.cases:
            for kind in case.kinds:
                following = Screen()
                _define(screen, case, kind, of, encoding, following)
                screen = following
        screen.define((), None)
    return first


def _define(
    screen: Screen,
    case: Case,
    kind: str,
    of: Callable[[Node], Screen],
    encoding: Encoding,
    otherwise: Screen,
) -> None:
    """Where the case has a keyword that a screen lacks, the validator is asked."""
    lows = [*case.said("minimum"), *case.said("exclusiveMinimum")]
    highs = [*case.said("maximum"), *case.said("exclusiveMaximum")]
    is_screened = not case.undecided and all(each.keys() <= _SCREENED for each in case.members)
    if not is_screened or any(abs(each) > sys.float_info.max for each in lows + highs):
        screen.define([kind], otherwise, accepts=lambda text: case.accepts(encoding.loads(text)))
        return
    lows += [math.nextafter(each, math.inf) for each in case.said("exclusiveMinimum")]
    highs += [math.nextafter(each, -math.inf) for each in case.said("exclusiveMaximum")]
    length = _LENGTHS.get(kind)
    most = case.most(f"max{length}")
    names = case.declared if kind == "object" else ()
    listed = case.listed and [each for each in case.listed if case.accepts(each)]
    screen.define(
        [case.type_name(kind)],
        otherwise,
        listed=None if listed is None else tuple(map(encoding.dumps, listed)),
        low=max(lows, default=-math.inf),
        high=min(highs, default=math.inf),
        least=case.least(f"min{length}"),
        most=-1 if most == sys.maxsize else most,
        shape=next(filter(None, map(_SHAPES.get, case.said("format"))), None),
        members=[(encoding.dumps(n) + b":", of(case.part(n)), n in case.required) for n in names],
        inner=of(case.part(0 if kind == "array" else None)),
    )
