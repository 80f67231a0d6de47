"""`schema_id="header"`: the same message, with its prefix moved."""

import json

import pytest

from tests.serdes.support import record
from tests.serdes.versions import FORMATS, new_order, version
from wiretag import (
    Avro,
    Deserializer,
    EncodeError,
    MessageContext,
    Registry,
    SchemaError,
    Serializer,
)

NAME = "__value_schema_id"


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("headers", [list, dict])
def test_the_header_and_the_body_make_up_the_usual_message(form, headers):
    registry, schema = Registry("memory://"), version(form, 2)
    context = MessageContext("t", "value", headers([(NAME, b"stale")]))
    body = Serializer(registry, schema, schema_id="header")(new_order(form), context)
    assert len(context.headers) == 1
    usual = Serializer(registry, schema)(new_order(form), MessageContext("t"))
    assert dict(context.headers)[NAME] + body == usual
    assert Deserializer(registry, schema)(body, context) == new_order(form)


@pytest.mark.parametrize("form", FORMATS)
def test_forward_keeps_unseen_fields_and_names_their_schema(form):
    registry, old, new = Registry("memory://"), version(form, 1), version(form, 2)
    event = Deserializer(registry, old).read(Serializer(registry, new)(new_order(form)))
    event.value["id"], context = 8, MessageContext("t", "value", [])
    body = Serializer(registry, old, schema_id="header").forward(event, context)
    assert Deserializer(registry, new)(body, context) == new_order(form) | {"id": 8}


def test_the_branch_of_a_top_level_union_stays_in_the_body():
    registry, context = Registry("memory://"), MessageContext("t", "value", {})
    either = Avro([json.loads(record(name, n="int").text) for name in "AB"])
    assert Serializer(registry, either, schema_id="header")(("B", {"n": 1}), context) == b"\2\2"


def test_a_key_has_its_own_header_and_a_tombstone_has_none():
    serialize = Serializer(Registry("memory://"), Avro("int"), schema_id="header")
    headers = []
    assert serialize(1, MessageContext("t", "key", headers)) == b"\2"
    assert serialize(None, MessageContext("t", "value", headers)) is None
    assert list(dict(headers)) == ["__key_schema_id"]


@pytest.mark.parametrize("context", [None, MessageContext("t"), MessageContext("t", "value", ())])
def test_a_body_is_never_given_without_its_header(context):
    with pytest.raises(EncodeError, match="needs a ctx whose headers"):
        Serializer(Registry("memory://"), Avro("int"), subject="s", schema_id="header")(1, context)


def test_a_number_is_not_taken_for_the_id_to_use():
    with pytest.raises(SchemaError, match='"prefix" or "header"'):
        Serializer(Registry("memory://"), Avro("int"), schema_id=17)
