import pytest

from tests.serdes.formats.protobuf.helpers import Stream, generated, proto, schema, sized, varint
from wiretag import (
    DecodeError,
    Deserializer,
    MessageContext,
    Registry,
    Serializer,
    UnknownType,
    limits,
)

MORE = "message Item { int32 count = 1; bool gift = 2; } message Other { int32 count = 1; }"


def one_field(kind, syntax=3):
    return proto(f"{kind} x = 1;", syntax, MORE)


def closed(label, symbols):
    named = " ".join(f"{symbol} = {number};" for number, symbol in enumerate(symbols))
    return proto(f"{label} x = 1; enum E {{ {named} }}", 2)


@pytest.mark.parametrize(
    ("writer", "reader", "fits", "read", "unfit"),
    [
        ("int64", "int32", -5, -5, 2**32 + 5),
        ("int32", "uint64", 5, 5, -1),
        ("int32", "bool", 1, True, 2),
        ("fixed32", "sfixed32", 5, 5, 2**31),
        ("int64", "sint32", 5, 5, 2**31),
        ("sint32", "fixed64", 5, 5, -5),
        ("double", "float", 0.5, 0.5, 0.1),
        ("int64", "double", 5, 5.0, 2**53 + 1),
        ("double", "int32", 5.0, 5, float("nan")),
        ("bytes", "string", "é".encode(), "é", b"\xff"),
        ("string", "int32", "", 0, "5"),
        ("Item", "Other", None, None, {"count": 1}),
        ("repeated int64", "repeated sint32", [1, -1], [1, -1], [1, 2**40]),
        ("map<int64, int32>", "map<int32, sint32>", {1: 5}, {1: 5}, {2**32: 5}),
    ],
)
def test_a_changed_type_gives_the_value_or_an_error(stream, writer, reader, fits, read, unfit):
    changed = stream(one_field(writer), one_field(reader))
    assert repr(changed.carry({"x": fits})) == repr({"x": read})
    with pytest.raises(DecodeError) as caught:
        changed.carry({"x": unfit})
    assert caught.value.path.startswith("x")


def test_an_error_has_the_whole_path(stream):
    old, new = (proto(f"repeated N items = 1; message N {{ int{n} id = 1; }}") for n in (32, 64))
    with pytest.raises(DecodeError, match=r"items\[1\]\.id: int32 cannot hold this int64"):
        stream(new, old).carry({"items": [{"id": 1}, {"id": 2**32 + 5}]})


def test_fields_match_by_number(stream):
    old = proto("int32 a = 1; repeated N n = 2; message N { int32 gone = 1; }")
    new = proto("int32 b = 1; repeated N n = 2; string c = 3; message N { int32 d = 2; }")
    versions = stream(old, new)
    event = versions.event({"a": 1, "n": [{"gone": 2}]})
    assert versions.plain(event.value) == {"b": 1, "n": [{"d": 0}], "c": ""}
    assert (event.unseen, event.defaulted) == (("n[].gone",), ("c", "n[].d"))


@pytest.mark.parametrize(
    ("kind", "first", "last"),
    [
        ("int32", 1, 2),
        ("string", "a", "b"),
        ("Item", {"count": 1, "gift": True}, {"count": 2, "gift": False}),
    ],
)
def test_repeated_and_optional_are_read_as_each_other(stream, kind, first, last):
    many, one = one_field(f"repeated {kind}"), one_field(f"optional {kind}")
    assert [stream(one, many).carry({"x": x})["x"] for x in (None, last)] == [[], [last]]
    fewer = stream(many, one)
    assert [fewer.carry({"x": x})["x"] for x in ([], [last])] == [None, last]
    with pytest.raises(DecodeError, match="x: it has 2 elements"):
        fewer.carry({"x": [first, last]})


@pytest.mark.parametrize(("kind", "zero"), [("int32", 0), ("string", ""), ("bool", False)])
def test_a_zero_that_had_no_presence_is_a_value(stream, kind, zero):
    for reader in one_field(f"optional {kind}"), proto(f"oneof o {{ {kind} x = 1; M y = 2; }}"):
        assert stream(one_field(kind), reader).carry({"x": zero})["x"] == zero


