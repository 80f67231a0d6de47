from wiretag import Deserializer, Registry, Serializer

PREFIX = 5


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
