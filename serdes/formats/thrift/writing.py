"""Builds the compiled writers for a match: they take the reader's values, and write the writer's.

An ordinary writer is that of a type's match with itself.
"""

from wiretag.serdes.codec.nodes import Writer
from wiretag.serdes.codec.uuids import UuidWriter
from wiretag.serdes.formats.thrift import codec
from wiretag.serdes.formats.thrift.codec import FieldWriter, StructWriter
from wiretag.serdes.formats.thrift.match import Match, Matcher
from wiretag.serdes.formats.thrift.model import WIDTHS, Field, Protocol, Type
from wiretag.serdes.forwarding.raw import OrRaw

_SCALARS = {
    "bool": codec.BoolWriter,
    "double": codec.DoubleWriter,
    "string": codec.StringWriter,
    "binary": codec.BinaryWriter,
}


class Writers:
    """Builds one writer for each match."""

    def __init__(self, matcher: Matcher, protocol: Protocol) -> None:
        self._matcher = matcher
        self._protocol = protocol
        self._writers: dict[Match, Writer] = {}

    def writer(self, match: Match) -> Writer:
        if match not in self._writers:
            self._writers[match] = self._writer(match)
        return self._writers[match]

    def as_written(self, kind: Type) -> Writer:
        return self.writer(self._matcher.match(kind, kind))

    def _writer(self, match: Match) -> Writer:
        if not match.readable:
            return codec.FailingWriter(f"its {match.writer} cannot hold a {match.reader}")
        if match.reader.is_scalar:
            return self._scalar(match.writer, match.reader)
        return self._struct(match) if match.reader.is_struct else self._container(match)

    def _scalar(self, writer: Type, reader: Type) -> Writer:
        compact = self._protocol.compact
        if reader.kind == "enum":
            known = (writer if writer.kind == "enum" else reader).names
            numbers = {symbol: number for symbol, number in reader.ids.items() if number in known}
            return codec.EnumWriter(compact, reader.name, numbers, known)
        if reader.kind in WIDTHS:
            return codec.IntegerWriter(compact, WIDTHS[writer.wire])
        if (writer.kind, reader.kind) == ("string", "binary"):
            return codec.BinaryAsStringWriter(compact)
        return UuidWriter() if reader.kind == "uuid" else _SCALARS[reader.kind](compact)

    def _container(self, match: Match) -> Writer:
        compact, kind = self._protocol.compact, match.reader
        parts = [(self._protocol.code(s.written.type), self.writer(s.match)) for s in match.shared]
        if kind.kind != "map":
            node = codec.SetWriter if kind.kind == "set" else codec.ListWriter
            return node(compact, *parts[0])
        if not kind.is_keyed:
            return codec.EntriesWriter(compact, *parts[0], *parts[1])
        may_repeat = kind.parts[0].kind in ("enum", "uuid", "double")
        return codec.MapWriter(compact, *parts[0], *parts[1], may_repeat)

    def _struct(self, match: Match) -> Writer:
        node = StructWriter(self._protocol.compact, match.is_union, match.reader.name)
        self._writers[match] = node
        fields = {
            written.id: self._field(written, read.name, self.writer(inner), read)
            for written, read, inner in match.shared
        }
        for each in match.unseen:
            writer = OrRaw(self.as_written(each.type))
            fields[each.id] = self._field(each, each.name, writer, each)
        node.define(fields[number] for number in sorted(fields))
        return node

    def _field(self, written: Field, name: str, writer: Writer, given: Field) -> FieldWriter:
        code, required = self._protocol.code(written.type), written.required or given.required
        return FieldWriter(written.id, code, name, writer, required, given.default)
