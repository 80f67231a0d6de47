"""The pairings by which `forward` merges an edit. What is hidden is the value as it was written."""

from collections.abc import Callable
from functools import partial
from typing import Any

from wiretag.serdes.codec.nodes import Reader, Writer
from wiretag.serdes.errors import EncodeError, ValueFault
from wiretag.serdes.formats.by_name.match import FieldMatch, Match
from wiretag.serdes.formats.by_name.model import (
    OMITTED,
    Enumeration,
    Field,
    Record,
    Type,
    UnknownNumber,
)
from wiretag.serdes.formats.by_name.reading import check_meaning, scalar_converter
from wiretag.serdes.formats.by_name.writing import scalar_check
from wiretag.serdes.forwarding.container_pairings import ListPairing, Parts
from wiretag.serdes.forwarding.equality import same
from wiretag.serdes.forwarding.pairing import FieldPairing, Pairing, RecordPairing, Rewrite
from wiretag.serdes.forwarding.provenance import Provenance
from wiretag.serdes.values.graphs import leading_to


def rewrite(root: Match, write: Writer, as_written: Reader) -> Rewrite:
    pairings = _Pairings(root)
    return Rewrite(write, pairings.of(root), as_written, pairings.watches)


class _Through(Pairing):
    """Converts a value, and leaves its parts to `inner`. An unset field has none."""

    def __init__(self, inner: Pairing | None, convert: Callable[[Any], Any] | None = None) -> None:
        self._inner, self._convert = inner, convert

    def merge(self, value: Any, was: Any, hidden: Any, provenance: Provenance) -> Any:
        if value is not None and self._inner is not None:
            value = self._inner.merge(value, was, self._within(hidden), provenance)
        return self._convert(value) if self._convert and value is not None else value

    def parts(self, was: Any, hidden: Any, provenance: Provenance) -> Parts:
        return [("", self._inner, was, self._within(hidden))]

    def _within(self, hidden: Any) -> Any:
        return hidden


class _WrittenOnce(_Through):
    """A field that only the reader repeats."""

    def _within(self, hidden: Any) -> Any:
        return None if hidden is None else [hidden]


class _ReadOnce(_Through):
    """A field that only the writer repeats."""

    def _within(self, hidden: Any) -> Any:
        return hidden[0] if hidden else None


class _Unsettable(_Through):
    """A field that is unset in another way for the writer than for the reader."""

    def __init__(self, inner: Pairing | None, shared: FieldMatch, unset: Any) -> None:
        super().__init__(inner)
        self._written, self._read, self._unset = shared.written, shared.read, unset

    def merge(self, value: Any, was: Any, hidden: Any, provenance: Provenance) -> Any:
        read = self._read
        if value is None and read.is_nillable and not self._written.is_nillable:
            raise EncodeError("it is nil, and not nillable in this schema")
        # The reader gave its default for a field that was unset, and nobody has changed it.
        is_filled = read.implied and was is not None and hidden is None and same(value, was)
        if is_filled or value is _ABSENT or (value is None and not read.is_nillable):
            return self._unset
        if read.is_repeated and isinstance(value, list | tuple) and not value:
            return self._unset
        return super().merge(value, was, hidden, provenance)


class _Record(RecordPairing):
    """A record, in which an unseen nil is data too, as is an unset field that has a default."""

    def __init__(self, writer: Record, unseen: list[Field]) -> None:
        self._if_new = {each.name: writer.left_out(each) for each in unseen}

    def hides(self, hidden: Any) -> bool:
        return hidden is not None and not all(
            same(hidden.get(name, OMITTED), value) for name, value in self._if_new.items()
        )


class _Choice(_Record):
    """A choice, in which a member that the handler sets takes the place of an unseen one."""

    def merge(self, value: Any, was: Any, hidden: Any, provenance: Provenance) -> Any:
        merged = super().merge(value, was, hidden, provenance)
        if not isinstance(merged, dict):
            return merged
        seen = {name: item for name, item in merged.items() if name not in self._if_new}
        return seen if any(item is not None for item in seen.values()) else merged

    def hides(self, hidden: Any) -> bool:
        return False  # Whichever choice a rebuilt one is, its member replaces the unseen one.


_ABSENT = object()


class _Pairings:
    """Builds the `Pairing` of each match that loses or changes something."""

    def __init__(self, root: Match) -> None:
        self._lossy = leading_to(root, Match.parts, lambda match: match.is_reshaped)
        self._records: dict[Match, Pairing] = {}
        self.watches = False

    def of(self, match: Match) -> Pairing | None:
        writer, reader = match.writer, match.reader
        if match not in self._lossy:
            return None
        if match.fault:
            return _Through(None, partial(_refuse, match.fault))
        if match.item is None:
            if isinstance(writer, Record) and isinstance(reader, Record):
                return self._records.get(match) or self._record(match, writer, reader)
            return _Through(None, partial(_as_written, match))
        inner = self.of(match.item)
        if match.to_list:
            items = inner and ListPairing(inner)
            return items if match.from_list else _WrittenOnce(items, _only_item)
        return _ReadOnce(inner, lambda item: [item]) if match.from_list else _Through(inner)

    def _record(self, match: Match, writer: Record, reader: Record) -> Pairing:
        node = (_Choice if reader.is_choice else _Record)(writer, match.unseen)
        self._records[match] = node
        fields = []
        for shared in match.shared:
            written, read, inner = shared.written, shared.read, self.of(shared.match)
            unset = writer.unset(written)
            is_unlike = shared.match.fault or not same(unset, reader.unset(read))
            if is_unlike and not reader.is_choice:
                inner = _Unsettable(inner, shared, unset)
            self.watches |= inner is not None
            # What the reader's own serializer would make of a key that is left out.
            left_out = reader.unset(read) if read.is_nillable else reader.missing(read)
            if left_out is OMITTED and isinstance(inner, _Unsettable):
                left_out = _ABSENT
            fields.append(FieldPairing(read.name, written.name, inner, left_out))
        own = {each.name: _or_none(reader.missing(each)) for each in match.added}
        # There, None is a nil that the handler set.
        own |= {f.name: _ABSENT for f in match.added if f.is_nillable and not reader.fills(f)}
        node.define(fields, [each.name for each in match.unseen], own)
        return node


def _or_none(value: Any) -> Any:
    return None if value is OMITTED else value


def _refuse(reason: str, value: Any) -> None:
    raise EncodeError(reason)


def _only_item(items: Any) -> Any:
    if not isinstance(items, list | tuple) or len(items) != 1:
        raise EncodeError("this schema takes one item, and not a list of several")
    return items[0]


def _is_unknown_number(reader: Type, value: Any) -> bool:
    """A class gives it back as a plain int. An `IntEnum` member is a symbol, whatever its value."""
    if not (isinstance(reader, Enumeration) and reader.extensible):
        return False
    return type(value) in (int, UnknownNumber) and value not in reader.by_number


def _as_written(match: Match, value: Any) -> Any:
    writer, reader = match.writer, match.reader
    if isinstance(writer, Enumeration) and _is_unknown_number(reader, value):
        return writer.by_number.get(value, value)
    try:
        written = scalar_converter(reader, writer)(scalar_check(reader)(value))
        check_meaning(match, written)
    except ValueFault as error:
        raise EncodeError(error.reason) from None
    return value if isinstance(written, UnknownNumber) else written
