from dataclasses import make_dataclass
from enum import IntEnum
from typing import Literal

import pytest

from tests.serdes.formats.asn1.helpers import ENCODINGS, one_field, sequence
from tests.serdes.formats.stream import Stream
from wiretag import DecodeError, Deserializer, EncodeError, check

every_encoding = pytest.mark.parametrize("encoding", ENCODINGS)


@every_encoding
@pytest.mark.parametrize(
    ("old", "new", "written", "read", "other"),
    [
        ("ENUMERATED { a, ... }", "ENUMERATED { a, ..., b(7) }", "b", 7, "a"),
        ("CHOICE { a NULL, ... }", "CHOICE { a NULL, ..., b INTEGER }", {"b": 1}, {}, {"a": True}),
    ],
)
def test_an_extensible_reader_forwards_what_it_lacks(encoding, old, new, written, read, other):
    stream = Stream(*(sequence(f"n INTEGER, x {each}", "", encoding) for each in (new, old)))
    event, as_written = stream.event({"n": 1, "x": written}), Deserializer(stream.registry)
    assert event.value == {"n": 1, "x": read}
    with pytest.raises(EncodeError, match="x: "):
        stream.relay(event.value)
    event.value["n"] = 2
    assert as_written(stream.relay.forward(event)) == {"n": 2, "x": written}
    event.value["x"] = other
    assert as_written(stream.relay.forward(event)) == {"n": 2, "x": other}
    with pytest.raises(DecodeError, match="x: "):
        one_field(new, old.replace(", ...", ""), encoding).carry({"x": written})


def test_so_does_its_class():
    def version(more):
        return sequence(
            f"e ENUMERATED {{ a, ...{more} }}, c CHOICE {{ a NULL, ...{more and ', b NULL'} }}"
        )

    stream, choice = (
        Stream(version(", b"), version("")),
        make_dataclass("C", [("a", bool | None, None)]),
    )
    cls = make_dataclass("R", [("e", Literal["a"] | int), ("c", choice)])
    data = stream.serialize({"e": "b", "c": {"b": True}})
    event = Deserializer(stream.registry, stream.reader, into=cls).read(data)
    assert event.value == cls(1, choice())
    assert stream.relay.forward(event) == data


@every_encoding
def test_names_say_what_is_what_so_a_moved_component_or_symbol_is_read_right(encoding):
    writer, reader = (
        sequence(f"{fields}, e ENUMERATED {{ {symbols} }}", "", encoding)
        for fields, symbols in [("a INTEGER, b INTEGER", "x, y"), ("b INTEGER, a INTEGER", "y, x")]
    )
    value = {"a": 1, "b": 2, "e": "x"}
    assert Stream(writer, reader).carry(value) == value
    assert not check(reader, writer).compatible


@every_encoding
def test_another_name_in_the_same_place_is_not_guessed_at(encoding):
    with pytest.raises(DecodeError, match=r"x\.b: the writer has a in the place of b"):
        one_field("SET { a NULL OPTIONAL }", "SET { b NULL OPTIONAL }", encoding).carry(
            {"x": {"a": True}}
        )
    with pytest.raises(DecodeError, match="not a symbol"):
        one_field("ENUMERATED { a, ... }", "ENUMERATED { b, ... }", encoding).carry({"x": "a"})


def test_every_reader_reads_every_encoding():
    writer, reader = (sequence("a INTEGER (0..7)", "", each) for each in ("uper", "oer"))
    assert Stream(writer, reader).carry({"a": 5}) == {"a": 5}
    assert check(reader, writer).findings == ()


CHANGED, RENUMBERED = "encoding-changed", "symbol-renumbered"


