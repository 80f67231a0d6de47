import json
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

import msgspec
import pytest

from tests.serdes.formats.asn1.helpers import ENCODINGS, sequence
from tests.serdes.formats.xml.helpers import NIL, element, elements
from wiretag import Deserializer, EncodeError, Registry, Serializer
from wiretag.serdes.values.times import with_nanosecond


def through_json(schema, body):
    value = schema.resolve(schema).reader.decode(body)
    text = json.dumps(schema.to_json(value), allow_nan=False)
    again = schema.from_json(json.loads(text, parse_float=Decimal))
    assert schema.writer().encode(again) == schema.writer().encode(value)
    return schema.writer().encode(again)


@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        ("date", "2026-01-31+02:00 2026-01-31Z 2026-01-31-14:00 0001-01-01"),
        ("time", "09:00:00 09:00:00.000001+05:30 23:59:59Z"),
        ("dateTime", "2026-01-31T09:00:00 2026-01-31T09:00:00.123456789+05:30"),
        ("decimal", "19.90 0.00000010 -0.0 12345678901234567890.10"),
        ("double", "NaN INF -INF -0.0 5e-324 1e+23"),
        ("float", "0.1 NaN"),
        ("integer", "-123456789012345678901234567890"),
        ("boolean", "true false"),
        ("hexBinary", "00FF"),
        ("base64Binary", "AP8="),
        ("duration", "P1Y2M"),
        ("gYear", "2026+02:00"),
        ("string", "NaN 007 2026-01-31Z"),
    ],
)
def test_xml_is_the_same_after_json(kind, texts):
    listed = f'<simpleType><list itemType="{kind}"/></simpleType>'
    schema = elements(element("x", kind, 0, 9) + element("y", listed))
    each = "".join(f"<x>{text}</x>" for text in texts.split())
    body = f"<R>{each}<y>{texts}</y></R>".encode()
    assert through_json(schema, body) == body


def test_a_date_with_a_zone_that_xml_lacks_is_refused():
    with pytest.raises(EncodeError, match="x: the text is not"):
        elements(element("x", "date")).from_json({"x": "2026-01-31+15:00"})


def test_nil_and_absent_stay_apart_in_json_and_in_a_dataclass():
    @dataclass
    class R:
        note: str | msgspec.UnsetType | None = msgspec.UNSET

    schema = elements(element("note", "string", 0, more='nillable="true"'))
    assert b"nil" in through_json(schema, f"<R><note {NIL}/></R>".encode())
    assert b"note" not in through_json(schema, b"<R/>")
    registry = Registry("memory://")
    for value, plain in (R(), {}), (R(None), {"note": None}):
        message = Serializer(registry, schema)(value)
        assert Deserializer(registry)(message) == plain
        assert Deserializer(registry, schema, into=R)(message) == value


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("REAL", [float("nan"), float("-inf"), -0.0, 5e-324, 1e22]),
        ("INTEGER", [-(10**40)]),
        ("NULL", [True]),
        ("BIT STRING", ["", "0010"]),
        ("OCTET STRING", [b"", b"\xff"]),
        ("OBJECT IDENTIFIER", ["2.5.4.3"]),
        ("ENUMERATED { a, ..., b }", ["a", "b"]),
        ("CHOICE { a NULL, b OCTET STRING }", [{"a": True}, {"b": b"1"}]),
        ("UTCTime", [datetime(1999, 1, 2, tzinfo=UTC)]),
        ("GeneralizedTime", [with_nanosecond(datetime(2026, 1, 2, tzinfo=UTC), 7)]),
    ],
)
def test_asn1_is_the_same_after_json(encoding, kind, values):
    schema = sequence(f"x SEQUENCE OF {kind}", encoding=encoding)
    body = schema.writer().encode({"x": values})
    assert through_json(schema, body) == body
