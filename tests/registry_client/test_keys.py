"""`Registry.keys` and `subjects_of`, on the embedded store and through the server."""

import multiprocessing
import time
from dataclasses import replace

import pytest

from tests.registry_client.schemas import record
from tests.services.faulty import forward, hang, lose_answer, reply
from wiretag import Registry, RegistryError, RegistryUnavailable
from wiretag.registry_client import Code, Refused
from wiretag.registry_client.store import SchemaDocument
from wiretag.serdes.key_store import Dek, Kek

KEK = Kek("orders", "local-kms", "orders", kms_props={"a": "b"}, doc="Für Bestellungen")
DEK = Dek("orders", "shop/orders-value", 1, "AES256_GCM", b"\0\xffwrapped")
OWNER = DEK.kek_name, DEK.subject, DEK.algorithm


@pytest.fixture(params=["sqlite", "served"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/schemas.db"
    return request.getfixturevalue("served_registry").url


@pytest.fixture
def registry(url):
    with Registry(url) as registry:
        registry.set_compatibility("NONE")
        yield registry


def refusal(call, *arguments):
    with pytest.raises(Refused) as caught:
        call(*arguments)
    return caught.value.code


def test_a_key_is_added_once_and_never_overwritten(registry):
    keys, before = registry.keys, time.time() * 1000
    assert keys.kek("orders", "s") is None
    assert keys.dek(*OWNER, "latest") is None
    assert refusal(keys.add_dek, DEK) == Code.UNKNOWN_KEY
    assert keys.add_kek(KEK, "s")
    assert not keys.add_kek(replace(KEK, kms_key_id="other"), "s")
    assert keys.kek("orders", "s") == KEK
    assert keys.add_dek(replace(DEK, created_ms=5))
    assert not keys.add_dek(replace(DEK, wrapped=b"other"))
    held = keys.dek(*OWNER, 1)
    assert replace(held, created_ms=0) == DEK
    assert before - 1 <= held.created_ms <= time.time() * 1000


def test_each_subject_algorithm_and_version_has_its_own_key(registry):
    keys = registry.keys
    keys.add_kek(KEK, "s")
    others = [{"version": 10}, {"version": 2}, {"algorithm": "AES256_SIV"}, {"subject": "b"}]
    for number, change in enumerate([{}, *others]):
        assert keys.add_dek(replace(DEK, wrapped=b"%d" % number, **change))
    assert keys.dek(*OWNER, "latest").wrapped == b"1"
    assert keys.dek(*OWNER, 2).wrapped == b"2"
    assert keys.dek(*OWNER, 3) is None
    assert keys.dek("orders", DEK.subject, "AES256_SIV", "latest").wrapped == b"3"
    assert keys.dek("orders", "b", "AES256_GCM", 1).wrapped == b"4"
    assert keys.dek("orders", "b", "AES128_GCM", 1) is None


def test_contexts_share_keks_but_not_data_keys(registry, url):
    with Registry(url, context=".eu") as eu:
        assert eu.keys.add_kek(KEK, DEK.subject)
        assert registry.keys.kek("orders", DEK.subject) == KEK
        assert eu.keys.add_dek(DEK)
        assert registry.keys.dek(*OWNER, 1) is None
        assert registry.keys.dek("orders", f":.eu:{DEK.subject}", "AES256_GCM", 1).wrapped
        assert registry.keys.add_dek(replace(DEK, wrapped=b"default"))
        assert eu.keys.dek(*OWNER, 1).wrapped == DEK.wrapped
        assert eu.keys.dek("orders", f":.:{DEK.subject}", "AES256_GCM", 1).wrapped == b"default"


def test_keys_outlive_their_subject(registry):
    registry.register(DEK.subject, record("A"))
    registry.keys.add_kek(KEK, DEK.subject)
    registry.keys.add_dek(DEK)
    registry.delete(DEK.subject)
    registry.delete(DEK.subject, permanent=True)
    assert registry.keys.dek(*OWNER, 1).wrapped == DEK.wrapped


def test_a_read_only_subject_takes_no_key_and_an_import_keeps_a_keys_age(registry):
    keys = registry.keys
    keys.add_kek(KEK, DEK.subject)
    keys.add_dek(DEK)
    registry.set_mode("READONLY", DEK.subject)
    assert not keys.add_dek(DEK)
    assert refusal(keys.add_dek, replace(DEK, version=2)) == Code.NOT_PERMITTED
    registry.set_mode("READONLY")
    assert refusal(keys.add_kek, replace(KEK, name="new"), "s") == Code.NOT_PERMITTED
    registry.set_mode("IMPORT", DEK.subject)
    assert keys.add_dek(old := replace(DEK, version=2, created_ms=5))
    assert keys.dek(*OWNER, "latest") == old


def test_what_cannot_be_kept_is_refused(registry):
    keys = registry.keys
    for change in ({"shared": True}, {"name": "a/b"}, {"kms_key_id": ""}, {"doc": "x" * 20_000}):
        assert refusal(keys.add_kek, replace(KEK, **change), "s") == Code.BAD_KEY
    assert keys.kek("orders", "s") is None
    keys.add_kek(KEK, "s")
    for change in ({"wrapped": None}, {"wrapped": bytes(20_000)}, {"algorithm": "ROT13"}):
        assert refusal(keys.add_dek, replace(DEK, **change)) == Code.BAD_KEY
    assert refusal(keys.add_dek, replace(DEK, version=0)) == Code.BAD_VERSION
    assert refusal(keys.add_dek, replace(DEK, subject="")) == Code.BAD_SUBJECT


def add_at_once(registry, start, results, number):
    start.wait(60)
    added = registry.keys.add_kek(KEK, "s"), registry.keys.add_dek(replace(DEK, wrapped=number))
    results.put((*added, number, registry.keys.dek(*OWNER, "latest").wrapped))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_of_16_processes_exactly_one_adds_the_key(registry):
    assert registry.keys.kek("orders", "s") is None  # The children inherit its connection.
    forks = multiprocessing.get_context("fork")
    start, results = forks.Barrier(16), forks.Queue()
    children = [
        forks.Process(target=add_at_once, args=(registry, start, results, b"%d" % number))
        for number in range(16)
    ]
    for each in children:
        each.start()
    keks, deks, offered, seen = zip(*(results.get(timeout=60) for _ in children), strict=True)
    for each in children:
        each.join()
    assert (sum(keks), sum(deks)) == (1, 1)
    assert set(seen) == {offered[deks.index(True)]}


def test_the_subjects_of_an_id(registry, url):
    schema_id = registry.register("a", record("A"))
    assert registry.subjects_of(schema_id) == ["a"]
    registry.register("b", record("A"))
    registry.delete("a")
    assert registry.subjects_of(schema_id) == ["a", "b"]
    assert registry.subjects_of(schema_id, ("dead-letters",)) == ["a", "b"]
    assert registry.subjects_of(7) == []
    with Registry(url, context=".eu") as eu:
        eu.register("c", record("A"))
        assert eu.subjects_of(schema_id, ("b",)) == ["c"]
    assert registry.subjects_of(schema_id, ("other", "c")) == [":.eu:c"]


def test_the_subjects_of_a_guid(served_registry):
    served_registry.store.register("a", document := SchemaDocument("AVRO", record("A").text))
    guid = served_registry.store.within(".eu").enter("b", document).guid
    assert served_registry.store.subjects_of(guid) == [":.eu:b", "a"]
    with (
        Registry(served_registry.url) as default,
        Registry(served_registry.url, context=".eu") as eu,
    ):
        assert default.subjects_of(guid) == [":.eu:b", "a"]
        assert eu.subjects_of(guid) == [":.:a", "b"]


def on_key_routes(fault):
    return lambda handler: (fault if "dek-registry" in handler.path else forward)(handler)


@pytest.mark.parametrize("page", [{"error_code": 404, "message": "Not Found"}, b"<html>", b""])
def test_a_registry_without_key_routes_says_so(faulty, page):
    faulty.always = on_key_routes(reply(404, page))
    with Registry(faulty.url) as registry:
        assert registry.keys.kek("orders", "s") is None
        with pytest.raises(Refused, match="cannot keep encryption keys"):
            registry.keys.add_kek(KEK, "s")


def test_an_outage_is_not_a_missing_key(faulty):
    with Registry(faulty.url, timeout=0.3) as registry:
        for fault in (reply(404, b"<html>"), reply(503), reply(200, {"version": 1}), hang):
            faulty.always = fault
            with pytest.raises(RegistryUnavailable):
                registry.keys.dek(*OWNER, 1)
        faulty.always = reply(403)
        with pytest.raises(RegistryError, match="credentials"):
            registry.keys.dek(*OWNER, 1)


def test_keys_fail_over_and_survive_a_lost_answer(faulty, dead_url):
    with Registry([dead_url, faulty.url]) as registry:
        assert registry.keys.add_kek(KEK, "s")
        faulty.cue(lose_answer)
        registry.keys.add_dek(DEK)
        assert registry.keys.dek(*OWNER, 1).wrapped == DEK.wrapped


def test_too_many_keys_is_not_a_duplicate(faulty):
    faulty.always = reply(409, {"error_code": 40972, "message": "Too many keys"})
    with Registry(faulty.url) as registry:
        assert refusal(registry.keys.add_dek, DEK) == 40972


def test_a_shared_key_comes_unwrapped(faulty):
    shared = {"version": 3, "encryptedKeyMaterial": "YQ==", "keyMaterial": "Yg==", "ts": 9}
    faulty.always = reply(200, shared)
    with Registry(faulty.url) as registry:
        found = registry.keys.dek(*OWNER, "latest", deleted=True)
    assert (found.version, found.wrapped, found.unwrapped, found.created_ms) == (3, b"a", b"b", 9)
    assert faulty.paths == [
        "/dek-registry/v1/keks/orders/deks/shop%2Forders-value/versions/-1"
        "?algorithm=AES256_GCM&deleted=true"
    ]
