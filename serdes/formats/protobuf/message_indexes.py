"""Confluent's message indexes: the position of a message in its file, at each level of nesting.

A `map<>` field adds a hidden entry message to a descriptor, but not to text. Java's serializers
count as the registered schema does, and Python's as protoc's descriptor does. With the entries
last, all agree.
"""

from collections.abc import Iterator, Sequence

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto

from wiretag.serdes.codec.nodes import read_index
from wiretag.serdes.errors import DecodeError
from wiretag.serdes.formats.protobuf.wire import pack

Position = tuple[int, ...]

_DEEPEST = 100
_SINT32 = 17


def walk(file: FileDescriptorProto) -> Iterator[tuple[Position, str, DescriptorProto]]:
    """Each message with its position and full name, before those in it."""
    return _walk(file.message_type, (), file.package)


def positions(file: FileDescriptorProto) -> dict[Position, str]:
    return {place: name for place, name, each in walk(file) if not each.options.map_entry}


def entries_last(file: FileDescriptorProto) -> FileDescriptorProto:
    moved = FileDescriptorProto.FromString(file.SerializeToString())
    for _, _, message in walk(moved):
        message.nested_type.sort(key=lambda each: each.options.map_entry)
    return moved


def marker_of(position: Position) -> bytes:
    return b"\0" if position == (0,) else pack(_SINT32, [len(position), *position])


def read_marker(body: bytes) -> tuple[Position, int]:
    """The position that `body` starts with, and where that ends."""
    count, end = read_index(body)
    if not 0 <= count <= _DEEPEST:
        raise DecodeError(f"its list of message indexes has the length {count}")
    position = []
    for _ in range(count):
        index, end = read_index(body, end)
        position.append(index)
    return tuple(position) or (0,), end


def _walk(
    messages: Sequence[DescriptorProto], outer: Position, scope: str
) -> Iterator[tuple[Position, str, DescriptorProto]]:
    for index, message in enumerate(messages):
        name = f"{scope}.{message.name}".lstrip(".")
        yield (*outer, index), name, message
        yield from _walk(message.nested_type, (*outer, index), name)
