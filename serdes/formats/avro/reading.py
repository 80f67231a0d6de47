"""Builds the compiled readers for a match."""

from functools import partial

from wiretag.serdes.codec.branch import Branch, Symbol
from wiretag.serdes.codec.nodes import Converted, Elsewhere, Failing, Reader, read_index
from wiretag.serdes.formats.avro import codec, connect
from wiretag.serdes.formats.avro.match import (
    FromUnion,
    IntoUnion,
    ItemsMatch,
    Match,
    Matcher,
    NoMatch,
    RecordMatch,
    is_parsed,
)
from wiretag.serdes.formats.avro.model import Collection, Field, Record, Type, Union
from wiretag.serdes.formats.avro.scalar_nodes import leaf_reader, leaf_skipper


class Readers:
    """Builds one reader for each match, and one skipper for each type that a reader lacks."""

    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher
        self._readers: dict[Match, Reader] = {}
        self._skippers: dict[Type, Reader] = {}
        self.stand_ins: list[str] = []
        """The objects that its readers give for symbols that they lack."""

    def reader(self, match: Match) -> Reader:
        if match not in self._readers:
            self._readers[match] = self._reader(match)
        return self._readers[match]

    def between(self, writer: Type, reader: Type) -> Reader:
        return self.reader(self._matcher.match(writer, reader))

    def as_written(self, kind: Type) -> Reader:
        return self.between(kind, kind)

    def skipper(self, kind: Type) -> Reader:
        if kind not in self._skippers:
            self._skippers[kind] = self._skipper(kind)
        return self._skippers[kind]

    def _reader(self, match: Match) -> Reader:
        if isinstance(match, NoMatch):
            return Failing(match.reason)
        if isinstance(match, RecordMatch):
            return self._record(match)
        if isinstance(match, ItemsMatch):
            return collection_reader(match.writer, match.item.writer, self.reader(match.item))
        if isinstance(match, FromUnion):
            return self._union(match)
        if isinstance(match, IntoUnion):
            inner, branch = self.reader(match.branch), match.branch.reader
            if branch in match.reader.confusable_enums:
                return self._labelled(inner, branch.label)
            confusable = branch in match.reader.confusable
            return Converted(inner, partial(Branch, branch.label)) if confusable else inner
        if is_parsed(match.writer, match.reader):
            convert = connect.converter(match.writer, match.reader)
            return Converted(self.as_written(match.writer), convert)
        return self._leaf(match.writer, match.reader)

    def _leaf(self, writer: Type, reader: Type) -> Reader:
        return leaf_reader(writer, reader, self.stand_ins)

    def _labelled(self, enum: Reader, label: str) -> Reader:
        labelled = {id(each): Symbol(label, each) for each in self.stand_ins if type(each) is str}
        self.stand_ins += labelled.values()
        return Converted(enum, lambda symbol: labelled.get(id(symbol)) or Symbol(label, symbol))

    def _union(self, match: FromUnion) -> Reader:
        branches = [self.reader(branch) for branch in match.branches]
        if len(branches) == 2:
            for index, branch in enumerate(match.branches):
                if branch.writer.kind == "null" and not isinstance(branch, NoMatch):
                    return codec.OptionalReader(branches[1 - index], index)
        return codec.UnionReader(branches)

    def _record(self, match: RecordMatch) -> Reader:
        for added in match.added:
            if added.default is None:
                return Failing("the writer has no such field, and it has no default", added.name)
        node = self._readers[match] = codec.RecordReader()
        fields = [self._field(match, written) for written in match.writer.fields]
        template: dict[str, object] = dict.fromkeys(each.name for each in match.reader.fields)
        for added in match.added:
            reader, default = self.as_written(added.type), added.default or b""
            if _default_is_mutable(added.type, default):
                fields.append(codec.FieldReader(added.name, Elsewhere(reader, default), True))
            else:
                template[added.name] = reader.decode(default)
        node.define(fields, template, match.writer.zero_width_fields)
        return node

    def _field(self, match: RecordMatch, written: Field) -> codec.FieldReader:
        if shared := match.shared.get(written):
            return codec.FieldReader(shared.reader.name, self.reader(shared.match), True)
        return codec.FieldReader(written.name, self.skipper(written.type), False)

    def _skipper(self, kind: Type) -> Reader:
        if isinstance(kind, Record):
            node = self._skippers[kind] = codec.RecordReader()
            fields = [
                codec.FieldReader(each.name, self.skipper(each.type), False) for each in kind.fields
            ]
            node.define(fields, {}, kind.zero_width_fields)
            return node
        if isinstance(kind, Collection):
            return collection_reader(kind, kind.item, self.skipper(kind.item))
        if isinstance(kind, Union):
            return codec.UnionReader([self.skipper(each) for each in kind.branches])
        return leaf_skipper(kind)


def collection_reader(collection: Type, item: Type, reader: Reader) -> Reader:
    if collection.kind == "map":
        return codec.MapReader(reader)
    return codec.ArrayReader(reader, item.zero_width)


def _default_is_mutable(kind: Type, default: bytes) -> bool:
    if isinstance(kind, Union):
        kind = kind.branches[read_index(default)[0]]
    return isinstance(kind, Record | Collection)
