"""What plain values a schema reads and writes: all that a class needs to know of a format."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module
from types import NoneType
from typing import TypeVar

from wiretag.serdes.errors import join_path
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_files import nesting_checked
from wiretag.serdes.typed.shapes import class_name


@dataclass(eq=False, frozen=True)
class Enumeration:
    name: str
    symbols: frozenset[str]
    aliases: tuple[str, ...] = ()


@dataclass(eq=False, frozen=True)
class Fields:
    """A dict with known keys."""

    name: str
    aliases: tuple[str, ...] = ()
    outlines: dict[str, Outline] = field(default_factory=dict, repr=False)
    optional: set[str] = field(default_factory=set)
    """Those that may be unset: left out, or None although their outline has no None."""
    closed: bool = True
    """False if it may have other keys too."""


@dataclass(eq=False, frozen=True)
class Outline:
    """All that can stand at one place."""

    scalars: frozenset[type] = frozenset()
    enums: tuple[Enumeration, ...] = ()
    records: tuple[Fields, ...] = ()
    item: Outline | None = None
    """That of a list."""
    listed_in: type = list
    key: Outline | None = None
    entry: Outline | None = None
    """With `key`, that of a map."""
    rare: frozenset[type] = frozenset()
    """Scalars that can come, but that a class need not take: an enum's unknown number, say."""
    open: bool = False
    """Whether any value can come."""
    base64: bool = False
    """Whether text here can stand for bytes."""
    numbers_are_text: bool = False
    """Whether a number here can have more digits than a float."""
    labelled: bool = False
    """Whether a dict or a symbol here can say which branch it is."""

    @property
    def takes_none(self) -> bool:
        return self.open or NoneType in self.scalars


ANYTHING = Outline(open=True)
TEXT = Outline(frozenset([str]))

N = TypeVar("N", Enumeration, Fields, Schema)


@lru_cache(maxsize=1000)
def outline_of(schema: Schema) -> Outline:
    folder = type(schema).__module__.split(".")[-2]
    with nesting_checked():
        outline: Outline = import_module(f"{__package__}.outlines.{folder}").outline(schema)
    return outline


def has_field(outline: Outline, path: str) -> bool:
    """Whether it declares a path such as `lines[].sku`."""
    return bool(places_at(outline, path))


def places_at(outline: Outline, path: str) -> list[Outline]:
    places = [outline]
    for step in path.replace("[]", ".[]").removeprefix(".").split(".") if path else ():
        if step == "[]":
            places = [inner for each in places for inner in (each.item, each.entry) if inner]
        else:
            known = [fields.outlines for each in places for fields in each.records]
            places = [each[step] for each in known if step in each]
    return places


@lru_cache(maxsize=1000)
def field_names(outline: Outline) -> frozenset[str]:
    """Those of all its records, at any depth."""
    places, seen = [outline], {outline}
    for place in places:
        declared = (each for fields in place.records for each in fields.outlines.values())
        inner = {each for each in (place.item, place.entry, *declared) if each} - seen
        places += inner
        seen |= inner
    return frozenset(name for place in places for name in _declared(place))


def undeclared(outline: Outline, other: Outline) -> tuple[str, ...]:
    """The paths of the fields that `outline` declares and `other` does not."""
    seen: set[tuple[Outline, Outline]] = set()

    def walk(ours: Outline | None, theirs: Outline | None, path: str) -> Iterator[str]:
        if ours is None or theirs is None or (ours, theirs) in seen:
            return
        seen.add((ours, theirs))
        known = _declared(theirs)
        for name, inner in _declared(ours).items():
            place = join_path(path, name)
            yield from walk(inner, known[name], place) if name in known else [place]
        yield from walk(ours.item, theirs.item, f"{path}[]")
        yield from walk(ours.entry, theirs.entry, f"{path}[]")

    with nesting_checked():
        return tuple(walk(outline, other, ""))


def _declared(outline: Outline) -> dict[str, Outline]:
    return {name: each for fields in outline.records for name, each in fields.outlines.items()}


def named_after(cls: type, candidates: Sequence[N]) -> N | None:
    """The one that has the name of the class, or else of its nearest base."""
    for name in map(class_name, cls.__mro__):
        for alike in (_full_names, _short_names):
            found = [each for each in candidates if name.removeprefix(".") in alike(each)]
            if len(found) == 1:
                return found[0]
    return None


def _full_names(named: Enumeration | Fields | Schema) -> Iterable[str]:
    return named.name or "", *getattr(named, "aliases", ())


def _short_names(named: Enumeration | Fields | Schema) -> Iterable[str]:
    return [name.rpartition(".")[2] for name in _full_names(named)]
