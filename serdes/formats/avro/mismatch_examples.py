"""Finds a small event that shows a mismatch, by writing candidates and reading them back."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise
from random import Random
from typing import Any

from wiretag.serdes.codec.nodes import Reader
from wiretag.serdes.errors import DecodeError, EncodeError, SchemaError
from wiretag.serdes.formats.avro.match import FromUnion, ItemsMatch, Match, Matcher, RecordMatch
from wiretag.serdes.formats.avro.model import Enum, Record, Type, Union
from wiretag.serdes.formats.avro.reading import Readers
from wiretag.serdes.formats.avro.scalar_nodes import leaf_reader
from wiretag.serdes.formats.avro.value_types import ValueTypes
from wiretag.serdes.formats.avro.writing import Writers
from wiretag.serdes.forwarding.equality import same
from wiretag.serdes.mismatches import Example
from wiretag.serdes.values.samples import Sampler

MatchPath = tuple[tuple[Match, str], ...]
"""The matches from the root to a mismatch, each with the step that leads into it."""

_NONE = object()
_TRIES = 12
_AWKWARD: dict[str, list[Any]] = {
    "int": [2**24 + 1, 2**31 - 1, -1],
    "long": [2**31, 2**53 + 1, 2**63 - 1, -1],
    "bytes": [b"\xff", b"\x7f" * 500],
    "string": ["text"],
}


class SpecReaders(Readers):
    """Reads as the specification says, which converts no unit or scale."""

    def _leaf(self, writer: Type, reader: Type) -> Reader:
        return leaf_reader(replace(writer, logical=None), reader)


class Examples:
    """Finds the example of each mismatch between one writer and one reader."""

    def __init__(
        self, writer: Type, reader: Type, valid: Callable[[Any, Random], Any] = lambda e, _: e
    ) -> None:
        """`valid` changes an event as far as the writer's class needs."""
        self._roots, self._valid = (writer, reader), valid
        self._writers, self._types, self._sampler = Writers(), ValueTypes(), Sampler()
        self._ours, self._spec_only = Readers(Matcher()), SpecReaders(Matcher(spec_only=True))

    def find(self, way: MatchPath, path: str) -> Example | None:
        here, random, failing = way[-1][0], Random(0), None
        with suppress(SchemaError, RecursionError):  # The writer has no value that leads here.
            for part in self._candidates(here.writer, random):
                if (local := self._trouble(part, here.writer, here.reader)) is _NONE:
                    continue
                least = self.around(part, way, random)
                event = self._valid(least, random)
                if (whole := self._trouble(event, *self._roots)) is _NONE:
                    continue
                if not isinstance(whole, DecodeError):
                    return Example(event, read=whole)
                if isinstance(local, DecodeError) and same(event, least):
                    return Example(event, DecodeError(local.reason, path).located)
                failing = failing or Example(event, whole.located)  # for another reason first
        return failing

    def _trouble(self, value: Any, writer: Type, reader: Type) -> Any:
        """The error in reading `value`, or the wrong value that is read."""
        try:
            body = self._writers.writer(writer).encode(value)
            read = self._spec_only.between(writer, reader).decode(body)
        except EncodeError:
            return _NONE
        except DecodeError as error:
            return error
        with suppress(DecodeError):
            if same(read, self._ours.between(writer, reader).decode(body)):
                return _NONE
        return read

    def _candidates(self, kind: Type, random: Random) -> Iterator[Any]:
        if isinstance(kind, Enum):
            yield from kind.symbols
        if kind.logical and kind.logical.precision:
            yield Decimal(f"{'9' * min(kind.logical.precision, 1000)}e-{kind.logical.scale}")
        if not kind.logical:
            yield from _AWKWARD.get(kind.kind, [])
        for attempt in range(_TRIES):
            yield self._sampler.sample(self._types.of(kind), random, smallest=attempt < _TRIES / 2)

    def around(self, part: Any, way: MatchPath, random: Random) -> Any:
        """The least event that has `part` at the end of the way."""
        for (outer, _), (inner, step) in reversed(list(pairwise(way))):
            if isinstance(outer, RecordMatch):
                [name] = [w.name for w, each in outer.shared.items() if each.reader.name == step]
                part = self._record(outer.writer, name, part, random)
            elif isinstance(outer, ItemsMatch):
                part = [part] if outer.writer.kind == "array" else {"key": part}
            elif isinstance(outer, FromUnion) and isinstance(outer.writer, Union):
                nullable = outer.writer.null_index is not None
                part = part if nullable else (inner.writer.label, part)
        return part

    def _record(self, record: Record, name: str, part: Any, random: Random) -> dict[str, Any]:
        return {
            each.name: part
            if each.name == name
            else self._sampler.sample(self._types.of(each.type), random, smallest=True)
            for each in record.fields
            if each.name == name or each.default is None
        }
