"""`forward` for Protobuf.

An edited value is written in the reader's schema, with its unknown fields. translation.py then
turns that body into the writer's.
"""

from functools import cached_property
from typing import Any

from google.protobuf.message import Message as Generated
from google.protobuf.unknown_fields import UnknownFieldSet

from wiretag.serdes.codec.nodes import Converted, Reader, Rest
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.formats.protobuf.codec import (
    UNKNOWN,
    ClassWriter,
    DictReader,
    DictWriter,
    unknown_depth,
)
from wiretag.serdes.formats.protobuf.match import Matcher, values_of
from wiretag.serdes.formats.protobuf.model import Field, Message, reachable
from wiretag.serdes.formats.protobuf.transcoding import Translating
from wiretag.serdes.formats.protobuf.translation import EMPTY_STASH, ToReader, ToWriter
from wiretag.serdes.formats.protobuf.unknown_fields import MessagesRead, carry, restore
from wiretag.serdes.forwarding import pairing
from wiretag.serdes.forwarding.container_pairings import ListPairing, MapPairing
from wiretag.serdes.forwarding.pairing import Pairing, RecordPairing, Rewrite, ScalarPairing
from wiretag.serdes.forwarding.snapshot import Snapshot


def translating(to_reader: ToReader, reader: Reader) -> Reader:
    if not to_reader.needed:
        return reader
    return Translating(to_reader.transcoder, to_reader.any_body, reader)


class DictRewrite(Rewrite):
    """For dicts. A read takes a snapshot only if a nested message hides something."""

    def __init__(self, writer: Message, reader: Message) -> None:
        to_reader = ToReader(Matcher().match(writer, reader))
        self._to_writer = ToWriter(Matcher().match(reader, writer))
        self._reader, self._writer = reader, DictWriter(reader)
        self._hidden = translating(to_reader, DictReader(reader, for_rewrite=True))
        messages = reachable(reader)
        self._always = to_reader.needed or any(f.has_default for m in messages for f in m.fields)
        root = _pairings(messages)[reader]
        super().__init__(self._writer, root, self._hidden, watches=True)

    def watch(self, value: Any, data: bytes, start: int) -> Snapshot | None:
        hides = self._always or unknown_depth(self._reader, data, start) > 1
        return Snapshot(value) if hides else None

    def encode(
        self, value: Any, data: bytes, start: int, snapshot: Snapshot | None, prefix: bytes
    ) -> bytes:
        if snapshot is not None:
            body = super().encode(value, data, start, snapshot, b"")
        else:
            unknown = self._hidden.decode(data, start).get(UNKNOWN)
            body = self._writer.encode(value) + (unknown.data if unknown else b"")
        return prefix + self._to_writer.body(body)


def _pairings(messages: list[Message]) -> dict[Message, RecordPairing]:
    made = {each: RecordPairing() for each in messages}

    def of(field: Field) -> Pairing | None:
        if field.has_default:
            return ScalarPairing(Converted(Rest(), lambda _: field.absent), lambda value: value)
        item = values_of(field)
        if item.message is None or item.form:
            return None
        inner = made[item.message]
        return (
            MapPairing(inner) if field.is_map else ListPairing(inner) if field.repeated else inner
        )

    for message, node in made.items():
        inner = {field.name: of(field) for field in message.fields}
        fields = [pairing.FieldPairing(name, name, each) for name, each in inner.items() if each]
        node.define(fields, [UNKNOWN], {})
    return made


class ClassRewrite(Rewrite):
    """For generated classes, whose instances keep their unknown fields through any move or copy."""

    def __init__(self, writer: Message, reader: Message, cls: type[Generated]) -> None:
        self._to_reader = ToReader(Matcher().match(writer, reader))
        self._back = Matcher().match(reader, writer)
        self._to_writer = ToWriter(self._back)
        self._reader, self._cls = reader, cls
        self._writer = ClassWriter(reader, cls, with_unknown=True)
        super().__init__(self._writer, watches=bool(reader.parts or reader.repeated))

    def watch(self, value: Any, data: bytes, start: int) -> Snapshot | None:
        if self._to_reader.needed:  # It may stash what the class cannot hold, as an unknown field.
            data, start = self._to_reader.body(data[start:]), 0
        hides = unknown_depth(self._reader, data, start) > 1
        return MessagesRead(value) if hides else None

    def carry(self, old: Any, new: Any, snapshot: Snapshot | None) -> None:
        if not isinstance(new, Generated) or not isinstance(old, type(new) | None):
            raise EncodeError("carry takes two messages of one class, or None and a message")
        carry(old, new)

    def encode(
        self, value: Any, data: bytes, start: int, snapshot: Snapshot | None, prefix: bytes
    ) -> bytes:
        body, was = self._writer.encode(value), self._to_reader.body(data[start:])
        read = snapshot if isinstance(snapshot, MessagesRead) else None
        is_whole = read is None and UnknownFieldSet(value)
        if body != was and not is_whole and unknown_depth(self._reader, was):
            copy = self._cls.FromString(body)
            restore(copy, value, self._cls.FromString(was), read)
            body = self._writer.encode(copy)
        return prefix + (self._thorough if EMPTY_STASH in body else self._to_writer).body(body)

    @cached_property
    def _thorough(self) -> ToWriter:
        return ToWriter(self._back, everywhere=True)
