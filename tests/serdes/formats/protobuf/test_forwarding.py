"""Over random pairs of files and random edits, a rewrite changes exactly what was edited.

Each edit is made twice: to what the reader saw, and to the whole value that the writer wrote.
"""

import copy
from collections import Counter

import pytest
from google.protobuf.message import Message
from google.protobuf.unknown_fields import UnknownFieldSet

from tests.serdes.formats.protobuf.generate import Generator, in_oneof, text
from tests.serdes.formats.protobuf.helpers import Stream, generated, is_map
from wiretag import DecodeError


class Editor:
    """`seen` is a dict or a generated message."""

    def __init__(self, generator):
        self.generator, self.random = generator, generator.random
        self.made = Counter()

    def edit(self, written, read, whole, seen):
        for field in read.fields:
            source = written.fields_by_number.get(field.number)
            if source is None or shape(source) != shape(field):
                continue
            part = seen[field.name] if isinstance(seen, dict) else getattr(seen, field.name)
            if is_map(field):
                self.map(source, field, whole[source.name], part)
            elif field.message_type and field.is_repeated:
                self.list(source, field, whole[source.name], part)
            elif field.message_type and whole[source.name] is not None:
                self.edit(source.message_type, field.message_type, whole[source.name], part)
            elif not field.message_type and not field.is_repeated and self.random.random() < 0.3:
                self.set(source, field, whole, seen)

    def set(self, source, field, whole, seen):
        value = "S0" if field.enum_type else self.generator.item(field)
        if field.has_default_value and value == field.default_value:
            return  # In a dict this is no change from a field that was left out.
        if in_oneof(field):
            theirs = {f.number for f in source.containing_oneof.fields}
            ours = {f.number for f in field.containing_oneof.fields}
            written, read = (set(f.containing_type.fields_by_number) for f in (source, field))
            if theirs & read != ours & written:
                return  # The handler could set two that the writer cannot.
            self.made["choose"] += 1
            whole.update({each.name: None for each in source.containing_oneof.fields})
            if isinstance(seen, dict):
                seen.update({each.name: None for each in field.containing_oneof.fields})
        self.made["set"] += 1
        whole[source.name] = value
        if isinstance(seen, dict):
            seen[field.name] = value
        else:
            setattr(seen, field.name, value)

    def list(self, source, field, whole, seen):
        for pair in zip(whole, seen, strict=True):
            self.edit(source.message_type, field.message_type, *pair)
        order = self.random.choices(range(len(whole)), k=len(whole))
        self.made["move"] += len(order) > 1
        whole[:] = [copy.deepcopy(whole[index]) for index in order]
        moved = [copy.deepcopy(seen[index]) for index in order]
        for index, item in zip(order, moved, strict=True):
            self.vouch_for(seen[index], item)
        del seen[:]
        seen.extend(moved)

    def vouch_for(self, old, new):
        """The copy of a generated message that has no unknown fields bears no mark."""
        if isinstance(new, Message):
            if not UnknownFieldSet(new):
                self.event.carry(old, new)
            for field, part in new.ListFields():
                parts = part.values() if is_map(field) else part if field.is_repeated else [part]
                for each in parts:
                    self.vouch_for(each, each)

    def map(self, source, field, whole, seen):
        written, read = (each.message_type.fields[1].message_type for each in (source, field))
        for key in sorted(seen):
            if self.random.random() < 0.2:
                self.made["remove"] += 1
                del whole[key], seen[key]
            elif read:
                self.edit(written, read, whole[key], seen[key])


def shape(field):
    if is_map(field):
        return [
            (each.type, each.message_type and each.message_type.name)
            for each in field.message_type.fields
        ]
    name = field.message_type and field.message_type.name
    return field.type, name, field.is_repeated, field.has_presence, in_oneof(field)


@pytest.mark.parametrize("classes", [False, True])
def test_a_rewrite_changes_exactly_what_was_edited(classes):
    tally = Counter()
    for seed in range(150):
        generator = Generator(seed)
        file = generator.file()
        stream = Stream(text(file), text(generator.evolved(file)), classes=classes)
        written, editor = generated(text(file)).DESCRIPTOR, Editor(generator)
        for _ in range(4):
            whole = generator.value(written)
            try:
                event = editor.event = stream.event(whole)
            except DecodeError:
                continue
            assert stream.forwarded(event) == whole, seed
            editor.edit(written, stream.cls.DESCRIPTOR, whole, event.value)
            assert stream.forwarded(event) == whole, seed
            tally["with unseen fields"] += bool(event.unseen)
        tally += editor.made
    kinds = "with unseen fields", "set", "choose", "move", "remove"
    assert min(tally[kind] for kind in kinds) >= 30, tally
