"""Shorthand for schemas, and for using them through the public classes."""

from wiretag import Avro, Deserializer, Registry, Serializer

PREFIX = 5


def record(name="R", /, **fields):
    """Each field is a type, or `field(...)`."""
    listed = [
        {"name": key, **(kind if isinstance(kind, _Field) else {"type": kind})}
        for key, kind in fields.items()
    ]
    return {"type": "record", "name": name, "fields": listed}


class _Field(dict):
    pass


def field(kind, **members):
    return _Field(type=kind, **members)


def array(items):
    return {"type": "array", "items": items}


def mapping(values):
    return {"type": "map", "values": values}


def enum(*symbols, name="E", **members):
    return {"type": "enum", "name": name, "symbols": symbols, **members}


def fixed(size, name="F", **members):
    return {"type": "fixed", "name": name, "size": size, **members}


def logical(name, kind="long"):
    return {"type": kind, "logicalType": name}


def decimal(precision, scale=0):
    return logical("decimal", "bytes") | {"precision": precision, "scale": scale}


DATE = logical("date", "int")
UUID_TEXT = logical("uuid", "string")
MILLIS = logical("timestamp-millis")
MICROS = logical("timestamp-micros")
NANOS = logical("timestamp-nanos")
NODE = record("Node", next=["null", "Node"])


def chain(length):
    return {"next": chain(length - 1)} if length else None


class Stream:
    """A producer and a consumer. The consumer has the producer's schema unless given its own."""

    registry = Registry("memory://", compatibility="NONE")

    def __init__(self, writer, reader=None):
        self.writer = writer if isinstance(writer, Avro) else Avro(writer)
        self.reader = self.writer if reader is None else Avro(reader)
        self.serialize = Serializer(self.registry, self.writer, subject=self.writer.digest.hex())
        self.deserialize = Deserializer(self.registry, self.reader)
        schema_id = self.registry.register(self.writer.digest.hex(), self.writer)
        self.prefix = b"\0" + schema_id.to_bytes(4)

    def write(self, value):
        return self.serialize(value)[PREFIX:]

    def read(self, body):
        return self.deserialize(self.prefix + body)

    def carry(self, value):
        return self.deserialize(self.serialize(value))


def one_field(writer, reader=None):
    return Stream(record(x=writer), None if reader is None else record(x=reader))


def long(number):
    rest, data = (number << 1) ^ (number >> 63), b""
    while rest > 127:
        rest, data = rest >> 7, data + bytes([rest & 127 | 128])
    return data + bytes([rest])
