"""What CEL conditions say of a message, and which ones are refused."""

from datetime import time
from decimal import Decimal
from random import Random

import pytest

from tests.serdes.rules.condition_cases import (
    AVRO,
    CASES,
    JSON,
    MESSAGES,
    PRICE,
    PROTOBUF,
    field,
    record,
    type_tags_and_expression,
)
from wiretag import Avro, DecodeError, JsonSchema, MessagePack, Protobuf, RuleError, Thrift
from wiretag.serdes.rules.conditions import bind_condition
from wiretag.serdes.rules.rule_sets import Rule
from wiretag.serdes.rules.tags import FieldTags

pytest.importorskip("cel_expr_python", reason="the CEL engine has no wheel for this Python")


def bind(text, schema, patterns=None):
    rule_type, tags, expr = type_tags_and_expression(text)
    rule = Rule("sane", rule_type, "CONDITION", frozenset(tags), expr=expr)
    return bind_condition(rule, schema, FieldTags(schema, patterns or {}))


def why_not(text, schema, value, patterns=None):
    return bind(text, schema, patterns)(schema.writer().encode(value))


@pytest.mark.parametrize("name", CASES)
def test_the_answers(name):
    answers = {text: why_not(text, *MESSAGES[name]) is None for text in CASES[name]}
    assert answers == CASES[name]


@pytest.mark.parametrize("name", CASES)
def test_numbers_of_different_kinds_compare_and_text_has_more_functions(name):
    assert why_not("message.weight > 1 && message.id > 0u", *MESSAGES[name]) is None
    assert why_not("message.email.upperAscii().indexOf('@') == 3", *MESSAGES[name]) is None
    assert why_not("math.greatest(message.lines[0].count, 5) == 5", *MESSAGES[name]) is None


def test_protobuf_enums_have_names_and_times_have_zones():
    assert why_not("message.state == shop.State.SENT", *MESSAGES["protobuf"]) is None
    assert why_not("message.at.getHours('+01:00') == 0", *MESSAGES["avro"]) is None


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("message.email == ''", "its condition is false"),
        ("message.labels[message.email] == ''", "a field or a key that is not there"),
        ("int(message.email) > 0", "it has no result"),
        ("message.name.matches(message.email + '(')", "it has no result"),
        ("decimals.sign(decimal(message.email)) > 0", "it has no result"),
        ("size(message.note) > 0", "a value is null"),
        ("dyn(message.email)", "neither true nor false"),
        ("PII: value == ''", "for the field 'email', its condition is false"),
    ],
)
def test_a_reason_quotes_nothing_from_the_message(text, reason, capfd):
    found = why_not(text, *MESSAGES["avro"])
    assert reason in found
    assert "example" not in found + "".join(capfd.readouterr())


