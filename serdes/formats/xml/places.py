"""Where a record's fields stand in its element."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.by_name.model import Field, Group, Items, Record, Type


class Place(NamedTuple):
    """A field's `wire`. A group is a repeated sequence or choice, which has no tag of its own."""

    kind: Literal["element", "attribute", "text", "group", "any", "anyAttribute"]
    tag: str = ""
    type_name: str | None = None
    if_empty: str | None = None
    """The text that an empty element stands for."""


def placed(name: str, kind: Type, place: Place, **more: Any) -> Field:
    key = f"the {place.kind} {place.tag}".rstrip()
    return Field(name, kind, key=key, slots=frozenset([name]), wire=place, **more)


def defined(record: Record, parts: list[Field | Group]) -> Record:
    tags = [each.key for each in elements_in(record.define(parts))]
    if tags and any(each.wire.kind == "text" for each in record.fields.values()):
        raise SchemaError(f"{record.name} has both text and elements")
    if len(set(tags)) < len(tags):
        raise SchemaError(f"{record.name} has one element in two places")
    return record


def elements_in(record: Record) -> Iterator[Field]:
    """With its wildcards, and those of its repeated groups."""
    for each in record.fields.values():
        if each.wire.kind == "group":
            yield from elements_in(item_of(each))
        elif each.wire.kind in ("element", "any"):
            yield each


def item_of(field: Field) -> Any:
    """The type of one occurrence."""
    return field.type.item if isinstance(field.type, Items) and field.is_repeated else field.type
