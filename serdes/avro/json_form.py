"""Avro values as JSON that people read and type.

A union's value stands bare where that is unambiguous, and otherwise as `{"branch": value}`.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from wiretag.serdes.avro.logical import Duration
from wiretag.serdes.avro.model import Collection, Record, Type, Union
from wiretag.serdes.avro.writing import Writers
from wiretag.serdes.codec.branch import Branch
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.json_scalars import scalar_from_json, scalar_to_json

_CLASSES: dict[str, type] = {
    "bytes": bytes,
    "fixed": bytes,
    "float": float,
    "double": float,
    "amount": Decimal,
    "uuid": UUID,
    "date": date,
    "time": time,
    "timestamp": datetime,
    "local-timestamp": datetime,
}


class JsonForm:
    def __init__(self, writers: Writers) -> None:
        self._writers = writers

    def to_json(self, kind: Type, value: Any) -> Any:
        if isinstance(kind, Union):
            index, value = self._writers.choice(kind).choose(value)
            branch = kind.branches[index]
            data = self.to_json(branch, value)
            return data if self._stands_bare(kind, branch, data) else {branch.label: data}
        if isinstance(kind, Record | Collection):
            return _convert_parts(kind, value, self.to_json)
        return value._asdict() if isinstance(value, Duration) else scalar_to_json(value)

    def from_json(self, kind: Type, data: Any) -> Any:
        if isinstance(kind, Union):
            return self._from_union(kind, data)
        if isinstance(kind, Record | Collection):
            return _convert_parts(kind, data, self.from_json)
        meaning = kind.logical.meaning if kind.logical else kind.kind
        if meaning == "duration" and isinstance(data, dict) and set(data) <= set(Duration._fields):
            return Duration(**data)
        return scalar_from_json(data, _CLASSES.get(meaning, object))

    def _stands_bare(self, union: Union, branch: Type, data: Any) -> bool:
        if _wrapped(union, data):
            return False
        if union.null_index is not None:
            return True
        if isinstance(data, dict):
            return branch not in union.confusable and branch.kind in ("record", "map")
        return isinstance(data, list) or self._from_bare(union, data)[0] is branch

    def _from_union(self, union: Union, data: Any) -> Any:
        if branch := _wrapped(union, data):
            value = self.from_json(branch, data[branch.label])
        elif data is None:
            return None
        elif union.null_index is not None:
            return self.from_json(union.branches[1 - union.null_index], data)
        else:
            branch, value = self._from_bare(union, data)
        if isinstance(value, dict):
            return Branch(branch.label, value) if branch in union.confusable else value
        with suppress(EncodeError):
            if union.branches[self._writers.choice(union).choose(value)[0]] is branch:
                return value
        return branch.label, value

    def _from_bare(self, union: Union, data: Any) -> tuple[Type, Any]:
        """The branch that takes `data` as it is, else the first whose JSON form it is."""
        choose = self._writers.choice(union).choose
        errors = []
        with suppress(EncodeError):
            plain = union.branches[choose(scalar_from_json(data, object))[0]]
            if isinstance(data, list):
                return plain, self.from_json(plain, data)
            if not isinstance(data, dict):
                self._writers.writer(plain).encode(value := self.from_json(plain, data))
                return plain, value
        able = []
        for branch in union.branches:
            try:
                self._writers.writer(branch).encode(value := self.from_json(branch, data))
                able.append((branch, value))
            except EncodeError as error:
                errors.append(error)
        if not able:
            errors.insert(0, EncodeError(f"the value fits no branch of {union}"))
            raise max(errors, key=lambda error: len(error.path))
        if isinstance(data, dict) and len(able) > 1:
            index = choose(able[0][1])[0]
            return next((each for each in able if each[0] is union.branches[index]), able[0])
        return able[0]


def _wrapped(union: Union, data: Any) -> Type | None:
    if isinstance(data, dict) and len(data) == 1:
        return union.by_label.get(next(iter(data)))
    return None


def _convert_parts(
    kind: Record | Collection, value: Any, convert: Callable[[Type, Any], Any]
) -> Any:
    """What is not of the expected shape is left for the writer to refuse."""

    def part(key: Any, inner: Type | None, item: Any) -> Any:
        try:
            return item if inner is None else convert(inner, item)
        except EncodeError as error:
            raise (error.in_field if isinstance(kind, Record) else error.in_item)(key) from None

    if isinstance(kind, Record) and isinstance(value, dict):
        types = {each.name: each.type for each in kind.fields}
        return {key: part(key, types.get(key), item) for key, item in value.items()}
    if isinstance(kind, Collection) and kind.kind == "map" and isinstance(value, dict):
        return {key: part(key, kind.item, item) for key, item in value.items()}
    if isinstance(kind, Collection) and kind.kind == "array" and isinstance(value, list):
        return [part(index, kind.item, item) for index, item in enumerate(value)]
    return value