def test_of_fields_that_moved_into_one_oneof_those_at_zero_are_not_set(stream):
    fields = "int32 x = 1; int32 y = 2;"
    merged = stream(proto(fields), proto(f"oneof o {{ {fields} }}"))
    assert merged.carry({"y": 5}) == {"x": None, "y": 5}


def test_a_new_symbol_is_its_number_in_an_open_enum(stream):
    old, new = (proto(f"E x = 1; enum E {{ A = 0; {more} }}") for more in ("", "B = 4;"))
    assert stream(new, old).carry({"x": "B"}) == {"x": 4}


def test_a_symbol_that_a_closed_enum_lacks_is_none_in_a_dict_and_is_forwarded():
    older = Stream(closed("optional E", "ABC"), closed("optional E", "AB"))
    event = older.event({"x": "C"})
    assert (event.value, event.unseen) == ({"x": None}, ("x",))
    assert older.forwarded(event) == {"x": "C"}
    event.value["x"] = "B"
    assert older.forwarded(event) == {"x": "B"}


@pytest.mark.parametrize(
    ("label", "value"), [("repeated E", ["C", "B"]), ("map<int32, E>", {1: "C", 2: "B"})]
)
def test_it_does_not_vanish_from_a_list_or_a_map(stream, label, value):
    with pytest.raises(DecodeError, match="x: the reader's enum is closed"):
        stream(closed(label, "ABC"), closed(label, "AB")).carry({"x": value})


@pytest.mark.parametrize(("default", "classes"), [("[default = A]", False), ("", True)])
def test_nor_is_it_taken_for_a_default(default, classes):
    new, old = (
        proto(f"optional E x = 1 {default}; enum E {{ A = 0; {more} }}", 2)
        for more in ("B = 1;", "")
    )
    with pytest.raises(DecodeError, match="x: the reader's enum is closed"):
        Stream(new, old, classes=classes).carry({"x": "B"})


def test_a_zero_without_presence_is_not_taken_for_the_readers_default(stream):
    reader = proto("optional int32 x = 1 [default = 5]; required bool y = 2;", 2)
    assert stream(proto("int32 x = 1; bool y = 2;"), reader).carry({}) == {"x": 0, "y": False}


def test_a_missing_required_field_is_an_error(stream):
    old, new = (
        proto(f"optional N n = 1; message N {{ {x} }}", 2) for x in ("", "required bool b = 1;")
    )
    with pytest.raises(DecodeError, match=r"n\.b: the field is required"):
        stream(old, new).carry({"n": {}})


def test_two_fields_do_not_fit_one_oneof(stream):
    merged = stream(
        proto("int32 a = 1; int32 b = 2;"), proto("oneof o { int32 a = 1; int32 b = 2; }")
    )
    assert merged.carry({"b": 2}) == {"a": None, "b": 2}
    with pytest.raises(DecodeError, match="o holds only one"):
        merged.carry({"a": 1, "b": 2})


def test_another_message_type_is_an_error_that_names_both():
    text, registry = (
        proto("int32 id = 1;", more="message Refund { int32 id = 1; }"),
        Registry("memory://"),
    )
    refund = Serializer(registry, schema(text, "Refund"))({"id": 1})
    for reader in (schema(text), generated(text)):
        with pytest.raises(UnknownType, match=r"shop\.Refund.*shop\.M"):
            Deserializer(registry, reader)(refund)
    assert Deserializer(registry).read(refund).name == "shop.Refund"


def test_a_message_of_all_defaults_is_just_its_prefix(stream):
    assert stream(proto("")).carry({}) == {}
    empty = stream(proto("int32 a = 1; repeated int32 b = 2;"))
    assert empty.write({"a": 0}) == b""
    assert empty.read(b"") == {"a": 0, "b": []}


def test_messages_never_share_a_list():
    lists = Stream(proto("repeated int32 a = 1; map<int32, int32> b = 2;"))
    first = lists.read(b"")
    first["a"].append(1)
    first["b"][1] = 1
    assert lists.read(b"") == {"a": [], "b": {}}


DAMAGE = proto("bool b = 1; string s = 2; int32 i = 3; M next = 4;")