@pytest.mark.parametrize(
    ("written", "read", "der", "uper", "oer"),
    [
        ("INTEGER (0..100)", "INTEGER (0..127)", None, None, None),
        ("INTEGER (0..100)", "INTEGER (0..200)", None, CHANGED, None),
        ("INTEGER (0..100)", "INTEGER (0..300)", None, CHANGED, CHANGED),
        ("INTEGER (0..300)", "INTEGER (0..299)", *["number-narrowed"] * 3),
        ("IA5String (SIZE (2))", "IA5String (SIZE (2..3))", None, CHANGED, CHANGED),
        ("UTF8String (SIZE (2))", "UTF8String", None, None, None),
        ("UTF8String", "UTF8String (SIZE (0..9))", *["constraint-added"] * 3),
        ("NumericString (SIZE (2))", "UTF8String", None, CHANGED, CHANGED),
        ("BMPString", "UTF8String", *["type-changed"] * 3),
        ("OCTET STRING", "UTF8String", *["type-changed"] * 3),
        ("INTEGER DEFAULT 1", "INTEGER DEFAULT 2", *["default-changed"] * 3),
        ("INTEGER OPTIONAL", "INTEGER", *["required-missing"] * 3),
        ("INTEGER", "INTEGER OPTIONAL", None, CHANGED, CHANGED),
        ("INTEGER", "INTEGER, y NULL OPTIONAL", None, CHANGED, CHANGED),
        ("INTEGER, y NULL OPTIONAL", "INTEGER", *[CHANGED] * 3),
        ("INTEGER, ..., y NULL", "INTEGER, ...", None, None, None),
        ("INTEGER, ...", "INTEGER, ..., y NULL", None, None, None),
        ("NULL, ..., y INTEGER, z BOOLEAN", "NULL, ..., z BOOLEAN", *[CHANGED] * 3),
        ("[0] INTEGER", "[1] INTEGER", CHANGED, None, None),
        ("ENUMERATED { a, b }", "ENUMERATED { a, b, c }", None, CHANGED, None),
        ("ENUMERATED { a, b }", "ENUMERATED { b, a }", RENUMBERED, CHANGED, RENUMBERED),
        ("ENUMERATED { a, ..., b }", "ENUMERATED { a, ... }", *["symbol-unknown"] * 3),
        ("CHOICE { a NULL, b NULL }", "CHOICE { b NULL, a NULL }", *[CHANGED] * 3),
        ("CHOICE { a NULL, ..., b NULL }", "CHOICE { a NULL, ... }", *["member-unseen"] * 3),
    ],
)  # fmt: skip
def test_check_judges_as_other_libraries_read_each_encoding(written, read, der, uper, oer):
    for encoding, rule in zip(ENCODINGS, (der, uper, oer), strict=True):
        stream = one_field(written, read, encoding)
        findings = check(stream.reader, stream.writer, level="BACKWARD").findings
        assert next((each.rule.id for each in findings), None) == rule, encoding
        for each in findings:
            assert each.example.error or each.example.read != each.example.written


@every_encoding
@pytest.mark.parametrize("kind", ["INTEGER { %s } (0..9)", "BIT STRING { %s }"])
def test_a_named_number_or_bit_keeps_its_number(encoding, kind):
    old, swapped, longer = (
        sequence(f"x {kind % names}", encoding=encoding)
        for names in ("a(0), b(1)", "a(1), b(0)", "a(0), b(1), c(2)")
    )
    report = check(swapped, [old])
    assert {each.rule.id for each in report.findings} == {"symbol-renumbered"}
    assert "a is 0 to the writer, and 1 to the reader" in str(report)
    assert not check(longer, [old]).findings


def test_in_oer_an_addition_group_is_one_addition_that_holds_a_sequence():
    group = "[[ lat INTEGER (0..255), lon INTEGER (0..255) OPTIONAL ]]"
    schema = sequence(f"id INTEGER (0..255), ..., {group}", encoding="oer")
    stream, value = Stream(schema, schema), {"id": 1, "lat": 59, "lon": 10}
    assert stream.serialize(value)[5:] == bytes.fromhex("80 01 020780 03 803b0a")
    assert stream.carry(value) == value


def test_an_int_enum_member_is_forwarded_by_its_name():
    stream = one_field("ENUMERATED { a, b, ..., c }", "ENUMERATED { a, b, ... }")
    event = stream.event({"x": "c"})
    event.value["x"] = IntEnum("Letter", {"a": 1, "b": 2}).a
    assert stream.deserialize(stream.relay.forward(event)) == {"x": "a"}
    event.value["x"] = 1
    with pytest.raises(EncodeError, match="x: "):
        stream.relay.forward(event)


@every_encoding
def test_a_value_other_than_its_default_needs_the_rest_of_its_addition_group(encoding):
    stream = Stream(sequence("..., [[ a NULL, b INTEGER DEFAULT 1 ]]", encoding=encoding))
    assert stream.carry({"b": 1}) == {"a": None, "b": 1}
    with pytest.raises(EncodeError, match="a: the field is required"):
        stream.write({"b": 5})


@pytest.mark.parametrize(
    ("kind", "same", "changed"), [("INTEGER", 5, [1, 2]), ("BIT STRING", "1", ["01", "001"])]
)
def test_a_number_or_bit_whose_name_has_moved_is_neither_read_nor_forwarded(kind, same, changed):
    stream = one_field(f"{kind} {{ a(0), b(1) }}", f"{kind} {{ a(0), b(2) }}")
    event = stream.event({"x": same})
    assert event.value == {"x": same}
    for value in changed:
        with pytest.raises(DecodeError, match="x: b is 1 to the writer, and 2 to the reader"):
            stream.carry({"x": value})
        event.value["x"] = value
        assert stream.relay.forward(event) == stream.relay(event.value)


@pytest.mark.parametrize(
    ("written", "read", "value"),
    [
        ("ANY", "OCTET STRING", b"\x04\x01A"),
        ("NULL", "BOOLEAN", True),
        ("UTF8String", "BIT STRING", "101"),
    ],
)
def test_one_python_class_does_not_make_two_types_alike(written, read, value):
    with pytest.raises(DecodeError, match=f"x: the writer's {written} cannot be read as {read}"):
        one_field(written, read).carry({"x": value})
