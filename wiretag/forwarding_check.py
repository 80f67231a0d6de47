"""The parts of `testing.assert_forwards`.

It makes up a newer version of a schema, in which every record has one more field. It then looks for
edits that `forward` accepts, but that probably lose that field by mistake.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Any

from wiretag.serdes.event import Event
from wiretag.serdes.schema import Schema
from wiretag.serdes.typed.shapes import ScalarShape
from wiretag.serdes.typed.type_hints import record_of
from wiretag.serdes.values.value_type import ValueType

ADDED_FIELD = "added_in_a_newer_version"


class LikelyLosses:
    """Compares an event before and after a handler's edits. Create it before the handler runs."""

    def __init__(self, event: Event) -> None:
        self._event = event
        read = _parts(event.value)
        self._open = [each for each in read if isinstance(each, dict) and ADDED_FIELD in each]
        self._read = {id(each): each for each in read}

    def first(self) -> str | None:
        present = _parts(self._event.value)
        ids = set(map(id, present))
        if any(id(each) in ids and ADDED_FIELD not in each for each in self._open):
            return (
                "the handler will remove it from an open JSON object, with all other properties "
                "that it does not know. Remove properties by name, and do not clear the object"
            )
        kept = {_texts(each) for each in present if id(each) in self._read} - {None}
        for each in _parts(self._event.value, skips=self._event._is_declared_new)[1:]:
            if not self._event._knows(each) and _texts(each) in kept:
                return (
                    f"a new {type(each).__name__} will get its default, although all its text "
                    "comes from one that was read. If it is a copy, make it with "
                    "event.replace(old, **changes). If not, call event.carry(None, new)"
                )
        return None


def _texts(part: Any) -> tuple[object, ...] | None:
    """An instance's class and the identity of its strings, which every way of copying shares."""
    cls: Any = type(part)
    record = record_of(cls)
    texts = [
        getattr(part, each.member.attribute)
        for each in (record.fields.values() if record else ())
        if any(isinstance(option, ScalarShape) and option.cls is str for option in each.shape)
    ]
    return (cls, *map(id, texts)) if any(isinstance(t, str) and t for t in texts) else None


def _parts(root: Any, skips: Callable[[object], bool] = lambda _: False) -> list[Any]:
    found = [root]
    for whole in found:
        cls: Any = type(whole)
        inner: Any = whole if isinstance(whole, list | tuple | set | frozenset) else ()
        if record := record_of(cls):
            inner = [getattr(whole, each.member.attribute) for each in record.fields.values()]
        elif isinstance(whole, Mapping):
            inner = whole.values()
        found += [each for each in inner if not skips(each)]
    return found


def newer_version(schema: Schema) -> Schema:
    text = schema.text_with_field(ADDED_FIELD)
    imports = {name: newer_version(each) for name, each in schema.imports.items()}
    newer = type(schema).from_registry(text, imports)
    newer.checks_formats = schema.checks_formats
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
