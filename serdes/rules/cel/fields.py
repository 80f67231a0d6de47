"""Conditions of the type CEL_FIELD, which must hold for each value of the selected fields."""

from collections.abc import Iterator, Mapping
from datetime import date, datetime, timedelta
from decimal import Decimal
from types import NoneType
from typing import Any, NamedTuple
from uuid import UUID

from google.protobuf.message import Message
from google.protobuf.wrappers_pb2 import UInt64Value

from wiretag.serdes.errors import RuleError
from wiretag.serdes.rules.cel.descriptors import CONFLUENTS_DECIMAL, DECIMAL
from wiretag.serdes.rules.cel.engine import cel
from wiretag.serdes.rules.cel.expression import Expression
from wiretag.serdes.rules.cel.static_types import StaticTypes
from wiretag.serdes.rules.cel.values import to_cel
from wiretag.serdes.rules.rule_sets import Rule
from wiretag.serdes.rules.tags import FieldTags
from wiretag.serdes.schema import Schema
from wiretag.serdes.transforms.fields import edit_of, fields_in
from wiretag.serdes.values.value_type import (
    Alternative,
    ListType,
    MapType,
    RecordField,
    RecordType,
    ScalarType,
    ValueType,
)

_DESCRIBING = dict.fromkeys(("name", "fullName", "typeName"), cel.Type.STRING)
_DESCRIBING["tags"] = cel.Type.List(cel.Type.STRING)
VARIABLES = ("value", "message", *_DESCRIBING)

_TYPE_NAMES: dict[type, str] = {
    **dict.fromkeys((str, UUID), "STRING"),
    **dict.fromkeys((bytes, Decimal), "BYTES"),
    **dict.fromkeys((datetime, timedelta), "LONG"),
    int: "INT",
    date: "INT",
    float: "DOUBLE",
    bool: "BOOLEAN",
    NoneType: "NULL",
}
_BY_WIDTH = {(int, 64): "LONG", (float, 32): "FLOAT"}


class _Place(NamedTuple):
    """Where a value is: in this field of `owner`, a value of `record`."""

    field: RecordField
    record: RecordType
    owner: Any
    json_path: str


class FieldCondition:
    """A rule with no tags selects every field of a primitive type."""

    def __init__(
        self,
        rule: Rule,
        schema: Schema,
        tags: FieldTags,
        expression: Expression,
        types: StaticTypes,
    ) -> None:
        self._root, self._expression = schema.value_type(), expression
        self._has_paths = schema.self_describing
        self._owners_fields = expression.fields_used("message")
        fields = [e for e in fields_in(self._root) if not rule.tags or tags.selects(rule.tags, *e)]
        self._tags = {field: to_cel(tags.of(field, record)) for field, record in fields}
        parts = [(part, field, record) for field, record in fields for part in _parts(field.type)]
        for part, field, _ in parts if rule.tags else ():
            if not _type_name(part):
                raise RuleError(f"it selects {field.name!r}, which is not of a primitive type")
        if rule.tags:
            edit_of(self._root, dict.fromkeys(self._tags, str))  # It refuses an ambiguous union.
        leaves = [(part, record) for part, _, record in parts if _type_name(part)]
        self._not_for_decimals = self._misfit(types, [e for e in leaves if _is_decimal(e[0])])
        # A guard may keep it from the decimals. Otherwise it must fit them, and some field.
        unguarded = None if expression.is_guarded else self._not_for_decimals
        if misfit := unguarded or self._misfit(types, leaves):
            raise RuleError(misfit)

    def why_not(self, value: Any) -> str | None:
        for place, part, leaf in self._leaves(value, self._root, None):
            variables = self._variables(place, part, leaf)
            applies = self._expression.applies(variables)
            if applies is True and self._not_for_decimals and _is_decimal(part):
                raise RuleError(self._not_for_decimals)
            if reason := self._expression.why_not(variables) if applies is True else applies:
                return f"for the field {place.field.name!r}, {reason}"
        return None

    def _misfit(
        self, types: StaticTypes, leaves: list[tuple[Alternative, RecordType]]
    ) -> str | None:
        """None if the expression fits any of these."""
        problem, needs_record = None, self._expression.may_use("message")
        kinds = (
            (
                DECIMAL if _is_decimal(part) else types.of(part),
                types.of(record) if needs_record else None,
            )
            for part, record in leaves
            if getattr(part, "cls", None) is not NoneType
        )
        for value, message in dict.fromkeys(kinds):
            try:
                self._expression.check(types, {"value": value, "message": message, **_DESCRIBING})
            except RuleError as error:
                problem = problem or str(error)
            else:
                return None
        return problem

    def _variables(self, place: _Place, part: Alternative, leaf: Any) -> dict[str, Any]:
        field, record, owner, json_path = place
        if isinstance(part, RecordType):
            leaf = Decimal(f"{int.from_bytes(leaf.value, signed=True)}E{-leaf.scale}")
        elif isinstance(part, ScalarType) and not part.signed and isinstance(leaf, int):
            leaf = UInt64Value(value=leaf)
        variables = {
            "value": to_cel(leaf),
            "name": to_cel(field.name),
            "fullName": to_cel(json_path if self._has_paths else f"{record.name}.{field.name}"),
            "typeName": _type_name(part),
            "tags": self._tags[field],
        }
        if self._expression.may_use("message"):
            variables["message"] = message_variable(owner, self._owners_fields)
        return variables

    def _leaves(
        self, value: Any, kind: ValueType, place: _Place | None
    ) -> Iterator[tuple[_Place, Alternative, Any]]:
        if part := _leaf(value, kind):
            if place and place.field in self._tags and (value is not None or not self._has_paths):
                yield place, part, value
        elif records := _records(value, kind):
            fields = {name: (f, each) for each in records for name, f in each.fields.items()}
            for name, inner in _members(value):
                if name in fields:
                    field, record = fields[name]
                    at = _Place(field, record, value, f"{place.json_path if place else '$'}.{name}")
                    yield from self._leaves(inner, field.type, at)
        elif isinstance(value, Mapping):
            for each in value.values() if kind.entry else ():
                yield from self._leaves(each, kind.entry or kind, place)
        elif kind.item and hasattr(value, "__len__") and not isinstance(value, str | bytes):
            for each in value:
                yield from self._leaves(each, kind.item, place)


