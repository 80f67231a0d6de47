"""Copying a registry into another, with its ids kept."""

import json
from dataclasses import replace

import pytest

from tests.registry_client.schemas import diamond, order, record
from tests.services.faulty import forward, reply
from wiretag import Deserializer, Registry, Serializer
from wiretag.registry_client import Code, Refused
from wiretag.registry_client.store import Reference, SchemaDocument, VersionEntry
from wiretag.serdes.errors import RegistryError, RegistryUnavailable

VERSIONS = 9


def put(store, *entries):
    store.set_mode(None, "IMPORT", force=True)
    for entry in entries:
        store.restore(entry)
    store.set_mode(None, "READWRITE")


def entry(subject, version, schema_id, schema):
    return VersionEntry(subject, version, schema_id, SchemaDocument("AVRO", schema.text))


def contents(store):
    return {
        subject: (
            store.level(subject),
            subject in store.subjects() and store.versions(subject),
            [store.entry(subject, n, deleted=True) for n in store.versions(subject, deleted=True)],
        )
        for subject in store.subjects(deleted=True)
    }


def writes(server):
    return [each[:2] for each in server.requests if each.method != "GET"]


@pytest.fixture
def source():
    """Its ids are not those that a target would choose, and `Box` sorts before its import."""
    registry = Registry("memory://", compatibility="FULL")
    put(registry._store, entry("orders", 2, 5, order(1)), entry("orders", 4, 3, order(2)))
    registry.register("Invoices", diamond())
    registry.register("Box", record("Box", item="Order", imports=[order(3)]))
    registry.register("again", order(1))
    registry.set_compatibility("NONE", "orders")
    for deleted in (["orders", 2], ["Box"], ["Order"]):
        registry.delete(*deleted)
    return registry


@pytest.fixture
def target(faulty):
    return Registry(faulty.url)


def test_everything_is_copied_through_a_server_and_on_into_a_new_file(source, target, tmp_path):
    file = Registry(f"sqlite:///{tmp_path}/copy.db", context=".moved")
    for copied in (source.copy_to(target), target.copy_to(file)):
        assert (copied.subjects, copied.versions, copied.added) == (8, VERSIONS, VERSIONS)
        assert f"new ids are above {copied.highest_id}." in str(copied)
    for each in (target, file):
        assert contents(each._store) == contents(source._store)
        assert (each.mode(), each.compatibility()) == ("READWRITE", "FULL")
        assert each.schema(5) == order(1)


def test_old_messages_stay_readable(source, target):
    value = {"id": "a", "extra2": 2}
    message = Serializer(source, order(2), subject="orders")(value)
    source.copy_to(target)
    assert Deserializer(target)(message) == value


def test_the_targets_other_subjects_keep_their_level(source, target):
    target.register("theirs", record("Theirs"))
    source.copy_to(target)
    assert [target.compatibility(each) for each in ("theirs", "again")] == [
        "FULL_TRANSITIVE",
        "FULL",
    ]


def test_the_targets_other_contexts_keep_the_level_that_they_inherit(source, target, faulty):
    theirs = Registry(faulty.url, context=".theirs")
    theirs.register("a", record("Theirs"))
    source.copy_to(target)
    assert [theirs.compatibility("a"), target.compatibility("again")] == ["FULL_TRANSITIVE", "FULL"]


def test_a_schema_that_was_deleted_with_its_imports_and_registered_again(target):
    source = Registry("memory://")
    schema_id = source.register("invoices", diamond())
    for subject in ("invoices", "Price", "Tax", "Money"):
        source.delete(subject)
    source.register("invoices", diamond())
    assert [source.copy_to(target).added for _ in range(2)] == [8, 0]
    assert target.schema(schema_id) == diamond()
    assert [each.number for each in target.history("invoices")] == [2]


def test_a_real_registry_that_cannot_import_is_refused(source, foreign_registry):
    target = Registry(foreign_registry.url)
    before = target.subjects()
    with pytest.raises(Refused, match="nothing was copied, since the target"):
        source.copy_to(target)
    assert target.subjects() == before


@pytest.mark.parametrize(
    "answer", [reply(405, "Method Not Allowed"), reply(200, {"mode": "IMPORT"})]
)
def test_a_target_whose_mode_stays_put_is_refused_before_any_write(source, target, faulty, answer):
    faulty.always = lambda handler: (answer if handler.command == "PUT" else forward)(handler)
    with pytest.raises(Refused, match="cannot import ids"):
        source.copy_to(target)
    assert set(writes(faulty)) == {("PUT", "/mode?force=true")}


