"""Makes up the version that a producer may write one day: every record has one more field."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from wiretag.serdes.schema import Schema
from wiretag.serdes.values.value_type import ValueType

ADDED_FIELD = "added_in_a_newer_version"


def newer_version(schema: Schema) -> Schema:
    text = schema.text_with_field(ADDED_FIELD)
    imports = {name: newer_version(each) for name, each in schema.imports.items()}
    newer = type(schema).from_registry(text, imports)
    return newer.counterpart(schema) or newer


def fill(value: Any, newer: Schema) -> Any:
    """A plain value of the older version, with other data in each added field. It is used up."""
    _fill(value, newer.value_type(), count())
    return value


def _fill(value: Any, value_type: ValueType | None, numbers: Iterator[int]) -> None:
    if value_type is None or not isinstance(value, dict | list):
        return
    if isinstance(value, list):
        for item in value:
            _fill(item, value_type.item, numbers)
        return
    branch = getattr(value, "branch", None)
    records = [each for each in value_type.records if branch in (None, each.name)]
    fields = min(records, key=lambda each: len(each.types.keys() ^ value.keys()), default=None)
    for key, item in value.items():
        _fill(item, fields.types.get(key) if fields else value_type.entry, numbers)
    if fields and ADDED_FIELD in fields.types:
        value[ADDED_FIELD] = f"unseen-{next(numbers)}"
