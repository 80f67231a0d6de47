from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest

from tests.serdes.formats.avro.helpers import (
    DATE,
    MICROS,
    MILLIS,
    NANOS,
    NODE,
    UUID_TEXT,
    Stream,
    array,
    chain,
    decimal,
    enum,
    field,
    fixed,
    logical,
    long,
    mapping,
    one_field,
    record,
)
from wiretag import Avro, DecodeError, EncodeError, SchemaError, limits

SECOND = datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("kind", "default", "value"),
    [
        (DATE, 1, date(1970, 1, 2)),
        (MILLIS, 1000, SECOND),
        (decimal(4, 2), "\u0004Ò", Decimal("12.34")),
        (UUID_TEXT, str(UUID(int=1)), UUID(int=1)),
        (["null", "bytes"], "ÿ", b"\xff"),
        (record("In", a=field(DATE, default=1)), {}, {"a": date(1970, 1, 2)}),
    ],
)
def test_a_default_is_the_logical_value(kind, default, value):
    assert Stream(record(), record(x=field(kind, default=default))).carry({}) == {"x": value}


def test_mutable_defaults_are_not_shared():
    stream = Stream(record(), record(x=field([mapping(array("int"))], default={"k": [1]})))
    stream.carry({})["x"]["k"].append(2)
    assert stream.carry({}) == {"x": {"k": [1]}}


@pytest.mark.parametrize(
    ("writer", "reader", "value", "read"),
    [
        ("long", MILLIS, 1000, SECOND),
        (MILLIS, "long", SECOND, 1000),
        (MILLIS, MICROS, SECOND, SECOND),
        (MICROS, MILLIS, SECOND, SECOND),
        (MILLIS, NANOS, SECOND, 10**9),
        (decimal(4, 2), decimal(6, 3), Decimal("1.25"), Decimal("1.250")),
        (decimal(4, 2), decimal(4, 1), Decimal("1.20"), Decimal("1.2")),
        ("long", "int", 5, 5),
        ("int", "float", 2**24, 2.0**24),
        ("bytes", "string", "é".encode(), "é"),
        (["null", "int"], "long", 5, 5),
        (enum("A", "B"), enum("C", "A", default="C"), "B", "C"),
        (record("Old", a="int"), record("New", a="int") | {"aliases": ["Old"]}, {"a": 1}, {"a": 1}),
    ],
)
def test_resolved(writer, reader, value, read):
    assert repr(one_field(writer, reader).carry({"x": value})) == repr({"x": read})


@pytest.mark.parametrize(
    ("writer", "reader", "value"),
    [
        (MICROS, MILLIS, SECOND.replace(microsecond=1)),
        (MILLIS, NANOS, SECOND.replace(year=9999)),
        (MILLIS, logical("local-timestamp-millis"), SECOND),
        ("long", MILLIS, 2**62),
        (DATE, MILLIS, date(2020, 1, 1)),
        (decimal(4, 2), decimal(4, 1), Decimal("1.25")),
        (decimal(7, 2), decimal(3, 2), Decimal("12345.67")),
        ("string", decimal(20, 2), "12.5"),
        (decimal(4, 2), "string", Decimal("0.65")),
        ("long", "int", 2**32 + 5),
        ("int", "float", 2**24 + 1),
        ("long", "double", 2**63 - 1),
        ("bytes", "string", b"\xff"),
        ("string", UUID_TEXT, "abc"),
        (["null", "int"], "int", None),
        (enum("A", "B"), enum("A"), "B"),
    ],
)
def test_a_value_that_would_change_is_refused(writer, reader, value):
    stream = one_field(writer, reader)
    with pytest.raises(DecodeError) as caught:
        stream.carry({"x": value})
    assert (caught.value.path, caught.value.schema_id) == ("x", int.from_bytes(stream.prefix))


@pytest.mark.parametrize("rival", [record("Paid", id="int"), mapping("int")])
def test_a_look_alike_keeps_its_branch(rival):
    stream = one_field([rival, record("Cancelled", id="int")])
    body = stream.write({"x": ("Cancelled", {"id": 1})})
    value = stream.read(body)["x"]
    assert value.branch == "Cancelled"
    for same in value, value.copy(), value | {"id": 1}:
        assert stream.write({"x": same}) == body


def test_records_that_cannot_be_confused_are_plain_dicts():
    stream = one_field([record("A", a="int"), record("B", b="int")])
    assert type(stream.carry({"x": {"b": 1}})["x"]) is dict


def test_a_field_that_the_writer_renamed_is_read():
    stream = Stream(record(new=field("int", aliases=["old"])), record(old=field("int", default=0)))
    assert stream.carry({"new": 5}) == {"old": 5}


