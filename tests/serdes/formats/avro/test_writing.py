import enum as enums
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal, localcontext
from io import BytesIO
from uuid import UUID

import fastavro
import pytest

from tests.serdes.formats.avro.helpers import (
    DATE,
    MICROS,
    MILLIS,
    NANOS,
    UUID_TEXT,
    Stream,
    array,
    decimal,
    enum,
    field,
    fixed,
    logical,
    mapping,
    one_field,
    record,
)
from wiretag import EncodeError

NOON = datetime(2024, 2, 29, 12, 0, 0, 123999, UTC)
Colour = enums.Enum("Colour", ["RED", "BLUE"])
LOOK_ALIKES = [record("shop.Paid", id="int"), record("shop.Cancelled", id="int")]


def test_the_usual_record_takes_32_bytes():
    schema = record(userName="string", favoriteNumber=["null", "long"], interests=array("string"))
    person = {"userName": "Martin", "favoriteNumber": 1337, "interests": ["daydreaming", "hacking"]}
    fastavro.schemaless_writer(theirs := BytesIO(), schema, person)
    body = Stream(schema).write(person)
    assert (len(body), body) == (32, theirs.getvalue())


@pytest.mark.parametrize(
    ("kind", "value", "path"),
    [
        ("int", 19.99, "x"),
        ("int", True, "x"),
        ("int", 2**31, "x"),
        ("long", -(2**63) - 1, "x"),
        ("boolean", "false", "x"),
        ("boolean", None, "x"),
        (array("string"), "abc", "x"),
        ("double", "1.5", "x"),
        ("float", 1e300, "x"),
        ("float", 2**24 + 1, "x"),
        ("double", 2**53 + 1, "x"),
        (["null", "string", "double"], 2**53 + 1, "x"),
        ("string", "\ud800", "x"),
        ("string", b"abc", "x"),
        ("bytes", "abc", "x"),
        (fixed(2), b"abc", "x"),
        (enum("A"), "B", "x"),
        (MILLIS, NOON.replace(tzinfo=None), "x"),
        (MILLIS, datetime.max.replace(tzinfo=timezone(-timedelta(hours=1))), "x"),
        (NANOS, NOON.replace(year=2400), "x"),
        (logical("local-timestamp-millis"), NOON, "x"),
        (logical("time-micros"), time(1, tzinfo=UTC), "x"),
        (DATE, NOON, "x"),
        (UUID_TEXT, "abc", "x"),
        (decimal(4, 2), Decimal("1.234"), "x"),
        (decimal(4, 2), Decimal("123"), "x"),
        (decimal(4, 2), Decimal("NaN"), "x"),
        (decimal(4, 2), Decimal("1e999999999"), "x"),
        (decimal(4, 2), 1.5, "x"),
        (LOOK_ALIKES, {"id": 1}, "x"),
        (LOOK_ALIKES, ("Paid", {"id": "1"}), "x.id"),
        (record("In", a="int"), {}, "x.a"),
        (mapping("int"), {1: 1}, "x[]"),
        (array(mapping(record("In", a="int"))), [{}, {"k": {"a": None}}], "x[1][].a"),
    ],
)
def test_refused(kind, value, path):
    with pytest.raises(EncodeError) as caught:
        one_field(kind).write({"x": value})
    assert caught.value.path == path


@pytest.mark.parametrize(
    ("kind", "value", "read"),
    [
        ("float", 0.1, 0.10000000149011612),
        ("double", 2**53, 2.0**53),
        (["null", "string", "double"], 2**60, 2.0**60),
        (["float", "double"], 0.1, 0.1),
        (["double", "long"], 1, 1),
        (["double", NANOS], 1, 1),
        (
            [logical("time-millis", "int"), logical("time-micros")],
            time(0, 0, 0, 1),
            time(0, 0, 0, 1),
        ),
        (MILLIS, NOON, NOON.replace(microsecond=123000)),
        (MILLIS, NOON.replace(year=1904), NOON.replace(year=1904, microsecond=123000)),
        (MICROS, NOON.astimezone(timezone(-timedelta(hours=5.5))), NOON),
        (MILLIS, 1000, datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC)),
        (NANOS, datetime(1970, 1, 1, 0, 0, 1, 1, UTC), 1_000_001_000),
        (UUID_TEXT, str(UUID(int=2**127 + 10)).upper(), UUID(int=2**127 + 10)),
        (enum("BLUE", "RED"), Colour.RED, "RED"),
        (array("int"), (1, 2), [1, 2]),
        (["null", array("string")], ("a", "b"), ["a", "b"]),
        ("bytes", bytearray(b"a"), b"a"),
        (decimal(4, 2), 12, Decimal("12.00")),
        (decimal(4, 2), Decimal("1.500"), Decimal("1.50")),
    ],
)
def test_accepted(kind, value, read):
    assert repr(one_field(kind).carry({"x": value})) == repr({"x": read})


def test_a_misspelt_key_gets_a_suggestion():
    with pytest.raises(EncodeError, match="did you mean 'email'") as caught:
        Stream(record(email=field(["null", "string"], default=None))).write({"emial": "a"})
    assert caught.value.path == "emial"


@pytest.mark.parametrize("kind", ["int", enum("A"), UUID_TEXT, DATE, ["null", "int", "bytes"]])
def test_errors_do_not_show_the_value(kind):
    with pytest.raises(EncodeError) as caught:
        one_field(kind).write({"x": "hunter2"})
    assert "hunter2" not in str(caught.value)


def test_left_out_fields_get_their_defaults():
    schema = record(a=field(decimal(4, 2), default="\u0004Ò"), b=field("bytes", default="ÿ"))
    assert Stream(schema).carry({}) == {"a": Decimal("12.34"), "b": b"\xff"}


def test_a_name_or_a_class_chooses_between_look_alikes():
    class Cancelled(dict):
        pass

    for value in ("Cancelled", {"id": 1}), ("shop.Cancelled", {"id": 1}), Cancelled(id=1):
        assert one_field(LOOK_ALIKES).write({"x": value}) == b"\2\2"


def test_nested_look_alikes_are_tried_once_each():
    inner = record("B", next=["null", "A", "B"], tag="string")
    stream, value = Stream(record("A", next=["null", "A", inner], tag="int")), None
    for _ in range(90):
        value = {"next": value, "tag": "b"}
    value = {"next": value, "tag": 1}
    assert stream.carry(value) == value


def test_decimals_ignore_the_threads_context():
    value = {"x": Decimal("-123456789012345678901234567.89")}
    with localcontext(prec=3):
        assert repr(one_field(decimal(30, 2)).carry(value)) == repr(value)


def test_a_schema_of_bytes_alone_has_no_length():
    stream = Stream("bytes")
    assert stream.write(b"a" * 200) == stream.read(b"a" * 200) == b"a" * 200


def test_every_date_agrees_with_pythons_calendar():
    dates, days = Stream(array(DATE)), Stream(array("int"))
    epoch, end = date(1970, 1, 1).toordinal(), date.max.toordinal() + 1
    for start in range(1, end, 100_000):
        ordinals = range(start, min(start + 100_000, end))
        values = list(map(date.fromordinal, ordinals))
        body = days.write(list(range(ordinals.start - epoch, ordinals.stop - epoch)))
        assert dates.write(values) == body
        assert dates.read(body) == values
