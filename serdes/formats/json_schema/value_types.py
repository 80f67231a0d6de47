"""Describes a JSON Schema as a `ValueType`. A part that is too intricate for one is left open."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from wiretag.serdes.formats.json_schema import json_form
from wiretag.serdes.formats.json_schema.allowed_types import place_of
from wiretag.serdes.formats.json_schema.drafts import TAGS
from wiretag.serdes.formats.json_schema.model import NO_DEFAULT, Case, Node
from wiretag.serdes.values.value_type import (
    ANYTHING,
    NULL,
    TEXT,
    Alternative,
    EnumType,
    ListType,
    MapType,
    RecordField,
    RecordType,
    ScalarType,
    ValueType,
    inline_tags,
)

_INTEGER = ScalarType(int)


class ValueTypes:
    """Makes one `ValueType` for each node."""

    def __init__(self) -> None:
        self._made: dict[Node, ValueType] = {}
        self._records: dict[Case, RecordType] = {}

    def of(self, node: Node) -> ValueType:
        if node not in self._made:
            self._made[node] = ANYTHING  # while an array or a map leads back to it
            undefined: list[Case] = []
            self._made[node] = self._describe(node, undefined)
            for case in undefined:
                self._records[case].define(self._field(case, name) for name in case.declared)
        return self._made[node]

    def _describe(self, node: Node, undefined: list[Case]) -> ValueType:
        if any(each.undecided or not (each.is_typed or each.declared) for each in node.cases):
            return ANYTHING
        typed = [each for each in node.cases if each.is_typed]
        branches: list[Alternative] = [*dict.fromkeys(s for c in typed for s in _scalars(c))]
        listed = (value for each in typed for value in each.listed or ())
        if symbols := dict.fromkeys(each for each in listed if isinstance(each, str)):
            branches.append(EnumType("", {symbol: n for n, symbol in enumerate(symbols)}))
        if arrays := [each for each in typed if "array" in each.kinds]:
            is_uniform = len(arrays) == 1 and not arrays[0].prefix
            branches.append(ListType(self.of(arrays[0].part(0)) if is_uniform else ANYTHING))
        objects = node.cases_of("object")
        if len(objects) == 1 and _is_plain_map(objects[0]):
            branches.append(MapType(TEXT, self.of(objects[0].part(None))))
        else:
            branches += (self._record(each, undefined) for each in objects)
        return ValueType(
            tuple(branches),
            # An integer may be written as 1.0, and an untyped schema takes any scalar.
            rare=frozenset([float] if _INTEGER in branches or len(typed) < len(node.cases) else []),
            numbers_are_text=not node.model.binary,
            base64=any("base64" in each.said("contentEncoding") for each in typed),
        )

    def _record(self, case: Case, undefined: list[Case]) -> RecordType:
        if case not in self._records:
            name = next(iter(case.said("title") + case.said("$comment")), "")
            self._records[case] = RecordType(name, closed=False)
            undefined.append(case)
        return self._records[case]

    def _field(self, case: Case, name: str) -> RecordField:
        node = case.part(name)
        declared = (tags for each in (node, *node.cases) for tags in each.said(TAGS))
        return RecordField(
            name,
            self.of(node),
            optional=name not in case.required,
            default=None if node.default is NO_DEFAULT else partial(_default, node),
            tags=frozenset().union(*map(inline_tags, declared)),
        )


def _default(node: Node) -> Any:
    return json_form.from_json(node.default, place_of(node))


def _is_plain_map(case: Case) -> bool:
    return case.is_map and not (case.declared or case.patterns or case.part(None).is_anything)


def _scalars(case: Case) -> Iterator[ScalarType]:
    """All but the strings that it lists, which are an enum's symbols."""
    if "null" in case.kinds:
        yield NULL
    if "boolean" in case.kinds:
        yield ScalarType(bool)
    if "number" in case.kinds:
        yield _INTEGER
        if not case.is_whole and (not case.listed or float in map(type, case.listed)):
            yield ScalarType(float, bits=64)
    if "string" in case.kinds and not case.listed:
        yield ScalarType(bytes if case.is_bytes else str)
