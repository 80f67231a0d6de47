import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import schema_registry as confluent
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.serdes.support import PAID, REFUND, Sequential, record
from wiretag import (
    Avro,
    Deserializer,
    EncodeError,
    IncompatibleSchema,
    MessageContext,
    Registry,
    SchemaError,
    Serializer,
    record_subject,
    topic_record_subject,
    topic_subject,
)

ORDERS = SerializationContext("orders", MessageField.VALUE)
ORDER_KEYS = SerializationContext("orders", MessageField.KEY)


@pytest.fixture
def registry():
    return Registry("memory://")


def test_a_message_is_a_zero_the_id_and_the_body(registry):
    data = Serializer(registry, PAID)({"id": 1}, ORDERS)
    assert data == b"\0" + registry.version("orders-value").id.to_bytes(4, "big") + b"\x02"


def test_none_is_a_tombstone_and_needs_no_registry(registry):
    assert Serializer(registry, PAID)(None, ORDERS) is None
    assert registry.subjects() == []


@pytest.mark.parametrize(
    ("subject", "ctx", "expected"),
    [
        (None, ORDERS, "orders-value"),
        (None, ORDER_KEYS, "orders-key"),
        (None, None, "shop.Paid"),
        (None, MessageContext(None), "shop.Paid"),
        ("payments", ORDERS, "payments"),
        (topic_subject, ORDER_KEYS, "orders-key"),
        (record_subject, ORDERS, "shop.Paid"),
        (topic_record_subject, ORDERS, "orders-shop.Paid"),
        (confluent.topic_subject_name_strategy, ORDER_KEYS, "orders-key"),
        (confluent.record_subject_name_strategy, ORDERS, "shop.Paid"),
        (confluent.topic_record_subject_name_strategy, ORDERS, "orders-shop.Paid"),
    ],
)
def test_subjects(registry, subject, ctx, expected):
    Serializer(registry, PAID, subject=subject)({"id": 1}, ctx)
    assert registry.subjects() == [expected]


def test_a_subject_that_cannot_be_made_says_what_to_pass(registry):
    with pytest.raises(SchemaError, match="pass subject="):
        Serializer(registry, Avro("string"))("text")
    with pytest.raises(SchemaError, match="needs a topic"):
        Serializer(registry, PAID, subject=topic_subject)({"id": 1})


def test_each_topic_keeps_its_own_id():
    serialize = Serializer(Sequential(), PAID)
    assert [serialize({"id": 1}, MessageContext(topic))[4] for topic in "aba"] == [1, 2, 1]


def test_keys_and_values_keep_their_own_ids():
    serialize = Serializer(Sequential(), PAID)
    assert [serialize({"id": 1}, ctx)[4] for ctx in (ORDERS, ORDER_KEYS, ORDERS)] == [1, 2, 1]


def test_the_registry_is_asked_once_and_not_by_the_constructor():
    source = Sequential()
    serialize = Serializer(source, PAID)
    assert source.requests == 0
    serialize.prepare("orders")
    serialize({"id": 1}, ORDERS)
    assert source.requests == 1


def test_prepare_finds_an_incompatible_schema(registry):
    Serializer(registry, PAID).prepare("orders", key=True)
    with pytest.raises(IncompatibleSchema):
        Serializer(registry, record("Paid", id="string")).prepare("orders", key=True)


@pytest.mark.parametrize("container", [list, dict])
@pytest.mark.parametrize("value", [{"id": 1}, None])
def test_a_stale_id_header_is_removed(registry, container, value):
    kept = [("trace", b"t"), ("__key_schema_id", b"k")]
    headers = container([("__value_schema_id", b"\0\0\0\0\7"), *kept])
    Serializer(registry, PAID)(value, SerializationContext("orders", MessageField.VALUE, headers))
    assert headers == container(kept)


def test_an_event_is_refused_and_both_ways_are_named(registry):
    serialize = Serializer(registry, PAID)
    event = Deserializer(registry).read(serialize({"id": 1}))
    with pytest.raises(EncodeError, match=r"forward\(event\).*event\.value"):
        serialize(event)


def test_an_error_names_the_schema_and_the_path_and_can_be_pickled(registry):
    with pytest.raises(EncodeError) as caught:
        Serializer(registry, PAID)({"id": "secret"})
    copied = pickle.loads(pickle.dumps(caught.value))
    assert (copied.path, str(copied)) == (
        "id",
        "cannot write shop.Paid: id: expected an int, got str",
    )


def test_a_list_chooses_by_keys_or_by_name(registry):
    serialize = Serializer(registry, [PAID, REFUND, record("Cancelled", id="long")])
    read = Deserializer(registry).read
    assert read(serialize({"id": 1, "reason": "late"}, ORDERS)).name == "shop.Refund"
    assert read(serialize(("Cancelled", {"id": 1}), ORDERS)).name == "shop.Cancelled"
    assert registry.subjects() == ["orders-shop.Cancelled", "orders-shop.Refund"]
    with pytest.raises(EncodeError, match=r"fits shop\.Paid and shop\.Cancelled equally"):
        serialize({"id": 1}, ORDERS)


@pytest.mark.parametrize("given", ['"string"', {"type": "string"}, [], [PAID, PAID], None])
def test_what_is_no_schema_is_refused(registry, given):
    with pytest.raises(SchemaError):
        Serializer(registry, given)


def test_threads_share_one_serializer_and_one_deserializer(registry):
    schema = record("Paid", id="long", words={"type": "array", "items": "string"})
    serialize, deserialize = Serializer(registry, schema), Deserializer(registry, schema)

    class Yielding(dict):
        """Runs Python code in mid-message, where another thread can cut in."""

        def __iter__(self):
            return iter(list(super().keys()))

        def keys(self):
            return list(self)

    def work(worker):
        values = [Yielding(id=worker, words=[str(n)] * worker) for n in range(300)]
        ctx = MessageContext(f"topic-{worker % 3}")
        return [deserialize(serialize(value, ctx), ctx) for value in values] == values

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            assert all(pool.map(work, range(16)))
    finally:
        sys.setswitchinterval(interval)
