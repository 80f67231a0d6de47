from datetime import datetime, time, timedelta
from decimal import Decimal

import pytest

from wiretag import Avro, JsonSchema, MessagePack, Protobuf, Thrift, check
from wiretag.serdes.values.value_type import NULL, ScalarType


def fields_of(schema):
    [record] = schema.value_type().records
    return record.fields


def avro(*fields):
    return Avro({"type": "record", "name": "Event", "fields": list(fields)})


def proto(body, syntax="proto3"):
    imports = "".join(f'import "google/protobuf/{n}.proto";' for n in ("timestamp", "duration"))
    return Protobuf(f'syntax = "{syntax}"; {imports} message Event {{ {body} }}')


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("int", ScalarType(int, bits=32)),
        ("float", ScalarType(float, bits=32)),
        ({"type": "fixed", "name": "Hash", "size": 4}, ScalarType(bytes, size=4)),
        (
            {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
            ScalarType(Decimal, precision=9, scale=2),
        ),
        ({"type": "bytes", "logicalType": "big-decimal"}, ScalarType(Decimal)),
        ({"type": "int", "logicalType": "time-millis"}, ScalarType(time, unit="ms")),
        ({"type": "long", "logicalType": "timestamp-micros"}, ScalarType(datetime, unit="us")),
        (
            {"type": "long", "logicalType": "local-timestamp-nanos"},
            ScalarType(datetime, unit="ns", local=True, as_int=True),
        ),
    ],
)
def test_avro_scalars_have_their_widths_scales_and_units(written, expected):
    assert Avro(["null", written]).value_type().branches == (NULL, expected)


def test_protobuf_and_thrift_scalars_have_their_widths_and_units():
    body = "fixed32 a = 1; sint64 b = 2; google.protobuf.Timestamp c = 3;"
    fields = fields_of(proto(f"{body} google.protobuf.Duration d = 4;"))
    a, b, c, d = (each.type.branches[0] for each in fields.values())
    assert (a, b) == (ScalarType(int, bits=32, signed=False), ScalarType(int, bits=64))
    assert (c.cls, c.unit, d.cls, d.unit) == (datetime, "ns", timedelta, "ns")
    assert fields_of(Thrift("struct Event { 1: i16 a }"))["a"].type.branches[0].bits == 16


JSON = {"properties": {"n": {"type": "integer", "default": 7}, "m": {}}, "required": ["m"]}


@pytest.mark.parametrize(
    "schema",
    [
        avro({"name": "n", "type": "int", "default": 7}, {"name": "m", "type": "int"}),
        proto("optional int32 n = 1 [default = 7]; required int32 m = 2;", "proto2"),
        Thrift("struct Event { 1: i32 n = 7, 2: required i32 m }"),
        JsonSchema(JSON),
        MessagePack(JSON),
    ],
    ids=repr,
)
def test_a_default_is_what_a_reader_gives(schema):
    fields = fields_of(schema)
    assert fields["n"].default() == 7
    assert (fields["m"].default, fields["m"].optional) == (None, False)


def test_a_default_of_bytes_is_not_its_json_form():
    text = {"type": "string", "contentEncoding": "base64", "default": "/w=="}
    assert fields_of(MessagePack({"properties": {"b": text}}))["b"].default() == b"\xff"
    assert fields_of(avro({"name": "b", "type": "bytes", "default": "ÿ"}))["b"].default() == b"\xff"


TAGS = {"confluent:tags": ["PII", "EU"]}
META = '[deprecated = true, (confluent.field_meta) = {doc: "x", tags: ["PII", "EU"]}]'


@pytest.mark.parametrize(
    "schema",
    [
        avro({"name": "ssn", "type": "string", **TAGS}, {"name": "city", "type": "string"}),
        proto(f"string ssn = 1 {META}; string city = 2 [deprecated = true];"),
        JsonSchema({"properties": {"ssn": {"type": "string", **TAGS}, "city": {}}}),
        JsonSchema({"properties": {"ssn": TAGS, "city": {}}}),
        JsonSchema({"properties": {"ssn": {"anyOf": [{"type": "null"}, TAGS]}, "city": {}}}),
        JsonSchema(
            {
                "properties": {
                    "ssn": {"$ref": "#/definitions/s", **TAGS},
                    "city": {"$ref": "#/definitions/s"},
                },
                "definitions": {"s": {"type": "string"}},
            }
        ),
    ],
    ids=repr,
)
def test_inline_tags_stay_with_their_field(schema):
    stored = type(schema).from_registry(schema.text_as("serialized"), {})
    for each in (schema, stored):
        tags = {name: field.tags for name, field in fields_of(each).items()}
        assert tags == {"ssn": {"PII", "EU"}, "city": set()}


def test_a_tag_does_not_change_what_a_json_schema_takes():
    plain, tagged = (JsonSchema({"properties": {"ssn": each}}) for each in ({}, TAGS))
    assert check(tagged, plain, level="FULL").findings == ()


def test_a_record_can_contain_itself():
    schema = avro({"name": "next", "type": ["null", "Event"]})
    assert fields_of(schema)["next"].type.records == schema.value_type().records


def test_each_type_of_a_document_has_its_own():
    schema = Protobuf('syntax = "proto3"; message A { int32 a = 1; } message B { int32 b = 1; }')
    assert list(fields_of(schema)) == ["a"]
    assert list(fields_of(schema.select(b"\x02\x02")[0])) == ["b"]
