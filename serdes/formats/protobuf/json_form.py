"""The dict form as JSON data, and back."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from wiretag.serdes.formats.protobuf.model import Field, Message
from wiretag.serdes.formats.protobuf.well_known import duration_text, timestamp_text
from wiretag.serdes.values.json_scalars import scalar_from_json, scalar_to_json, within

_CLASSES = {"bytes": bytes, "float": float, "double": float}
_BOOLEANS = {"true": True, "false": False}


def to_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {
            key if isinstance(key, str) else str(key).lower(): to_json(item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if isinstance(value, datetime):
        return timestamp_text(value)
    return duration_text(value) if isinstance(value, timedelta) else scalar_to_json(value)


def from_json(message: Message, data: Any) -> Any:
    """Data of the wrong kind is left for writing to refuse."""
    if not isinstance(data, dict):
        return data
    known = (field for name in data if (field := message.by_name.get(name)))
    return data | {each.name: within(each.name, _field, each, data[each.name]) for each in known}


def _field(field: Field, data: Any) -> Any:
    if field.message and field.is_map and isinstance(data, dict):
        keys, values = field.message.fields
        return {_key(keys, key): within("[]", _item, values, item) for key, item in data.items()}
    if field.repeated and isinstance(data, list):
        return [within(f"[{index}]", _item, field, item) for index, item in enumerate(data)]
    return data if field.repeated else _item(field, data)


def _item(field: Field, data: Any) -> Any:
    if field.message is None:
        return scalar_from_json(data, _CLASSES.get(field.type_name, object))
    if field.form is None or isinstance(data, dict):
        return from_json(field.message, data)
    if field.form.from_text is None:
        return _item(field.message.fields[0], data)
    return field.form.from_text(data) if isinstance(data, str) else data


def _key(field: Field, text: Any) -> Any:
    if field.type_name == "bool":
        return _BOOLEANS.get(text, text)
    return int(text) if field.numeric and re.fullmatch("-?[0-9]{1,20}", str(text)) else text
