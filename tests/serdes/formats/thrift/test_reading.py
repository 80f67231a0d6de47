import copy
import math
import sys
from uuid import UUID

import pytest

from tests.serdes.formats.stream import Stream
from tests.serdes.formats.thrift.helpers import PROTOCOLS, one_field, struct
from wiretag import DecodeError, Deserializer, EncodeError, Thrift, UnknownType, limits


@pytest.mark.parametrize("written", PROTOCOLS)
@pytest.mark.parametrize("read", PROTOCOLS)
def test_fields_match_by_id_in_either_protocol(written, read):
    writer = struct("1: i32 old, 2: list<Point> gone, 3: list<Point> at", protocol=written)
    others = "struct Spot { 1: i64 x, 3: string label = 'here' }"
    reader = struct("3: list<Spot> at, 1: i64 new, 4: bool added", others, read)
    stream, point = Stream(writer, reader), {"x": 1, "y": 2}
    value = {"old": 5, "gone": [point], "at": [point]}
    event = stream.event(value)
    assert repr(event.value) == repr({"at": [{"x": 1, "label": "here"}], "new": 5, "added": None})
    assert (event.unseen, event.defaulted) == (("gone", "at[].y"), ("added", "at[].label"))
    assert Deserializer(stream.registry)(stream.serialize(value)) == value


def test_each_message_gets_its_own_defaults():
    reader = struct("1: map<i8, list<i8>> a = {1: []}, 2: set<i8> b = []")
    for stream in Stream(struct(""), reader), Stream(reader):
        first = stream.read(b"\0")
        first["a"][1].append(1)
        first["b"].add(1)
        assert stream.read(b"\0") == {"a": {1: []}, "b": set()}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_number_is_read_as_a_narrower_one_if_it_fits(protocol):
    stream = one_field("list<i64>", "list<i32>", protocol)
    assert stream.carry({"x": [5, -(2**31)]}) == {"x": [5, -(2**31)]}
    with pytest.raises(DecodeError, match=r"x\[1\]: the number does not fit an i32"):
        stream.carry({"x": [5, 2**32 + 5]})


@pytest.mark.parametrize(
    ("written", "read", "value", "reason"),
    [
        ("i32", "string", 1, "x: the writer's i32 cannot be read as string"),
        ("bool", "i8", True, "x: the writer's bool cannot be read as i8"),
        ("list<i8>", "set<i8>", [], "x: the writer's list cannot be read as set"),
        ("map<i8, i8>", "map<uuid, i8>", {1: 1}, r"x\[key\]: the writer's i8"),
        ("binary", "string", b"secret\xff", "x: text is not valid UTF-8"),
        ("i32", "required i32", None, "x: the field is required"),
        ("i32", "required i32 y = 1, 2: i32", None, "the writer's schema gives x another number"),
        ("Point", "Either", {"x": 1, "y": 2}, "x.text: the writer's i32 cannot be read"),
    ],
)
def test_what_cannot_be_read_fails_unquoted(written, read, value, reason):
    with pytest.raises(DecodeError, match=reason) as caught:
        one_field(written, read).carry({"x": value})
    assert "secret" not in str(caught.value)


def test_a_field_of_another_type_does_no_harm_while_it_is_unset():
    assert one_field("i32", "string").carry({}) == {"x": None}


def test_an_unseen_string_need_not_be_text():
    assert Stream(struct("1: string x"), struct("")).read(b"\x18\1\xff\0") == {}


def test_a_number_that_the_enum_lacks_is_an_int_that_can_be_written_again():
    newer = struct("1: Color x", "enum Color { RED = 1, GREEN, BLUE }")
    stream = Stream(newer, struct("1: Color x"))
    value = stream.carry({"x": "BLUE"})
    assert repr(value) == "{'x': 3}"
    for again in copy.deepcopy(value), stream.reader.from_json(stream.reader.to_json(value)):
        assert Deserializer(stream.registry, newer)(stream.relay(again)) == {"x": "BLUE"}


def test_another_struct_is_another_event():
    stream = Stream(Thrift("struct Refund { 1: i64 id }"), Thrift("struct Order { 1: i64 id }"))
    with pytest.raises(UnknownType, match=r"Thrift Refund.*Thrift Order"):
        stream.carry({"id": 1})


def test_fields_may_come_in_any_order():
    fields = " ".join(f"{n}: bool f{n}" for n in range(1, 301))
    value = Stream(struct(fields)).read(bytes.fromhex("01d804 0202 00"))
    assert {name: item for name, item in value.items() if item is not None} == {
        "f1": False,
        "f300": True,
    }


