"""Looks up the fields of a `ValueType` by paths such as `lines[].sku`."""

from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

from wiretag.serdes.schema_files import nesting_checked
from wiretag.serdes.values.graphs import paths
from wiretag.serdes.values.value_type import ValueType

_Pair = tuple[ValueType, ValueType]


def steps_of(path: str) -> list[str]:
    """Each is a field's name, or `[]` for the items of a list or the values of a map."""
    return path.replace("[]", ".[]").removeprefix(".").split(".") if path else []


def is_within(path: str, outer: Collection[str]) -> bool:
    """Whether it is one of `outer`, or inside one: `a[].b` is inside `a`."""
    return any(path[:end] in outer for end, each in enumerate(f"{path}.") if each in ".[")


def field_paths(root: ValueType) -> tuple[str, ...]:
    """The path of each of its fields, at any depth."""
    return paths(root, _parts, _declared)


def values_at(root: Any, path: str) -> list[Any]:
    """In a plain value. None stands for a field that a record lacks."""
    found = [root]
    for step in steps_of(path):
        if step == "[]":
            lists = (
                each.values() if isinstance(each, dict) else each
                for each in found
                if isinstance(each, dict | list)
            )
            found = [item for each in lists for item in each]
        else:
            found = [each.get(step) for each in found if isinstance(each, dict)]
    return found


def types_at(root: ValueType, path: str) -> list[ValueType]:
    """Empty if there is no such field. Several branches of a union may have it."""
    found = [root]
    for step in steps_of(path):
        if step == "[]":
            found = [inner for each in found for inner in (each.item, each.entry) if inner]
        else:
            known = [record.types for each in found for record in each.records]
            found = [each[step] for each in known if step in each]
    return found


@lru_cache(maxsize=1000)
def field_names(root: ValueType) -> frozenset[str]:
    """The names of all its records' fields, at any depth."""
    found, seen = [root], {root}
    for outer in found:
        declared = (each for record in outer.records for each in record.types.values())
        inner = {each for each in (outer.item, outer.entry, *declared) if each} - seen
        found += inner
        seen |= inner
    return frozenset(name for each in found for name in _declared(each))


def undeclared(root: ValueType, other: ValueType, *, by_branch: bool = False) -> tuple[str, ...]:
    """The paths of the fields that `root` declares and `other` does not.

    With `by_branch`, a record of a union is compared only with its namesake, if it has one.
    """

    def fields(pair: _Pair) -> Iterator[tuple[str, ValueType, ValueType | None]]:
        ours, theirs = pair
        named = {each.name: each.types for each in theirs.records if by_branch and each.name}
        for record in ours.records:
            known = named[record.name] if record.name in named else _declared(theirs)
            yield from ((name, each, known.get(name)) for name, each in record.types.items())

    def names(pair: _Pair) -> list[str]:
        return [name for name, _, theirs in fields(pair) if theirs is None]

    def parts(pair: _Pair) -> Iterator[tuple[str, _Pair]]:
        yield from ((name, (one, another)) for name, one, another in fields(pair) if another)
        ours, theirs = pair
        inner = (ours.item, theirs.item), (ours.entry, theirs.entry)
        yield from (("[]", (one, another)) for one, another in inner if one and another)

    with nesting_checked():
        return paths((root, other), parts, names)


def _parts(outer: ValueType) -> Iterator[tuple[str, ValueType]]:
    yield from (field for record in outer.records for field in record.types.items())
    yield from (("[]", inner) for inner in (outer.item, outer.entry) if inner)


def _declared(value_type: ValueType) -> dict[str, ValueType]:
    return {name: each for record in value_type.records for name, each in record.types.items()}
