"""Turns what has a `maxOccurs` over 1 into a list.

A group becomes a list of records, and not a list for each element, so that their order is kept.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.by_name.bounds import longest, shortest, tightest
from wiretag.serdes.formats.by_name.model import Field, Group, Items, Record, fewest
from wiretag.serdes.formats.xml.places import Place, defined, item_of, placed


def repeated(part: Field | Group, name: str, low: int, high: float) -> Field:
    low = 0 if part.may_be_empty else low
    if isinstance(part, Group):
        part = placed(name, _item(part, name, high), Place("group", name))
    elif part.is_repeated:
        if tightest(part.type.bounds, "shortest"):
            raise SchemaError(f"{part.name} has minOccurs over 1, inside what is itself repeated")
        high *= tightest(part.type.bounds, "longest", math.inf)
    bounds = [shortest(low)] if low > 1 else []
    bounds += [longest(int(high))] if high < math.inf else []
    item = item_of(part)
    items = Items(f"a list of {item.name}", item, is_repetition=True, bounds=tuple(bounds))
    return replace(part, type=items, optional=low == 0, default=None)


def continues(item: Record, record: dict[str, Any], name: str) -> bool:
    """Whether an element of the field `name` is read as a part of `record`, or starts the next."""
    taken = set_fields(item, record)
    if not taken or item.is_choice:
        return not taken
    field, order = item.fields[name], list(item.fields)
    if name == taken[-1]:
        most = tightest(field.type.bounds, "longest", math.inf)
        return field.is_repeated and bool(len(record[name]) < most)
    is_later = order.index(name) > order.index(taken[-1])
    return is_later and fewest(item.content, {*taken, name}, set()) is not None


def runs_on(item: Record, record: dict[str, Any], following: dict[str, Any]) -> bool:
    """Whether the start of one item would be read as a part of `record`, the item before it."""
    if not (names := set_fields(item, following)):
        return False
    if continues(item, record, first := names[0]):
        return True
    # An inner group that can take no more items may still have room in its last one.
    field = item.fields[first]
    is_same_group = field.wire.kind == "group" and set_fields(item, record)[-1] == first
    return is_same_group and runs_on(item_of(field), record[first][-1], following[first][0])


def set_fields(item: Record, record: dict[str, Any]) -> list[str]:
    return [each.name for each in item.fields.values() if each.is_set(record)]


def is_regular(item: Record) -> bool:
    """Whether each item shows where it starts, by being one element or by its first element."""
    first = next(iter(item.fields.values()))
    return item.is_choice or (item.requires(first) and not first.is_repeated)


def _item(group: Group, name: str, high: float) -> Record:
    members = list(_members(group, high)) if group.is_choice else [group]
    if all(isinstance(each, Field) and not each.is_repeated for each in members):
        return defined(Record(name, is_choice=True), [replace(m, optional=False) for m in members])
    return defined(Record(name), [replace(group, optional=False)])


def _members(part: Field | Group, high: float) -> Iterator[Field | Group]:
    """In a choice that repeats without end, nothing else need repeat."""
    if isinstance(part, Group):
        inner = (member for each in part.parts for member in _members(each, high))
        yield from inner if part.is_choice else [part]
    elif high < math.inf or not part.is_repeated or tightest(part.type.bounds, "shortest"):
        yield part
    elif part.wire.kind != "group":
        yield replace(part, type=item_of(part))
    else:
        yield from item_of(part).fields.values() if item_of(part).is_choice else [part]
