"""numpy's scalars are written as the Python values that they equal, or refused."""

import subprocess
import sys
from dataclasses import make_dataclass
from datetime import date, datetime, timedelta

import numpy as np
import pytest

from tests.serdes.formats.avro.helpers import logical
from tests.serdes.support import record
from tests.serdes.typed.support import carried
from tests.serdes.versions import ASN1, FORMATS
from wiretag import Asn1, Avro, Csv, EncodeError, JsonSchema, MessagePack, Protobuf, Thrift, Xml

TYPES = {
    bool: ("boolean", "bool", "bool", "boolean", "boolean", "BOOLEAN"),
    int: ("long", "int64", "i64", "integer", "long", "INTEGER"),
    float: ("double", "double", "double", "number", "double", "REAL"),
    str: ("string", "string", "string", "string", "string", "UTF8String"),
}
ROW = make_dataclass("Row", [("x", object)])


def schema_of(form, cls):
    avro, protobuf, thrift, json, xml, asn1 = TYPES[cls]
    if form == "avro":
        return record("Row", x=[avro, "bytes", "null"])
    if form == "protobuf":
        return Protobuf(f'syntax = "proto3"; message Row {{ optional {protobuf} x = 1; }}')
    if form == "thrift":
        return Thrift(f"struct Row {{ 1: optional {thrift} x }}")
    if form in ASN1:
        return Asn1(f"M DEFINITIONS ::= BEGIN Row ::= SEQUENCE {{ x {asn1} }} END", encoding=form)
    if form == "xml":
        return Xml(f"""<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="Row">
            <complexType><attribute name="x" type="{xml}"/></complexType></element></schema>""")
    schema = JsonSchema({"title": "Row", "properties": {"x": {"type": [json, "null"]}}})
    return {"json": JsonSchema, "msgpack": MessagePack, "csv": Csv}[form](schema)


@pytest.mark.parametrize("form", FORMATS)
def test_a_scalar_is_written_exactly(form):
    for value, plain in [
        (np.True_, True),
        (np.False_, False),
        (np.int8(-3), -3),
        (np.uint64(2**63 - 1), 2**63 - 1),
        (np.float16(0.5), 0.5),
        (np.float32(0.1), 0.10000000149011612),
        (np.float64(0.1), 0.1),
        (np.longdouble(0.25), 0.25),
        (np.str_("é"), "é"),
    ]:
        for given in {"x": value}, ROW(value):
            read = carried(given, schema_of(form, type(plain)))["x"]
            assert (read, type(read)) == (plain, type(plain))


@pytest.mark.parametrize("form", FORMATS)
def test_a_scalar_that_would_change_is_refused(form):
    for value, cls in [
        (np.True_, int),
        (np.True_, float),
        (np.int8(1), bool),
        (np.float32(1.5), int),
        (np.complex64(1), float),
        (np.timedelta64(5, "ns"), int),
        (np.timedelta64(5, "ns"), float),
        (np.datetime64(5, "ns"), int),
        (np.datetime64("NaT", "s"), str),
        (np.array([1.5]), float),
    ]:
        for given in {"x": value}, ROW(value):
            with pytest.raises(EncodeError, match="x: "):
                carried(given, schema_of(form, cls))


@pytest.mark.parametrize(
    ("kind", "value", "read"),
    [
        (logical("date", "int"), np.datetime64("2024-05-17"), date(2024, 5, 17)),
        (
            logical("local-timestamp-micros"),
            np.datetime64(3, "10s"),
            datetime(1970, 1, 1, 0, 0, 30),
        ),
        (logical("local-timestamp-nanos"), np.datetime64(-1, "ns"), -1),
    ],
)
def test_avros_times(kind, value, read):
    for each in kind, ["string", kind]:
        assert carried({"x": value}, record("Row", x=each)) == {"x": read}


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        (np.datetime64(1, "s"), "got a naive datetime"),
        (np.datetime64("NaT", "ns"), "write None"),
        (np.timedelta64("NaT", "ns"), "write None"),
        (type("NAType", (), {})(), "write None"),
        (np.datetime64("12000-01-01"), "outside the range"),
        (np.datetime64(1, "ps"), "finer than a nanosecond"),
        (np.timedelta64(1, "M"), "no fixed length"),
    ],
)
def test_a_time_that_is_not_one_instant_is_refused(value, problem):
    with pytest.raises(EncodeError, match=problem):
        carried(value, Avro(["null", logical("timestamp-micros")]))


def test_nanoseconds_reach_json_and_protobuf():
    moment = "2024-05-17T12:00:00.000000001"
    assert carried({"x": np.datetime64(moment)}, schema_of("json", str)) == {"x": moment}
    schema = Protobuf("""syntax = "proto3"; import "google/protobuf/duration.proto";
        message Row { google.protobuf.Duration x = 1; }""")
    read = carried({"x": np.timedelta64(1001, "ns")}, schema)["x"]
    assert (read, read.nanoseconds) == (timedelta(microseconds=1), 1)


def test_numpy_is_not_imported():
    code = """if True:
        import fractions, sys, wiretag
        try:
            wiretag.Protobuf, wiretag.Avro("double").writer().encode(fractions.Fraction(1))
        except wiretag.EncodeError:
            print("numpy" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
