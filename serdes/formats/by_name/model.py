"""A schema's types. Each has a `wire`, in which its format keeps how it is encoded."""

from __future__ import annotations

from collections.abc import Iterator, Set
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.by_name.bounds import Bound
from wiretag.serdes.forwarding.pairing import NO_DEFAULT
from wiretag.serdes.values.value_type import ScalarType

OMITTED: Any = NO_DEFAULT
"""In place of a field's value, says that its record has no such key."""


class UnknownNumber(int):
    """The number of a symbol that an extensible reader lacks."""


@dataclass(eq=False, repr=False)
class Type:
    """The base class. `name` is for errors."""

    name: str
    _: KW_ONLY
    bounds: tuple[Bound, ...] = ()
    sample_bounds: tuple[Bound, ...] = ()
    """Bounds that only samples keep to."""
    extensible: bool = False
    """Whether its readers expect symbols, members or fields that they lack."""
    wire: Any = None

    def parts(self) -> list[Type]:
        return []


@dataclass(eq=False, repr=False)
class Scalar(Type):
    """A value with no parts."""

    value: ScalarType


@dataclass(eq=False, repr=False)
class Enumeration(Type):
    """One of some symbols."""

    symbols: dict[str, int]

    @cached_property
    def by_number(self) -> dict[int, str]:
        return {number: symbol for symbol, number in self.symbols.items()}


@dataclass(eq=False, repr=False)
class Items(Type):
    """A list."""

    item: Type
    is_repetition: bool = False
    """Whether it is its field, repeated. An empty one is then an unset field."""

    def parts(self) -> list[Type]:
        return [self.item]


@dataclass(eq=False, repr=False)
class Nillable(Type):
    """A type whose None is written, and so differs from an unset field."""

    item: Type

    def parts(self) -> list[Type]:
        return [self.item]


@dataclass(eq=False, repr=False)
class Field:
    """One field of a record."""

    name: str
    type: Type
    _: KW_ONLY
    key: str
    """Two versions' fields are the same field if this is equal."""
    slots: frozenset[object] = frozenset()
    """If they only share one of these, it may be the same field or not, and neither is assumed."""
    optional: bool = False
    default: Any = None
    """For a value that leaves it out, and for a writer that lacks it."""
    implied: bool = False
    """Whether a body that leaves it out means the default, so that it is never unset."""
    wire: Any = None

    def __post_init__(self) -> None:
        self.names = frozenset([self.name])
        self.may_be_empty = self.optional
        self.is_nillable = isinstance(self.type, Nillable)
        self.is_repeated = isinstance(self.type, Items) and self.type.is_repetition

    def is_set(self, record: dict[str, Any]) -> bool:
        if (value := record.get(self.name)) is None:
            return self.is_nillable and self.name in record
        return not self.is_repeated or len(value) > 0

    def fresh_default(self) -> Any:
        return deepcopy(self.default) if isinstance(self.default, list | dict) else self.default


@dataclass(eq=False, repr=False)
class Group:
    """Fields that come together, or a choice among them."""

    parts: list[Field | Group]
    is_choice: bool = False
    optional: bool = False

    def fields(self) -> Iterator[Field]:
        for part in self.parts:
            yield from part.fields() if isinstance(part, Group) else [part]

    def unconditional(self) -> Iterator[Field]:
        """Its fields that do not depend on a choice, or on whether a group is there."""
        for part in () if self.is_choice or self.optional else self.parts:
            yield from part.unconditional() if isinstance(part, Group) else [part]

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(each.name for each in self.fields())

    @cached_property
    def may_be_empty(self) -> bool:
        return self.optional or (any if self.is_choice else all)(p.may_be_empty for p in self.parts)


@dataclass(eq=False, repr=False)
class Record(Type):
    """A dict of all its fields. With `is_choice`, of only the one that is set."""

    is_choice: bool = False
    content: Group = field(init=False)

    def define(self, parts: list[Field | Group]) -> Record:
        """Apart from construction, since a field may lead back to this record."""
        self.content = Group([Group(parts, is_choice=True)] if self.is_choice else parts)
        self.fields: dict[str, Field] = {}
        for each in self.content.fields():
            if self.fields.setdefault(each.name, each) is not each:
                raise SchemaError(f"{self.name} has two fields named {each.name}")
        self.unconditional = set(self.content.unconditional())
        return self

    def parts(self) -> list[Type]:
        return [each.type for each in self.fields.values()]

    def requires(self, field: Field) -> bool:
        return field in self.unconditional and not field.optional

    def fills(self, field: Field) -> bool:
        """Whether a value or a writer that lacks the field gives it its default."""
        return field.implied or (field.default is not None and field in self.unconditional)

    def unset(self, field: Field) -> Any:
        """The value of a field that a body leaves out."""
        if self.is_choice or field.is_nillable:
            return OMITTED
        return field.fresh_default() if field.implied else [] if field.is_repeated else None

    def missing(self, field: Field) -> Any:
        """The value of a field that the writer lacks."""
        return field.fresh_default() if self.fills(field) else self.unset(field)

    def left_out(self, field: Field) -> Any:
        """What is written for a key that a value leaves out."""
        if field.is_nillable:
            return field.fresh_default() if self.requires(field) else OMITTED
        return self.missing(field)


def fewest(part: Field | Group, wanted: Set[str], banned: Set[str]) -> frozenset[str] | None:
    """The fewest fields that can be set, with all of `wanted` and none of `banned`."""
    if part.may_be_empty and wanted.isdisjoint(part.names):
        return frozenset()
    if isinstance(part, Field):
        return None if part.name in banned else part.names
    if part.is_choice:
        able = (each for each in part.parts if wanted & part.names <= each.names)
        options = (fewest(each, wanted, banned) for each in able)
        return min((each for each in options if each is not None), key=len, default=None)
    found = [fewest(each, wanted, banned) for each in part.parts]
    return None if None in found else frozenset[str]().union(*filter(None, found))


def types_in(root: Type) -> list[Type]:
    found, seen = [root], {root}
    for each in found:
        new = [part for part in dict.fromkeys(each.parts()) if part not in seen]
        seen.update(new)
        found += new
    return found
