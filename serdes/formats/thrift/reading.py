"""Builds the compiled readers for a match."""

import math
from operator import attrgetter

from wiretag.serdes.codec.nodes import Converted, Elsewhere, Failing, Reader
from wiretag.serdes.codec.uuids import UuidReader
from wiretag.serdes.formats.thrift import codec
from wiretag.serdes.formats.thrift.codec import Awaited, FieldReader, StructReader
from wiretag.serdes.formats.thrift.match import FieldMatch, Match, Matcher
from wiretag.serdes.formats.thrift.model import WIDTHS, Field, Protocol, Type
from wiretag.serdes.formats.thrift.writing import Writers

_SCALARS = {
    "bool": codec.BoolReader,
    "double": codec.DoubleReader,
    "string": codec.StringReader,
    "binary": codec.BinaryReader,
}


class Readers:
    """Builds one reader for each match, and one skipper for each type that a reader lacks."""

    heeds_writer = True
    """Whether the writer's names and defaults count, which Apache's readers never see."""

    def __init__(self, matcher: Matcher, protocol: Protocol) -> None:
        """`protocol` is the writer's."""
        self._matcher = matcher
        self._protocol = protocol
        self._writers = Writers(matcher, protocol)
        self._readers: dict[Match, Reader] = {}
        self._skippers: dict[Type, Reader] = {}

    def reader(self, match: Match) -> Reader:
        if match not in self._readers:
            self._readers[match] = self._reader(match)
        return self._readers[match]

    def as_written(self, kind: Type) -> Reader:
        return self.reader(self._matcher.match(kind, kind))

    def key(self, match: Match) -> Reader:
        """For a set's item or a map's key, where NaN is found again only as the same object."""
        reader = self.reader(match)
        return Converted(reader, _one_nan) if match.reader.kind == "double" else reader

    def skipper(self, kind: Type) -> Reader:
        if kind not in self._skippers:
            self._skippers[kind] = self._skipper(kind)
        return self._skippers[kind]

    def container(self, written: Type, parts: list[Reader], *, keyed: bool) -> Reader:
        compact, codes = self._protocol.compact, list(map(self._protocol.code, written.parts))
        if written.kind == "map":
            node = codec.MapReader if keyed else codec.EntriesReader
            return node(compact, codes[0], parts[0], codes[1], parts[1])
        items = codec.SetReader if keyed else codec.ListReader
        return items(compact, codes[0], parts[0])

    def field(self, written: Field, name: str, reader: Reader | None = None) -> FieldReader:
        """With no `reader`, it passes over the field."""
        code, kept = self._protocol.code(written.type), reader is not None
        return FieldReader(written.id, code, name, reader or self.skipper(written.type), kept)

    def _reader(self, match: Match) -> Reader:
        if not match.readable:
            return Failing(match.reason)
        if self.heeds_writer and (moved := match.moved):
            return Failing(f"the writer's schema gives {moved} another number")
        if match.reader.is_scalar:
            return self._scalar(match.writer, match.reader)
        if match.reader.is_struct:
            return self._struct(match)
        first, *others = [each.match for each in match.shared]
        keyed = match.reader.is_keyed
        parts = [self.key(first) if keyed else self.reader(first), *map(self.reader, others)]
        return self.container(match.writer, parts, keyed=keyed)

    def _scalar(self, writer: Type, reader: Type) -> Reader:
        compact = self._protocol.compact
        if reader.kind == "enum":
            return codec.EnumReader(compact, reader.names)
        if reader.kind in WIDTHS:
            return codec.IntegerReader(compact, WIDTHS[writer.wire], WIDTHS[reader.kind])
        return UuidReader() if reader.kind == "uuid" else _SCALARS[reader.kind](compact)

    def _struct(self, match: Match) -> Reader:
        node = self._readers[match] = StructReader(self._protocol.compact, match.is_union)
        fields = {each.id: self.field(each, each.name) for each in match.unseen}
        for each in match.shared:
            fields[each.read.id] = self.field(each.written, each.read.name, self._shared(each))
        keys = () if match.reader.kind == "union" else match.reader.fields.values()
        awaited = {each.id: self._awaited(each) for each in keys}
        for each in match.shared if self.heeds_writer and not match.is_union else ():
            if each.takes_writers_default and not _is_plainly_same_default(each):
                default = self.writers_default(each, self._shared(each))
                awaited[each.read.id] = Awaited(each.read.id, each.read.name, default)
        node.define(
            [fields[number] for number in sorted(fields)],
            {each.name: each.default if each.type.is_scalar else None for each in keys},
            filter(None, awaited.values()),
        )
        return node

    def writers_default(self, shared: FieldMatch, reader: Reader) -> Reader:
        """Reads the default with `reader`, as if it had been written."""
        written = shared.written
        return Elsewhere(reader, self._writers.as_written(written.type).encode(written.default))

    def _shared(self, shared: FieldMatch) -> Reader:
        return self.reader(shared.match)

    def _awaited(self, field: Field) -> Awaited | None:
        if field.required:
            return Awaited(field.id, field.name, Failing("the field is required, and is not set"))
        if field.default is None or field.type.is_scalar:
            return None
        data = self._writers.as_written(field.type).encode(field.default)
        fresh = Elsewhere(self.as_written(field.type), data)
        return Awaited(field.id, field.name, fresh)

    def _skipper(self, kind: Type) -> Reader:
        if kind.is_struct:
            node = self._skippers[kind] = StructReader(self._protocol.compact, False)
            fields = sorted(kind.fields.values(), key=attrgetter("id"))
            node.define([self.field(each, each.name) for each in fields], {})
            return node
        if not kind.is_scalar:
            return self.container(kind, list(map(self.skipper, kind.parts)), keyed=False)
        if kind.wire == "string":
            return codec.BinarySkipper(self._protocol.compact)
        return self._scalar(kind, kind)


def _is_plainly_same_default(shared: FieldMatch) -> bool:
    written, read = shared.written, shared.read
    alike = (
        written.type.is_scalar and written.type.kind == read.type.kind and not shared.match.moved
    )
    return alike and repr(written.default) == repr(read.default)


def _one_nan(number: float) -> float:
    return math.nan if math.isnan(number) else number
