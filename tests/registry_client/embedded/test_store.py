"""What is particular to the embedded store: ids, messages and the file."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from uuid import UUID

import pytest

from tests.registry_client.schemas import diamond, order, record
from wiretag.registry_client import Registry
from wiretag.registry_client.embedded import EmbeddedStore, tables
from wiretag.registry_client.references import ReferenceResolver
from wiretag.registry_client.store import (
    Code,
    Reference,
    Refused,
    SchemaDocument,
    Verdict,
    VersionEntry,
)
from wiretag.serdes.errors import (
    IncompatibleSchema,
    RegistryError,
    RegistryUnavailable,
    SchemaError,
    UnknownSchema,
)
from wiretag.serdes.formats.avro import Avro
from wiretag.serdes.limits import limits
from wiretag.serdes.mismatches import Mismatch, Rule

ORDER_ID, INVOICE_ID = 136034485, 839248180


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def test_ids_never_change():
    registry = Registry("memory://")
    assert registry.register("orders", order(1)) == ORDER_ID
    assert registry.register("invoices", diamond()) == INVOICE_ID
    assert tables.derive_id(order(1).digest, 1) == 141338198


def test_stores_filled_in_another_order_agree():
    one, other = Registry("memory://"), Registry("memory://")
    ids = [one.register("a", order(n)) for n in range(10)]
    assert [other.register("b", order(n)) for n in reversed(range(10))] == ids[::-1]
    assert all(2**24 <= each < 2**30 for each in ids)


def test_clashing_schemas_get_ids_of_their_own_for_good(monkeypatch):
    monkeypatch.setattr(tables, "derive_id", lambda digest, clashes: 2**24 + clashes)
    registry = Registry("memory://")
    ids = [registry.register(f"s{n}", order(n)) for n in range(3)]
    assert ids == [2**24, 2**24 + 1, 2**24 + 2]
    assert [registry.schema(each) for each in ids] == [order(n) for n in range(3)]
    registry.delete("s0")
    registry.delete("s0", permanent=True)
    assert registry.register("again", order(1)) == ids[1]
    assert registry.register("new", order(3)) not in ids
    assert registry.register("s0", order(0)) == ids[0]


def test_a_refusal_names_the_versions_and_the_way_out():
    registry = Registry("memory://")
    for n in (1, 2, 3):
        registry.register("orders", order(n))
    registry.delete("orders", 1)
    with pytest.raises(IncompatibleSchema) as caught:
        registry.register("orders", record("Order", id="int"))
    assert "versions 2, 3 of 'orders' at level FULL_TRANSITIVE" in str(caught.value)
    assert "a new subject, or lower" in str(caught.value)
    assert {finding.hurts for finding in caught.value.findings} == {"new readers", "old readers"}


def test_findings_that_break_nothing_are_logged(monkeypatch, caplog):
    mild = Mismatch(Rule("mild", "Take care.", breaking=False), "id", "it changed")
    monkeypatch.setattr(Avro, "mismatches", lambda *schemas: [mild])
    registry = Registry("memory://", compatibility="BACKWARD")
    for n in (1, 2, 2):
        registry.register("orders", order(n))
    [warning] = caplog.messages
    assert "against version 1: mild at id" in warning


def test_the_constructors_level_starts_a_new_store(url):
    Registry(url, compatibility="BACKWARD").register("a", order(1))
    assert Registry(url).compatibility() == "BACKWARD"


def test_the_constructors_level_does_not_loosen_an_existing_store(url, caplog):
    Registry(url).register("a", order(1))
    with pytest.raises(IncompatibleSchema):
        Registry(url, compatibility="NONE").register("a", record("Order", id="int"))
    assert "keeps its default level FULL_TRANSITIVE" in caplog.text


def test_registering_notices_what_another_user_deleted(url):
    registry = Registry(url)
    registry.register("a", order(1))
    Registry(url).delete("a")
    registry.register("a", order(1))
    assert registry.version("a").number == 2


@pytest.mark.parametrize(
    "bad", ["schemas.db", "sqlite://schemas.db", "sqlite:///", "ftp://me:secret@localhost"]
)
def test_a_bad_url(bad):
    with pytest.raises(RegistryError, match=r"sqlite:///relative\.db") as caught:
        Registry(bad)
    assert "secret" not in str(caught.value)


def test_a_relative_path_stays_where_it_began(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    registry = Registry("sqlite:///schemas.db")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    registry.register("a", order(1))
    assert list(tmp_path.rglob("*.db")) == [tmp_path / "schemas.db"]


@pytest.mark.parametrize("empty_file", [False, True])
def test_reading_a_missing_store_is_an_outage_and_creates_nothing(url, path, empty_file):
    if empty_file:
        path.touch()
    registry = Registry(url, compatibility="NONE")
    for call in (
        registry.subjects,
        registry.compatibility,
        lambda: registry.schema(2**24),
        lambda: registry.history("a"),
        lambda: registry.lookup("a", order(1)),
        lambda: registry.delete("a"),
    ):
        with pytest.raises(RegistryUnavailable):
            call()
    assert [each.stat().st_size for each in path.parent.iterdir()] == [0] * empty_file
    assert registry.schema(Registry(url).register("a", order(1))) == order(1)


SPOILERS = {
    "newer": (lambda path: run_sql(path, "PRAGMA user_version = 3"), "Upgrade wiretag"),
    "foreign": (lambda path: run_sql(path, "PRAGMA application_id = 0"), "another program's"),
    "text": (lambda path: path.write_text("notes\n" * 100), "not a wiretag registry"),
    "cut": (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
    "altered": (
        lambda path: path.write_bytes(path.read_bytes().replace(b"extra1", b"extra7")),
        "checksum",
    ),
}


@pytest.mark.parametrize("kind", SPOILERS)
def test_a_file_that_cannot_be_trusted_is_refused_and_left_alone(url, path, kind):
    spoil, message = SPOILERS[kind]
    schema_id = Registry(url).register("a", order(1))
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(RegistryError, match=message):
        Registry(url).schema(schema_id)
    with pytest.raises(RegistryError, match=message):
        Registry(url).register("a", order(2))
    assert path.read_bytes() == before


def test_a_locked_file_times_out_but_warm_ids_still_answer(url, path):
    registry = Registry(url, timeout=0.1)
    schema_id = registry.register("a", order(1))
    registry.schema(schema_id)
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert registry.schema(schema_id) == order(1)
        with pytest.raises(RegistryUnavailable, match="locked"):
            registry.subjects()
    assert registry.subjects() == ["a"]


def test_the_cache_is_bounded(url, path, monkeypatch):
    monkeypatch.setattr(limits, "cache_entries", 2)
    registry = Registry(url)
    ids = [registry.register("a", order(n)) for n in range(3)]
    schemas = [registry.schema(each) for each in ids]
    path.unlink()
    assert [registry.schema(each) for each in ids[1:]] == schemas[1:]
    with pytest.raises(RegistryUnavailable):
        registry.schema(ids[0])


def test_an_oversized_schema_is_refused(monkeypatch):
    schema = order(1)
    monkeypatch.setattr(limits, "schema_bytes", 50)
    with pytest.raises(SchemaError, match="schema_bytes"):
        Registry("memory://").register("a", schema)


def test_a_shared_reference_is_resolved_once():
    registry = Registry("memory://")
    imports = registry.schema(registry.register("invoices", diamond())).imports
    assert imports["Price"].imports["Money"] is imports["Tax"].imports["Money"]


@pytest.mark.parametrize(("step", "message"), [(0, "cycle"), (1, "more than 100 deep")])
def test_references_without_end_are_refused(step, message):
    def fetch(subject, number):
        return SchemaDocument("AVRO", '"int"', (Reference("next", subject, number + step),))

    with pytest.raises(SchemaError, match=message):
        ReferenceResolver(fetch).schema(fetch("a", 1))


def document(schema, *references):
    return SchemaDocument(schema.schema_type, schema.text, references)


def test_a_guid_never_comes_to_mean_another_schema():
    """Confluent's hash covers a reference's name and number, but not what it leads to."""
    store = EmbeddedStore(None, None, 1)
    box = document(record("Box", item="Order", imports=[order(1)]), Reference("Order", "Order", 1))

    def guid(store, n):
        store.register("Order", document(order(n)))
        return store.enter("boxes", box).guid

    first, elsewhere = guid(store, 1), guid(store.within(".c"), 2)
    assert store.document(first) == box
    assert store.document(elsewhere).references == (Reference("Order", ":.c:Order", 1),)
    for subject in ("boxes", "Order"):
        store.delete_subject(subject, permanent=False)
        store.delete_subject(subject, permanent=True)
    assert len({first, elsewhere, guid(store, 3)}) == 3
    with pytest.raises(Refused, match="no schema"):
        store.document(first)


def test_an_imported_id_is_neither_given_out_again_nor_taken_over():
    store = EmbeddedStore(None, None, 1)
    squatter = VersionEntry("a", 5, ORDER_ID, document(order(2)))
    store.set_mode(None, "IMPORT")
    store.restore(squatter)
    assert store.entry("a", "latest") == squatter
    store.delete_subject("a", permanent=False)
    assert (store.subjects(), store.subjects(deleted=True)) == ([], ["a"])
    assert store.versions("a", deleted=True) == [5]
    store.delete_subject("a", permanent=True)
    with pytest.raises(Refused) as caught:
        store.restore(replace(squatter, document=document(order(3))))
    assert caught.value.code == Code.NOT_PERMITTED
    store.set_mode(None, "READWRITE")
    assert store.register("a", document(order(1))) == tables.derive_id(order(1).digest, 1)


def test_a_verdict_is_what_registering_would_say():
    store = EmbeddedStore(None, "NONE", 1)
    breaking = document(record("Order", id="int"))
    for each in (document(order(1)), breaking):
        store.register("a", each)
    store.set_level("a", "FULL")
    assert store.verdict("a", document(order(1))) == Verdict(True)  # It is a live version.
    with pytest.raises(IncompatibleSchema) as caught:
        store.register("a", document(order(2)))
    assert store.verdict("a", document(order(2))) == Verdict(False, (str(caught.value),))


def test_format_version_1_keeps_contexts_guids_and_metadata(path):
    run_sql(path, Path(__file__).with_name("format_1.sql").read_text())
    store = EmbeddedStore(path, None, 1, ".moved")
    entry = store.entry("prices", 4)
    assert (store.contexts(), store.mode(None), entry.id) == ([".", ".moved"], "IMPORT", 7)
    assert entry.document.references == (Reference("Money", ":.:Money", 1),)
    assert "billing" in entry.document.metadata
    assert "positive" in entry.document.rule_set
    assert store.lookup("prices", entry.document) == entry
    assert store.document(UUID("49d06edf645600d50a25842d55e38629")) == document(order(1))


def test_format_version_1_always_opens(url, path):
    run_sql(path, Path(__file__).with_name("format_1.sql").read_text())
    registry = Registry(url)
    assert registry.subjects() == ["Money", "Price", "Tax", "invoices", "orders"]
    assert [registry.compatibility(each) for each in (None, "orders")] == ["FULL", "BACKWARD"]
    assert registry.schema(INVOICE_ID) == diamond()
    assert registry.schema(ORDER_ID) == order(1)  # Soft-deleted.
    with pytest.raises(UnknownSchema):
        registry.schema(tables.derive_id(order(2).digest, 0))  # Deleted for good.
    assert registry.register("invoices", diamond()) == INVOICE_ID
    registry.register("orders", order(4))
    history = [(each.number, each.schema) for each in registry.history("orders")]
    assert history == [(3, order(3)), (4, order(4))]
