"""Shorthand for schemas, and for using them through the public classes."""

from wiretag import Deserializer, Registry, Serializer, Thrift

PREFIX = 5
PROTOCOLS = ("compact", "binary")
TYPES = """
enum Color { RED = 1, GREEN }
struct Point { 1: required i32 x, 2: optional i32 y }
union Either { 1: i32 number, 2: string text }
"""


def struct(fields, others=TYPES, protocol="compact"):
    return Thrift(f"{others}\nstruct R {{ {fields} }}", "R", protocol)


class Stream:
    """A producer and a consumer. The consumer has the producer's schema unless given its own."""

    def __init__(self, writer, reader=None):
        self.registry = registry = Registry("memory://", compatibility="NONE")
        self.writer, self.reader = writer, reader or writer
        self.serialize = Serializer(registry, self.writer, subject="s")
        self.relay = Serializer(registry, self.reader, subject="s")
        self.deserialize = Deserializer(registry, self.reader)
        self.prefix = b"\0" + registry.register("s", writer).to_bytes(4)

    def write(self, value):
        return self.serialize(value)[PREFIX:]

    def read(self, body):
        return self.deserialize(self.prefix + body)

    def event(self, value):
        return self.deserialize.read(self.serialize(value))

    def carry(self, value):
        return self.deserialize(self.serialize(value))


def one_field(written, read=None, protocol="compact"):
    return Stream(struct(f"1: {written} x", protocol=protocol), struct(f"1: {read or written} x"))
