import enum
import subprocess
import sys
from types import MappingProxyType
from uuid import UUID

import pytest

from tests.serdes.formats.stream import Stream
from tests.serdes.formats.thrift.apache import FACTORIES, Apache
from tests.serdes.formats.thrift.generate import Field, Kind, schema
from tests.serdes.formats.thrift.helpers import PROTOCOLS, one_field, struct
from wiretag import Deserializer, EncodeError, Registry, Serializer, Thrift, limits

ID = UUID("f47ac10b-58cc-4372-a567-0e02b2c3d479")
Color = enum.Enum("Color", "GREEN RED")
Numbered = enum.IntEnum("Numbered", "ONE TWO")


@pytest.mark.parametrize(("protocol", "size"), [("binary", 59), ("compact", 34)])
def test_the_well_known_record_has_apaches_bytes(protocol, size):
    fields = [
        Field(1, "userName", Kind("string"), "required"),
        Field(2, "favoriteNumber", Kind("i64"), "optional"),
        Field(3, "interests", Kind("list", parts=[Kind("string")]), "optional"),
    ]
    person = Kind("struct", "Person", fields=fields)
    value = {"userName": "Martin", "favoriteNumber": 1337, "interests": ["daydreaming", "hacking"]}
    body = Stream(schema(person, protocol)).write(value)
    assert len(body) == size
    assert body == Apache(person).write(value, FACTORIES[protocol][0])


@pytest.mark.parametrize(
    ("fields", "value", "body"),
    [
        (
            "1: list<bool> a, 20: double b",
            {"a": [True, False], "b": 1.0},
            "19210102 0728000000000000f03f 00",
        ),
        ("i8 a, i8 b, 1: bool c", {"a": 1, "b": 2, "c": False}, "030302 1301 22 00"),
        ("-5: i8 a, i8 b, 32767: bool c", {"a": 1, "b": 2, "c": True}, "030b02 1301 01feff03 00"),
        ("", {}, "00"),
    ],
)
def test_field_headers(fields, value, body):
    stream = Stream(struct(fields))
    assert stream.write(value) == bytes.fromhex(body)
    assert stream.carry(value) == value


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    ("kind", "value", "path", "reason"),
    [
        ("i32", 19.99, "x", "expected an int, got float"),
        ("i32", True, "x", "expected an int, got bool"),
        ("i8", 128, "x", "outside the range of i8"),
        ("i16", -32769, "x", "outside the range of i16"),
        ("i64", 2**63, "x", "outside the range of i64"),
        ("bool", "false", "x", "expected a bool, got str"),
        ("required bool", None, "x", "required"),
        ("list<bool>", [None], "x[0]", "expected a bool, got None"),
        ("list<string>", "secret", "x", "expected a list, got str"),
        ("list<i32>", {1}, "x", "expected a list, got set"),
        ("set<string>", "secret", "x", "expected a set, got str"),
        ("set<string>", ["secret", "secret"], "x[1]", "twice"),
        ("double", "1.5", "x", "expected a float, got str"),
        ("double", 2**53 + 1, "x", "cannot hold this int exactly"),
        ("string", b"secret", "x", "expected a str, got bytes"),
        ("string", "secret\ud800", "x", "not valid UTF-8"),
        ("binary", "secret", "x", "expected bytes, got str"),
        ("uuid", "secret", "x", "not a UUID"),
        ("Color", "secret", "x", "not a symbol of Color, which has RED, GREEN"),
        ("Color", 9, "x", "no symbol of Color has this number"),
        ("Color", True, "x", "expected a symbol of Color, got bool"),
        ("Point", {"y": 1}, "x.x", "required"),
        ("Point", {"x": 1, "yy": 1}, "x.yy", "did you mean 'y'"),
        ("Point", {"xx": 1}, "x.xx", "did you mean 'x'"),
        ("Point", [1], "x", "expected a dict for Point, got list"),
        ("Either", {"number": 1, "text": "secret"}, "x", "one member set, and this has 2"),
        ("Either", {}, "x", "one member set, and this has 0"),
        ("map<i32, Point>", {7: {"x": "secret"}}, "x[].x", "expected an int"),
        ("map<Color, i8>", {"RED": 0, 1: 0}, "x[]", "twice"),
        ("map<Point, i8>", {}, "x", "expected a list of dicts"),
        ("map<Point, i8>", [{"key": {"x": 1}}], "x[0]", "just a key and a value"),
        ("map<Point, i8>", [{"key": {}, "value": 1}], "x[0].key.x", "required"),
        ("map<Point, i8>", [{"key": {"x": 1}, "value": 1}] * 2, "x[1]", "twice"),
    ],
)
def test_a_value_that_does_not_fit_is_refused_unquoted(kind, value, path, reason, protocol):
    with pytest.raises(EncodeError, match=reason) as caught:
        one_field(kind, protocol=protocol).write({"x": value})
    assert caught.value.path == path
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("kind", "value", "read"),
    [
        ("uuid", str(ID), ID),
        ("Color", Color.GREEN, "GREEN"),
        ("Color", Numbered.TWO, "GREEN"),
        ("Color", 1, "RED"),
        ("double", 3, 3.0),
        ("binary", bytearray(b"a"), b"a"),
        ("list<i8>", (1, 2), [1, 2]),
        ("set<i8>", [2, 1], {1, 2}),
        ("set<list<i8>>", {(1,)}, [[1]]),
        ("Point", MappingProxyType({"x": 1}), {"x": 1, "y": None}),
        ("Either", {"number": None, "text": ""}, {"text": ""}),
    ],
)
def test_a_value_may_have_another_form(kind, value, read):
    assert repr(one_field(kind).carry({"x": value})) == repr({"x": read})


def test_a_field_that_is_left_out_is_written_as_its_default_and_none_is_unset():
    stream = Stream(struct("1: binary a = 'ab', 2: i8 b"), struct("1: binary a, 2: i8 b"))
    assert stream.carry({}) == {"a": b"ab", "b": None}
    assert stream.write({"a": None}) == b"\0"


def test_a_set_has_the_same_bytes_in_every_process():
    program = (
        "from wiretag import Thrift; schema = Thrift('struct R { 1: set<string> x }');"
        "print(schema.writer().encode({'x': set('abcdefgh')}).hex())"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert bytes.fromhex(printed) == one_field("set<string>").write({"x": list("abcdefgh")})


def test_a_value_that_contains_itself_is_refused():
    value = {}
    value["x"] = [value]
    with pytest.raises(EncodeError, match=r"limits\.depth"):
        one_field("list<R>").write(value)


def test_a_message_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "message_bytes", 2000)
    with pytest.raises(EncodeError, match=r"limits\.message_bytes"):
        one_field("string").write({"x": "a" * 2000})


def test_several_event_types_are_told_apart():
    idl = """
        struct Paid { 1: required i64 id }
        struct Cancelled { 1: required i64 id }
        struct Refund { 1: required i64 id, 2: required string reason }
    """
    schemas = [Thrift(idl, name) for name in ("Paid", "Cancelled", "Refund")]
    registry = Registry("memory://")
    serialize, deserialize = Serializer(registry, schemas), Deserializer(registry, schemas)
    assert deserialize.read(serialize({"id": 1, "reason": ""})).name == "Refund"
    assert deserialize.read(serialize(("Cancelled", {"id": 1}))).name == "Cancelled"
    with pytest.raises(EncodeError, match="fits Paid and Cancelled equally"):
        serialize({"id": 1})
