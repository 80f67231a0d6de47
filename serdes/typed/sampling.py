"""Bends a schema's sample towards what a class asks for, and its schema cannot say."""

from enum import Enum
from random import Random
from typing import Any

from wiretag.serdes.typed.outline import Fields, named_after
from wiretag.serdes.typed.shapes import NONE, Entries, Items, Record, Shape, Symbols


def suited(value: Any, shape: Shape, random: Random) -> Any:
    """Each `Literal` gets one of its own values. It uses `value` up."""
    for option in shape:
        if isinstance(option, Record) and isinstance(value, dict) and _is_a(value, option):
            for name, field in option.fields.items():
                value[name] = suited(value[name], field.shape, random)
            return value
        if isinstance(option, Items) and isinstance(value, list):
            return [suited(each, option.item, random) for each in value]
        if isinstance(option, Entries) and type(value) is dict:
            return {key: suited(each, option.item, random) for key, each in value.items()}
    literals = [o for o in shape if isinstance(o, Symbols) and not issubclass(o.cls, Enum)]
    if value is None or len(literals) + (NONE in shape) < len(shape):
        return value
    return random.choice(random.choice(literals).values)


def _is_a(value: dict[str, Any], record: Record) -> bool:
    if hasattr(value, "branch"):
        return named_after(record.cls, [Fields(value.branch)]) is not None
    return value.keys() == record.written.keys()
