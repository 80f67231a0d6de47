"""The report and the table of everyday changes in docs/evolving.md say what `check` says."""

import json
from itertools import combinations
from pathlib import Path

import pytest

from tests.serdes.formats.asn1.helpers import sequence
from tests.serdes.formats.xml.helpers import element, elements, restriction
from wiretag import (
    Avro,
    Csv,
    JsonSchema,
    MessagePack,
    Protobuf,
    Thrift,
    check,
    compatibility_report,
)

PAGE = (Path(__file__).parents[1] / "docs/evolving.md").read_text(encoding="utf-8")

CHANGES = {
    "Add an optional field": ("nothing", "optional"),
    "Remove an optional field": ("optional", "nothing"),
    "Add a required field": ("nothing", "required"),
    "Rename an optional field": ("optional", "renamed"),
    "Widen a number": ("optional", "wide"),
    "Narrow a number": ("wide", "optional"),
    "Optional to repeated": ("optional", "repeated"),
    "New enum symbol": ("two symbols", "three symbols"),
    "New union branch": ("two branches", "three branches"),
}


def avro(state):
    def optional(kind, name="n", **more):
        return [{"name": name, "type": ["null", kind], "default": None, **more}]

    def enum(symbols):
        return {"type": "enum", "name": "E", "symbols": list(symbols), "default": "A"}

    fields = {
        "nothing": [],
        "optional": optional("int"),
        "required": [{"name": "n", "type": "int"}],
        "renamed": optional("int", "m", aliases=["n"]),
        "wide": optional("long"),
        "repeated": optional({"type": "array", "items": "int"}),
        "two symbols": optional(enum("AB")),
        "three symbols": optional(enum("ABC")),
        "two branches": [{"name": "n", "type": ["int", "string"]}],
        "three branches": [{"name": "n", "type": ["int", "string", "boolean"]}],
    }[state]
    return Avro({"type": "record", "name": "R", "fields": fields})


def protobuf(state):
    if state == "required":
        return Protobuf('syntax = "proto2"; message R { required int32 n = 1; }')
    fields = {
        "nothing": "",
        "optional": "optional int32 n = 1;",
        "renamed": "optional int32 m = 1;",
        "wide": "optional int64 n = 1;",
        "repeated": "repeated int32 n = 1;",
        "two symbols": "enum E { A = 0; B = 1; } E n = 1;",
        "three symbols": "enum E { A = 0; B = 1; C = 2; } E n = 1;",
        "two branches": "oneof n { int32 a = 1; string b = 2; }",
        "three branches": "oneof n { int32 a = 1; string b = 2; bool c = 3; }",
    }[state]
    return Protobuf(f'syntax = "proto3"; message R {{ {fields} }}')


def thrift(state):
    types, fields = {
        "nothing": ("", ""),
        "optional": ("", "1: optional i32 n"),
        "required": ("", "1: required i32 n"),
        "renamed": ("", "1: optional i32 m"),
        "wide": ("", "1: optional i64 n"),
        "repeated": ("", "1: optional list<i32> n"),
        "two symbols": ("enum E { A, B }", "1: optional E n"),
        "three symbols": ("enum E { A, B, C }", "1: optional E n"),
        "two branches": ("union U { 1: i32 a, 2: string b }", "1: optional U n"),
        "three branches": ("union U { 1: i32 a, 2: string b, 3: bool c }", "1: optional U n"),
    }[state]
    return Thrift(f"{types} struct R {{ {fields} }}")


def json_schema(state):
    integer, text = {"type": "integer"}, {"type": "string"}
    properties = {
        "nothing": {},
        "optional": {"n": integer},
        "required": {"n": integer},
        "renamed": {"m": integer},
        "wide": {"n": {"type": "number"}},
        "repeated": {"n": {"type": "array", "items": integer}},
        "two symbols": {"n": {"enum": ["A", "B"]}},
        "three symbols": {"n": {"enum": ["A", "B", "C"]}},
        "two branches": {"n": {"oneOf": [integer, text]}},
        "three branches": {"n": {"oneOf": [integer, text, {"type": "boolean"}]}},
    }[state]
    required = ["n"] if state == "required" else []
    return JsonSchema(
        {"title": "R", "type": "object", "properties": properties, "required": required}
    )


