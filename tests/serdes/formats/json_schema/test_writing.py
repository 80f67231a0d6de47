import traceback
from collections import OrderedDict
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum, IntEnum, StrEnum
from types import MappingProxyType
from uuid import UUID

import pytest

from tests.serdes.formats.json_schema.helpers import (
    BOOL,
    DRAFT_2020,
    INT,
    NULL,
    NUMBER,
    PREFIX,
    TEXT,
    Stream,
    array,
    closed,
    default,
    mapping,
    nested,
    record,
)
from wiretag import Deserializer, EncodeError, JsonSchema, Registry, Serializer, limits

MOMENT = datetime(2026, 1, 2, 3, 4, 5, 678901, UTC)
INSTANT = TEXT | {"format": "date-time"}
Color = Enum("Color", {"RED": "red"})
Size = IntEnum("Size", ["SMALL"])
Key = StrEnum("Key", ["name"])


def refusal(stream, value):
    with pytest.raises(EncodeError) as caught:
        stream.serialize(value)
    return caught.value


@pytest.mark.parametrize(
    ("schema", "value", "reason"),
    [
        (INT, 19.99, "expected integer, got float"),
        (INT, True, "expected integer, got bool"),
        (INT, Decimal("1.00000000000000000001"), "expected integer, got Decimal"),
        (INT, 1e300, "too large"),
        (INT, MOMENT, "expected integer, got datetime"),
        (BOOL, "false", "expected boolean, got str"),
        (BOOL, None, "expected boolean, got None"),
        (BOOL, 1, "expected boolean, got int"),
        (array(TEXT), "abc", "expected array, got str"),
        (array(INT), {1}, "expected array, got set"),
        (NUMBER, "1.5", "expected number, got str"),
        (TEXT, b"a", "expected string, got bytes"),
        (TEXT, "\ud800", "not valid UTF-8"),
        ({"type": ["number", "null"]}, float("nan"), "NaN"),
        ({}, float("-inf"), "NaN"),
        ({}, Decimal("NaN"), "NaN"),
        ({}, Decimal("1e400"), "infinities"),
        (TEXT, Decimal("1e999999999"), "limits.decimal_digits"),
        ({}, {1: "a"}, "keys that are str, got int"),
        ({}, object(), "got object"),
        (INSTANT, MOMENT.replace(tzinfo=None), 'format "date-time"'),
        (TEXT | {"format": "date"}, MOMENT, 'format "date"'),
        ({"enum": ["a", 1]}, True, "expected string or number, got bool"),
        ({"enum": ["a", "b"]}, "c", 'one of ["a", "b"]'),
        ({"anyOf": [NULL, INT | {"minimum": 0}]}, -1, "at least 0"),
        ({"oneOf": [INT, NUMBER]}, 1, "exactly one"),
        ({"if": INT, "then": {"maximum": 3}}, 4, "at most 3"),
    ],
)
def test_a_value_that_does_not_fit_is_refused_with_its_path(stream, schema, value, reason):
    error = refusal(stream(record(lines=array(record(x=schema)))), {"lines": [{}, {"x": value}]})
    assert error.path == "lines[1].x"
    assert reason in error.reason


@pytest.mark.parametrize(
    ("schema", "value", "written"),
    [
        (array(INT), (1, 2), [1, 2]),
        (mapping(INT), MappingProxyType({"a": 1}), {"a": 1}),
        (record(name=INT), OrderedDict({Key.name: 1}), {"name": 1}),
        ({"enum": ["red"]}, Color.RED, "red"),
        (INT, Size.SMALL, 1),
        (INT, 2.0, 2),
        (INT, Decimal("2.00"), 2),
        (NUMBER, 2.0, 2.0),
        (NUMBER, 2**53 + 1, 2**53 + 1),
        (NUMBER | {"multipleOf": 0.01}, Decimal("19.99"), 19.99),
        (TEXT, Decimal("1.50E+3"), "1500"),
        (TEXT, Decimal("5.00"), "5.00"),
        (INSTANT, MOMENT, "2026-01-02T03:04:05.678901+00:00"),
        (TEXT | {"format": "date"}, date(2026, 1, 2), "2026-01-02"),
        (TEXT | {"format": "uuid"}, UUID(int=7), "00000000-0000-0000-0000-000000000007"),
    ],
)
def test_other_python_types_stand_for_json_values(stream, schema, value, written):
    given = {"x": [value]}
    assert repr(stream(record(x=array(schema))).write(given)) == repr({"x": [written]})
    assert given["x"][0] is value