def test_unseen_fields_are_listed():
    stream = one_field(array(record("In", a="int", b="int")), array(record("In", a="int")))
    event = stream.deserialize.read(stream.serialize({"x": [{"a": 1, "b": 2}]}))
    assert (event.value, list(event.unseen)) == ({"x": [{"a": 1}]}, ["x[].b"])


def test_values_of_no_bytes():
    assert Stream(record()).carry({}) == {}
    assert one_field(array(fixed(0))).carry({"x": [b""] * 9}) == {"x": [b""] * 9}


@pytest.mark.parametrize(
    ("kind", "body", "value"),
    [
        (array("int"), b"\3\4\2\4" + b"\2\6" + b"\1\2\x08\0", [1, 2, 3, 4]),
        (mapping("int"), b"\1\6\2a\2" + b"\2\2b\4\0", {"a": 1, "b": 2}),
    ],
)
def test_sized_blocks_are_read_and_skipped(kind, body, value):
    writer = record(x=kind, y="int")
    assert Stream(writer).read(body + b"\2") == {"x": value, "y": 1}
    assert Stream(writer, record(y="int")).read(body + b"\2") == {"y": 1}


@pytest.mark.parametrize(
    ("kind", "body", "path"),
    [
        (enum("A", "B"), long(-1), "x"),
        (enum("A", "B"), long(2), "x"),
        (["null", "int"], long(-1), "x"),
        (["null", "int", "string"], long(-1), "x"),
        ("boolean", b"\7", "x"),
        ("long", b"\x80\0", "x"),
        ("long", b"\xff" * 9 + b"\2", "x"),
        ("int", long(2**31), "x"),
        ("int", b"\2\0", ""),
        ("string", long(-1), "x"),
        ("string", long(2**31) + b"abc", "x"),
        (array("null"), long(2**40) + b"\0", "x"),
        (array("int"), long(2**40) + b"\0", "x"),
        (array("int"), long(-(2**63)) + b"\0", "x"),
        (array("int"), b"\1\4\2\0\0", "x"),
        (array("boolean"), b"\4\1\7\0", "x[1]"),
        (mapping("null"), long(2**40) + b"\0", "x"),
        pytest.param("long", b"\xff" * 500_000, "x", id="long varint"),
        pytest.param(decimal(2**30), long(500_000) + b"\1" * 500_000, "x", id="long decimal"),
        (DATE, long(2_932_897), "x"),
        (DATE, long(-719_163), "x"),
        (logical("time-millis", "int"), long(86_400_000), "x"),
    ],
)
def test_damaged(kind, body, path):
    with pytest.raises(DecodeError) as caught:
        one_field(kind).read(body)
    assert caught.value.path == path


@pytest.mark.parametrize(
    ("limit", "size", "schema", "make"),
    [
        ("message_bytes", 2000, record(x="bytes"), lambda size: {"x": b"a" * (size - 7)}),
        ("depth", 10, NODE, chain),
        ("zero_width_items", 10, array(array("null")), lambda n: [[None] * 5, [None] * (n - 5)]),
        ("decimal_digits", 30, record(x=decimal(50)), lambda size: {"x": Decimal("9" * size)}),
    ],
)
def test_limits_hold_both_ways(monkeypatch, limit, size, schema, make):
    stream = Stream(schema)
    too_much = stream.write(make(size + 1))
    monkeypatch.setattr(limits, limit, size)
    assert stream.carry(make(size)) == make(size)
    with pytest.raises(EncodeError, match=f"limits.{limit}"):
        stream.write(make(size + 1))
    with pytest.raises(DecodeError, match=f"limits.{limit}"):
        stream.read(too_much)


def test_skipped_fields_are_within_the_limits_too():
    with pytest.raises(DecodeError, match=r"limits\.depth"):
        Stream(record(x=NODE), record()).read(b"\2" * 100_000)


def test_empty_records_that_double_at_each_level_are_counted(monkeypatch):
    monkeypatch.setattr(limits, "zero_width_items", 1000)
    schema = record("T0")
    for level in range(30):
        schema = record(f"T{level + 1}", a=schema, b=f"T{level}")
    with pytest.raises(DecodeError, match=r"limits\.zero_width_items"):
        Stream(schema).read(b"")


def test_the_limit_on_a_schema(monkeypatch):
    monkeypatch.setattr(limits, "schema_bytes", 100)
    with pytest.raises(SchemaError, match=r"limits\.schema_bytes"):
        Avro(record() | {"doc": "a" * 100})
