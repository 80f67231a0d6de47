import json

import pytest
from jsonschema import Draft7Validator

from tests.serdes.formats.json_schema.helpers import (
    INT,
    NULL,
    NUMBER,
    TEXT,
    array,
    closed,
    default,
    mapping,
    record,
    ref,
)
from wiretag import IncompatibleSchema, JsonSchema, Registry, check

PAID, REFUND = (record("tag", tag={"const": tag}) for tag in ("paid", "refund"))
TREE = record(left={"$ref": "#"}, right={"$ref": "#"})


def said(report, hurts):
    """A warning's id is in brackets."""
    found = [each for each in report.findings if each.hurts == hurts]
    return [f.rule.id if f.rule.breaking else f"({f.rule.id})" for f in found]


def when(tag, name):
    return {"if": record(tag={"const": tag}), "then": {"required": [name]}}


@pytest.mark.parametrize(
    ("old", "new", "for_new_readers", "for_old_readers"),
    [
        (record(), record(a=INT), ["(property-added)"], []),
        (closed(), closed(a=INT), [], ["(property-unseen)"]),
        (closed(), closed("a", a=INT), ["required-missing"], ["(property-unseen)"]),
        (record(a=INT), record("a", a=default(INT, 0)), ["(required-defaulted)"], []),
        (record(a=INT), record(b=INT), ["(property-added)"], ["(property-added)"]),
        (record(), closed(), ["(property-unseen)"], []),
        (mapping(TEXT), mapping(TEXT) | record(a=INT), ["type-changed"], ["type-changed"]),
        (INT, NUMBER, [], ["number-narrowed"]),
        (INT, array(INT), ["type-changed"], ["type-changed"]),
        ({"enum": ["a"]}, {"enum": ["a", "b"]}, [], ["symbol-missing"]),
        (TEXT, {"anyOf": [TEXT, NULL]}, [], ["branch-missing"]),
        ({"oneOf": [PAID]}, {"oneOf": [REFUND, PAID]}, [], ["branch-missing"]),
        ({"anyOf": [INT, NUMBER]}, {"oneOf": [INT, NUMBER]}, ["branches-overlap"], []),
        (INT | {"minimum": 1}, INT | {"exclusiveMinimum": 0}, [], []),
        (INT | {"minimum": 1, "maximum": 2}, {"enum": [1, 2]}, [], []),
        (NUMBER | {"multipleOf": 0.3}, NUMBER | {"multipleOf": 0.1}, [], ["constraint-added"]),
        (TEXT, TEXT | {"pattern": "^a"}, ["constraint-added"], []),
        (TEXT, TEXT | {"format": "email"}, ["(may-not-fit)"], []),
        (
            closed("tag", tag={"enum": ["a"]}, x=INT) | {"allOf": [when("a", "x")]},
            closed("tag", tag={"enum": ["a", "b"]}, x=INT)
            | {"allOf": [when("a", "x"), when("b", "x")]},
            [],
            ["symbol-missing"],
        ),
    ],
)
def test_what_each_change_does_and_an_event_that_shows_it(
    form, old, new, for_new_readers, for_old_readers
):
    old, new = (record("x", x=array(each), other=INT) for each in (old, new))
    report = check(form(new), form(old))
    assert said(report, "new readers") == for_new_readers
    assert said(report, "old readers") == for_old_readers
    for finding in report.findings:
        writer, reader = (old, new) if finding.hurts == "new readers" else (new, old)
        example = finding.example
        assert Draft7Validator(writer).is_valid(example.written)
        formats = Draft7Validator.FORMAT_CHECKER
        assert not Draft7Validator(reader, format_checker=formats).is_valid(example.written)
        assert finding.path.startswith("x[]")
        assert example.error.startswith(finding.path.replace("[]", "[0]"))
        assert list(example.written) == ["x"]


def test_each_example_fails_for_its_own_reason():
    old = record("a", "b", a=TEXT, b=TEXT)
    new = record("a", "b", a=INT, b=TEXT | {"maxLength": 2})
    errors = [f.example.error for f in check(JsonSchema(new), JsonSchema(old)).findings[:2]]
    assert errors == ["a: expected integer, got str", "b: its length must be at most 2"]


def test_a_changed_default_reads_wrong(form):
    old, new = (form(record(currency=default(TEXT, each))) for each in ("EUR", "USD"))
    [finding] = check(new, old, level="BACKWARD").findings
    assert (finding.rule.id, finding.path) == ("default-changed", "currency")
    assert (finding.example.written, finding.example.read) == ({}, {"currency": "USD"})


def test_unique_items_may_differ_only_in_what_is_unseen():
    old, new = (array(closed(*p, **p)) | {"uniqueItems": True} for p in ({}, {"a": INT}))
    report = check(JsonSchema(new), JsonSchema(old))
    assert said(report, "old readers") == ["(property-unseen)", "(may-not-fit)"]
    assert report.findings[-1].example.error == "its items must all differ"


def test_a_new_title_needs_the_old_one_as_an_alias(form):
    old = form({"title": "Order"})
    assert said(check(form({"title": "Sale"}), old), "old readers") == ["name-changed"]
    assert not check(form({"title": "Sale", "aliases": ["Order"]}), old).findings


def test_a_shared_or_recursive_part_is_reported_once():
    def doubling(last):
        levels = {str(n): record(a=ref(n + 1), b=ref(n + 1)) for n in range(30)}
        return JsonSchema({"allOf": [ref(0), TREE], "definitions": levels | {"30": last}})

    [finding] = check(doubling(INT), doubling(NUMBER), level="BACKWARD").findings
    assert finding.path == ".".join("a" * 30)


def test_a_change_in_an_import_is_seen():
    def order(amount):
        return JsonSchema(record(total={"$ref": "a"}), imports={"a": JsonSchema(amount)})

    assert check(order(NUMBER), order(INT)).deploy_order == "consumers first"


def test_unions_with_too_many_combinations_are_not_waved_through():
    def schema(most):
        either = [{"anyOf": [record(f"a{n}"), {"maxProperties": most}]} for n in range(11)]
        return {"type": "object", "allOf": either}

    assert not check(JsonSchema(schema(1)), JsonSchema(schema(2))).compatible
    assert check(JsonSchema(schema(1) | record(b=INT)), JsonSchema(schema(1))).compatible


@pytest.mark.parametrize("shape", [record, closed])
def test_the_registry_lets_optional_properties_come_and_go(form, shape, caplog):
    registry = Registry("memory://")
    for properties in ({}, {"a": INT}, {"b": TEXT}):
        registry.register("s", form(shape("id", id=INT, **properties)))
    assert "Confluent's registry, which refuses" in caplog.text
    with pytest.raises(IncompatibleSchema, match="against version 2: type-changed at a"):
        registry.register("s", form(shape("id", id=INT, a=TEXT)))


def test_other_registries_verdicts(conformance):
    lines = (conformance / "json_compat.jsonl").read_text().splitlines()
    for case in map(json.loads, lines):
        report = check(JsonSchema(case["new"]), JsonSchema(case["old"]), level="BACKWARD")
        if not case["backward_compatible"]:
            assert report.findings, case["name"]
            continue
        for finding in (each for each in report.findings if each.rule.breaking):
            old, new = (Draft7Validator(json.loads(case[side])) for side in ("old", "new"))
            assert old.is_valid(finding.example.written), case["name"]
            assert not new.is_valid(finding.example.written), case["name"]
    assert len(lines) > 300
