"""Thrift's types and protocols. Types compare by identity, since structs can contain themselves."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

WIDTHS = {"i8": 1, "i16": 2, "i32": 4, "i64": 8}
_ON_THE_WIRE = {"enum": "i32", "binary": "string", "union": "struct"}


class UnknownNumber(int):
    """A number that the reader's enum lacks. Unlike a plain int, it can be written again."""

    __slots__ = ()


@dataclass(eq=False, repr=False, slots=True)
class Field:
    """A struct's field; or a container's item, key or value."""

    id: int
    name: str
    type: "Type"
    required: bool = False
    default: Any = None
    """As a reader gives it."""


@dataclass(eq=False, repr=False)
class Type:
    """Any Thrift type."""

    kind: str
    """A base type's name, or enum, list, set, map, struct or union."""
    name: str = ""
    fields: dict[int, Field] = field(default_factory=dict)
    """By id. A container's item, or key and value, count as fields named for their paths."""
    symbols: dict[str, int] = field(default_factory=dict)

    @cached_property
    def wire(self) -> str:
        """All that a message says of the type."""
        return _ON_THE_WIRE.get(self.kind, self.kind)

    @property
    def is_struct(self) -> bool:
        return self.wire == "struct"

    @property
    def is_scalar(self) -> bool:
        return self.wire not in ("list", "set", "map", "struct")

    @property
    def parts(self) -> list["Type"]:
        return [each.type for each in self.fields.values()]

    @property
    def is_keyed(self) -> bool:
        """Whether it is a Python set or dict. With keys that cannot be hashed, it is a list."""
        return self.kind in ("set", "map") and self.fields[0].type.is_scalar

    @property
    def is_dict(self) -> bool:
        return self.kind == "map" and self.is_keyed

    @cached_property
    def ids(self) -> dict[str, int]:
        """The number of each symbol or field."""
        return self.symbols or {each.name: each.id for each in self.fields.values()}

    @cached_property
    def names(self) -> dict[int, str]:
        """The symbol or field of each number; of two symbols, the first."""
        return {number: name for name, number in reversed(self.ids.items())}

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    def __str__(self) -> str:
        return f"{self.kind} {self.name}".strip()


BASE_TYPES = {kind: Type(kind) for kind in ("bool", *WIDTHS, "double", "string", "binary", "uuid")}
BASE_TYPES["byte"] = BASE_TYPES["i8"]


def container(kind: str, *parts: Type) -> Type:
    steps = ["[]"]
    if kind == "map":
        steps = ["[key]", "[]"] if parts[0].is_scalar else ["[].key", "[].value"]
    return Type(kind, fields={n: Field(n, steps[n], part, True) for n, part in enumerate(parts)})


class Protocol(NamedTuple):
    """The compact or the binary protocol, and the code that it writes for each type."""

    name: str
    codes: dict[str, int]

    @property
    def compact(self) -> bool:
        return self.name == "compact"

    @property
    def media_type(self) -> str:
        return f"application/vnd.apache.thrift.{self.name}"

    def code(self, kind: Type) -> int:
        return self.codes[kind.wire]


_WIRE = ("bool", *WIDTHS, "double", "string", "list", "set", "map", "struct", "uuid")
COMPACT = Protocol("compact", dict(zip(_WIRE, (1, *range(3, 14)), strict=True)))
BINARY = Protocol(
    "binary", dict(zip(_WIRE, (2, 3, 6, 8, 10, 4, 11, 15, 14, 13, 12, 16), strict=True))
)
PROTOCOLS = {each.name: each for each in (COMPACT, BINARY)}