def messagepack(state):
    return MessagePack(json_schema(state))


def csv(state):
    """A cell has no list or union. The nearest are a text that may be long, and a null."""
    stand_ins = {
        "repeated": {"type": "string"},
        "two branches": {"type": "integer"},
        "three branches": {"type": ["integer", "null"]},
    }
    document = json.loads(json_schema(state).text)
    columns = {"n": stand_ins[state]} if state in stand_ins else document["properties"]
    return Csv(document | {"properties": {"id": {"type": "integer"}, **columns}})


def xml(state):
    def symbols(names):
        return element("n", restriction("string", *(("enumeration", each) for each in names)), 0)

    def choice(names):
        return f"<choice>{''.join(element(each, 'int') for each in names)}</choice>"

    return elements(
        {
            "nothing": "",
            "optional": element("n", "int", 0),
            "required": element("n", "int"),
            "renamed": element("m", "int", 0),
            "wide": element("n", "long", 0),
            "repeated": element("n", "int", 0, "unbounded"),
            "two symbols": symbols("AB"),
            "three symbols": symbols("ABC"),
            "two branches": choice("ab"),
            "three branches": choice("abc"),
        }[state]
    )


def asn1(state, encoding="der"):
    components = {
        "nothing": "...",
        "optional": "..., n INTEGER (0..99) OPTIONAL",
        "required": "n INTEGER (0..99), ...",
        "renamed": "..., m INTEGER (0..99) OPTIONAL",
        "wide": "..., n INTEGER (0..99999) OPTIONAL",
        "repeated": "..., n SEQUENCE OF INTEGER (0..99) OPTIONAL",
        "two symbols": "n ENUMERATED { a, b, ... }",
        "three symbols": "n ENUMERATED { a, b, ..., c }",
        "two branches": "n CHOICE { a INTEGER, b UTF8String, ... }",
        "three branches": "n CHOICE { a INTEGER, b UTF8String, ..., c BOOLEAN }",
    }
    return sequence(components[state], encoding=encoding)


def uper(state):
    return asn1(state, "uper")


def oer(state):
    return asn1(state, "oer")


FORMATS = avro, protobuf, thrift, json_schema, messagepack, csv, xml, asn1, uper, oer


def cell(make, old, new):
    findings = check(make(new), make(old)).findings
    verdicts = []
    for side in "new readers", "old readers":
        breaking = [each.rule.breaking for each in findings if each.hurts == side]
        verdicts.append("**breaks**" if any(breaking) else "warns" if breaking else "ok")
    return " / ".join(verdicts)


@pytest.mark.parametrize(
    "formats",
    [
        (avro, protobuf, thrift, json_schema),
        (avro, protobuf, thrift, messagepack),
        (csv, xml, asn1, uper),
        (csv, xml, asn1, oer),
    ],
)
def test_the_tables_are_what_check_says(formats):
    rows = [
        f"| {change} | {' | '.join(cell(make, *states) for make in formats)} |"
        for change, states in CHANGES.items()
    ]
    assert "\n".join(rows) in PAGE, "\n".join(rows)


def test_the_report_is_what_check_prints():
    def order(scale):
        money = {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": scale}
        return Avro({"type": "record", "name": "R", "fields": [{"name": "price", "type": money}]})

    data = compatibility_report.as_data(check(order(3), order(2)), ["old.avsc"])
    printed = "\n".join(compatibility_report.as_lines(data))
    assert f"$ wiretag check new.avsc old.avsc\n{printed}\n```" in PAGE, printed


@pytest.mark.parametrize("make", FORMATS)
def test_every_break_has_an_example_that_prints(make):
    schemas = map(make, sorted({state for pair in CHANGES.values() for state in pair}))
    for old, new in combinations(schemas, 2):
        data = json.loads(json.dumps(compatibility_report.as_data(check(new, old), ["old"])))
        shown = sum(line.startswith("  written") for line in compatibility_report.as_lines(data))
        assert all(each["example"] for each in data["findings"] if each["breaking"])
        assert shown == sum(bool(each["example"]) for each in data["findings"])
