"""Describes the Python values that a schema reads and writes, in the same terms for every format.

Each format builds a `ValueType` from its own parsed schema. Code that serves all formats, such as
classes, samples and the JSON form, looks only at that. A record may contain itself, so all types
but scalars compare by identity.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import date
from types import NoneType
from typing import Any, Literal

TimeUnit = Literal["ms", "us", "ns"]


@dataclass(frozen=True)
class ScalarType:
    """A value with no parts. An attribute is None where the schema does not set it."""

    cls: type
    """What the value is. `datetime` is a timestamp, and `timedelta` a duration."""
    _: KW_ONLY
    bits: int | None = None
    """The width of an `int` or a `float`."""
    signed: bool = True
    size: int | None = None
    """The length of `bytes`, if it is fixed."""
    precision: int | None = None
    """The most digits that a `Decimal` has."""
    scale: int | None = None
    """How many of those digits follow the point."""
    unit: TimeUnit | None = None
    """The resolution of a time, a timestamp or a duration."""
    local: bool = False
    """Whether a timestamp has no time zone. Any other is in UTC."""
    as_int: bool = False
    """Whether a timestamp is read as an `int`, which counts units since 1970."""
    stands_for: type | None = None
    """The class of time that a plain `int` counts in `unit`s, or days, or that a `str` spells."""
    stored_as: RecordType | None = None
    """The record that holds it, where a writer also takes that: Protobuf's `BytesValue`, say."""

    @property
    def read_as(self) -> type:
        return int if self.as_int else self.cls


@dataclass(eq=False, frozen=True)
class EnumType:
    """One of some symbols, each of which is a `str`."""

    name: str
    symbols: Mapping[str, int]
    """The number of each symbol, or else its position."""
    aliases: tuple[str, ...] = ()
    unknown: type[int] | None = None
    """The class of a number that has no symbol, if a reader can give one."""


@dataclass(eq=False, frozen=True)
class ListType:
    """A list or a set."""

    item: ValueType
    cls: type = list
    unique: bool = False
    """Whether no two items may be equal."""


@dataclass(eq=False, frozen=True)
class MapType:
    """A dict whose keys are data."""

    key: ValueType
    value: ValueType


@dataclass(eq=False, frozen=True)
class RecordField:
    """One field of a record."""

    name: str
    type: ValueType = field(repr=False)
    _: KW_ONLY
    optional: bool = False
    """Whether it may be unset. It is then None, or absent from an open record or a choice."""
    default: Callable[[], Any] | None = None
    """Makes the field's default, as a reader gives it."""
    tags: frozenset[str] = frozenset()
    """Confluent's inline tags, by which a registry's rules select fields."""
    number: int | None = None
    """Where the format matches fields by number."""
    aliases: tuple[str, ...] = ()
    oneof: str | None = None
    """Of the fields that have the same name here, at most one is set."""


@dataclass(eq=False)
class RecordType:
    """A dict whose keys are the names of fields."""

    name: str
    aliases: tuple[str, ...] = ()
    _: KW_ONLY
    closed: bool = True
    """False if it may have other keys too."""
    is_choice: bool = False
    """Whether it has exactly one of its keys, as a Thrift union does."""
    is_decimal: bool = False
    """Whether it is Debezium's `VariableScaleDecimal`."""

    def __post_init__(self) -> None:
        self.define(())

    def define(self, fields: Iterable[RecordField]) -> RecordType:
        """Sets its fields. That is a second step, since a field may lead back to this record."""
        self.fields = {each.name: each for each in fields}
        self.types = {name: each.type for name, each in self.fields.items()}
        self.optional = frozenset(name for name, each in self.fields.items() if each.optional)
        return self


Alternative = ScalarType | EnumType | ListType | MapType | RecordType


@dataclass(eq=False)
class ValueType:
    """All that can stand at one place in a value: a union, most often of one branch.

    It has at most one list and one map. Treat it as immutable.
    """

    branches: tuple[Alternative, ...] = ()
    """In the schema's order."""
    _: KW_ONLY
    open: bool = False
    """Whether any value can come. Nothing is known of its parts, not even their tags."""
    labelled: bool = False
    """Whether a writer takes a `Branch` or a `Symbol` here, which names its branch."""
    needs_label: frozenset[Alternative] = frozenset()
    """The records and the map that come as a `Branch`, since their keys do not tell them apart."""
    rare: frozenset[type] = frozenset()
    """Other scalars that can come, but that a class need not take: 1.0 for an integer, say."""
    base64: bool = False
    """Whether text here can stand for bytes."""
    numbers_are_text: bool = False
    """Whether a number here can have more digits than a float."""

    def __post_init__(self) -> None:
        # The branches by kind. These are plain attributes, since each write of a class reads them.
        branches = self.branches
        self.classes = frozenset(each.read_as for each in branches if isinstance(each, ScalarType))
        """The classes of its scalars."""
        integers = [each for each in branches if isinstance(each, ScalarType) and each.cls is int]
        self.count = integers[0] if len(integers) == 1 and integers[0].stands_for else None
        """Its integer, if that counts a time."""
        scalars = (each for each in branches if isinstance(each, ScalarType))
        self.has_iso_date = any(each.cls is str and each.stands_for is date for each in scalars)
        """Whether its text is Debezium's `IsoDate`, which ends in Z."""
        self.enums = tuple(each for each in branches if isinstance(each, EnumType))
        self.records = tuple(each for each in branches if isinstance(each, RecordType))
        listed = next((each for each in branches if isinstance(each, ListType)), None)
        mapped = next((each for each in branches if isinstance(each, MapType)), None)
        self.item: ValueType | None = listed.item if listed else None
        """The type of its list's items."""
        self.listed_in = listed.cls if listed else list
        self.entry: ValueType | None = mapped.value if mapped else None
        """The type of its map's values."""
        self.key: ValueType | None = mapped.key if mapped else TEXT if self.records else None
        """The type of its dicts' keys."""
        if any(each.unknown for each in self.enums):
            self.rare |= {int}

    @staticmethod
    def of(*branches: Alternative) -> ValueType:
        return ValueType(branches)

    @property
    def takes_none(self) -> bool:
        return self.open or NoneType in self.classes

    def or_none(self) -> ValueType:
        return replace(self, branches=(*self.branches, NULL))


NULL = ScalarType(NoneType)
ANYTHING = ValueType(open=True)
TEXT = ValueType.of(ScalarType(str))


def inline_tags(declared: object) -> frozenset[str]:
    """The tags in a `confluent:tags` keyword. A lone string counts, so that it protects a field."""
    listed = declared if isinstance(declared, list) else [declared]
    return frozenset(each for each in listed if isinstance(each, str))
