from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from tests.serdes.formats.avro.helpers import (
    DATE,
    MILLIS,
    NANOS,
    NODE,
    array,
    decimal,
    mapping,
    record,
)
from wiretag import Avro, EncodeError
from wiretag.serdes.codec.branch import Branch

LOOK_ALIKES = [record("shop.Paid", id="int"), record("shop.Cancelled", id="int")]


@pytest.mark.parametrize(
    ("kind", "data", "value"),
    [
        (["null", "string"], "a", "a"),
        (["null", "string"], {"string": "a"}, "a"),
        (["null", "int", "string"], None, None),
        (["null", DATE, "boolean"], "2020-01-02", date(2020, 1, 2)),
        ([DATE, "string"], "2020-01-02", "2020-01-02"),
        (["float", "double"], Decimal("0.1"), 0.1),
        (["int", "long"], {"long": 1}, ("long", 1)),
        (["null", decimal(4, 2)], Decimal("1.10"), Decimal("1.10")),
        (["null", mapping("int")], {"map": 1}, {"map": 1}),
        (["null", record("city", city="string")], {"city": "Oslo"}, {"city": "Oslo"}),
        (LOOK_ALIKES, {"Cancelled": {"id": 1}}, Branch("shop.Cancelled", {"id": 1})),
        ([record("A", a="int"), record("B", a="bytes")], {"a": "YQ=="}, Branch("B", {"a": b"a"})),
        ([mapping("int"), record("A", a="int")], {"a": 1}, Branch("A", {"a": 1})),
        (MILLIS, "2020-01-02T00:00:00Z", datetime(2020, 1, 2, tzinfo=UTC)),
        (NANOS, "1970-01-01T00:00:01.00000012Z", 1_000_000_120),
    ],
)
def test_what_people_type(kind, data, value):
    assert repr(Avro(record(x=kind)).from_json({"x": data})) == repr({"x": value})


@pytest.mark.parametrize(
    ("kind", "value", "data"),
    [
        (["null", DATE], date(2020, 1, 2), "2020-01-02"),
        (["string", DATE], date(2020, 1, 2), {"int": "2020-01-02"}),
        (["null", mapping("null")], {"null": None}, {"map": {"null": None}}),
        ([record("A", a="int"), record("B", b="int")], {"b": 1}, {"b": 1}),
        (LOOK_ALIKES, Branch("shop.Paid", {"id": 1}), {"shop.Paid": {"id": 1}}),
    ],
)
def test_a_branch_is_named_only_where_needed(kind, value, data):
    assert Avro(record(x=kind)).to_json({"x": value}) == {"x": data}


@pytest.mark.parametrize(
    ("kind", "data", "message"),
    [
        (LOOK_ALIKES, {"id": 1}, "x: it fits shop.Paid and shop.Cancelled equally"),
        (LOOK_ALIKES, {"Paid": {"id": "1"}}, "x.id: expected an int"),
        (["null", DATE], "soon", "x: the text is not an ISO 8601 date"),
        (["int", "boolean"], "a", "x: the value fits no branch"),
        (array("bytes"), ["!"], r"x\[0\]: the text is not base64"),
    ],
)
def test_faults_have_their_path(kind, data, message):
    with pytest.raises(EncodeError, match=message):
        Avro(record(x=kind)).from_json({"x": data})


def test_nested_look_alikes_are_tried_once_each():
    inner = record("B", next=["null", "A", "B"], tag="string")
    schema = Avro(record("A", next=["null", "A", inner], tag="int"))
    good, bad = None, 1.5
    for _ in range(100):
        good, bad = {"next": good, "tag": 1}, {"next": bad, "tag": 1}
    assert schema.from_json(schema.to_json(schema.from_json(good))) == good
    with pytest.raises(EncodeError, match="fits no branch"):
        schema.from_json(bad)


def test_endless_nesting_is_refused():
    data = {}
    data["next"] = data
    with pytest.raises(EncodeError, match="nested"):
        Avro(NODE).from_json(data)
