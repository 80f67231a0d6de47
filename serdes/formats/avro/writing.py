"""Builds the compiled writers for a type."""

from wiretag.serdes.codec.choice import Choice
from wiretag.serdes.codec.nodes import Writer
from wiretag.serdes.formats.avro import codec
from wiretag.serdes.formats.avro.model import Collection, Named, Record, Type, Union
from wiretag.serdes.formats.avro.scalar_nodes import leaf_writer


class Writers:
    """Builds one writer for each type."""

    def __init__(self) -> None:
        self._writers: dict[Type, Writer] = {}

    def writer(self, kind: Type) -> Writer:
        if kind not in self._writers:
            self._writers[kind] = self._writer(kind)
        return self._writers[kind]

    def choice(self, union: Union) -> Choice:
        writer = self.writer(union)
        assert isinstance(writer, Choice)
        return writer

    def _writer(self, kind: Type) -> Writer:
        if isinstance(kind, Record):
            return self._record(kind)
        if isinstance(kind, Union):
            return self._union(kind)
        if not isinstance(kind, Collection):
            return leaf_writer(kind)
        if kind.kind == "map":
            return codec.MapWriter(self.writer(kind.item))
        return codec.ArrayWriter(self.writer(kind.item), kind.item.zero_width)

    def _record(self, record: Record) -> Writer:
        node = self._writers[record] = codec.RecordWriter()
        fields = [
            codec.FieldWriter(each.name, self.writer(each.type), each.default)
            for each in record.fields
        ]
        node.define(record.name, fields, record.zero_width_fields)
        return node

    def _union(self, union: Union) -> Writer:
        node = codec.UnionWriter if union.null_index is None else codec.OptionalWriter
        aliases = [
            (alias, index)
            for index, branch in enumerate(union.branches)
            if isinstance(branch, Named)
            for alias in branch.aliases
        ]
        return node([self.writer(each) for each in union.branches], union.by_label, aliases)
