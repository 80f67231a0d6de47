"""Finds a small event that shows a mismatch, by writing it and reading it as Apache's Java does."""

from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from enum import Enum, auto
from random import Random
from typing import Any, NamedTuple

from wiretag.serdes.codec.nodes import Converted, Failing, Reader
from wiretag.serdes.errors import DecodeError, SchemaError
from wiretag.serdes.formats.thrift.match import FieldMatch, Match, Matcher
from wiretag.serdes.formats.thrift.model import Field, Protocol, Type
from wiretag.serdes.formats.thrift.reading import Readers
from wiretag.serdes.formats.thrift.value_types import ValueTypes
from wiretag.serdes.formats.thrift.writing import Writers
from wiretag.serdes.forwarding.equality import same
from wiretag.serdes.mismatches import Example
from wiretag.serdes.values.samples import Sampler

_TRIES = 12


class Wanted(Enum):
    """Describes a value that is still to be found."""

    ANY = auto()
    LOST = auto()
    """One that the reader's field does not get, even by chance."""
    NOT_ONE_MEMBER = auto()


class FieldStep(NamedTuple):
    """One step of a path: into a field, which one side may lack."""

    outer: Match
    written: Field | None
    read: Field | None


MatchPath = tuple[FieldStep, ...]


class ApacheReaders(Readers):
    """Reads as Apache's Java does: it skips a retyped field, and gives null for a new symbol."""

    heeds_writer = False

    def _reader(self, match: Match) -> Reader:
        return Failing(match.reason) if match.is_retyped else super()._reader(match)

    def _scalar(self, writer: Type, reader: Type) -> Reader:
        node = super()._scalar(writer, reader)
        return Converted(node, _symbol_or_none) if reader.kind == "enum" else node

    def _shared(self, shared: FieldMatch) -> Reader:
        written, read, match = shared
        node = self.skipper(written.type) if match.is_retyped else self.reader(match)

        def outcome(value: Any) -> Any:
            if read.required and (match.is_retyped or value is None):
                reason = match.reason if match.is_retyped else f"{read.type} lacks its number"
                raise DecodeError(f"the field is required, and {reason}")
            return deepcopy(read.default) if match.is_retyped else value

        return Converted(node, outcome)


class Examples:
    """Finds the example of each mismatch between one writer and one reader."""

    def __init__(self, writer: Type, reader: Type, protocol: Protocol) -> None:
        self._writer, self._reader = writer, reader
        self._matcher, self._types, self._sampler = Matcher(), ValueTypes(), Sampler()
        self._writers = Writers(self._matcher, protocol)
        self._readers = ApacheReaders(self._matcher, protocol)

    def find(self, way: MatchPath, wanted: Any) -> Example | None:
        """An event with `wanted`, a value or a `Wanted`, at the end of the way."""
        random = Random(0)
        with suppress(SchemaError, RecursionError):  # The writer has no value that leads here.
            for attempt in range(_TRIES):
                part = self._part(way, wanted, random, smallest=attempt == 0)
                holder = self._around(part, way[-1:], random)
                event = self._around(holder, way[:-1], random)
                try:
                    self._read_event(event, _only(way, self._reader))
                except DecodeError as error:
                    return Example(event, error.located)
                with suppress(DecodeError):  # for another mismatch's reason
                    if wanted is not Wanted.LOST or self._is_lost(part, holder, way[-1]):
                        return Example(event, read=self._read_event(event, self._reader))
        return None

    def carried(self, value: Any, match: Match) -> Any:
        """What is read for a value of the writer's, or None if that fails."""
        with suppress(DecodeError):
            return self._read(value, match)
        return None

    def _read_event(self, event: Any, reader: Type) -> Any:
        return self._read(event, self._matcher.events(self._writer, reader))

    def _read(self, value: Any, match: Match) -> Any:
        body = self._writers.as_written(match.writer).encode(value)
        return self._readers.reader(match).decode(body)

    def _is_lost(self, part: Any, holder: Any, step: FieldStep) -> bool:
        record = self._read(holder, step.outer)
        return step.read is None or not same(record.get(step.read.name), part)

    def _part(self, way: MatchPath, wanted: Any, random: Random, *, smallest: bool) -> Any:
        if not isinstance(wanted, Wanted):
            return wanted
        kind = way[-1].written.type if way and way[-1].written else self._writer
        if wanted is not Wanted.NOT_ONE_MEMBER:
            return self._sampler.sample(self._types.of(kind), random, smallest=smallest)
        needed = [each for each in kind.fields.values() if each.required]
        chosen = self._settable(kind) if len(needed) == 1 else needed
        return dict.fromkeys(kind.ids) | self._least(chosen, random)

    def _around(self, part: Any, way: MatchPath, random: Random) -> Any:
        """The least value that has `part` at the end of the way."""
        for outer, written, _ in reversed(way):
            kind = outer.writer
            others = [each for each in self._settable(kind) if each is not written]
            if kind.kind == "union":
                others = others[:1] if part is None else []
            elif kind.kind == "struct":
                awaited = {each.id for each in outer.reader.fields.values() if each.required}
                others = [each for each in others if each.required or each.id in awaited]
            parts = self._least(others, random) | ({written.name: part} if written else {})
            part = parts if kind.is_struct else _holding(kind, parts)
        return part

    def _settable(self, kind: Type) -> list[Field]:
        fields = kind.fields.values()
        return [
            each
            for each in fields
            if each.required or self._sampler.has_values(self._types.of(each.type))
        ]

    def _least(self, fields: list[Field], random: Random) -> dict[str, Any]:
        return {
            each.name: self._sampler.sample(self._types.of(each.type), random, smallest=True)
            for each in fields
        }


def _holding(container: Type, parts: dict[str, Any]) -> Any:
    """A container of one item, or of one key and its value."""
    row = [parts[each.name] for each in container.fields.values()]
    if container.kind != "map":
        return set(row) if container.is_keyed else row
    key, value = row
    return {key: value} if container.is_keyed else [{"key": key, "value": value}]


def _only(way: Sequence[FieldStep], reader: Type) -> Type:
    """The reader, less all that is off the way, so that nothing else can make it fail."""
    if not way:
        return replace(reader, fields={}) if reader.is_struct else reader
    (outer, _, read), *rest = way
    fields = {} if reader.is_struct else dict(outer.writer.fields)
    if read is not None:
        fields[read.id] = replace(read, type=_only(rest, read.type), default=None)
    return Type(reader.wire, reader.name, fields)


def _symbol_or_none(value: Any) -> str | None:
    return value if isinstance(value, str) else None
