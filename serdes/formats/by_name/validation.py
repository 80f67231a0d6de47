"""Holds a value, as written or as read, to its type's bounds, required fields and choices."""

from collections.abc import Callable, Set
from functools import partial
from typing import Any

from wiretag.serdes.errors import ValueFault
from wiretag.serdes.formats.by_name.bounds import Bound
from wiretag.serdes.formats.by_name.model import Field, Group, Items, Nillable, Record, Type
from wiretag.serdes.values.graphs import once_each

Validate = Callable[[Any], None]


def validator(root: Record) -> Validate:
    @once_each
    def of(kind: Type) -> Validate | None:
        if isinstance(kind, Record):
            inner = [(name, of(each.type)) for name, each in kind.fields.items()]
            return partial(_record, presence_check(kind), [each for each in inner if each[1]])
        if isinstance(kind, Nillable):
            item = of(kind.item)
            return item and (lambda value: None if value is None else item(value))
        own = bounds_check(kind.bounds)
        return partial(_items, kind, own, of(kind.item)) if isinstance(kind, Items) else own

    return of(root) or (lambda value: None)


def bounds_check(bounds: tuple[Bound, ...]) -> Validate | None:
    # A bound of a base type goes if it is tightened, so that an error names the one that counts.
    kept = [
        each
        for place, each in enumerate(bounds, 1)
        if not (each.of_spelling or each.follows_from(bounds[place:]))
    ]

    def check(value: Any) -> None:
        for each in kept:
            if not each.holds(value):
                raise ValueFault(f"it must {each.demand}")

    return check if kept else None


def presence_check(kind: Record) -> Validate:
    required = [each for each in kind.fields.values() if kind.requires(each)]
    is_plain = len(kind.unconditional) == len(kind.fields) and not kind.is_choice
    counted = [each for each in kind.fields.values() if not each.implied]

    def check(record: dict[str, Any]) -> None:
        if is_plain:
            for each in required:
                if not (record.get(each.name) or each.is_set(record)):
                    raise ValueFault("the field is required", each.name)
        elif not (kind.is_choice and len(record) == 1):
            _check_group(kind.content, {each.name for each in counted if each.is_set(record)})

    return check


def _check_group(part: Field | Group, present: Set[str]) -> None:
    if part.may_be_empty and present.isdisjoint(part.names):
        return
    if isinstance(part, Field):
        if part.name not in present:
            raise ValueFault("the field is required", part.name)
        return
    parts = part.parts
    if part.is_choice:
        parts = [each for each in parts if not present.isdisjoint(each.names)]
        if not parts:
            raise ValueFault(f"one of {', '.join(f.name for f in part.fields()):.200} must be set")
        if len(parts) > 1:
            one, other = (min(present & each.names) for each in parts[:2])
            raise ValueFault(f"it cannot be set together with {one}", other)
    for each in parts:
        _check_group(each, present)


def _record(own: Validate, fields: list[Any], record: dict[str, Any]) -> None:
    own(record)
    try:
        for name, validate in fields:
            if (item := record.get(name)) is not None:
                validate(item)
    except ValueFault as error:
        raise error.in_field(name) from None


def _items(kind: Items, own: Validate | None, inner: Validate | None, items: list[Any]) -> None:
    if own and (items or not kind.is_repetition):
        own(items)
    if inner:
        for index, item in enumerate(items):
            try:
                inner(item)
            except ValueFault as error:
                raise error.in_item(index) from None
