"""Each context counts its own ids, so the subject of a message says which schema an id is."""

import json

import pytest

from tests.serdes.support import record
from tests.serdes.versions import FORMATS, old_order, version
from tests.services.faulty import reply
from wiretag import (
    Avro,
    Deserializer,
    MessageContext,
    Registry,
    RegistryUnavailable,
    Serializer,
)
from wiretag.registry_client.store import Reference, SchemaDocument, VersionEntry

OWN, LINKED = MessageContext("own"), MessageContext("linked")
PAY = record("Pay", account="long", cents="long")
SWAPPED = record("Pay", cents="long", account="long")
MESSAGE = b"\0\0\0\0\1\x0e\x64"
AS_PAY, AS_SWAPPED = {"account": 7, "cents": 50}, {"account": 50, "cents": 7}


def put(store, context, subject, schema, schema_id=1, references=()):
    store = store.within(context)
    store.set_mode(None, "IMPORT", force=True)
    store.restore(
        VersionEntry(
            subject, 1, schema_id, SchemaDocument(schema.schema_type, schema.text, references)
        )
    )


@pytest.fixture(params=["embedded", "served"])
def both(request):
    """A registry, and the store behind it."""
    if request.param == "embedded":
        registry = Registry("memory://")
        return registry, registry._store
    server = request.getfixturevalue("faulty")
    return server.direct, server.store


def test_one_id_is_another_schema_on_each_topic(both):
    registry, store = both
    put(store, ".", "own-value", SWAPPED)
    put(store, ".dc2", "linked-value", PAY)
    deserialize, key = Deserializer(registry, PAY), MessageContext("linked", "key")
    read = [deserialize(MESSAGE, ctx) for ctx in (LINKED, OWN, LINKED, key, LINKED, None)]
    assert read == [AS_PAY, AS_SWAPPED] * 3
    assert (registry.schema(1), registry.schema(1, "linked-value")) == (SWAPPED, PAY)


@pytest.mark.parametrize("form", FORMATS)
def test_in_every_format(both, form):
    registry, store = both
    schema = version(form, 1)
    put(store, ".", "own-value", version(form, 1, "Refund"))
    put(store, ".dc2", "linked-value", schema)
    data = b"\0\0\0\0\1" + schema.marker + schema.writer().encode(old_order(form))
    assert Deserializer(registry, schema)(data, LINKED) == old_order(form)


@pytest.mark.parametrize(
    ("subject", "reader", "options", "ctx"),
    [
        ("shop.Pay", PAY, {}, None),
        ("linked-shop.Pay", [record("Other"), PAY], {}, LINKED),
        ("payments", PAY, {"subject": "payments"}, OWN),
        ("linked.shop.Pay", PAY, {"subject": lambda ctx, name: f"{ctx.topic}.{name}"}, LINKED),
    ],
)
def test_the_subject_is_the_one_that_a_serializer_would_use(both, subject, reader, options, ctx):
    registry, store = both
    put(store, ".", "own-value", SWAPPED)
    put(store, ".dc2", subject, PAY)
    assert Deserializer(registry, reader, **options)(MESSAGE, ctx) == AS_PAY


def test_references_are_those_of_the_same_context(both):
    registry, store = both
    outer = Avro(
        {"type": "record", "name": "A", "fields": [{"name": "a", "type": "shop.Pay"}]},
        imports=[PAY],
    )
    put(store, ".", "shop.Pay", SWAPPED, 2)
    put(store, ".dc2", "shop.Pay", PAY, 2)
    put(store, ".dc2", "linked-value", outer, 1, (Reference("shop.Pay", "shop.Pay", 1),))
    assert Deserializer(registry)(MESSAGE, LINKED) == {"a": AS_PAY}


def test_also_where_only_the_answers_subject_names_it(faulty):
    """As from Confluent's server."""
    put(faulty.store, ".", "shop.Pay", SWAPPED, 2)
    put(faulty.store, ".dc2", "shop.Pay", PAY, 2)
    outer = {"type": "record", "name": "A", "fields": [{"name": "a", "type": "shop.Pay"}]}
    references = [{"name": "shop.Pay", "subject": "shop.Pay", "version": 1}]
    answer = {"schema": json.dumps(outer), "references": references}
    faulty.cue(reply(200, answer | {"subject": ":.dc2:linked-value"}))
    with Registry(faulty.url) as registry:
        assert Deserializer(registry)(MESSAGE, LINKED) == {"a": AS_PAY}


def test_a_named_context_is_never_left(faulty):
    put(faulty.store, ".dc1", "own-value", SWAPPED)
    put(faulty.store, ".dc2", "linked-value", PAY)
    with Registry(faulty.url, context=".dc1") as registry:
        assert Deserializer(registry, PAY)(MESSAGE, LINKED) == AS_SWAPPED


def test_cache_dir_keeps_them_apart(faulty, tmp_path):
    put(faulty.store, ".", "own-value", SWAPPED)
    put(faulty.store, ".dc2", "linked-value", PAY)
    for _ in ("fetched", "from cache_dir"):
        with Registry(faulty.url, cache_dir=tmp_path) as registry:
            deserialize = Deserializer(registry, PAY)
            read = [deserialize(MESSAGE, ctx) for ctx in (None, LINKED, OWN)]
            assert read == [AS_SWAPPED, AS_PAY, AS_SWAPPED]
        faulty.always = reply(503)
    with Registry(faulty.url, cache_dir=tmp_path) as registry, pytest.raises(RegistryUnavailable):
        Deserializer(registry, PAY)(MESSAGE, MessageContext("third"))


def test_a_hashed_id_needs_no_request_on_a_new_topic(faulty):
    data = Serializer(faulty.direct, PAY)(AS_PAY, OWN)
    with Registry(faulty.url) as registry:
        deserialize = Deserializer(registry, PAY)
        assert deserialize(data, OWN) == deserialize(data, LINKED) == AS_PAY
    assert len(faulty.requests) == 1
