import enum
import json
import pickle
from copy import deepcopy
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from types import MappingProxyType

import pytest

from tests.serdes.formats.protobuf.helpers import Stream, generated, proto, schema, sized, varint
from wiretag import Deserializer, EncodeError, Registry, Serializer

MORE = "enum E { NONE = 0; PAID = 1; } message Item { optional int32 count = 1; }"
TIMESTAMP, DURATION = "google.protobuf.Timestamp", "google.protobuf.Duration"


class Status(enum.Enum):
    PAID = "paid"


def one_field(kind, syntax=3):
    return Stream(proto(f"{kind} x = 1;", syntax, MORE))


def test_the_usual_record_takes_33_bytes(stream):
    text = proto(
        "required string userName = 1; optional int64 favoriteNumber = 2;"
        "repeated string interests = 3;",
        syntax=2,
    )
    person = {"userName": "Martin", "favoriteNumber": 1337, "interests": ["daydreaming", "hacking"]}
    people = stream(text)
    body = people.write(person)
    assert (len(body), body) == (33, generated(text)(**person).SerializeToString())
    assert people.relay(people.event(person).value) == people.prefix + body


@pytest.mark.parametrize(
    ("kind", "value", "path"),
    [
        *[("int32", value, "x") for value in (19.99, True, "1", None, 2**31, 1.0)],
        *[("uint64", value, "x") for value in (-1, 2**64, True, 1.5)],
        *[("bool", value, "x") for value in ("false", None, 1)],
        *[("double", value, "x") for value in ("1.5", 2**53 + 1, Decimal(1))],
        *[("float", value, "x") for value in (1e300, 2**24 + 1)],
        *[("string", value, "x") for value in (b"secret", "secret\ud800")],
        *[("E", value, "x") for value in ("secret", True, 2**31, 1.0)],
        *[("repeated string", value, "x") for value in ("secret", None, {"secret"})],
        *[(TIMESTAMP, value, "x") for value in (datetime(2026, 1, 1), date(2026, 1, 1), 2e9)],
        (TIMESTAMP, 1_700_000_000_000, "x"),
        (DURATION, 5, "x"),
        (DURATION, timedelta.max, "x"),
        ("fixed32", -1, "x"),
        ("bytes", "secret", "x"),
        ("Item", "secret", "x"),
        ("google.protobuf.Int32Value", "secret", "x.value"),
        ("repeated int32", [1, None], "x[1]"),
        ("repeated Item", [{}, {"count": "secret"}], "x[1].count"),
        ("map<int32, Item>", {7: None}, "x[]"),
        ("map<int32, bool>", {"7": True}, "x[]"),
    ],
)
def test_a_value_that_would_change_is_refused(kind, value, path):
    with pytest.raises(EncodeError) as caught:
        one_field(kind).write({"x": value})
    assert caught.value.path == path
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("kind", "value", "read"),
    [
        ("float", 0.1, 0.10000000149011612),
        ("double", 3, 3.0),
        ("double", -0.0, -0.0),
        ("bytes", memoryview(b"ab"), b"ab"),
        ("E", Status.PAID, "PAID"),
        ("E", 1, "PAID"),
        ("E", 7, 7),
        ("repeated int32", (1, 2), [1, 2]),
        ("Item", MappingProxyType({"count": 1}), {"count": 1}),
        ("optional int32", None, None),
        ("optional int32", 0, 0),
        ("google.protobuf.BoolValue", False, False),
        (TIMESTAMP, 60, datetime(1970, 1, 1, 0, 1, tzinfo=UTC)),
        (
            TIMESTAMP,
            datetime(1, 1, 1, 2, 0, 0, 1, timezone(timedelta(hours=1))),
            datetime(1, 1, 1, 1, 0, 0, 1, UTC),
        ),
        (DURATION, timedelta(seconds=-1.5), timedelta(seconds=-1.5)),
    ],
)
def test_what_else_is_accepted(kind, value, read):
    assert repr(one_field(kind).carry({"x": value})) == repr({"x": read})


def test_a_misspelt_key_gets_a_suggestion():
    with pytest.raises(EncodeError, match=r"emial: .* did you mean 'email'"):
        Stream(proto("string email = 1;")).write({"emial": "a"})


def test_a_field_that_is_left_out_is_read_as_its_default():
    fields = 'required int32 a = 1 [default = 5]; optional bytes b = 2 [default = "\\377"];'
    defaults = Stream(proto(fields + "optional E c = 3; repeated E d = 4;", 2, MORE))
    assert defaults.write({}) == b"\x08\x05"
    assert defaults.carry({}) == {"a": 5, "b": b"\xff", "c": None, "d": []}


