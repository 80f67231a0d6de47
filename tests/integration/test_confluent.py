"""Confluent's own clients, pointed at `wiretag serve`, share topics with ours."""

import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.error import SchemaRegistryError

from tests.integration.confluent_cases import CASES
from tests.integration.confluent_peers import Node, Peer, Python, Wiretag
from tests.registry_client.schemas import order, record
from tests.services.served import ServedRegistry, ServerProcess

PAIRS = [(Python, name) for name in CASES] + [
    (Node, n) for n, case in CASES.items() if case.in_node
]


@pytest.fixture
def places(kafka, tmp_path):
    with ServerProcess(tmp_path / "schemas.db") as server:
        yield server.url, kafka.bootstrap


@pytest.mark.parametrize("first", ["ours", "theirs"])
@pytest.mark.parametrize(("peer", "name"), PAIRS)
def test_both_write_the_same_bytes_and_read_them(kafka, places, peer, name, first):
    case, topic = CASES[name], kafka.create_topic()
    ours, theirs, count = Wiretag(*places), peer(*places), len(case.values)
    for writer in (ours, theirs) if first == "ours" else (theirs, ours):
        writer.write(topic, case)

    messages = Peer(*places).messages(topic, 2 * count)
    sent = [each.value() for each in messages]
    assert sent[:count] == sent[count:]
    headers = [list(dict(each.headers() or ())) for each in messages]
    assert sorted(headers) == [[]] * count + [["wiretag-schema"]] * count
    assert ours.read(topic, case, 2 * count) == case.values * 2
    assert theirs.read(topic, case, 2 * count) == case.values * 2


@pytest.mark.parametrize("name", CASES)
def test_we_read_a_guid_in_a_header_from_a_writer_that_only_looks_up(kafka, places, name):
    case, topic = CASES[name], kafka.create_topic()
    ours, theirs, count = Wiretag(*places), Python(*places), len(case.values)
    ours.write(topic, case)
    settings = {"schema.id.serializer": header_schema_id_serializer, "auto.register.schemas": False}
    theirs.write(topic, case, settings)

    [(header, prefix)] = Peer(*places).messages(topic, 2 * count)[-1].headers()
    assert (header, prefix[0]) == ("__value_schema_id", 1)
    assert ours.read(topic, case, 2 * count) == case.values * 2
    assert theirs.read(topic, case, 2 * count) == case.values * 2


@pytest.mark.parametrize(("base", "prefix"), [("", ""), ("/contexts/.staging", ":.staging:")])
def test_confluents_client_manages_the_registry(base, prefix):
    first, breaking = Schema(order(1).text), Schema(record("Order", id="int").text)
    box = record("Box", item="Order", imports=[order(1)])
    with ServedRegistry(credentials=["me:s3cret"]) as server:
        settings = {"url": server.url + base, "basic.auth.user.info": "me:s3cret"}
        with SchemaRegistryClient(settings) as client:
            entry = client.register_schema_full_response("a/b", first, normalize_schemas=True)
            references = [SchemaReference("Order", "a/b", 1)]
            box_id = client.register_schema("boxes", Schema(box.text, references=references))
            client.clear_caches()
            assert client.get_schema_by_guid(entry.guid) == first
            assert client.get_schema(box_id).references == references
            assert client.get_latest_version("a/b").schema_id == entry.schema_id
            assert client.get_subjects() == [f"{prefix}a/b", f"{prefix}boxes"]
            assert client.get_subjects_by_schema_id(box_id) == [f"{prefix}boxes"]
            assert client.get_referenced_by("a/b") == [box_id]
            assert not client.test_compatibility("a/b", breaking)
            with pytest.raises(SchemaRegistryError) as caught:
                client.register_schema("a/b", breaking)
            assert (caught.value.http_status_code, caught.value.error_code) == (409, 40901)
            client.set_compatibility("a/b", "NONE")
            assert client.get_compatibility("a/b") == "NONE"
            assert client.test_compatibility_all_versions("a/b", breaking)
            assert client.update_mode("c", "IMPORT") == client.get_mode("c") == "IMPORT"
            assert client.delete_version("boxes", 1) == 1
            assert client.get_versions("boxes", deleted=True) == [1]
            assert client.delete_subject("boxes", permanent=True) == [1]
