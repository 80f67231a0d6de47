"""A rewrite changes exactly what was edited.

In the random cases each edit is made twice: to what the reader saw, and to the writer's value.
"""

import copy
import math
from collections import Counter

import pytest

from tests.serdes.formats.stream import Stream
from tests.serdes.formats.thrift.generate import Generator, schema
from tests.serdes.formats.thrift.helpers import PROTOCOLS, struct
from wiretag import Deserializer, EncodeError


class Editor:
    def __init__(self, generator):
        self.generator, self.random = generator, generator.random
        self.made = Counter()
        self.eagerness = 0

    def does(self, edit, chance):
        if done := self.random.random() < chance * self.eagerness:
            self.made[edit] += 1
        return done

    def edit(self, written, read, whole, seen):
        """Returns both values, edited."""
        if written.is_scalar or isinstance(whole, set):
            if written == read and self.does("set", 0.3):
                whole = seen = self.generator.value(written)
            return whole, seen
        if seen and self.does("copy", 0.3):  # Nothing tells an empty copy from a new one.
            seen = seen.copy()
        if written.fields:
            self.struct(written, read, whole, seen)
        elif isinstance(whole, dict):
            self.map(written, read, whole, seen)
        elif written.kind == "map":
            for ours, theirs in zip(whole, seen, strict=True):
                for name, *kinds in zip(ours, written.parts, read.parts, strict=True):
                    ours[name], theirs[name] = self.edit(*kinds, ours[name], theirs[name])
        else:
            self.list(written, read, whole, seen)
        return whole, seen

    def struct(self, written, read, whole, seen):
        for old in written.fields:
            for new in [each for each in read.fields if each.id == old.id]:
                if whole.get(old.name) is not None:
                    pair = self.edit(old.type, new.type, whole[old.name], seen[new.name])
                    whole[old.name], seen[new.name] = pair
                    may_unset = written.kind == "struct" and old.mode != "required"
                    if may_unset and new.default is None and self.does("unset", 0.1):
                        whole[old.name] = seen[new.name] = None
                elif old.default is not None and old.default == new.default:
                    whole[old.name] = copy.copy(old.default)
                elif new.default is not None:
                    self.made["unset, with another default"] += 1

    def list(self, written, read, whole, seen):
        [old], [new] = written.parts, read.parts
        pairs = [self.edit(old, new, *pair) for pair in zip(whole, seen, strict=True)]
        if old.kind == "struct" and written.kind == "list" and pairs and self.does("move", 1):
            self.random.shuffle(pairs)
            pairs = self.random.choice([pairs, pairs[1:], [*pairs, copy.deepcopy(pairs[0])]])
        whole[:], seen[:] = [pair[0] for pair in pairs], [pair[1] for pair in pairs]

    def map(self, written, read, whole, seen):
        for old, new in list(zip(whole, seen, strict=True)):
            whole[old], seen[new] = self.edit(
                written.parts[1], read.parts[1], whole[old], seen[new]
            )
            if self.does("remove", 0.2):
                del whole[old], seen[new]


def test_a_rewrite_changes_exactly_what_was_edited():
    tally = Counter()
    for seed in range(300):
        generator = Generator(seed)
        written = generator.root()
        read = generator.next_version(written, gently=True)
        stream = Stream(schema(written, PROTOCOLS[seed % 2]), schema(read, PROTOCOLS[seed % 3 % 2]))
        editor = Editor(generator)
        for editor.eagerness in 0, 1, 1, 1:
            whole = generator.value(written)
            event = stream.event(whole)
            whole, event.value = editor.edit(written, read, whole, event.value)
            assert stream.relay.forward(event) == stream.serialize(whole), seed
            tally["with unseen fields"] += bool(event.unseen)
        tally += editor.made
    assert len(tally) == 7
    assert min(tally.values()) >= 30, tally


def forwarded(stream, value, **changes):
    """What a reader with no schema gets, after the relay has made these changes."""
    event = stream.event(value)
    event.value |= changes
    return Deserializer(stream.registry)(stream.relay.forward(event))


def test_a_member_that_the_handler_sets_replaces_an_unseen_one():
    stream = Stream(struct("1: Either e"), struct("1: U e", "union U { 1: i32 number }"))
    value = {"e": {"text": "new"}}
    assert stream.carry(value) == {"e": {}}
    assert forwarded(stream, value) == value
    assert forwarded(stream, value, e={"number": 1}) == {"e": {"number": 1}}


def test_a_field_that_was_unset_is_written_once_it_is_changed():
    stream = Stream(struct("1: i32 a"), struct("1: i32 a = 5"))
    assert forwarded(stream, {"a": None}) == {"a": None}
    assert forwarded(stream, {"a": 5}) == {"a": 5}
    assert forwarded(stream, {"a": None}, a=6) == {"a": 6}


def test_what_is_unseen_under_a_nan_key_is_kept():
    reader = struct("1: map<double, P> m", "struct P { 1: i32 x }")
    stream = Stream(struct("1: map<double, Point> m"), reader)
    [point] = forwarded(stream, {"m": {math.nan: {"x": 1, "y": 2}}})["m"].values()
    assert point == {"x": 1, "y": 2}


def test_unseen_fields_are_kept_at_every_level_of_a_recursive_struct():
    stream = Stream(struct("1: list<R> below, 2: i32 n"), struct("1: list<R> below"))
    leaves = [{"below": [], "n": n} for n in (2, 3)]
    event = stream.event({"below": leaves, "n": 1})
    event.value["below"].reverse()
    assert stream.relay.forward(event) == stream.serialize({"below": leaves[::-1], "n": 1})


@pytest.mark.parametrize(
    ("written", "read", "new"),
    [
        ("1: i32 x", "1: i64 x", 2**32),
        ("1: string x", "1: binary x", b"\xff"),
        ("1: Color x", "1: Wider x", "BLUE"),
        ("1: double x", "1: i32 x", 1),
        ("", "1: i32 x", 1),
    ],
)
def test_an_edit_that_the_writer_cannot_hold_takes_another_schema_or_is_refused(written, read, new):
    reader = struct(read, "enum Wider { RED = 1, GREEN, BLUE }")
    assert forwarded(Stream(struct(written), reader), {}, x=new) == {"x": new}
    with pytest.raises(EncodeError, match="unseen fields extra") as caught:
        forwarded(Stream(struct(f"{written} 2: i32 extra"), reader), {"extra": 1}, x=new)
    assert caught.value.path == "x"
