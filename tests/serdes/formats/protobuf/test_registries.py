"""Protobuf as registries hold and reprint it."""

import pytest

from tests.serdes.formats.protobuf.helpers import generated, proto, schema
from wiretag import (
    DecodeError,
    Deserializer,
    EncodeError,
    Protobuf,
    Registry,
    SchemaError,
    Serializer,
)
from wiretag.serdes.schema_source import Registered

ENUM = "E e = 1; enum E { A = 0; }"
IMPLICIT = "int32 n = 1 [features.field_presence = IMPLICIT];"
ENTRIES = "repeated NEntry n = 1; message NEntry {{ {0} string key = 1; {0} int32 value = 2; }}"


class Reprinting(Registry):
    """Holds `printed`, whatever it is given."""

    def __init__(self, printed):
        super().__init__("memory://")
        self.printed = printed

    def registered(self, schema_id, subjects):
        return Registered(Protobuf.from_registry(self.printed, {}))


@pytest.mark.parametrize(
    ("ours", "printed", "reason"),
    [
        (proto(ENUM, 2023), proto(f"optional {ENUM}", 2), "whether its enum is closed"),
        (proto("optional group G = 1 {}", 2), proto("optional G g = 1; message G {}", 2), "type"),
        (proto("optional int32 n = 1;"), proto("int32 n = 1;"), "presence"),
        (proto("int32 n = 1;"), proto(""), "other fields"),
        (proto(IMPLICIT, 2023), proto(f"optional {IMPLICIT}", 2), "editions"),
    ],
    ids=["edition", "group", "presence", "field", "features"],
)
def test_a_producer_fails_where_the_registry_alters_its_schema(ours, printed, reason):
    for given in (schema(ours), generated(ours)):
        with pytest.raises(SchemaError, match=f"the registry has altered.*{reason}"):
            Serializer(Reprinting(printed), given).prepare()


def test_a_message_gets_the_indexes_that_the_registrys_copy_has():
    registry = Reprinting(proto(ENTRIES.format("") + "message Inner { int32 a = 1; }"))
    ours = schema(proto("message Inner { int32 a = 1; } map<string, int32> n = 1;"), "Inner")
    event = Deserializer(registry).read(Serializer(registry, ours)({"a": 1}))
    assert (event.name, event.value) == ("shop.M.Inner", {"a": 1})


ZEROS = "enum A { NONE = 0; X = 1; } enum B { Y = 0; NONE = 1; }"
RULES = '(validate.rules).int32 = {gt: 0, in: [1, 2], note: "]; }"}'
# The text, a body, and its value.
HELD = {
    "JSON names": (
        proto("int32 user_id = 1; oneof o { int32 userId = 2; } map<int32, int32> UserID = 3;"),
        b"\x08\x01\x10\x02",
        {"user_id": 1, "userId": 2, "UserID": {}},
    ),
    "shared symbol": (proto(f"A a = 1; B b = 2; {ZEROS}"), b"\x10\1", {"a": "NONE", "b": "NONE"}),
    "shared default": (proto(f"optional B b = 1 [default = NONE]; {ZEROS}", 2), b"", {"b": "NONE"}),
    "options": (
        proto(f"option (mine) = {{a: 1}}; optional int32 a = 1 [{RULES}, default = 5];", 2),
        b"",
        {"a": 5},
    ),
    "optional in a oneof": (
        proto("oneof _a { optional int32 a = 1; } oneof _b { optional int32 b = 2; }"),
        b"\x08\x00",
        {"a": 0, "b": None},
    ),
    "bytes": (
        proto(r"optional bytes a = 1 [default = a b\001, deprecated = true]; "
              'optional bytes b = 2 [default = ]; optional bytes c = 3 [default = "c"];', 2),
        b"",
        {"a": b"a b\1", "b": b"", "c": b"c"},
    ),
    "negative first": (proto("E e = 1; enum E { N = -1; Z = 0; P = 1; }"), b"", {"e": "Z"}),
}  # fmt: skip


@pytest.mark.parametrize("fault", HELD)
def test_text_that_protoc_refuses_is_read_from_a_registry(fault):
    text, body, value = HELD[fault]
    held = Protobuf.from_registry(text, {})
    decode = held.resolve(held).reader.decode
    assert decode(body) == value == decode(held.writer().encode(value))
    with pytest.raises(SchemaError, match="line"):
        Protobuf(text)


