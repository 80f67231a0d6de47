"""The JSON form of keys, headers and properties.

Text is a string. A type that JSON lacks is an object with one key, such as `{"base64": ...}`.
"""

from datetime import datetime
from decimal import Decimal
from math import isfinite
from typing import Any

from wiretag.serdes.errors import EncodeError
from wiretag.serdes.values.json_scalars import scalar_from_json, scalar_to_json

_KINDS: dict[str, type] = {"base64": bytes, "time": datetime, "decimal": Decimal, "float": float}


def to_json(value: Any) -> Any:
    match value:
        case bytes():
            try:
                return value.decode()
            except UnicodeDecodeError:
                pass
        case bytearray():  # To AMQP it is not text, whatever it holds.
            value = bytes(value)
        case list():
            return list(map(to_json, value))
        case dict():
            return {"table": {name: to_json(each) for name, each in value.items()}}
        case float() if isfinite(value):
            return value
    kind = next((name for name, cls in _KINDS.items() if isinstance(value, cls)), None)
    return {kind: scalar_to_json(value)} if kind else value


def from_json(data: Any) -> Any:
    match data:
        case list():
            return list(map(from_json, data))
        case {"table": dict(table)} if len(data) == 1:
            return {name: from_json(each) for name, each in table.items()}
        case dict():
            kind, text = next(iter(data.items()), (None, None))
            if len(data) != 1 or kind not in _KINDS or not isinstance(text, str):
                raise EncodeError(f"an object here has one key: table, {', '.join(_KINDS)}")
            value = scalar_from_json(text, _KINDS[kind])
            return bytearray(value) if isinstance(value, bytes) else value
    return scalar_from_json(data, object)
