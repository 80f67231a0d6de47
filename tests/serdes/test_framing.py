"""Confluent's other framings, and messages that have none."""

import json
import pickle
from types import MappingProxyType
from uuid import UUID

import pytest

from tests.serdes.support import PAID, REFUND, Sequential
from wiretag import (
    Avro,
    DecodeError,
    Deserializer,
    EncodeError,
    MessageContext,
    Registry,
    Serializer,
)

GUID = UUID(int=0x0102030405060708090A0B0C0D0E0F10)
BY_GUID, BY_ID, BODY = b"\1" + GUID.bytes, b"\0\0\0\0\1", b"\x0e"


class Both(Sequential):
    def __init__(self, schema=PAID):
        super().__init__()
        self.register("a", schema)
        self.register("b", REFUND)

    def schema(self, schema_id):
        return super().schema(1 if schema_id == GUID else schema_id)


def test_a_guid_prefix_is_fetched_once():
    registry = Both()
    deserialize, before = Deserializer(registry), registry.requests
    events = [deserialize.read(BY_GUID + BODY) for _ in range(3)]
    assert [(e.value, e.schema_id) for e in events] == [({"id": 7}, GUID)] * 3
    assert registry.requests == before + 1
    with pytest.raises(DecodeError, match="cut short"):
        deserialize(BY_GUID[:-1])


@pytest.mark.parametrize("prefix", [BY_GUID, BY_ID])
@pytest.mark.parametrize("form", [list, tuple, dict, lambda pairs: MappingProxyType(dict(pairs))])
@pytest.mark.parametrize("field", ["key", "value"])
def test_the_last_header_for_the_field_holds_the_prefix(prefix, form, field):
    headers = [(f"__{each}_schema_id", b"\0\0\0\0\2") for each in ("key", "value")]
    ctx = MessageContext("t", field, form([*headers, (f"__{field}_schema_id", prefix), ("x", b"")]))
    deserialize = Deserializer(Both())
    assert deserialize(BODY, ctx) == deserialize.read(BODY, ctx).value == {"id": 7}


def test_a_null_header_leaves_it_to_the_prefix():
    ctx = MessageContext("t", headers=[("__value_schema_id", BY_GUID), ("__value_schema_id", None)])
    assert Deserializer(Both())(BY_ID + BODY, ctx) == {"id": 7}


@pytest.mark.parametrize(
    "header", [b"", b"\0\0", b"\2" + BY_ID[1:], BY_ID + BODY, 5, "\0\0\0\0\udc80"]
)
@pytest.mark.parametrize("payload", [b"", BY_ID + BODY, b"\0\0\1" + BODY])
def test_a_malformed_header_has_no_fallback(header, payload):
    ctx = MessageContext("t", headers=[("__value_schema_id", header)])
    with pytest.raises(DecodeError, match="header is malformed"):
        Deserializer(Both(), fallback=len)(payload, ctx)


def test_a_unions_index_stays_in_the_body():
    union = Avro([json.loads(REFUND.text), json.loads(PAID.text)])
    ctx = MessageContext("t", headers={"__value_schema_id": BY_GUID})
    assert Deserializer(Both(union), PAID)(b"\2" + BODY, ctx) == {"id": 7}


def test_an_event_from_a_header_is_forwarded_with_a_prefix():
    registry, headers = Registry("memory://"), [("__value_schema_id", BY_GUID), ("x", b"")]
    ctx = MessageContext("t", headers=headers)
    serialize = Serializer(registry, PAID)
    assert serialize.forward(Deserializer(Both()).read(BODY, ctx), ctx) == serialize({"id": 7})
    assert headers == [("x", b"")]


def test_a_stale_header_that_cannot_be_removed_is_refused():
    ctx = MessageContext("t", headers=(("__value_schema_id", BY_GUID),))
    with pytest.raises(EncodeError, match="stale header"):
        Serializer(Both(), PAID)({"id": 7}, ctx)


def test_the_fallback_reads_only_what_has_no_prefix():
    deserialize = Deserializer(Both(), PAID, fallback=json.loads)
    event = deserialize.read(b'{"id": 3}')
    assert (event.value, event.schema_id, event.writer) == ({"id": 3}, None, None)
    assert deserialize(BY_ID + BODY) == {"id": 7}
    with pytest.raises(DecodeError, match="cut short"):
        deserialize(BY_ID)
    with pytest.raises(DecodeError, match=r"a pickle .* raised UnicodeDecodeError"):
        deserialize(pickle.dumps("secret"))
