"""Finds what a document has in another field than its reader looks in, and so would seem unset.

An element can move into or out of a repeated group, and a reader can declare what the writer's
wildcard holds.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from wiretag.serdes.formats.by_name.match import Misreading
from wiretag.serdes.formats.by_name.model import Field, Record, Type
from wiretag.serdes.formats.by_name.samples import Samples
from wiretag.serdes.formats.xml.parsing import in_utf8, parse, split
from wiretag.serdes.formats.xml.places import item_of
from wiretag.serdes.formats.xml.simple_types import holds
from wiretag.serdes.formats.xml.writing import quoted
from wiretag.serdes.mismatches import MAY_NOT_FIT, NAME_CHANGED

Path = tuple[Field, ...]
"""A field, after the repeated groups that it is in."""

_HELD_BY = {"any": "element", "anyAttribute": "attribute"}


def misreadings(writer: Type, reader: Type) -> Iterator[Misreading]:
    # A group's item has no `wire`. It is judged with the element that it is in.
    if not (isinstance(writer, Record) and isinstance(reader, Record)) or writer.wire is None:
        return
    written, read = _paths(writer), _paths(reader)
    for key, path in written.items():
        if key in read and [each.key for each in path] != [each.key for each in read[key]]:
            reason = f"{key} has moved into or out of a repeated group"
            make = partial(_record_with, writer, path, None)
            yield Misreading(NAME_CHANGED, reason, partial(_is_set, path), make, read[key][0].name)
        if held := _HELD_BY.get(path[-1].wire.kind):
            new = (each[-1].wire for name, each in read.items() if name not in written)
            yield from _of_wildcard(writer, path, [each.tag for each in new if each.kind == held])


def _of_wildcard(writer: Record, path: Path, new: list[str]) -> Iterator[Misreading]:
    if not (tags := {tag: item for tag in new if (item := _item_for(path[-1], tag))}):
        return

    def applies(record: dict[str, Any]) -> bool:
        return any(_tag_of(each) in tags for each in _values(path, record))

    reason = f"the writer's wildcard may hold what the reader declares: {', '.join(tags):.200}"
    make = partial(_record_with, writer, path, next(iter(tags.values())))
    yield Misreading(MAY_NOT_FIT, reason, applies, make)


def _item_for(wildcard: Field, tag: str) -> Any:
    """An empty element or attribute of this name, if the wildcard allows its namespace."""
    kind, (namespace, local) = item_of(wildcard), split(tag)
    if isinstance(kind, Record):
        return {"name": tag, "value": ""} if holds(kind.fields["name"].type, tag) else None
    return text if holds(kind, text := f"<{local} xmlns={quoted(namespace)}/>") else None


def _tag_of(item: Any) -> object:
    return item["name"] if isinstance(item, dict) else parse(in_utf8(item)).tag


def _paths(record: Record) -> dict[str, Path]:
    """By each field's key."""
    found: dict[str, Path] = {}
    for each in record.fields.values():
        if each.wire.kind == "group":
            found |= {key: (each, *path) for key, path in _paths(item_of(each)).items()}
        else:
            found[each.key] = (each,)
    return found


def _values(path: Path, record: dict[str, Any]) -> list[Any]:
    values: list[Any] = [record]
    for field in path:
        values = [each[field.name] for each in values if field.is_set(each)]
        values = [item for each in values for item in each] if field.is_repeated else values
    return values


def _is_set(path: Path, record: dict[str, Any]) -> bool:
    return bool(_values(path, record))


def _record_with(kind: Record, path: Path, item: Any, samples: Samples) -> dict[str, Any]:
    """The least record that has `item` at the path, or anything there if that is None."""
    field = path[0]
    if path[1:]:
        item = _record_with(item_of(field), path[1:], item, samples)
    given = {} if item is None else {field.name: [item] if field.is_repeated else item}
    return samples.record(kind, given, {field.name})