@pytest.mark.parametrize("schema", [AVRO, PROTOBUF], ids=["avro", "protobuf"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("has(message.emial) ; false", "undefined field 'emial'"),
        ("message.lines.all(l, l.cuont > 0)", "undefined field 'cuont'"),
        ("message.price != 0", "decimals.gt"),
        ("message.price > 0.5", "decimals.gt"),
        ("MONEY: value != 0", "decimals.gt"),
        ("message.at != '2024'", "no matching overload"),
        ("message.email != 5", "no matching overload"),
        ("PII: value != 5", "no matching overload"),
        ("PII: message.emial == ''", "undefined field"),
        ("message.email", "true or false"),
        ("message.email.isUri()", "undeclared reference to 'isUri'"),
        ("mesage.id > 0", "undeclared reference"),
        ("message.email == 'a;b'", "first ; ends a guard"),
        ("message.id >", "Syntax error"),
        ("true\0 && false", "not printable"),
        ("", "Syntax error"),
        ("(" * 5000, "wrong at"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and value.isprintable() else "",
)
def test_an_expression_that_could_be_silently_wrong_is_refused(schema, text, message):
    with pytest.raises(RuleError, match=f"cannot run the rule 'sane'.*{message}"):
        bind(text, schema)


def test_protobufs_decimals_and_enums_are_not_compared_as_what_they_are_not():
    for text in ("message.price == message.tax", "message.state != 'NEW'"):
        with pytest.raises(RuleError, match="no matching overload"):
            bind(text, PROTOBUF)


def test_what_cel_has_no_type_for_cannot_be_used_but_is_no_obstacle():
    clock = {"type": "int", "logicalType": "time-millis"}
    fields = field("t", clock), field("u", ["string", PRICE]), field("n", "int")
    schema, value = Avro(record("A", *fields)), {"t": time(1), "u": Decimal(1), "n": 1}
    assert why_not("message.n == 1", schema, value) is None
    for text in ("message.t != 0", "message.u != 0"):
        with pytest.raises(RuleError, match="cannot use a time of day"):
            bind(text, schema)


def test_a_guarded_field_rule_is_refused_once_it_misuses_a_decimal():
    assert why_not("*: name == 'id' ; value != 0", *MESSAGES["avro"]) is None
    with pytest.raises(RuleError, match=r"decimals\.gt"):
        why_not("*: name == 'price' ; value != 0", *MESSAGES["avro"])


def test_a_field_rule_follows_metadata_tags_into_lists_maps_and_unions():
    cat, dog = (record(name, field("name", "string")) for name in ("Cat", "Dog"))
    words = {"type": "map", "values": {"type": "array", "items": "string"}}
    schema = Avro(record("A", field("pet", [cat, dog]), field("words", words)))
    patterns = {"Dog.name": ["X"], "A.words": ["X", "Y"]}

    def holds(pet, name, word):
        value = {"pet": (pet, {"name": name}), "words": {"k": ["a", word]}}
        return why_not("X: value != ''", schema, value, patterns) is None

    assert [holds("Cat", "", "b"), holds("Dog", "", "b"), holds("Dog", "a", "")] == [1, 0, 0]
    value = {"pet": ("Cat", {"name": ""}), "words": {"k": ["a"]}}
    assert why_not("X: tags == ['X', 'Y']", schema, value, patterns) is None
    with pytest.raises(RuleError, match="'pet', which is not of a primitive type"):
        bind("X: true", schema, {"A.pet": ["X"]})


def test_a_message_past_the_engines_limits_is_not_called_wrong():
    with pytest.raises(RuleError, match="10,000 loop steps"):
        why_not("message.l.all(x, x >= 0)", JSON, {"l": list(range(10_001))})
    with pytest.raises(RuleError, match="over 64 bits"):
        bind("message.id > 0", JSON)(b'{"id": 18446744073709551616}')
    assert bind("message.id > 0", JSON)(b'{"id": 1, "other": 18446744073709551616}') is None


def test_the_whole_message_is_there_when_the_expression_needs_it():
    for text in ("size(message) == 2", "message.size() == 2", "message.a == 1 && 'b' in message"):
        assert why_not(text, JSON, {"a": 1, "b": 2}) is None


@pytest.mark.parametrize("name", CASES)
def test_a_damaged_body_is_a_decode_error(name):
    with pytest.raises(DecodeError):
        bind("true", MESSAGES[name][0])(b"\x0a\xff")


def test_maps_may_have_any_names():
    names, kind = ["a_b", "aB", "_1", "ABEntry"], {"type": "map", "values": "int"}
    schema = Avro(record("A", *(field(each, kind) for each in names)))
    text = " && ".join(f"message.{each}['k'] == 1" for each in names)
    assert why_not(text, schema, {each: {"k": 1} for each in names}) is None


def test_a_cel_transform_is_refused():
    with pytest.raises(RuleError, match="only as a condition"):
        bind_condition(Rule("t", "CEL", expr="message"), AVRO, FieldTags(AVRO, {}))


def test_other_formats_and_other_roots():
    thrift = Thrift("struct A { 1: required set<i32> s, 2: optional map<i32, binary> m }")
    assert (
        why_not("1 in message.s && size(message.m[2]) == 1", thrift, {"s": {1}, "m": {2: b"\0"}})
        is None
    )
    assert why_not("message.a > 1", MessagePack({"type": "object"}), {"a": 1}) is not None
    assert why_not("message.startsWith('a')", Avro('"string"'), "ab") is None
    assert why_not("message", Avro('"boolean"'), True) is None
    assert why_not("size(message) == 1", JsonSchema({"type": "array"}), [1]) is None
    tree = Protobuf(
        'syntax = "proto2"; message T { repeated T t = 1; optional int32 n = 2 [default = 7]; }'
    )
    assert why_not("message.t[0].n == 7 && !has(message.n)", tree, {"t": [{}]}) is None


@pytest.mark.parametrize("name", CASES)
def test_any_message_can_be_given_to_the_engine(name):
    schema, random = MESSAGES[name][0], Random(1)
    checks = [bind(text, schema) for text in ("[message].size() == 1", "*: [value].size() == 1")]
    for _ in range(100):
        body = schema.writer().encode(schema.sample(random))
        assert [check(body) for check in checks] == [None, None]
