import copy
from collections import Counter
from datetime import datetime

import pytest

from tests.serdes.formats.json_schema.generate import Events, branch
from tests.serdes.formats.json_schema.helpers import (
    INT,
    LOADS,
    NUMBER,
    PREFIX,
    TEXT,
    Stream,
    array,
    closed,
    default,
    record,
)
from wiretag import Deserializer, EncodeError, JsonSchema, Registry, Serializer

LONG = "0.1234567890123456789012345"
SOURCE = default(TEXT, "web")


class Editor:
    """Makes each edit twice: to what the reader saw, and to the whole value that was written."""

    def __init__(self, events):
        self.events, self.random = events, events.random
        self.made = Counter()

    def edit(self, schema, whole, seen):
        schema = branch(schema, whole)
        if not isinstance(whole, dict | list):
            if self.chance("set", 0.3):
                whole = seen = self.events.value(schema)
            return whole, seen
        original = seen
        if seen and self.chance("copy", 0.3):  # Nothing tells an empty copy from a new one.
            seen = seen.copy()
        (self.items if isinstance(whole, list) else self.members)(schema, whole, seen)
        if isinstance(seen, dict) and not original.keys() <= seen.keys():
            self.event.carry(seen, seen)  # The copy lacks them on purpose.
        return whole, seen

    def items(self, schema, whole, seen):
        pairs = [self.edit(schema["items"], *pair) for pair in zip(whole, seen, strict=True)]
        if pairs and all(isinstance(s, dict) and s for _, s in pairs) and self.chance("move", 1):
            self.random.shuffle(pairs)
            pairs = self.random.choice([pairs, pairs[1:], [*pairs, copy.deepcopy(pairs[0])]])
        whole[:], seen[:] = [pair[0] for pair in pairs], [pair[1] for pair in pairs]

    def members(self, schema, whole, seen):
        known = schema.get("properties")
        for key in [key for key in whole if key in seen]:
            part = schema["additionalProperties"] if known is None else known[key]
            whole[key], seen[key] = self.edit(part, whole[key], seen[key])
            if known is None and self.chance("rename", 0.3):
                whole[f"{key}'"], seen[f"{key}'"] = whole.pop(key), seen.pop(key)
            elif key not in schema.get("required", ()) and self.chance("remove", 0.2):
                del whole[key], seen[key]

    def chance(self, kind, odds):
        self.made[kind] += (made := self.random.random() < odds)
        return made


def test_a_rewrite_changes_exactly_what_was_edited(form):
    tally = Counter()
    for seed in range(70):
        events = Events(seed)
        written = events.schema()
        stream, editor = Stream(form, written, events.evolved(written)), Editor(events)
        for _ in range(8):
            message = stream.serialize(whole := events.value(written))
            event = editor.event = stream.deserialize.read(message)
            assert stream.forward(event) == message[PREFIX:], seed
            whole, event.value = editor.edit(written, whole, event.value)
            assert LOADS[form](stream.forward(event)) == whole, seed
            tally["unseen"] += bool(event.unseen)
            tally["defaulted"] += bool(event.defaulted)
        tally += editor.made
    kinds = "unseen", "defaulted", "copy", "set", "move", "remove", "rename"
    assert min(tally[kind] for kind in kinds) >= 20, tally


def test_a_number_that_nobody_edited_keeps_its_digits():
    stream = Stream(JsonSchema, record(hidden={}), closed(a=NUMBER, b=NUMBER, list={}))
    body = f'{{"a":{LONG},"hidden":[{LONG}1],"b":{LONG},"list":[5.00,1E-400,{{"c":{LONG}2}}]}}'
    event = stream.event(body.encode())
    assert stream.forward(event).decode() == body
    event.value["b"] = 0.5
    event.value["list"].reverse()
    edited = f'{{"a":{LONG},"hidden":[{LONG}1],"b":0.5,"list":[{{"c":{LONG}2}},1E-400,5.00]}}'
    assert stream.forward(event).decode() == edited


def test_a_default_is_written_only_if_it_was_changed_or_was_there(stream, form):
    pair = stream(array(record(source=TEXT)), array(record(source=SOURCE, tags=default({}, []))))
    event = pair.event([{}, {"source": "web"}, {}, {}])
    event.value[2]["source"] = "app"
    event.value[3]["tags"].append("a")
    expected = [{}, {"source": "web"}, {"source": "app"}, {"tags": ["a"]}]
    assert LOADS[form](pair.forward(event)) == expected


def test_unseen_properties_follow_an_object_to_another_list(stream, form):
    def order(line):
        return closed(kept=array(line), returned=array(line))

    pair = stream(order(closed(n=INT, tax=INT)), order(closed(n=INT)))
    event = pair.event({"kept": [{"n": 1, "tax": 10}, {"n": 1, "tax": 20}], "returned": []})
    event.value["returned"] += [event.value["kept"].pop(), {"n": 2}]
    expected = {"kept": [{"n": 1, "tax": 10}], "returned": [{"n": 1, "tax": 20}, {"n": 2}]}
    assert LOADS[form](pair.forward(event)) == expected


def test_they_follow_a_copy_that_lacks_some_keys(stream, form):
    pair = stream(array(closed(n=INT, pin=INT, tax=INT)), array(closed(n=INT, pin=INT)))
    event = pair.event([{"n": 1, "pin": 2, "tax": 3}])
    event.value = [{k: v for k, v in each.items() if k != "pin"} for each in event.value]
    assert LOADS[form](pair.forward(event)) == [{"n": 1, "tax": 3}]


def test_an_unseen_property_is_not_overwritten(stream):
    pair = stream(closed(a=INT, b=INT), closed(a=INT))
    event = pair.event({"a": 1, "b": 2})
    event.value["b"] = 3
    with pytest.raises(EncodeError, match="b: the schema has no such field"):
        pair.forward(event)


def test_a_format_binds_the_handler_and_not_what_came_in(stream, form):
    pair = stream(record(at=TEXT | {"format": "date-time"}))
    assert LOADS[form](pair.forward(pair.event({"at": "noon"}))) == {"at": "noon"}
    event = pair.event({"at": "2026-01-02T03:04:05Z"})
    event.value["at"] = datetime(2026, 1, 2)
    with pytest.raises(EncodeError, match="date-time"):
        pair.forward(event)


def test_another_version_takes_the_event_as_it_was_written():
    registry = Registry("memory://")
    writer, reader = (JsonSchema(closed(n=NUMBER, **{name: SOURCE})) for name in "ab")
    both = JsonSchema(closed(n=NUMBER, a=SOURCE, b=SOURCE, c=SOURCE))
    prefix = Serializer(registry, writer, subject="s")({})[:PREFIX]
    event = Deserializer(registry, reader).read(prefix + f'{{"n":{LONG},"a":"x"}}'.encode())
    event.value["b"] = "y"
    relay = Serializer(registry, reader, subject="s")
    schema_id = registry.register("s", both)
    expected = f'{{"n":{LONG},"a":"x","b":"y"}}'.encode()
    assert relay.forward(event) == b"\0" + schema_id.to_bytes(4) + expected
