"""Lossless rewrites. An edited value is written as the reader's, with its unknown fields, and
translation.py then makes that the writer's."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from google.protobuf.message import Message as Generated
from google.protobuf.unknown_fields import UnknownFieldSet

from wiretag.serdes.codec.nodes import Converted, Reader, Rest
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.protobuf.classes import ClassWriter, unknown_depth
from wiretag.serdes.protobuf.match import Matcher, values_of
from wiretag.serdes.protobuf.model import Field, Message, reachable
from wiretag.serdes.protobuf.reading import UNKNOWN, DictReader
from wiretag.serdes.protobuf.translation import EMPTY_STASH, Inward, Outward
from wiretag.serdes.protobuf.wire import join, split
from wiretag.serdes.protobuf.writing import DictWriter
from wiretag.serdes.rewrite import pairing
from wiretag.serdes.rewrite.containers import Entries, Items
from wiretag.serdes.rewrite.pairing import Fields, Leaf, Pairing, Rewrite
from wiretag.serdes.rewrite.snapshot import Snapshot
from wiretag.serdes.rewrite.trail import untraceable


def translating(inward: Inward, reader: Reader) -> Reader:
    if not inward.needed:
        return reader
    return Converted(Rest(), lambda body: reader.decode(inward.body(body)))


class DictRewrite(Rewrite):
    """Any message may carry unknown fields, so each is looked at before it is watched."""

    def __init__(self, writer: Message, reader: Message) -> None:
        inward = Inward(Matcher().match(writer, reader))
        self._outward = Outward(Matcher().match(reader, writer))
        self._reader, self._writer = reader, DictWriter(reader)
        self._hidden = translating(inward, DictReader(reader, for_rewrite=True))
        messages = reachable(reader)
        self._always = inward.needed or any(f.has_default for m in messages for f in m.fields)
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
        return prefix + self._outward.body(body)


def _pairings(messages: list[Message]) -> dict[Message, Fields]:
    made = {each: Fields() for each in messages}

    def of(field: Field) -> Pairing | None:
        if field.has_default:
            return Leaf(Converted(Rest(), lambda _: field.absent), lambda value: value)
        item = values_of(field)
        if item.message is None or item.form:
            return None
        inner = made[item.message]
        return Entries(inner) if field.is_map else Items(inner) if field.repeated else inner

    for message, node in made.items():
        inner = {field.name: of(field) for field in message.fields}
        fields = [pairing.Field(name, name, each) for name, each in inner.items() if each]
        node.define(fields, [UNKNOWN], {})
    return made


class ClassRewrite(Rewrite):
    """A generated message holds its own unknown fields, through any move or copy."""

    def __init__(self, writer: Message, reader: Message, cls: type[Generated]) -> None:
        self._inward = Inward(Matcher().match(writer, reader))
        self._back = Matcher().match(reader, writer)
        self._outward = Outward(self._back)
        self._reader, self._cls = reader, cls
        self._writer = ClassWriter(reader, cls, with_unknown=True)
        super().__init__(self._writer)

    def carry(self, old: Any, new: Any, snapshot: Snapshot | None) -> None:
        """The empty stash says that `new` is settled, and takes nothing from what it replaces."""
        if not isinstance(new, Generated) or not isinstance(old, type(new) | None):
            raise EncodeError("carry takes two messages of one class, or None and a message")
        if not UnknownFieldSet(new):
            new.MergeFromString(EMPTY_STASH + (b"" if old is None else _unknown(old)))

    def encode(
        self, value: Any, data: bytes, start: int, snapshot: Snapshot | None, prefix: bytes
    ) -> bytes:
        body, was = self._writer.encode(value), self._inward.body(data[start:])
        if unknown_depth(self._reader, was):
            old = self._cls.FromString(was)
            if any(_replaced(self._reader, old, value)):
                body = self._writer.encode(self._mended(old, self._cls.FromString(body)))
        return prefix + (self._thorough if EMPTY_STASH in body else self._outward).body(body)

    @cached_property
    def _thorough(self) -> Outward:
        return Outward(self._back, everywhere=True)

    def _mended(self, old: Generated, new: Generated) -> Generated:
        """A message in the place of another gets its unknown fields, unless that one has moved."""
        lost = Counter(_every_unknown(old)) - Counter(_every_unknown(new))
        for was, now in _replaced(self._reader, old, new):
            if lost[was.DESCRIPTOR, _unknown(was)]:
                now.MergeFromString(_unknown(was))
        return new


def _replaced(message: Message, old: Any, new: Any) -> Iterator[tuple[Generated, Generated]]:
    """The messages at one place, or equal in one list, that had unknown fields and have none."""
    if UnknownFieldSet(old) and not UnknownFieldSet(new):
        yield old, new
    for name, inner in message.parts:
        if old.HasField(name) and new.HasField(name):
            yield from _replaced(inner, getattr(old, name), getattr(new, name))
    for field in message.repeated:
        item = values_of(field).message
        if item is not None and field.name in old.DESCRIPTOR.fields_by_name:
            for was, now in _counterparts(
                field, getattr(old, field.name), getattr(new, field.name)
            ):
                yield from _replaced(item, was, now)


def _counterparts(field: Field, olds: Any, news: Any) -> Iterator[tuple[Generated, Generated]]:
    """Of the items that changed, those under one key, or that are equal bar unknown fields."""
    if olds == news:
        return
    if field.is_map:
        yield from ((olds[key], news[key]) for key in olds if key in news)
        return
    alike = defaultdict[bytes, tuple[list[Generated], list[Generated]]](lambda: ([], []))
    for side, items in enumerate((olds, news)):
        for item in items:
            alike[_known(item)][side].append(item)
    for were, are in alike.values():
        if not were or not are or were == are:
            continue
        before, after = Counter(map(_bytes, were)), Counter(map(_bytes, are))
        if before - after and after - before:
            if len(are) < len(were) and len(before) > 1:
                raise untraceable().in_field(field.name)
            yield from zip(were, are, strict=False)


def _bytes(message: Generated) -> bytes:
    return message.SerializePartialToString(deterministic=True)


def _known(message: Generated) -> bytes:
    copy = type(message)()
    copy.CopyFrom(message)
    copy.DiscardUnknownFields()
    return _bytes(copy)


def _every_unknown(message: Generated) -> Iterator[tuple[object, bytes]]:
    if UnknownFieldSet(message):
        yield message.DESCRIPTOR, _unknown(message)
    for field, value in message.ListFields():
        items = value.values() if isinstance(value, Mapping) else value
        for part in items if field.is_repeated else [value]:
            if isinstance(part, Generated):
                yield from _every_unknown(part)


def _unknown(message: Generated) -> bytes:
    declared = {field.number for field, _ in message.ListFields()}
    return join(s for s in split(message.SerializePartialToString()) if s[0] not in declared)
