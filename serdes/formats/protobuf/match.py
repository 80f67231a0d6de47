"""Pairs a writer's fields with a reader's, by number, and says how the two of a pair differ.

Translation, compatibility findings and the lists of unseen paths are all made from this one tree.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import NamedTuple

from wiretag.serdes.formats.protobuf.model import Field, Message


class Numbers(NamedTuple):
    """How a numeric type is encoded, and its range."""

    encoding: str
    lowest: float
    highest: float


_INT32, _INT64 = (-(2**31), 2**31 - 1), (-(2**63), 2**63 - 1)
_NUMBERS = {
    "bool": Numbers("varint", 0, 1),
    "enum": Numbers("varint", *_INT32),
    "int32": Numbers("varint", *_INT32),
    "int64": Numbers("varint", *_INT64),
    "uint32": Numbers("varint", 0, 2**32 - 1),
    "uint64": Numbers("varint", 0, 2**64 - 1),
    "sint32": Numbers("zigzag", *_INT32),
    "sint64": Numbers("zigzag", *_INT64),
    "fixed32": Numbers("four bytes", 0, 2**32 - 1),
    "sfixed32": Numbers("four bytes", *_INT32),
    "fixed64": Numbers("eight bytes", 0, 2**64 - 1),
    "sfixed64": Numbers("eight bytes", *_INT64),
    "float": Numbers("float", -inf, inf),
    "double": Numbers("double", -inf, inf),
}


def numbers_of(each: Field) -> Numbers:
    if each.enum and each.enum.closed:
        return Numbers("varint", min(each.enum.symbols), max(each.enum.symbols))
    return _NUMBERS[each.type_name]


def range_of(each: Field) -> tuple[float, float]:
    """Of its type, whatever symbols an enum has."""
    return _NUMBERS[each.type_name][1:]


def values_of(each: Field) -> Field:
    """For a map, the field of its values; else the field itself."""
    return each.message.fields[1] if each.message and each.is_map else each


def _is_entries(each: Field) -> bool:
    """Whether it is a map, or a map as registries print one without its `map_entry` option."""
    if each.is_map or not (each.message and each.repeated):
        return each.is_map
    fields = [(part.number, part.name, part.repeated) for part in each.message.fields]
    is_pair = fields == [(1, "key", False), (2, "value", False)]
    return is_pair and each.message.name.endswith("Entry")


def _is_renamed(written: Message, read: Message) -> bool:
    """Whether two messages of different names are versions of one type.

    They are not if each schema has both, if one is well known, or if a field's name differs too.
    """
    pair = written, read
    if any(each.descriptor.file.name.startswith(("google/", "confluent/")) for each in pair):
        return False
    if _knows(written, read.name) and _knows(read, written.name):
        return False
    shared = written.by_number.keys() & read.by_number.keys()
    if not shared and (written.fields or read.fields):
        return False
    return all(written.by_number[number].name == read.by_number[number].name for number in shared)


def _knows(message: Message, name: str) -> bool:
    try:
        return bool(message.descriptor.file.pool.FindMessageTypeByName(name))
    except KeyError:
        return False


class FieldPair(NamedTuple):
    """The writer's field and the reader's field that have one number."""

    writer: Field
    reader: Field
    inner: Match | None = None

    @property
    def readable(self) -> bool:
        """Whether the two are numbers, text or bytes, maps, or versions of one message."""
        writer, reader = self.writer, self.reader
        if not writer.message or not reader.message:
            return writer.message is reader.message and writer.numeric == reader.numeric
        if writer.is_map or reader.is_map:
            return _is_entries(writer) and _is_entries(reader)
        is_namesake = writer.message.descriptor.name == reader.message.descriptor.name
        return is_namesake or _is_renamed(writer.message, reader.message)

    @property
    def becomes_map(self) -> bool:
        """Whether the writer has a list of entries, in which a key can come twice."""
        return self.reader.is_map and not self.writer.is_map

    @property
    def values(self) -> FieldPair:
        """For a reader's map, the pair of the values; else this pair."""
        written, read = self.writer.message, self.reader.message
        if written and read and self.reader.is_map and self.readable:
            return FieldPair(written.fields[1], read.fields[1])
        return self

    @property
    def reencoded(self) -> bool:
        if self.writer.numeric and self.reader.numeric:
            return _NUMBERS[self.writer.type_name][0] != _NUMBERS[self.reader.type_name][0]
        return self.writer.wire_type != self.reader.wire_type

    @property
    def narrowed(self) -> bool:
        if self.writer.numeric and self.reader.numeric:
            written, read = numbers_of(self.writer), _NUMBERS[self.reader.type_name]
            return written.lowest < read.lowest or written.highest > read.highest
        return (self.writer.type_name, self.reader.type_name) == ("bytes", "string")

    @property
    def lacks_symbols(self) -> bool:
        """Whether the reader has a closed enum, and the writer numbers that it does not name."""
        written, read = self.values.writer.enum, values_of(self.reader).enum
        if not read or not read.closed:
            return False
        return not (written and written.closed and written.symbols.keys() <= read.symbols.keys())

    @property
    def hides(self) -> bool:
        """Whether the reader can miss a symbol, or that a zero was set."""
        return self.reader.implicit > self.writer.implicit or self.lacks_symbols

    @property
    def holds_fewer(self) -> bool:
        return self.writer.repeated > self.reader.repeated

    @property
    def implies_zero(self) -> bool:
        """Whether the writer leaves out its zero, which the reader would take for no value."""
        has_presence = not (self.reader.implicit or self.reader.repeated)
        return self.writer.implicit and has_presence and self.readable

    @property
    def fills(self) -> bool:
        """Whether a field that was left out stands for a value that the reader would not assume."""
        writer, reader = self.writer, self.reader
        if writer.oneof or reader.oneof or writer.default is None or reader.default is None:
            return False
        if writer.implicit:
            return reader.required or bool(reader.default)
        if writer.required or not self.readable:
            return False
        return writer.has_default if reader.absent is None else self.defaults_differ

    @property
    def defaults_differ(self) -> bool:
        written, read = (
            each.encode() if isinstance(each, str) else each
            for each in (self.writer.default, self.reader.default)
        )
        return bool(written != read and (written == written or read == read))  # NaN is NaN.

    @property
    def renumbered(self) -> str | None:
        """A symbol that the two enums give different numbers."""
        written, read = self.writer.enum, self.reader.enum
        if not (written and read):
            return None
        return next((s for s, n in written.numbers.items() if read.numbers.get(s, n) != n), None)

    @property
    def verbatim(self) -> bool:
        """Whether the writer's bytes mean the same to the reader, bar those of `inner`."""
        differs = self.reencoded or self.narrowed or self.hides or self.holds_fewer
        return self.readable and not (
            differs or self.becomes_map or self.fills or self.implies_zero
        )