@pytest.mark.parametrize(
    "body",
    [
        b"\x18" + b"\x80" * 10 + b"\x01",
        b"\x18" + b"\x80" * 500_000,
        b"\x08\x01\x00",
        b"\x08\x01\x18",
        b"\x12" + varint(2**31) + b"secret",
        sized(2, b"secret\xff"),
        sized(4, b"\x12\x05ab"),
        b"\x2b" * 100_000,
        b"\x2c",
    ],
    ids=lambda body: body[:6].hex(),
)
def test_a_damaged_message_is_an_error(stream, body):
    with pytest.raises(DecodeError) as caught:
        stream(DAMAGE).read(body)
    assert "secret" not in str(caught.value)
    assert caught.value.schema_id


@pytest.mark.parametrize(
    ("text", "body"),
    [
        (DAMAGE, b"\x08\x07"),
        (DAMAGE, b"\x18" + varint(2**32 + 5)),
        (DAMAGE, sized(3, b"a")),
        (DAMAGE, sized(4, b"\x08\x07")),
        (one_field("repeated uint32"), sized(1, b"\1" + varint(2**32))),
        (one_field("map<int32, int32>"), sized(1, b"\x08\1\x10\2\x18\3")),
        (closed("optional E", "AB"), b"\x08" + varint(-1)),
        (closed("optional E", "AB"), b"\x08\x09"),
    ],
)
def test_what_the_runtime_would_drop_or_cut_to_fit_is_an_error(stream, text, body):
    with pytest.raises(DecodeError) as caught:
        stream(text).read(body)
    assert caught.value.path


@pytest.mark.parametrize(
    ("text", "body"),
    [
        (proto("optional string x = 1;", 2), sized(1, b"\xff")),
        (one_field("google.protobuf.Timestamp"), sized(1, b"\x10" + varint(-1))),
    ],
)
def test_dicts_are_not_read_from_what_no_writer_of_the_schema_writes(text, body):
    with pytest.raises(DecodeError):
        Stream(text).read(body)


def test_other_valid_encodings_are_read(stream):
    padded, short_negative = b"\x12\x81\x80\x00a", b"\x18" + varint(2**32 - 1)
    in_parts = sized(4, b"\x08\x01") + sized(4, b"\x18\x02")
    value = stream(DAMAGE).read(padded + short_negative + in_parts)
    assert (value["s"], value["i"], value["next"]["b"], value["next"]["i"]) == ("a", -1, True, 2)
    assert stream(one_field("repeated int32")).read(b"\x08\x01" + sized(1, b"\2\3"))["x"] == [
        1,
        2,
        3,
    ]


@pytest.mark.parametrize("reader", [DAMAGE, DAMAGE.replace("int32", "sint32")])
def test_the_limits_hold(stream, limit, reader):
    chain, body = stream(DAMAGE, reader), b""
    for _ in range(2000):
        body = sized(4, body)
    with pytest.raises(DecodeError, match=r"limits\.depth"):
        chain.read(body)
    limit("depth", 2)
    assert chain.read(sized(4, b""))
    with pytest.raises(DecodeError, match=r"limits\.depth"):
        chain.read(sized(4, sized(4, b"")))
    limit("message_bytes", 20)
    with pytest.raises(DecodeError, match=r"limits\.message_bytes"):
        chain.read(sized(2, b"a" * 20))


def test_empty_messages_cannot_fill_the_memory_with_dicts(monkeypatch):
    monkeypatch.setattr(limits, "decoded_bytes", 10_000_000)
    fields = " ".join(f"int32 f{number} = {number};" for number in range(2, 1002))
    with pytest.raises(DecodeError, match=r"limits\.decoded_bytes"):
        Stream(proto(f"repeated M all = 1; {fields}")).read(sized(1, b"") * 100_000)


def test_the_message_indexes_go_into_a_header_with_the_id():
    text, registry = proto("", more="message N { int32 id = 1; }"), Registry("memory://")
    data = Serializer(registry, schema(text, "N"))({"id": 1})
    context = MessageContext("t", headers=[("__value_schema_id", data[:7])])
    assert Deserializer(registry)(data[7:], context) == {"id": 1}


@pytest.mark.parametrize("marker", [b"", b"\x01", b"\x02", b"\x02\x01", b"\x02\x08", varint(2**40)])
def test_bad_message_indexes_are_an_error(marker):
    bad = Stream(DAMAGE)
    with pytest.raises(DecodeError):
        bad.deserialize(bad.prefix[:5] + marker)