def test_json_numbers_are_written_exactly():
    stream, digits = Stream(JsonSchema, array(NUMBER)), "0.1234567890123456789012345"
    body = stream.serialize([Decimal(digits), 10**40])[PREFIX:]
    assert body == f"[{digits},{10**40}]".encode()
    for longest in (10**4300 - 1, 1 - 10**4299):
        assert stream.deserialize(stream.serialize([longest])) == [longest]
        assert "4300" in refusal(stream, [longest * 10]).reason


def test_a_misspelt_key_is_refused_only_by_a_closed_object(stream):
    error = refusal(stream(closed("email", email=TEXT)), {"emial": MOMENT})
    assert (error.path, error.reason.endswith("did you mean 'email'?")) == ("emial", True)
    assert stream(record(email=TEXT)).write({"emial": "a"}) == {"emial": "a"}


def test_only_a_required_default_is_written(stream):
    line = record("count", count=default(INT, 1), note=default(TEXT, ""))
    value = {"lines": [{}]}
    assert stream(record(lines=array(line))).write(value) == {"lines": [{"count": 1}]}
    assert value == {"lines": [{}]}
    assert refusal(stream(record("id", id=INT)), {}).located == "id: it is required"


def test_the_fault_is_sought_in_the_branch_that_was_meant(stream):
    paid = record(tag={"const": "paid"}, total=INT)
    refund = record(tag={"const": "refund"}, reason=TEXT, total=INT)
    error = refusal(stream({"oneOf": [paid, refund]}), {"tag": "refund", "total": "1"})
    assert error.located == "total: expected integer, got str"


def test_a_fault_deep_in_a_recursive_union_is_found_at_once(stream):
    node = record(next={"$ref": "#"}, x=NULL)
    value = {"x": 1}
    for _ in range(60):
        value = {"next": value}
    error = refusal(stream({"anyOf": [node, node | {"minProperties": 1}]}), value)
    assert error.path == "next." * 60 + "x"


@pytest.mark.parametrize("schema", [INT, {"enum": ["a"]}, {"pattern": "^a"}, {"not": TEXT}])
def test_no_error_shows_the_value(stream, schema):
    secret = "hunter" + "2"
    error = refusal(stream(record(x=schema)), {"x": secret})
    assert secret not in "".join(traceback.format_exception(error))
    assert error.__context__ is None or secret not in str(error.__context__)


def test_a_made_up_key_cannot_disturb_a_log(stream):
    assert refusal(stream(closed()), {"a\n\x1b[2J": 1}).path == "[]"


def test_the_limits_hold(stream, monkeypatch):
    anything, cycle, doubling = stream({}), [], []
    cycle.append(cycle)
    for _ in range(60):
        doubling = [doubling, doubling]
    assert anything.write(nested(100)) == nested(100)
    assert "limits.depth" in refusal(anything, nested(101)).reason
    assert "limits.depth" in refusal(anything, cycle).reason
    monkeypatch.setattr(limits, "message_bytes", 1000)
    assert "limits.message_bytes" in refusal(anything, "a" * 1000).reason
    assert "limits.message_bytes" in refusal(anything, doubling).reason


def test_later_drafts_have_their_keywords(stream):
    pair = {"prefixItems": [INT, TEXT], "items": False}
    assert stream(pair | DRAFT_2020).write((1, "a")) == [1, "a"]
    assert refusal(stream(pair | DRAFT_2020), [1, 2]).path == "[1]"
    assert refusal(stream(pair), [1, "a"]).path == "[0]"  # Draft 7 has no prefixItems.


class TestSeveralTypes:
    @pytest.fixture
    def sides(self, form):
        registry, shapes = Registry("memory://"), {"Paid": {}, "Cancelled": {}}
        shapes["Refund"] = {"reason": TEXT}
        schemas = [form(record("id", id=INT, **more) | {"title": n}) for n, more in shapes.items()]
        return Serializer(registry, schemas), Deserializer(registry, schemas)

    def test_keys_or_a_label_choose(self, sides):
        serialize, deserialize = sides
        assert deserialize.read(serialize({"id": 1, "reason": "late"})).name == "Refund"
        assert deserialize.read(serialize(("Cancelled", {"id": 1, "by": "me"}))).name == "Cancelled"

    @pytest.mark.parametrize(
        ("value", "reason"),
        [
            ({"id": 1}, "fits Paid and Cancelled equally"),
            ({"id": 1, "reason": 5}, "expected string, got int"),
            ({"id": 1, "by": "me"}, "expected Paid or Cancelled or Refund"),
        ],
    )
    def test_an_open_type_does_not_catch_what_may_be_anothers(self, sides, value, reason):
        with pytest.raises(EncodeError, match=reason):
            sides[0](value)
