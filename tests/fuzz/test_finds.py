"""What the fuzzer has found."""

import pytest

from wiretag import Deserializer, EncodeError, Protobuf, Registry, Serializer, Thrift

PROTO = 'syntax = "proto3"; message M {{ int32 n = 1; {} bytes tag = 2; {} }}'
ODD_MESSAGES = {
    "a single field twice": (
        Protobuf(PROTO.format("", "int32 more = 3;")),
        Protobuf(PROTO.format("repeated", "")),
        b"\0\x08\1\x12\1a\x12\1b",
    ),
    "no unseen required field": (
        Thrift("struct M { 1: i32 n, 2: required i32 more }"),
        Thrift("struct M { 1: i32 n }"),
        b"\x15\2\0",
    ),
}


@pytest.mark.parametrize("name", ODD_MESSAGES)
def test_an_odd_message_that_was_read_is_forwarded_as_it_came(name):
    writer, reader, body = ODD_MESSAGES[name]
    registry = Registry("memory://")
    message = b"\0" + registry.register("M", writer).to_bytes(4) + body
    event, serialize = Deserializer(registry, reader).read(message), Serializer(registry, writer)
    assert serialize.forward(event) == message
    event.value["n"] = 2
    with pytest.raises(EncodeError):
        serialize.forward(event)