def test_a_repaired_file_keeps_its_tags_its_maps_and_its_indexes():
    fields = """string name = 1 [(other) = 1, (confluent.field_meta) = {tags: ["PII", "X"]}];
        repeated NEntry n = 2;
        message NEntry { option map_entry = true; string key = 1; int32 value = 2; }
        message Inner {}"""
    held = Protobuf.from_registry(proto(fields), {})
    assert held.value_type().records[0].fields["name"].tags == {"PII", "X"}
    assert held.resolve(held).reader.decode(b"") == {"name": "", "n": {}}
    assert held.select(b"\4\0\2")[0].name == "shop.M.Inner"


def test_a_repaired_file_can_be_imported():
    inner = f'syntax = "proto3"; message U {{ int32 user_id = 1; int32 userId = 2; {ZEROS} }}'
    text = proto("U u = 1; U.B b = 2;", more='import "u.proto";')
    held = Protobuf.from_registry(text, {"u.proto": Protobuf.from_registry(inner, {})})
    value = held.resolve(held).reader.decode(b"\x0a\x02\x10\x07\x10\x01")
    assert value == {"u": {"user_id": 0, "userId": 7}, "b": "NONE"}


def test_a_normalized_enum_is_still_the_producers_schema():
    ours = schema(proto("E e = 1; enum E { Z = 0; N = -1; }"))
    registry = Reprinting(proto("E e = 1; enum E { N = -1; Z = 0; }"))
    event = Deserializer(registry, ours).read(Serializer(registry, ours)({"e": "N"}))
    assert (event.value, event.writer.layout()) == ({"e": "N"}, ours.layout())


@pytest.mark.parametrize(
    "text",
    [
        proto("Missing a = 1;"),
        proto("int32 a = 1; int32 a = 2;"),
        proto("int32 a = 1;").rstrip("}\n"),
        proto("int32 a = 1; }", more="message N {}"),
        proto("int32 a = 1 [(x) = 1;"),
    ],
)
def test_a_broken_file_is_not_repaired(text):
    with pytest.raises(SchemaError, match="line"):
        Protobuf.from_registry(text, {})


@pytest.mark.parametrize("syntax", [2, 3])
def test_a_map_that_is_held_as_its_entries(stream, syntax):
    entries = proto(ENTRIES.format("optional" * (syntax == 2)), syntax)
    mapped = proto("map<string, int32> n = 1;", syntax)
    listed = [{"key": "a", "value": 2}, {"key": "", "value": 0}]
    flow = stream(entries, mapped)
    assert flow.carry({"n": listed}) == {"n": {"a": 2, "": 0}}
    event = flow.event({"n": listed[:1]})
    (event.value["n"] if isinstance(event.value, dict) else event.value.n)["a"] = 3
    assert flow.forwarded(event) == {"n": [{"key": "a", "value": 3}]}
    with pytest.raises(DecodeError, match="one key"):
        flow.carry({"n": listed * 2})
    assert stream(mapped, entries).carry({"n": {"a": 2}}) == {"n": listed[:1]}
    Serializer(Reprinting(entries), schema(mapped)).prepare()


def test_forward_does_not_merge_entries_into_a_map(stream):
    flow = stream(proto("map<string, int32> n = 1;"), proto(ENTRIES.format("")))
    event = flow.event({"n": {"a": 2}})
    entries = event.value["n"] if isinstance(event.value, dict) else event.value.n
    entries.append(entries[0])
    with pytest.raises(EncodeError, match="one key"):
        flow.relay.forward(event)


def test_a_contained_message_may_be_renamed(stream):
    old = proto("repeated Scope groups = 1;", more="message Scope { string id = 1; }")
    new = proto("repeated Team groups = 1;", more="message Team { string id = 1; int32 n = 2; }")
    flow, value = stream(new, old), {"groups": [{"id": "a", "n": 1}]}
    assert flow.carry(value) == {"groups": [{"id": "a"}]}
    assert flow.forwarded(flow.event(value)) == value


@pytest.mark.parametrize(
    ("writer", "reader", "value"),
    [
        ("A x = 1; message A { string city = 1; }", "B x = 1; message B { string sku = 1; }", {}),
        ("A x = 1; message A { string city = 1; }", "B x = 1; message B { string sku = 2; }", {}),
        ("A x = 1; message A {}", "B x = 1; message B { int32 cents = 1; }", {}),
        ("google.protobuf.Timestamp x = 1;", "google.protobuf.Duration x = 1;", 5),
    ],
)
def test_another_message_is_not_taken_for_a_renamed_one(stream, writer, reader, value):
    with pytest.raises(DecodeError, match="cannot be read as"):
        stream(proto(writer), proto(reader)).carry({"x": value})
