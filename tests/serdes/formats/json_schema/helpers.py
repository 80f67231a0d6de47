"""Shorthand for schemas, and for using them through the public classes."""

import json

import msgpack

from wiretag import Deserializer, JsonSchema, MessagePack, Registry, Serializer

PREFIX = 5
INT, NUMBER, TEXT, BOOL, NULL = (
    {"type": name} for name in ("integer", "number", "string", "boolean", "null")
)
BYTES = TEXT | {"contentEncoding": "base64"}
DRAFT_2020 = {"$schema": "https://json-schema.org/draft/2020-12/schema"}

DUMPS = {JsonSchema: lambda value: json.dumps(value).encode(), MessagePack: msgpack.packb}
LOADS = {JsonSchema: json.loads, MessagePack: msgpack.unpackb}


def record(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def closed(*required, **properties):
    return record(*required, **properties) | {"additionalProperties": False}


def array(items):
    return {"type": "array", "items": items}


def mapping(values):
    return {"type": "object", "additionalProperties": values}


def default(schema, value):
    return schema | {"default": value}


def ref(name):
    return {"$ref": f"#/definitions/{name}"}


def nested(depth):
    return [nested(depth - 1)] if depth else 0


class Stream:
    """A producer and a consumer. The consumer has the producer's schema unless given its own."""

    registry = Registry("memory://", compatibility="NONE")

    def __init__(self, form, writer, reader=None):
        self.form, self.writer = form, form(writer)
        self.reader = self.writer if reader is None else form(reader)
        subject = self.writer.digest.hex()
        self.serialize = Serializer(self.registry, self.writer, subject=subject)
        self.deserialize = Deserializer(self.registry, self.reader)
        self.relay = Serializer(self.registry, self.reader, subject=subject, auto_register=False)
        self.prefix = b"\0" + self.registry.register(subject, self.writer).to_bytes(4)

    def write(self, value):
        """What another library makes of the body."""
        return LOADS[self.form](self.serialize(value)[PREFIX:])

    def event(self, value):
        """From a producer that checks nothing. Bytes are the body itself."""
        body = value if isinstance(value, bytes) else DUMPS[self.form](value)
        return self.deserialize.read(self.prefix + body)

    def read(self, value):
        return self.event(value).value

    def forward(self, event):
        message = self.relay.forward(event)
        assert message[:PREFIX] == self.prefix
        return message[PREFIX:]
