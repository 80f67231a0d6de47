"""Fuzzes Avro's compiled path into Arrow: it must agree with the plain read on any bytes."""

from contextlib import suppress
from itertools import count
from random import Random

import nanoarrow

from tests.serdes.formats.avro import generate as avro
from wiretag import Avro, DecodeError, Deserializer, Registry, SchemaError, Serializer


class Pair:
    def __init__(self, registry, writer, reader):
        serialize = Serializer(registry, writer, subject=writer.digest.hex())
        self.samples = [serialize(writer.sample(Random(seed))) for seed in range(3)]
        self.deserialize = Deserializer(registry, reader)
        self.layout = self.deserialize._table_builder()._columns.layout
        self.good = []
        for message in self.samples:
            with suppress(DecodeError):
                self.good = [(message, self.deserialize(message))]

    def check(self, body):
        """The message stands between good ones, which show a row that was not rolled back."""
        message = self.samples[0][:5] + body
        around = [each for each, _ in self.good]
        values = [each for _, each in self.good]
        builder, expected, found = self.deserialize._table_builder(), None, None
        try:
            values = [*values, self.deserialize(message), *values]
        except DecodeError as error:
            values, expected = values * 2, (error.located, len(around))
        try:
            builder.extend([*around, message, *around])
        except DecodeError as error:
            found = error.located, error.index
            builder.extend(around)
        assert found == expected
        by_dicts = self.layout.rows()
        for value in values:
            by_dicts.append(value)
        assert contents(builder._rows.take()) == contents(by_dicts.take())

    def export(self):
        table = self.deserialize.to_arrow([each for each, _ in self.good] * 9 + [None])
        assert len(nanoarrow.Array(table)) == len(table)


def contents(parts):
    return [
        (length, [each and bytes(each) for each in buffers], contents(children))
        for length, buffers, children in parts
    ]


class AvroToArrow:
    """An input's first byte chooses a writer and a reader, and the rest is the message's body."""

    def __init__(self, pairs):
        registry, self.pairs = Registry("memory://"), []
        for seed in count():
            generator = avro.Generator(seed)
            old = generator.schema()
            versions = [Avro(generator.text(each)) for each in (old, generator.evolved(old))]
            with suppress(SchemaError):  # Arrow cannot hold it.
                self.pairs.append(Pair(registry, *versions[:: 1 if seed % 2 else -1]))
                self.pairs[-1].export()
            if len(self.pairs) == 4 * pairs:
                break

    def seeds(self):
        return [bytes([n]) + data[5:] for n, pair in enumerate(self.pairs) for data in pair.samples]

    def check(self, data):
        if data:
            self.pairs[data[0] % len(self.pairs)].check(data[1:])