@pytest.mark.parametrize(
    ("protocol", "kind", "body", "reason"),
    [
        ("compact", "i32", "", "cut short"),
        ("compact", "i32", "00 00", "1 bytes are left"),
        ("compact", "i32", "15 8000 00", "overlong"),
        ("compact", "i64", "16" + "ff" * 500_000, "overlong"),
        ("compact", "i32", "15 8080808010 00", "does not fit an i32"),
        (
            "compact",
            "i32",
            "16 02 00",
            "x: it is not of the type that the writer's schema declares",
        ),
        ("compact", "i32", "25 02 00", "a field with id 2, which the writer's schema lacks"),
        ("compact", "i32", "15 02 0502 02 00", "x: the struct has this field twice"),
        ("compact", "required i32", "00", "x: the field is required"),
        ("compact", "list<bool>", "19 11 07 00", "a bool's byte is 7"),
        ("binary", "bool", "020001 02 00", "a bool's byte is 2"),
        (
            "compact",
            "list<i32>",
            "19 16 02 00",
            "not of the type that the writer's schema declares",
        ),
        ("compact", "list<Point>", "19 fc 808080808020 00", "cut short"),
        (
            "compact",
            "map<i8, i8>",
            "1b 01 35 01 02 00",
            "not of the type that the writer's schema declares",
        ),
        ("compact", "map<i8, i8>", "1b 02 33 0101 0102 00", "the map has the same key twice"),
        ("compact", "string", "18 ffffffff07 00", "cut short"),
        ("binary", "string", "0b0001 7fffffff 00", "cut short"),
        ("binary", "list<i8>", "0f0001 03 ffffffff 00", "negative"),
        ("compact", "Either", "1c 00 00", "one member set, and this has 0"),
        ("compact", "Either", "1c 1502 1800 00 00", "one member set, and this has 2"),
        ("compact", "R", "1c" * 100_000, r"limits\.depth"),
    ],
    ids=lambda given: given[:30],
)
def test_a_damaged_message_is_refused(protocol, kind, body, reason):
    with pytest.raises(DecodeError, match=reason):
        one_field(kind, protocol=protocol).read(bytes.fromhex(body))


@pytest.mark.parametrize(
    ("kind", "body", "value"),
    [("list<bool>", "19 32 010200 00", [True, False, False]), ("list<i32>", "19 00 00", [])],
)
def test_what_older_libraries_write_is_read(kind, body, value):
    assert one_field(kind).read(bytes.fromhex(body)) == {"x": value}


def test_what_is_passed_over_is_held_to_the_depth_limit():
    with pytest.raises(DecodeError, match=r"limits\.depth"):
        Stream(struct("1: R x"), struct("")).read(b"\x1c" * 100_000)


@pytest.mark.parametrize(
    "fields", [" ".join(f"i8 f{n}" for n in range(108)), f"list<i8> f = {[0] * 110}"], ids=len
)
def test_few_bytes_cannot_make_many_values(monkeypatch, fields):
    monkeypatch.setattr(limits, "decoded_bytes", 50_000)
    reader = struct("1: list<Item> x", f"struct Item {{ {fields} }}")
    stream = Stream(struct("1: list<Item> x", "struct Item {}"), reader)
    assert len(stream.carry({"x": [{}] * 9})["x"]) == 9
    with pytest.raises(DecodeError, match=r"limits\.decoded_bytes"):
        stream.carry({"x": [{}] * 60})


@pytest.mark.parametrize("kind", ["set<uuid>", "map<uuid, bool>"])
def test_keys_that_are_made_to_collide_are_refused(kind):
    def keyed(step):
        keys = [UUID(int=n * step) for n in range(100)]
        return {"x": dict.fromkeys(keys, True) if "map" in kind else set(keys)}

    assert one_field(kind).carry(keyed(1)) == keyed(1)
    with pytest.raises(DecodeError, match="have the same hash"):
        one_field(kind).carry(keyed(sys.hash_info.modulus))


def test_the_json_form():
    fields = """
        1: map<i32, binary> a, 2: map<bool, double> b, 3: map<Color, set<string>> c
        4: map<Point, Either> d, 5: map<double, i8> e
    """
    value = {
        "a": {7: b"\xff"},
        "b": {True: math.inf},
        "c": {"RED": {"b", "a"}},
        "d": [{"key": {"x": 1, "y": None}, "value": {"text": ""}}],
        "e": {0.5: 1, -math.inf: 2},
    }
    data = value | {
        "a": {"7": "/w=="},
        "b": {"true": "Infinity"},
        "c": {"RED": ["a", "b"]},
        "e": {"0.5": 1, "-Infinity": 2},
    }
    schema = struct(fields)
    assert (schema.to_json(value), schema.from_json(data)) == (data, value)
    for wrong, reason in [
        ({"7": "?"}, r"a\[\]: .* base64"),
        ({"7": "", " 7": ""}, "same value"),
    ]:
        with pytest.raises(EncodeError, match=reason):
            schema.from_json({"a": wrong})
