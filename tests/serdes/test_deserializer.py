import gc
import gzip
import json
import pickle
import weakref

import pytest

from tests.serdes.support import PAID, REFUND, Sequential, record
from wiretag import (
    Avro,
    DecodeError,
    Deserializer,
    MessageContext,
    Registry,
    RegistryUnavailable,
    Serializer,
    UnknownSchema,
    UnknownType,
    limits,
)

PAID_V2 = record("Paid", id="long", coupon=(["null", "string"], None))


@pytest.fixture
def registry():
    return Registry("memory://")


def test_an_event_tells_of_its_writer(registry):
    event = Deserializer(registry, PAID).read(Serializer(registry, PAID_V2)({"id": 1}))
    assert event.value == {"id": 1}
    assert (event.name, event.writer) == ("shop.Paid", PAID_V2)
    assert event.schema_id == registry.version("shop.Paid").id
    assert (event.unseen, event.defaulted) == (("coupon",), ())


def test_a_newer_reader_gets_defaults(registry):
    event = Deserializer(registry, PAID_V2).read(Serializer(registry, PAID)({"id": 1}))
    assert event.value == {"id": 1, "coupon": None}
    assert (event.unseen, event.defaulted) == ((), ("coupon",))


@pytest.mark.parametrize("container", [bytes, bytearray, memoryview])
def test_with_no_schema_it_reads_as_written(registry, container):
    data = Serializer(registry, PAID_V2)({"id": 1, "coupon": "X"})
    assert Deserializer(registry)(container(data)) == {"id": 1, "coupon": "X"}


def test_none_is_a_tombstone(registry):
    deserialize = Deserializer(registry, PAID)
    event = deserialize.read(None)
    assert deserialize(None) is None
    assert (event.value, event.name, event.schema_id, event.writer) == (None,) * 4
    assert event.unseen == ()


def test_a_known_id_on_a_new_topic_needs_no_request():
    source = Sequential()
    data = Serializer(source, PAID)({"id": 1})
    deserialize = Deserializer(source, PAID)
    assert [deserialize(data, MessageContext(topic)) for topic in "ab"] == [{"id": 1}] * 2
    assert source.requests == 2


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b'{"id": 1}', "plain JSON"),
        (b"\xef\xbb\xbf\r\n [1]", "plain JSON"),
        *((pickle.dumps({"id": 1}, protocol), "pickle") for protocol in range(6)),
        (b"\xac\xed\x00\x05sr", "Java serialization"),
        (b"Obj\x01\x04", "container file"),
        (b"\xc3\x01" + bytes(9), "single-object"),
        (gzip.compress(b"{}", mtime=0), "gzip"),
        (b"hello", "first byte is 0x68"),
        (b"", "is empty"),
        (b"\0\0\0", "cut short"),
        ("text", "expected bytes, got str"),
    ],
)
def test_a_payload_with_no_prefix_says_what_it_looks_like(registry, data, expected):
    with pytest.raises(DecodeError, match=expected):
        Deserializer(registry)(data)


@pytest.mark.parametrize("schema_id", [0, 7, 2**32 - 1])
def test_an_unknown_id(registry, schema_id):
    with pytest.raises(UnknownSchema, match=f"schema id {schema_id}.*same registry") as caught:
        Deserializer(registry)(b"\0" + schema_id.to_bytes(4, "big"))
    assert caught.value.schema_id == schema_id


def test_a_damaged_message_gives_the_id_the_path_and_the_offset(registry):
    data = Serializer(registry, REFUND)({"id": 1, "reason": "late"})
    with pytest.raises(DecodeError, match="Dead-letter or skip it") as caught:
        Deserializer(registry)(data[:-1])
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.schema_id, error.path, error.offset) == (int.from_bytes(data[:5]), "reason", 7)


def test_another_type_is_refused_and_both_are_named(registry):
    data = Serializer(registry, REFUND)({"id": 1, "reason": "late"})
    with pytest.raises(UnknownType, match=r"shop\.Refund.*shop\.Paid"):
        Deserializer(registry, PAID)(data)


def test_a_list_reads_each_type_with_its_own_schema(registry):
    serialize, read = (
        Serializer(registry, [PAID, REFUND]),
        Deserializer(registry, [REFUND, PAID_V2]).read,
    )
    events = [read(serialize(value)) for value in ({"id": 1}, {"id": 2, "reason": "late"})]
    assert [(event.name, event.value) for event in events] == [
        ("shop.Paid", {"id": 1, "coupon": None}),
        ("shop.Refund", {"id": 2, "reason": "late"}),
    ]


def test_a_union_of_records_is_several_types(registry):
    union = Avro([json.loads(PAID.text), json.loads(REFUND.text)])
    serialize = Serializer(registry, union, subject="orders-value")
    paid, refund = serialize({"id": 1}), serialize({"id": 2, "reason": "late"})
    for reader in (None, union, [PAID, REFUND]):
        events = [Deserializer(registry, reader).read(data) for data in (paid, refund, paid)]
        assert [event.name for event in events] == ["shop.Paid", "shop.Refund", "shop.Paid"]
        assert events[1].value == {"id": 2, "reason": "late"}
    only_paid = Deserializer(registry, PAID)
    assert only_paid(paid) == {"id": 1}
    with pytest.raises(UnknownType):
        only_paid(refund)
    with pytest.raises(DecodeError, match="no branch 5"):
        only_paid(paid[:5] + b"\x0a")


def test_prepare_finds_a_missing_registry(tmp_path):
    deserialize = Deserializer(Registry(f"sqlite:///{tmp_path}/typo.db"))
    with pytest.raises(RegistryUnavailable):
        deserialize.prepare()


def test_the_caches_are_bounded(monkeypatch):
    monkeypatch.setattr(limits, "cache_entries", 3)
    source = Sequential()
    serialize, deserialize = Serializer(source, PAID), Deserializer(source)
    for number in [*range(10), 0]:
        assert deserialize(serialize({"id": number}, MessageContext(str(number)))) == {"id": number}
    assert len(deserialize._plans) == len(serialize._value_routes[0]) == 3


def test_calls_heed_keywords_overrides_and_patches(monkeypatch):
    registry = Registry("memory://")
    data = Serializer(registry, PAID)(value={"id": 7}, ctx=None)
    deserialize = Deserializer(registry)
    assert deserialize(data) == deserialize(data, ctx=None) == deserialize(data=data) == {"id": 7}
    for arguments in (), (data, None, None):
        with pytest.raises(TypeError):
            deserialize(*arguments)

    class Wrapping(Deserializer):
        def __call__(self, data, ctx=None):
            return [super().__call__(data, ctx)]

    assert Wrapping(registry)(data) == [{"id": 7}]
    monkeypatch.setattr(Deserializer, "__call__", lambda self, data: "patched")
    assert deserialize(data) == "patched"


def test_10_000_versions_stay_within_the_caches_bound():
    class Endless(Sequential):
        def schema(self, schema_id):
            schema = record("Paid", id="long", **{f"extra{schema_id}": "null"})
            alive.add(schema)
            return schema

    alive = weakref.WeakSet()
    deserialize = Deserializer(Endless(), PAID)
    for schema_id in range(10_000):
        assert deserialize.read(b"\0" + schema_id.to_bytes(4) + b"\2").value == {"id": 1}
    gc.collect()
    assert len(alive) == limits.cache_entries
