"""Thrift values as JSON that people read and type."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from uuid import UUID

from wiretag.serdes.errors import EncodeError
from wiretag.serdes.formats.thrift.model import Field, Type, UnknownNumber
from wiretag.serdes.values.json_scalars import scalar_from_json, scalar_to_json, within

Convert = Callable[[Type, Any], Any]

_CLASSES: dict[str, type] = {"binary": bytes, "double": float, "uuid": UUID}


def to_json(kind: Type, value: Any) -> Any:
    if kind.is_scalar:
        return scalar_to_json(value)
    if isinstance(value, set | frozenset):
        value = sorted(value, key=lambda item: (isinstance(item, str), item))
    data = _convert_parts(kind, value, to_json)
    if kind.is_dict and isinstance(data, dict):
        return {_key_to_json(key): item for key, item in data.items()}
    return data


def from_json(kind: Type, data: Any) -> Any:
    if kind.kind == "enum" and type(data) is int:
        return kind.names.get(data) or UnknownNumber(data)
    if kind.is_scalar:
        return scalar_from_json(data, _CLASSES.get(kind.kind, object))
    value = _convert_parts(kind, data, from_json)
    if kind.is_dict and isinstance(value, dict):
        keyed = {_key_from_json(kind.parts[0], key): item for key, item in value.items()}
        if len(keyed) < len(value):
            raise EncodeError("two keys stand for the same value")
        return keyed
    if kind.is_keyed and kind.kind == "set" and isinstance(value, list):
        with suppress(TypeError):
            return set(value) if len(set(value)) == len(value) else value
    return value


def _key_to_json(key: Any) -> str:
    data = scalar_to_json(key)
    return data if isinstance(data, str) else json.dumps(data)


def _key_from_json(kind: Type, key: Any) -> Any:
    data = key
    if kind.wire not in ("string", "uuid") and key not in kind.symbols:
        with suppress(ValueError, TypeError):
            data = number if isinstance(number := json.loads(key), int | float) else key
    return within("[]", from_json, kind, data)


def _convert_parts(kind: Type, value: Any, convert: Convert) -> Any:
    """All but a dict's keys. What is not of the expected shape is left for writing to refuse."""
    if kind.is_struct and isinstance(value, dict):
        return value | {
            each.name: within(each.name, convert, each.type, value[each.name])
            for each in kind.fields.values()
            if each.name in value
        }
    if kind.is_dict and isinstance(value, dict):
        inner = kind.parts[1]
        return {key: within("[]", convert, inner, item) for key, item in value.items()}
    if not (kind.is_struct or kind.is_dict) and isinstance(value, list | tuple):
        inner = _entry(*kind.parts) if kind.kind == "map" else kind.parts[0]
        return [within(f"[{index}]", convert, inner, item) for index, item in enumerate(value)]
    return value


def _entry(key: Type, value: Type) -> Type:
    return Type("struct", fields={0: Field(0, "key", key), 1: Field(1, "value", value)})