def test_two_members_of_a_oneof_are_refused():
    either = Stream(proto("oneof how { string card = 1; int32 cash = 2; }"))
    assert either.carry({"card": None, "cash": 0}) == {"card": None, "cash": 0}
    with pytest.raises(EncodeError, match="cash: card is set too"):
        either.write({"card": "", "cash": 0})


def test_a_closed_enum_takes_only_its_own_numbers():
    with pytest.raises(EncodeError, match="not a symbol of E"):
        one_field("optional E", 2).write({"x": 7})


def test_a_required_field_must_be_set():
    text = proto("optional N n = 1; message N { required int32 id = 1; }", 2)
    classes = Stream(text, classes=True)
    for serialize, value in [(classes.serialize, {"n": {}}), (classes.relay, classes.cls(n={}))]:
        with pytest.raises(EncodeError, match=r"n\.id: the field is required"):
            serialize(value)


@pytest.mark.parametrize("kind", [TIMESTAMP, DURATION])
@pytest.mark.parametrize(("seconds", "nanos"), [(1_700_000_000, 123_456_789), (0, 1), (-5, 0)])
def test_nanoseconds_are_kept(kind, seconds, nanos):
    times = one_field(kind)
    body = times.cls(x={"seconds": seconds, "nanos": nanos}).SerializeToString()
    value = times.read(body)
    assert isinstance(value["x"], datetime if kind == TIMESTAMP else timedelta)
    printed = json.dumps(times.reader.to_json(value))
    copies = deepcopy(value), pickle.loads(pickle.dumps(value))
    for each in (value, *copies, times.reader.from_json(json.loads(printed))):
        assert times.write(each) == body


def test_the_json_form():
    fields = f"{TIMESTAMP} at = 1; {DURATION} took = 2; map<bool, bytes> m = 3; float f = 4;"
    form = schema(proto(fields + "google.protobuf.BytesValue w = 5;"))
    at, took = datetime(2026, 1, 2, tzinfo=UTC), timedelta(seconds=-10.5)
    value = {"at": at, "took": took, "m": {True: b"\xff"}, "f": float("inf"), "w": b"a"}
    data = {"at": at.isoformat(), "took": "-10.5s", "m": {"true": "/w=="}, "f": "Infinity"}
    assert form.to_json(value) == data | {"w": "YQ=="}
    assert form.from_json(form.to_json(value)) == value
    with pytest.raises(EncodeError, match=r"m\[\]: the text is not base64"):
        form.from_json({"m": {"true": "?"}})


@pytest.mark.parametrize("size", [124, 125, 126, 16_379, 16_380, 16_381, 2**21])
def test_lengths_of_any_width(size):
    nested = Stream(proto("M next = 1; bytes data = 2;"))
    assert nested.write({"next": {"data": b"x" * size}}) == sized(1, sized(2, b"x" * size))


def test_extensions_have_their_full_name_in_brackets():
    extended = Stream(proto("extensions 10 to 20;", 2, "extend M { optional int32 more = 10; }"))
    assert extended.write({"[shop.more]": 3}) == varint(10 << 3) + b"\3"
    assert extended.carry({"[shop.more]": 3}) == {"[shop.more]": 3}


def test_the_limits_hold(stream, limit):
    chain = stream(proto("M next = 1; bytes data = 2;"))
    deep, large = (chain.event(v).value for v in ({"next": {"next": {}}}, {"data": bytes(5000)}))
    limit("depth", 2)
    limit("message_bytes", 2000)
    for value, name in [(deep, "depth"), (large, "message_bytes")]:
        with pytest.raises(EncodeError, match=f"limits.{name}"):
            chain.relay(value)


def test_a_list_of_schemas_or_classes_chooses_by_the_value():
    text = proto("int32 id = 1;", more="message Refund { int32 id = 1; string why = 2; }")
    registry, refund = Registry("memory://"), generated(text, "shop.Refund")
    serialize = Serializer(registry, [schema(text), schema(text, "Refund")])
    deserialize = Deserializer(registry, [generated(text), refund])
    assert deserialize(serialize({"id": 1})) == generated(text)(id=1)
    assert deserialize(serialize({"why": "late"})) == refund(why="late")
    assert deserialize.read(serialize(("Refund", {"id": 1}))).name == "shop.Refund"
    of_classes = Serializer(registry, [generated(text), refund])
    assert of_classes(refund(id=1)) == serialize({"id": 1, "why": ""})
    for wrong in ({"id": 1}, generated(proto("int64 id = 1;"))()):
        for each in (of_classes, Serializer(registry, generated(text))):
            with pytest.raises(EncodeError, match="expected"):
                each(wrong)
