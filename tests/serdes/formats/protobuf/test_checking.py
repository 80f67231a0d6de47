import json

import pytest

from tests.serdes.formats.protobuf.helpers import generated, proto, schema
from wiretag import IncompatibleSchema, Protobuf, Registry, check

X, ENUM = "int32 x = 1;", "optional E x = 1; enum E {{ A = 0; {} }}"
ONEOF = "oneof o {{ int32 x = 1; {} }}"

# The old fields, the new, and what hurts new readers and old readers.
CHANGES = {
    "add": ("", X, "", ""),
    "remove": (X, "", "", ""),
    "rename": (X, "int32 y = 1;", "", ""),
    "widen": (X, "int64 x = 1;", "", "number-narrowed"),
    "narrow": ("int64 x = 1;", X, "number-narrowed", ""),
    "sign": ("fixed32 x = 1;", "sfixed32 x = 1;", "number-narrowed", "number-narrowed"),
    "encoding": (X, "sint32 x = 1;", "encoding-changed", "encoding-changed"),
    "float": ("float x = 1;", "double x = 1;", "encoding-changed", "encoding-changed"),
    "type": (X, "string x = 1;", "type-changed", "type-changed"),
    "bytes": ("string x = 1;", "bytes x = 1;", "", "may-not-fit"),
    "presence": (X, f"optional {X}", "", ""),
    "repeated text": ("string x = 1;", "repeated string x = 1;", "", "elements-unseen"),
    "repeated number": (X, f"repeated {X}", "", "label-changed"),
    "repeated message": ("M x = 1;", "repeated M x = 1;", "", "label-changed"),
    "symbol": (ENUM.format(""), ENUM.format("B = 1;"), "", ""),
    "renamed symbol": (ENUM.format("B = 1;"), ENUM.format("C = 1;"), *["symbol-renamed"] * 2),
    "renumbered symbol": (ENUM.format("B = 1;"), ENUM.format("B = 2;"), *["symbol-renumbered"] * 2),
    "member": (ONEOF.format(""), ONEOF.format("bool y = 2;"), "", "member-unseen"),
    "into a oneof": (f"{X} bool y = 2;", ONEOF.format("bool y = 2;"), "oneof-merged", ""),
    "renumbered field": (X, "int32 x = 2;", "tag-changed", "tag-changed"),
    "map value": ("map<bool, int32> x = 1;", "map<bool, int64> y = 1;", "", "number-narrowed"),
    "map": ("map<bool, bool> x = 1;", "repeated M x = 1;", "type-changed", "type-changed"),
    "message type": ("M x = 1;", "N x = 1; message N { M y = 1; }", *["name-changed"] * 2),
    "renamed message": (*(f"{n} x = 1; message {n} {{ {X} }}" for n in "NO"), "", ""),
    "unused message": ("", "message N {}", "", "message-missing"),
    "used message": ("", "N x = 1; message N {}", "", ""),
    "proto2 symbol": (ENUM.format(""), ENUM.format("B = 1;"), "", "symbol-missing"),
    "proto2 required": ("", f"required {X}", "required-missing", ""),
    "proto2 default": (
        f"optional {X}",
        "optional int32 x = 1 [default = 5];",
        *["default-changed"] * 2,
    ),
}


def rules(report, hurts):
    return " ".join(each.rule.id for each in report.findings if each.hurts == hurts)


@pytest.mark.parametrize("change", CHANGES)
def test_what_a_change_does_in_each_direction(change):
    *fields, new_readers, old_readers = CHANGES[change]
    old, new = (schema(proto(each, 2 if "proto2" in change else 3)) for each in fields)
    report = check(new, old)
    assert [rules(report, "new readers"), rules(report, "old readers")] == [
        new_readers,
        old_readers,
    ]
    for finding in report.findings:
        writer, reader = (old, new) if finding.hurts == "new readers" else (new, old)
        example = finding.example
        assert example.error or reader.to_json(example.read) != writer.to_json(example.written)


@pytest.mark.parametrize("kind", ["string", "bytes", "int32", "M"])
def test_repeated_breaks_old_readers_whatever_its_type(kind):
    old, new = (schema(proto(f"{label} {kind} x = 1;")) for label in ("", "repeated"))
    assert check(new, old).deploy_order == "consumers first"


def test_an_example_is_small_and_shows_what_other_readers_get():
    old, new = (
        proto(f"repeated N n = 1; message N {{ {k} id = 1; }}") for k in ("int32", "sint32")
    )
    [finding] = check(Protobuf(generated(new)), schema(old), level="BACKWARD").findings
    assert finding.path == "n[].id"
    assert (finding.example.written, finding.example.read) == (
        {"n": [{"id": 5}]},
        {"n": [{"id": -3}]},
    )


@pytest.mark.parametrize(
    "versions",
    [
        ("int32 price = 1;", "", "int32 count = 1;"),
        [ENUM.format(s) for s in ("B = 1;", "", "C = 1;")],
    ],
)
def test_a_number_that_was_given_up_cannot_be_used_again(versions):
    first, without, last = (schema(proto(each)) for each in versions)
    assert check(last, first).compatible
    assert rules(check(last, [first, without]), "old readers") == "tag-reused"


def test_every_message_of_the_file_is_judged_whatever_its_place():
    old = proto("", more="message Refund { int64 id = 1; }")
    registry = Registry("memory://")
    registry.register("s", schema(old))
    registry.register("s", schema(proto("").replace("message M", "message Refund {} message M")))
    for before, after, reason in [
        ("int64", "string", r"type-changed at Refund\.id"),
        ("Refund", "Return", "name-changed"),
        ("shop", "store", "name-changed"),
    ]:
        with pytest.raises(IncompatibleSchema, match=reason):
            registry.register("s", schema(old.replace(before, after)))


def test_imported_messages_are_judged():
    text = proto("Money total = 1;", more='import "money.proto";')
    money = 'syntax = "proto3"; package shop; message Money {{ int{} cents = 1; }}'
    old, new = (
        Protobuf(generated(text, "shop.M", ("money.proto", money.format(n)))) for n in (32, 64)
    )
    assert [each.path for each in check(new, old).findings] == ["total.cents"]


def test_cases_from_karapace_and_apicurio(conformance):
    rows = [json.loads(line) for line in (conformance / "protobuf_compat.jsonl").open()]
    assert rows
    for row in rows:
        report = check(schema(row["new"]), schema(row["old"]), level="BACKWARD")
        assert report.compatible if row["backward_compatible"] else report.findings, row["name"]
