"""A `Shape` is a type annotation in a normal form: `Optional[X]` and `X | None` have the same."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from types import NoneType
from typing import Any

from wiretag.serdes.typed import annotated
from wiretag.serdes.typed.class_fields import Member, is_typed_dict
from wiretag.serdes.typed.constraints import UNCONSTRAINED, Constraint

is_symbol = re.compile(r"[A-Za-z_][A-Za-z0-9_]*").fullmatch


@dataclass(frozen=True)
class ScalarShape:
    """A scalar, or any other class that has no parts that we know of."""

    cls: type
    marks: tuple[object, ...] = ()
    constraint: Constraint = field(default=UNCONSTRAINED, compare=False)
    is_email: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class EnumShape:
    """The members of an Enum, or the values of a `Literal` that are of one class."""

    cls: type
    values: tuple[Any, ...]
    marks: tuple[object, ...] = ()


@dataclass(frozen=True)
class ListShape:
    """A list, a set, or a tuple of any length."""

    cls: type
    """list, tuple, set or frozenset."""
    item: Shape
    constraint: Constraint = field(default=UNCONSTRAINED, compare=False)


@dataclass(frozen=True)
class TupleShape:
    """A tuple of a fixed length."""

    parts: tuple[Shape, ...]
    cls: type = tuple


@dataclass(frozen=True)
class DictShape:
    """A dict or a mapping."""

    key: Shape
    item: Shape
    cls: type = dict
    constraint: Constraint = field(default=UNCONSTRAINED, compare=False)


@dataclass(frozen=True)
class ClassField:
    """One field of a class, under its name in a schema."""

    name: str
    aliases: tuple[str, ...]
    shape: Shape
    member: Member
    metadata: tuple[object, ...] = field(default=(), compare=False)
    """Of every `Annotated` in its type."""
    none_is_absent: bool = False
    """Whether its shape has None only to stand for a `TypedDict`'s key that is left out."""

    @property
    def tags(self) -> frozenset[str]:
        return annotated.tags_in(self.metadata)


@dataclass(eq=False)
class ClassShape:
    """A dataclass, pydantic model, msgspec Struct, attrs class, NamedTuple or TypedDict."""

    cls: type
    fields: dict[str, ClassField] = field(default_factory=dict, repr=False)
    computed: dict[str, ClassField] = field(default_factory=dict, repr=False)
    """Written from an instance, and passed over when one is made."""

    @property
    def written(self) -> dict[str, ClassField]:
        return self.fields | self.computed if self.computed else self.fields

    @cached_property
    def with_avro_names(self) -> ClassShape:
        """With `x_request_id` for `x-request-id`. A TypedDict is written by its own keys."""
        names = set(map(avro_name, self.written))
        if names == set(self.written) or len(names) < len(self.written) or is_typed_dict(self.cls):
            return self
        fields, computed = (
            {avro_name(name): replace(each, name=avro_name(name)) for name, each in part.items()}
            for part in (self.fields, self.computed)
        )
        return ClassShape(self.cls, fields, computed)

    def named_as(self, declared: Collection[str]) -> ClassShape:
        """With the spelling of its fields' names that a schema's record has."""
        twin = self.with_avro_names
        if any(name in declared for name in self.written.keys() - twin.written.keys()):
            return self
        is_meant = any(name in declared for name in twin.written.keys() - self.written.keys())
        return twin if is_meant else self


@dataclass(frozen=True)
class UnusableShape:
    """An annotation that cannot be understood. Its instances can still be written."""

    reason: str
    cls: type = object


ShapeOption = (
    ScalarShape | EnumShape | ListShape | TupleShape | DictShape | ClassShape | UnusableShape
)
Shape = tuple[ShapeOption, ...]
"""A union, most often of one."""

ANY = ScalarShape(object)
NONE = ScalarShape(NoneType)


def unparametrized(cls: type) -> type:
    """pydantic makes a subclass for each `Model[int]`."""
    return getattr(cls, "__pydantic_generic_metadata__", {}).get("origin") or cls


def class_name(cls: type) -> str:
    """Its name in a schema, which owes nothing to its module."""
    cls = unparametrized(cls)
    named = annotated.last(annotated.Name, annotated.class_marks(cls))
    return named.name if named else cls.__name__


def avro_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]|^(?=[0-9])", "_", name)


def has_integer_keys(option: ShapeOption) -> bool:
    return isinstance(option, DictShape) and option.key == (ScalarShape(int),)


def symbol_for(value: Any) -> str:
    """A member's value if that can be a symbol, else its name."""
    if not isinstance(value, Enum):
        return str(value)
    return value.value if isinstance(value.value, str) and is_symbol(value.value) else value.name


def inner_shapes(option: ShapeOption) -> tuple[Shape, ...]:
    """Those of a container."""
    if isinstance(option, TupleShape):
        return option.parts
    return (option.item,) if isinstance(option, ListShape | DictShape) else ()


def options_within(shape: Shape) -> Iterator[ShapeOption]:
    """At any depth of containers, short of a record's fields."""
    for option in shape:
        yield option
        for inner in inner_shapes(option):
            yield from options_within(inner)


def records_within(shape: Shape) -> list[ClassShape]:
    """At any depth, each once."""
    found = {each: None for each in options_within(shape) if isinstance(each, ClassShape)}
    records = list(found)
    for record in records:
        for option in (o for f in record.written.values() for o in options_within(f.shape)):
            if isinstance(option, ClassShape) and option not in found:
                found[option] = None
                records.append(option)
    return records


def spelled(shape: Shape) -> str:
    return " or ".join(map(_spelled, shape))


def _spelled(option: ShapeOption) -> str:
    if isinstance(option, EnumShape) and not issubclass(option.cls, Enum):
        return f"Literal{list(option.values)}"
    return "None" if option == NONE else option.cls.__name__
