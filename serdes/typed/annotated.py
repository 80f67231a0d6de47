"""What a class can say about its schema beyond its types: in `Annotated`, or as a decorator."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time
from decimal import Decimal
from enum import Enum
from typing import Annotated, TypeVar
from uuid import UUID

from wiretag.serdes.errors import SchemaError

C = TypeVar("C", bound=type)
M = TypeVar("M")

_ON_CLASS = "__wiretag_marks__"
_AVRO_TYPES: dict[type, tuple[str, ...]] = {
    int: ("int", "long", "timestamp-nanos", "local-timestamp-nanos"),
    float: ("float", "double"),
    Decimal: ("big-decimal",),
    time: ("time-millis", "time-micros"),
    datetime: tuple(
        f"{zone}timestamp-{unit}" for zone in ("", "local-") for unit in ("millis", "micros")
    ),
}


class _Decorator:
    def __call__(self, cls: C) -> C:
        setattr(cls, _ON_CLASS, (*class_marks(cls), self))
        return cls


@dataclass(frozen=True)
class Name(_Decorator):
    """The name in the schema of a field or a class. A class's may have a namespace."""

    name: str


@dataclass(frozen=True, init=False)
class Aliases(_Decorator):
    """The earlier names of a field or a class."""

    names: tuple[str, ...]

    def __init__(self, *names: str) -> None:
        object.__setattr__(self, "names", names)


@dataclass(frozen=True, init=False)
class Tags:
    """A field's `confluent:tags`, by which transforms and a registry's rules select it."""

    names: tuple[str, ...]

    def __init__(self, *names: str) -> None:
        if not names or not all(isinstance(each, str) and each for each in names):
            raise SchemaError('Tags takes one or more names, as in Tags("PII", "PRIVATE")')
        object.__setattr__(self, "names", names)


@dataclass(frozen=True)
class DefaultSymbol(_Decorator):
    """What an enum or a `Literal` reads in place of a symbol that it lacks."""

    symbol: str


@dataclass(frozen=True)
class Precision:
    """A Decimal has at most `digits` digits, of which `scale` come after the point."""

    digits: int
    scale: int = 0


@dataclass(frozen=True)
class AvroType:
    """A narrower primitive, or another logical type, such as "int" or "timestamp-millis"."""

    name: str


@dataclass(frozen=True, init=False)
class Fixed:
    """Stores bytes, a Decimal, a UUID or a Duration as Avro's `fixed`."""

    size: int
    name: str | None
    aliases: tuple[str, ...]

    def __init__(self, size: int, name: str | None = None, aliases: Sequence[str] = ()) -> None:
        vars(self).update(size=size, name=name, aliases=tuple(aliases))


Int32 = Annotated[int, AvroType("int")]
Float32 = Annotated[float, AvroType("float")]

OF_A_FIELD = (Name, Aliases, Tags)
MARKS = (*OF_A_FIELD, DefaultSymbol, Precision, AvroType, Fixed)


def class_marks(cls: type) -> tuple[object, ...]:
    """A subclass inherits none, since it is another type."""
    marks: tuple[object, ...] = vars(cls).get(_ON_CLASS, ())
    return marks


def suits(mark: object, cls: type) -> bool:
    """Whether the mark says anything about values of this class."""
    if isinstance(mark, AvroType):
        return mark.name in _AVRO_TYPES.get(cls, ())
    if isinstance(mark, Fixed):
        return cls in (bytes, Decimal, UUID) or cls.__name__ == "Duration"
    return cls is Decimal if isinstance(mark, Precision) else issubclass(cls, Enum | str)


def last(kind: type[M], marks: Sequence[object]) -> M | None:
    return next((each for each in reversed(marks) if isinstance(each, kind)), None)


def tags_in(marks: Sequence[object]) -> frozenset[str]:
    return frozenset(name for each in marks if isinstance(each, Tags) for name in each.names)


def aliases_in(marks: Sequence[object]) -> tuple[str, ...]:
    return tuple(name for each in marks if isinstance(each, Aliases) for name in each.names)
