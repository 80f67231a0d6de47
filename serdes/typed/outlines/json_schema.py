"""The outline of a JSON Schema. Where it is too intricate, each value is looked at instead."""

from __future__ import annotations

from types import NoneType
from typing import TYPE_CHECKING

from wiretag.serdes.typed.outline import ANYTHING, TEXT, Enumeration, Fields, Outline

if TYPE_CHECKING:
    from wiretag.serdes.formats.json_schema import JsonSchema
    from wiretag.serdes.formats.json_schema.model import Case, Node


def outline(schema: JsonSchema) -> Outline:
    return _Outlines().of(schema._root)


class _Outlines:
    def __init__(self) -> None:
        self._nodes: dict[Node, Outline] = {}
        self._records: dict[Case, Fields] = {}

    def of(self, node: Node) -> Outline:
        if node not in self._nodes:
            self._nodes[node] = ANYTHING  # while an array or a map leads back to it
            unfilled: list[Case] = []
            self._nodes[node] = self._outline(node, unfilled)
            for case in unfilled:
                fields = self._records[case]
                fields.outlines.update((name, self.of(case.part(name))) for name in case.declared)
        return self._nodes[node]

    def _outline(self, node: Node, unfilled: list[Case]) -> Outline:
        if any(each.undecided or not (each.is_typed or each.declared) for each in node.cases):
            return ANYTHING
        typed = [each for each in node.cases if each.is_typed]
        objects, arrays = node.cases_of("object"), [c for c in typed if "array" in c.kinds]
        is_map = len(objects) == 1 and _is_plain_map(objects[0])
        listed = [value for each in typed for value in each.listed or ()]
        symbols = frozenset(each for each in listed if isinstance(each, str))
        scalars = frozenset(cls for each in typed for cls in _classes(each))
        item = self.of(arrays[0].part(0)) if len(arrays) == 1 and not arrays[0].prefix else ANYTHING
        return Outline(
            scalars=scalars,
            enums=(Enumeration("", symbols),) if symbols else (),
            records=() if is_map else tuple(self._fields(each, unfilled) for each in objects),
            item=item if arrays else None,
            key=TEXT,
            entry=self.of(objects[0].part(None)) if is_map else None,
            # An integer may be written as 1.0, and an untyped schema takes any scalar.
            rare=frozenset([float] if int in scalars or len(typed) < len(node.cases) else []),
            numbers_are_text=not node.model.binary,
            base64=any("base64" in each.said("contentEncoding") for each in typed),
        )

    def _fields(self, case: Case, unfilled: list[Case]) -> Fields:
        if case not in self._records:
            name = next(iter(case.said("title") + case.said("$comment")), "")
            optional = case.declared.keys() - case.required.keys()
            self._records[case] = Fields(name, optional=optional, closed=False)
            unfilled.append(case)
        return self._records[case]


def _is_plain_map(case: Case) -> bool:
    return case.is_map and not (case.declared or case.patterns or case.part(None).is_anything)


def _classes(case: Case) -> list[type]:
    """Those of its scalars, less the strings that it lists."""
    classes: dict[str, list[type]] = {
        "null": [NoneType],
        "boolean": [bool],
        "number": [int] if case.is_whole else [int, float],
        "string": [] if case.listed else [bytes if case.is_bytes else str],
    }
    if case.listed and all(type(each) is not float for each in case.listed):
        classes["number"] = [int]
    return [cls for kind in case.kinds for cls in classes.get(kind, ())]
