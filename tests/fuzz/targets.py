"""What `make fuzz` feeds to each parser of ours, and what must hold whatever the bytes are.

An input's first byte chooses a writer and a reader, and the rest is the message's body.
"""

from random import Random
from uuid import UUID

from tests.fuzz.arrow_targets import AvroToArrow
from tests.fuzz.json_targets import Json, Scanned
from tests.fuzz.protobuf_arrow_targets import ProtobufToArrow
from tests.serdes.formats.avro import generate as avro
from tests.serdes.formats.protobuf import generate as protobuf
from tests.serdes.formats.protobuf.helpers import generated
from tests.serdes.formats.thrift import generate as thrift
from wiretag import (
    Avro,
    DecodeError,
    Deserializer,
    MessageContext,
    MessagePack,
    Protobuf,
    Registry,
    Serializer,
    UnknownSchema,
)
from wiretag.serdes.forwarding.equality import same
from wiretag.serdes.schema_source import Registered


class Pair:
    def __init__(self, registry, writer, reader):
        self.serialize = Serializer(registry, writer, subject=writer.digest.hex())
        self.as_written, self.deserialize = Deserializer(registry), Deserializer(registry, reader)
        self.samples = [self.serialize(writer.sample(Random(seed))) for seed in range(3)]

    def check(self, body):
        message = self.samples[0][:5] + body
        written, event = read(self.as_written, message), read(self.deserialize, message)
        if event is not None:
            forwarded = self.serialize.forward(event)
            assert written is None or same(self.as_written(forwarded), written.value)


def read(deserialize, message, ctx=None):
    try:
        return deserialize.read(message, ctx)
    except DecodeError as error:
        # Any other cause would be a fault of ours, reported as the message's.
        assert isinstance(error.original, UnicodeDecodeError | None), error  # noqa: PT017
        return None


def avro_versions(seed):
    generator = avro.Generator(seed)
    old = generator.schema()
    return Avro(generator.text(old)), Avro(generator.text(generator.evolved(old)))


def thrift_versions(seed):
    generator, protocol = thrift.Generator(seed), ("compact", "binary")[seed % 2]
    old = generator.root()
    return thrift.schema(old, protocol), thrift.schema(generator.next_version(old))


def protobuf_versions(seed):
    generator = protobuf.Generator(seed)
    old = generator.file()
    new = protobuf.text(generator.evolved(old))
    return Protobuf(protobuf.text(old)), Protobuf(generated(new) if seed % 2 else new)


class Bodies:
    def __init__(self, versions, count):
        registry = Registry("memory://")
        self.pairs = [Pair(registry, *versions(seed)) for seed in range(count)]

    def seeds(self):
        return [bytes([n]) + data[5:] for n, pair in enumerate(self.pairs) for data in pair.samples]

    def check(self, data):
        if data:
            self.pairs[data[0] % len(self.pairs)].check(data[1:])


class Prefixes:
    """The first byte says how many of the rest go into a header."""

    def __init__(self, count):
        registry = Registry("memory://")
        union = Avro([{"type": "record", "name": name, "fields": []} for name in "AB"])
        nested = 'syntax = "proto3"; message A {} message B { message C { int32 n = 1; } }'
        schemas = [Avro("bytes"), union.select(b"\2")[0], Protobuf(nested, "B.C")]
        schemas += [avro_versions(seed)[0] for seed in range(count)]
        self.messages = [Pair(registry, each, each).samples[0] for each in schemas]
        ids = [int.from_bytes(message[1:5]) for message in self.messages]
        self.known = {UUID(int=0): schemas[0]} | {each: registry.schema(each) for each in ids}
        self.deserialize = Deserializer(self, fallback=len)

    def registered(self, schema_id, subjects):
        """Quicker than a registry, since most of the fuzzer's ids are unknown."""
        if schema_id not in self.known:
            raise UnknownSchema("no such id")
        return Registered(self.known[schema_id])

    def watch(self, forget):
        pass

    def seeds(self):
        by_guid = b"\1" + bytes(16)
        return [bytes([cut]) + data for data in [*self.messages, by_guid] for cut in (0, 5, 17)]

    def check(self, data):
        cut = data[0] if data else 0
        headers = [("__value_schema_id", data[1 : 1 + cut])] if cut else None
        read(self.deserialize, data[1 + cut :], MessageContext("topic", headers=headers))


TARGETS = {
    "avro": lambda count: Bodies(avro_versions, count),
    "avro_arrow": AvroToArrow,
    "thrift": lambda count: Bodies(thrift_versions, count),
    "protobuf": lambda count: Bodies(protobuf_versions, count),
    "json": Json,
    "msgpack": lambda count: Scanned(MessagePack, count),
    "protobuf_arrow": ProtobufToArrow,
    "prefix": lambda count: Prefixes(min(count, 4)),
}
