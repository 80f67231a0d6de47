"""Remembers what each instance was built from, so that it can be forwarded without loss."""

from typing import Any

from wiretag.serdes.forwarding.snapshot import Snapshot
from wiretag.serdes.typed.scalars import plain_scalar
from wiretag.serdes.typed.shapes import ClassShape
from wiretag.serdes.values.value_type import ValueType


class Origins(Snapshot):
    """A snapshot of the plain value, and what each part of it became.

    It is taken before anything is built, since a `__post_init__` may change the value.
    """

    parts_read: list[Any]
    """Where a class's own library has read the body, there is no plain value: only these."""

    def __init__(self, plain: Any) -> None:
        super().__init__(plain, marked=False)
        # All are by id. Each entry keeps its object alive, so that the id is not reused.
        self.records: dict[int, ClassShape] = {}
        """What each dict became."""
        self.scalars: dict[int, tuple[Any, Any]] = {}
        """Each converted scalar, and the plain one."""
        self._sets: dict[int, tuple[Any, list[Any]]] = {}

    def note_record(self, built: Any, plain: Any, record: ClassShape) -> None:
        self.records[id(plain)] = record
        self.link(built, plain)

    def note_items(self, built: Any, plain: Any, items: list[Any]) -> None:
        if isinstance(built, set | frozenset):
            self._sets[id(built)] = built, items
        if built or isinstance(built, list | set):  # Python shares the empty tuple.
            self.link(built, plain)

    def note_copy(self, copy: Any, given: Any) -> None:
        """A class holds `copy` in place of what it was given. Only if equal is it the same."""
        if copy == given:
            self._link_parts(copy, given)

    def _link_parts(self, copy: Any, given: Any) -> None:
        if copy is given or type(copy) is not type(given):
            return
        if id(source := self.source(given)) in self.records:
            self.link(copy, source)
        if isinstance(given, dict):
            for key, item in given.items():
                self._link_parts(copy[key], item)
        elif isinstance(given, list | tuple):
            for pair in zip(copy, given, strict=True):
                self._link_parts(*pair)

    def note_scalar(self, built: Any, plain: Any) -> None:
        if not isinstance(built, int):  # Python shares small ones.
            self.scalars[id(built)] = built, plain

    def link_if_known(self, new: Any, old: Any) -> None:
        if (source := self.source(old)) is not None:
            self.link(new, source)
            if self.carried and id(old) in self.carried:
                self.carried[id(new)] = self.carried[id(old)]

    def as_read(self, built: Any, value_type: ValueType) -> Any:
        """So that a time keeps its nanoseconds, say, unless it moved to a field of another type."""
        plain = self.scalars[id(built)][1]
        fits = value_type.open or type(plain) in value_type.classes
        return plain if fits else plain_scalar(built, value_type)

    def kept_of(self, built: set[Any] | frozenset[Any]) -> list[Any]:
        """The items of a set that came with the message, in its order and with its repeats."""
        _, items = self._sets.get(id(built), (None, []))
        return [each for each in items if each in built]