CONFLICTS = {
    "id 5 belongs to another schema": entry("theirs", 1, 5, order(9)),
    "id 3 belongs to another schema": entry("orders", 4, 3, order(9)),
    "version 4 of 'orders' has the id 77, not 3": entry("orders", 4, 77, order(2)),
}


@pytest.mark.parametrize("conflict", CONFLICTS)
def test_a_conflict_is_refused_before_any_write(source, target, faulty, conflict):
    put(faulty.store, CONFLICTS[conflict])
    before = contents(faulty.store)
    with pytest.raises(Refused, match=conflict) as caught:
        source.copy_to(target)
    assert caught.value.code == Code.ID_MISMATCH
    assert contents(faulty.store) == before
    assert not [path for _, path in writes(faulty) if "deleted=true" not in path]  # Look-ups.


def test_a_reference_into_another_context_is_refused(source, target, faulty):
    source._store.within(".shared").register("Order", SchemaDocument("AVRO", order(1).text))
    box = record("Box", item="Order", imports=[order(1)])
    references = (Reference("Order", ":.shared:Order", 1),)
    source._store.register("boxes", SchemaDocument("AVRO", box.text, references))
    with pytest.raises(RegistryError, match="another context"):
        source.copy_to(target)
    assert faulty.requests == []


def test_metadata_and_rules_are_kept(target, faulty):
    source, plain = Registry("memory://"), entry("a", 1, 1, order(1))
    extras = {"metadata": '{"properties":{"a":"b"}}', "rule_set": '{"domainRules":[{"name":"r"}]}'}
    put(source._store, replace(plain, document=replace(plain.document, **extras)))
    source.copy_to(target)
    assert contents(faulty.store) == contents(source._store)


def altering(change):
    def fault(handler):
        if handler.command == "POST":
            handler.body = json.dumps(change(json.loads(handler.body))).encode()
        forward(handler)

    return fault


def test_a_target_may_reprint_what_it_is_given(source, target, faulty):
    plain, spelt_out = '"type":"string"', '"type":{"type":"string"}'
    faulty.always = altering(lambda b: b | {"schema": b["schema"].replace(plain, spelt_out)})
    assert source.copy_to(target).added == VERSIONS
    assert spelt_out in target.schema(5).text
    assert source.copy_to(target).added == 0


def test_a_target_that_gives_another_id_stops_the_copy(source, target, faulty):
    faulty.always = altering(lambda body: body | {"id": 99})
    with pytest.raises(Refused, match="gave the id 99"):
        source.copy_to(target)
    assert (len(target.subjects()), target.mode()) == (1, "READWRITE")


def test_verification_finds_a_schema_that_was_stored_wrongly(source, target, faulty):
    faulty.always = altering(
        lambda body: body | {"schema": order(9).text} if body.get("id") == 3 else body
    )
    with pytest.raises(Refused, match="failed its verification: id 3 belongs to another schema"):
        source.copy_to(target)


@pytest.mark.parametrize("failing", [("POST", 4), ("DELETE", 2), ("PUT", 3)])
def test_an_interrupted_copy_restores_the_mode_and_can_be_run_again(
    source, target, faulty, failing
):
    method, first = failing

    def fail_part_way(handler):
        count = sum(each.method == method for each in faulty.requests)
        fails = handler.command == method and count >= first and "/mode" not in handler.path
        (reply(503) if fails else forward)(handler)

    faulty.always = fail_part_way
    with pytest.raises(RegistryUnavailable):
        source.copy_to(target)
    assert target.mode() == "READWRITE"
    faulty.always = forward
    assert source.copy_to(target).added == (VERSIONS - 3 if method == "POST" else 0)
    assert contents(faulty.store) == contents(source._store)


def test_a_mode_that_could_not_be_restored_is_reported_then_and_on_the_next_run(
    source, target, faulty
):
    def die_at_the_first_version(handler):
        if handler.command == "POST":
            faulty.always = reply(503)
        forward(handler)

    faulty.always = die_at_the_first_version
    with pytest.raises(RegistryError, match=r"IMPORT mode.*set_mode\('READWRITE'\)"):
        source.copy_to(target)
    faulty.always = forward
    assert "was in the IMPORT mode, and still is" in str(source.copy_to(target))
