"""A parsed Avro schema. Types compare by identity, since records can contain themselves."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from wiretag.serdes.formats.avro.logical_types import Logical


@dataclass(eq=False, repr=False)
class Type:
    """Any Avro type. This base class is for the primitives."""

    kind: str
    logical: Logical | None = None
    connect: Logical | None = None
    """With no `logical`, what Kafka Connect says that it means. It is read as the plain type."""

    @property
    def unit(self) -> Logical | None:
        return self.logical or self.connect

    @property
    def label(self) -> str:
        """What tells this type from the others in a union."""
        return self.kind

    @property
    def zero_width(self) -> bool:
        return self.kind == "null"

    def __str__(self) -> str:
        return str(self.unit or self.label)


@dataclass(eq=False, repr=False, kw_only=True)
class Named(Type):
    """A record, an enum or a fixed, with its full name."""

    name: str
    aliases: tuple[str, ...]
    doc: str = ""

    @property
    def label(self) -> str:
        return self.name

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]


@dataclass(eq=False, repr=False, kw_only=True)
class Fixed(Named):
    """A fixed number of bytes."""

    size: int

    @property
    def zero_width(self) -> bool:
        return self.size == 0


@dataclass(eq=False, repr=False, kw_only=True)
class Enum(Named):
    """An enum, and the symbol that stands for those that it lacks."""

    symbols: tuple[str, ...]
    default: str | None


@dataclass(eq=False, repr=False, slots=True)
class Field:
    """One field of a record."""

    name: str
    type: Type
    aliases: tuple[str, ...]
    default: bytes | None = None
    """In the binary encoding."""
    doc: str = ""
    tags: frozenset[str] = frozenset()


@dataclass(eq=False, repr=False, kw_only=True)
class Record(Named):
    """A record, or an error."""

    fields: list[Field] = field(default_factory=list)

    @cached_property
    def zero_width(self) -> bool:
        # A record that contains itself outright has no values, so either answer will do for it.
        self.__dict__["zero_width"] = True
        return all(each.type.zero_width for each in self.fields)

    @property
    def zero_width_fields(self) -> int:
        return sum(each.type.zero_width for each in self.fields)


@dataclass(eq=False, repr=False, kw_only=True)
class Collection(Type):
    """An array or a map."""

    item: Type


@dataclass(eq=False, repr=False, kw_only=True)
class Union(Type):
    """A union, and which of its branches a value could be mistaken between."""

    branches: tuple[Type, ...]

    @cached_property
    def by_label(self) -> dict[str, Type]:
        return {branch.label: branch for branch in self.branches}

    @property
    def null_index(self) -> int | None:
        """Where null stands, if this is null and one other type."""
        kinds = [branch.kind for branch in self.branches]
        return kinds.index("null") if len(kinds) == 2 and "null" in kinds else None

    @cached_property
    def confusable(self) -> frozenset[Type]:
        """The branches whose dicts, by their keys alone, could be meant for another."""
        dicts = [branch for branch in self.branches if branch.kind in ("record", "map")]
        keys = {
            branch: (
                {each.name for each in branch.fields if each.default is None},
                {each.name for each in branch.fields},
            )
            for branch in dicts
            if isinstance(branch, Record)
        }
        if len(keys) < len(dicts):
            return frozenset(dicts if keys else ())
        return frozenset(
            branch
            for one, (_, held) in keys.items()
            for other, (required, known) in keys.items()
            if one is not other and required <= held <= known
            for branch in (one, other)
        )

    @cached_property
    def confusable_enums(self) -> frozenset[Type]:
        """Those that have a symbol in common with another."""
        enums = [branch for branch in self.branches if isinstance(branch, Enum)]
        counts = Counter(symbol for each in enums for symbol in each.symbols)
        return frozenset(each for each in enums if any(counts[s] > 1 for s in each.symbols))

    def __str__(self) -> str:
        return f"[{', '.join(map(str, self.branches))}]"


PRIMITIVES = {
    kind: Type(kind)
    for kind in ("null", "boolean", "int", "long", "float", "double", "bytes", "string")
}