@dataclass(eq=False, repr=False)
class Match:
    """Two versions of a message: the fields that they share, and those that only one has."""

    writer: Message
    reader: Message
    pairs: list[FieldPair] = field(default_factory=list)
    unseen: list[Field] = field(default_factory=list)
    added: list[Field] = field(default_factory=list)

    def step(self, each: Field) -> str:
        """The field's part of a path. The key and the value of a map's entry have none."""
        return "" if self.reader.is_entry else each.name

    def parts(self) -> Iterator[tuple[str, Match]]:
        for pair in self.pairs:
            if pair.inner:
                yield self.step(pair.reader) + "[]" * pair.reader.repeated, pair.inner

    @cached_property
    def moved(self) -> tuple[str, str] | None:
        """Why numbers and names disagree on what the bytes mean, and at which field."""
        for written in self.writer.fields:
            read = self.reader.by_name.get(written.name)
            if read and read.number != written.number:
                reason = (
                    f"its number is {written.number} in the writer's schema, {read.number} here"
                )
                return reason, written.name
        for pair in self.pairs:
            if symbol := pair.renumbered:
                return f"the writer's schema gives {symbol} another number", self.step(pair.reader)
        return None

    def rivals(self) -> Iterator[list[FieldPair]]:
        """Fields that the writer can set together, and the reader has in one oneof."""
        oneofs = defaultdict[str, dict[object, FieldPair]](dict)
        for pair in self.pairs:
            if pair.reader.oneof:
                oneofs[pair.reader.oneof][pair.writer.oneof or pair] = pair
        return (list(each.values()) for each in oneofs.values() if len(each) > 1)


class Matcher:
    """Makes one `Match` for each pair of messages, so that recursive messages end."""

    def __init__(self) -> None:
        self._made: dict[tuple[Message, Message], Match] = {}
        self._pending: list[Match] = []

    def match(self, writer: Message, reader: Message) -> Match:
        root = self._begin(writer, reader)
        while self._pending:
            self._complete(self._pending.pop())
        return root

    def _begin(self, writer: Message, reader: Message) -> Match:
        if (writer, reader) not in self._made:
            self._made[writer, reader] = Match(writer, reader)
            self._pending.append(self._made[writer, reader])
        return self._made[writer, reader]

    def _complete(self, match: Match) -> None:
        for written in match.writer.fields:
            if (read := match.reader.by_number.get(written.number)) is None:
                match.unseen.append(written)
            elif written.message and read.message and FieldPair(written, read).readable:
                match.pairs.append(
                    FieldPair(written, read, self._begin(written.message, read.message))
                )
            else:
                match.pairs.append(FieldPair(written, read))
        match.added = [f for f in match.reader.fields if f.number not in match.writer.by_number]
