"""Declared conditions, as producers and consumers meet them."""

import asyncio
import re
from pathlib import Path

import pytest

from tests.serdes.encrypted import FORMATS, KMS, SECRET, customer, protect, value
from wiretag import (
    AsyncSerializer,
    DecodeError,
    Deserializer,
    EncodeError,
    MessageContext,
    Registry,
    RuleError,
    Serializer,
)
from wiretag.conditions import Condition

pytest.importorskip("cel_expr_python", reason="the CEL engine has no wheel for this Python")

TOPIC = MessageContext("t")
BAD = {"id": 7, "email": "planted"}


@pytest.fixture
def registry():
    return Registry("memory://")


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    "rule",
    [
        Condition("mail", "message.email.isEmail()", on_read=True),
        Condition("mail", "value.isEmail()", tags=["PII"], on_read=True),
    ],
    ids=["message", "field"],
)
def test_a_condition_sees_plaintext_on_both_sides(registry, form, rule):
    protect(registry, "t-value", form)
    registry.register("t-value", customer(form), rules=[rule])
    write, read = (each(registry, customer(form), kms=KMS) for each in (Serializer, Deserializer))
    data = write(value(), TOPIC)
    assert SECRET.encode() not in data
    assert read(data, TOPIC) == value()
    with pytest.raises(EncodeError, match="breaks the rule 'mail'") as refused:
        write(BAD, TOPIC)
    unchecked = Serializer(registry, customer(form), kms=KMS, ignore_rules={"mail"})(BAD, TOPIC)
    with pytest.raises(DecodeError, match="breaks the rule 'mail'") as unread:
        read(unchecked, TOPIC)
    assert "planted" not in f"{refused.value}{unread.value}"


def test_by_default_only_producers_check_async_ones_too(registry):
    schema = customer("avro")
    registry.register("t-value", schema, rules=[Condition("mail", "message.email.isEmail()")])
    with pytest.raises(EncodeError, match="'mail'"):
        asyncio.run(AsyncSerializer(registry, schema)(BAD, TOPIC))
    data = Serializer(registry, schema, ignore_rules={"mail"})(BAD, TOPIC)
    assert Deserializer(registry, schema)(data, TOPIC) == BAD


def test_forward_checks_the_fields_that_the_handler_cannot_see(registry):
    old, new = customer("avro", 0), customer("avro")
    registry.register("u-value", new, rules=[Condition("mail", "message.email.isEmail()")])
    relay, target = Serializer(registry, old), MessageContext("u")

    def forward(given):
        data = Serializer(registry, new)(given, TOPIC)
        return relay.forward(Deserializer(registry, old).read(data, TOPIC), target)

    assert Deserializer(registry, new)(forward(value()), target) == value()
    with pytest.raises(EncodeError, match="'mail'"):
        forward(BAD)


def test_a_version_that_an_inherited_condition_does_not_fit_is_not_written(registry):
    rule = Condition("mail", "message.email != ''")
    registry.register("t-value", customer("avro"), rules=[rule])
    with pytest.raises(RuleError, match="undefined field 'email'"):
        Serializer(registry, customer("avro", 0))(value(0), TOPIC)


def test_the_manuals_example(capsys):
    page = (Path(__file__).parents[3] / "docs/conditions.md").read_text("utf-8")
    [code] = re.findall(r"(?s)```python\n(.*?)```", page)
    exec(code, {"__name__": __name__})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)
