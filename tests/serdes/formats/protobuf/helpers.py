"""Shorthand for schemas, and for using them through the public classes."""

import base64
import tempfile
from functools import cache
from pathlib import Path

import grpc_tools
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from grpc_tools import protoc

from wiretag import Deserializer, Protobuf, Registry, Serializer

WELL_KNOWN = Path(grpc_tools.__file__).with_name("_proto")
HEADS = {2: 'syntax = "proto2";', 3: 'syntax = "proto3";', 2023: 'edition = "2023";'}


def proto(fields, syntax=3, more=""):
    """The text of a file whose first message is shop.M."""
    known = [name for name in ("timestamp", "duration") if name.title() in fields + more]
    known += ["wrappers"] * ("Value " in fields + more)
    imports = "".join(f'import "google/protobuf/{name}.proto";\n' for name in known)
    return f"{HEADS[syntax]}\npackage shop;\n{imports}message M {{ {fields} }}\n{more}"


@cache
def compiled(text, *imports):
    """Descriptors, the file's own last. `imports` are (name, text). In this process, for speed."""
    with tempfile.TemporaryDirectory() as folder:
        for name, each in [("main.proto", text), *imports]:
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(each)
        options = [f"-I{folder}", f"-I{WELL_KNOWN}", f"-o{folder}/out", "--include_imports"]
        assert protoc.main(["protoc", *options, "main.proto"]) == 0, text
        files = descriptor_pb2.FileDescriptorSet.FromString(Path(folder, "out").read_bytes()).file
    return list(files)


def in_base64(text):
    return base64.b64encode(compiled(text)[-1].SerializeToString()).decode()


def schema(text, message=None):
    """A schema whose values are dicts."""
    return Protobuf(in_base64(text), message)


@cache
def pool_of(text, *imports):
    pool = descriptor_pool.DescriptorPool()
    for file in compiled(text, *imports):
        pool.Add(file)
    return pool


def generated(text, name="shop.M", *imports):
    """The class that protoc's Python module would have."""
    return message_factory.GetMessageClass(pool_of(text, *imports).FindMessageTypeByName(name))


class Stream:
    """One writer's dicts on their way to a reader, who can pass them on."""

    def __init__(self, writer, reader=None, *, classes=False):
        self.registry = Registry("memory://", compatibility="NONE")
        self.cls = generated(reader or writer)
        self.writer = schema(writer)
        self.reader = Protobuf(self.cls) if classes else schema(reader or writer)
        self.serialize = Serializer(self.registry, self.writer, subject="s")
        self.deserialize = Deserializer(self.registry, self.reader)
        self.relay = Serializer(self.registry, self.reader, subject="s", auto_register=False)
        self.as_written = Deserializer(self.registry)
        self.prefix = b"\0" + self.registry.register("s", self.writer).to_bytes(4) + b"\0"

    def write(self, value):
        return self.serialize(value).removeprefix(self.prefix)

    def read(self, body):
        """As a dict, whichever the reader gives."""
        return self.plain(self.deserialize(self.prefix + body))

    def carry(self, value):
        return self.read(self.write(value))

    def event(self, value):
        return self.deserialize.read(self.serialize(value))

    def forwarded(self, event):
        return self.as_written(self.relay.forward(event))

    def plain(self, value):
        return value if isinstance(value, dict) else as_dict(value)


def as_dict(message):
    """The dict form, by the runtime alone. It leaves well-known types as their fields."""

    def item(field, value):
        if field.message_type:
            return as_dict(value)
        named = field.enum_type and field.enum_type.values_by_number.get(value)
        return named.name if named else value

    def whole(field):
        value = getattr(message, field.name)
        if is_map(field):
            return {k: item(field.message_type.fields[1], v) for k, v in value.items()}
        if field.is_repeated:
            return [item(field, each) for each in value]
        assumed = field.has_default_value and not field.containing_oneof
        unset = field.has_presence and not message.HasField(field.name) and not assumed
        return None if unset else item(field, value)

    return {field.name: whole(field) for field in message.DESCRIPTOR.fields}


def is_map(field):
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def varint(number):
    rest, data = number % 2**64, b""
    while rest > 127:
        rest, data = rest >> 7, data + bytes([rest & 127 | 128])
    return data + bytes([rest])


def sized(number, payload):
    return varint(number << 3 | 2) + varint(len(payload)) + payload
