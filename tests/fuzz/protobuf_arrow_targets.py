"""Fuzzes Protobuf's compiled path into Arrow: it must agree with the plain read on any bytes.

The two share the compiled translation, so that is compared with the Python one as well.
"""

from random import Random

from tests.fuzz.arrow_targets import contents
from tests.serdes.formats.protobuf.generate import Generator, text_without_cycles
from tests.serdes.formats.protobuf.helpers import generated, schema
from tests.serdes.formats.protobuf.translations import Translations
from wiretag import DecodeError, Deserializer, Protobuf, Registry, SchemaError, Serializer


class Pair:
    def __init__(self, seed):
        generator, registry = Generator(seed), Registry("memory://")
        file = generator.file()
        old, new = map(text_without_cycles, (file, generator.evolved(generator.evolved(file))))
        writer, reader = schema(old), schema(new) if seed % 4 else Protobuf(generated(new))
        serialize = Serializer(registry, writer, subject="events")
        self.samples = [serialize(writer.sample(Random(seed))) for seed in range(3)]
        self.translations = Translations(writer, reader, has_defaults=not seed % 4)
        self.compiled, self.plain = Deserializer(registry, reader), Deserializer(registry, reader)
        for truncates in False, True:
            self.plain._table_builder(truncates)._columns.route = lambda plan: None
        self.good = [each for each in self.samples if not outcome(self.plain, [each])[0]][:1]

    def check(self, body):
        """The message stands between good ones, which show a row that was not rolled back."""
        messages = [*self.good, self.samples[0][:6] + body, *self.good]
        truncates = len(body) % 2 == 1
        compiled, plain = (outcome(way, messages, truncates) for way in (self.compiled, self.plain))
        assert compiled == plain
        if self.translations.plan.needed:
            self.translations.compare(body)


def outcome(deserialize, messages, truncate_timestamps=False):
    builder, refusal = deserialize._table_builder(truncate_timestamps), None
    try:
        builder.extend(messages)
    except DecodeError as error:
        refusal = error.located, error.index
        builder.extend(messages, start=error.index + 1)
    except SchemaError as error:  # The year does not fit.
        refusal = str(error), len(builder)
        builder.extend(messages, start=len(builder) + 1)
    return refusal, contents(builder._rows.take())


class ProtobufToArrow:
    """An input's first byte chooses a writer and a reader, and the rest is the message's body."""

    def __init__(self, count):
        self.pairs = [Pair(seed) for seed in range(count)]

    def seeds(self):
        return [bytes([n]) + data[6:] for n, pair in enumerate(self.pairs) for data in pair.samples]

    def check(self, data):
        if data:
            self.pairs[data[0] % len(self.pairs)].check(data[1:])