def message_variable(value: Any, fields: list[str] | None) -> Any:
    """Only these fields of a dict are converted, since that costs more than the condition."""
    if fields is None or not isinstance(value, dict):
        return to_cel(value)
    return {name: to_cel(value[name]) for name in fields if name in value}


def _parts(kind: ValueType) -> Iterator[Alternative]:
    """What a field can hold, itself or in its lists and maps."""
    places = [kind]
    for place in places:
        places += [each for each in (place.item, place.entry) if each and each not in places]
        yield from (each for each in place.branches if not isinstance(each, ListType | MapType))


def _type_name(part: Alternative) -> str | None:
    """As Confluent calls it. None unless it is primitive."""
    if isinstance(part, ScalarType) and part.size is None:
        return _BY_WIDTH.get((part.read_as, part.bits or 0)) or _TYPE_NAMES.get(part.read_as)
    return "BYTES" if _is_decimal(part) else None


def _is_decimal(part: Alternative) -> bool:
    if isinstance(part, RecordType):
        return part.name == CONFLUENTS_DECIMAL
    return isinstance(part, ScalarType) and part.cls is Decimal


def _leaf(value: Any, kind: ValueType) -> Alternative | None:
    """The primitive type that the value has here, if any."""
    primitives = [each for each in kind.branches if _type_name(each)]
    if isinstance(value, Message):  # A timestamp, a wrapper or a decimal.
        return primitives[0] if primitives else None
    scalars = {each.read_as: each for each in reversed(primitives) if isinstance(each, ScalarType)}
    if type(value) in (int, float):  # In JSON, 1 is a number and 1.0 an integer.
        number, integer = scalars.get(float), scalars.get(int)
        if number and (not number.bits or not integer or type(value) is float):
            return number
        return integer
    return next((each for cls, each in scalars.items() if isinstance(value, cls)), None)


def _records(value: Any, kind: ValueType) -> list[RecordType]:
    """Those that it may be. A reader labels a dict whose keys do not say which."""
    if not isinstance(value, dict | Message):
        return []
    if len(kind.records) + bool(kind.entry) == 1 or not all(each.closed for each in kind.records):
        return list(kind.records)
    if label := getattr(value, "branch", None):
        return [each for each in kind.records if each.name == label]
    assert isinstance(value, dict)
    return [each for each in kind.records if each.fields.keys() == value.keys()]


def _members(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from value.items()
        return
    for field in value.DESCRIPTOR.fields:
        if not field.has_presence or value.HasField(field.name):
            yield field.name, getattr(value, field.name)
