"""Confluent's REST API, request by request."""

import hashlib
import json
import sys
from urllib.parse import quote
from uuid import UUID

import pytest

from tests.registry_client.schemas import order, record
from tests.registry_client.server.api import Api, body, refer
from wiretag.registry_client.server import routes
from wiretag.serdes.formats.catalog import SCHEMA_TYPES

BREAKING = record("Order", id="int")
BOX = record("Box", item="Order", imports=[order(1)])
BAD_DEFAULT = json.dumps(
    {"type": "record", "name": "A", "fields": [{"name": "n", "type": "int", "default": "none"}]}
)


@pytest.fixture
def api(served_registry):
    return Api(served_registry.url)


def md5(*parts):
    return str(UUID(bytes=hashlib.md5(b"".join(parts)).digest()))


def places(entries):
    return [(entry["subject"], entry["version"]) for entry in entries]


def test_a_registration_comes_back_in_every_way(api):
    text = json.dumps(json.loads(order(1).text), indent=2)
    stored = {"guid": md5(text.encode()), "schemaType": "AVRO", "schema": text}
    entry = api.register("a", text)
    assert entry == {"subject": "a", "version": 1, "id": 136034485, **stored}
    for version in ("1", "latest", "LATEST", "-1", "1/", "1?format=resolved"):
        assert api.get(f"/subjects/a/versions/{version}") == entry
    assert api("POST", "/subjects/a?normalize=True", body(order(1))) == entry
    assert api.register("a", order(1), id=-1, version=0, references=None, unheard_of=1) == entry
    assert api.get("/schemas/ids/136034485?subject=other") == entry
    assert api.get(f"/schemas/guids/{stored['guid']}") == entry
    for path in ("/subjects/a/versions/1/schema", "/schemas/ids/136034485/schema"):
        assert api.send("GET", path)[1] == text.encode()
    assert api.get("/schemas") == [entry]
    assert api.get("/schemas/types") == list(SCHEMA_TYPES)
    assert api.get("/") == {}


@pytest.mark.parametrize("subject", ["a/b.proto", "a/versions", "%2F 50%+?#", "заказы", "/", ":a:"])
def test_a_subject_is_only_text(api, subject):
    quoted = quote(subject, safe="")
    assert api.register(quoted, order(1))["subject"] == subject
    assert api.get("/subjects") == api.get(f"/subjects?subjectPrefix={quoted}") == [subject]
    api("PUT", f"/config/{quoted}", {"compatibility": "NONE"})
    assert api.get(f"/config/{quoted}") == {"compatibilityLevel": "NONE"}
    assert api("DELETE", f"/subjects/{quoted}") == [1]


def test_listings_are_filtered_and_paged(api, monkeypatch):
    for subject, count in {"a1": 3, "a2": 1, "b": 1}.items():
        for n in range(count):
            api.register(subject, order(n))
    api("DELETE", "/subjects/a1/versions/3")
    api("DELETE", "/subjects/a2")
    shared = f"/schemas/ids/{api.get('/subjects/b/versions/1')['id']}"
    for path, expected in {
        "/subjects": ["a1", "b"],
        "/subjects?deleted=true": ["a1", "a2", "b"],
        "/subjects?deletedOnly=true": ["a2"],
        "/subjects?deleted=true&subjectPrefix=a": ["a1", "a2"],
        "/subjects?deleted=true&offset=1&limit=1": ["a2"],
        "/subjects?offset=9": [],
        "/subjects?limit=0": ["a1", "b"],
        "/subjects/a1/versions": [1, 2],
        "/subjects/a1/versions?deleted=true&offset=1&limit=-1": [2, 3],
        "/subjects/a1/versions?deletedOnly=true": [3],
        f"{shared}/subjects": ["a1", "b"],
        f"{shared}/versions?deleted=true&offset=1&limit=1": [{"subject": "a2", "version": 1}],
    }.items():
        assert api.get(path) == expected, path
    monkeypatch.setattr(routes, "_MOST_SCHEMAS", 3)
    for query, expected in {
        "": [("a1", 1), ("a1", 2), ("b", 1)],
        "latestOnly=true": [("a1", 2), ("b", 1)],
        "latestOnly=true&deleted=true&subjectPrefix=a": [("a1", 3), ("a2", 1)],
        "deleted=true&limit=99": [("a1", 1), ("a1", 2), ("a1", 3)],
        "deleted=true&offset=3": [("a2", 1), ("b", 1)],
    }.items():
        assert places(api.get(f"/schemas?{query}")) == expected, query


def test_what_is_refused_and_with_which_code(api):
    api.register("a", order(1))
    new = "/subjects/b/versions"
    for code, *request in [
        (404, "GET", "/associations/resources/-/orders?resourceType=topic"),
        (405, "PUT", "/subjects", {}),
        (40401, "GET", new),
        (40401, "POST", "/subjects/b", body(order(1))),
        (40402, "GET", "/subjects/a/versions/2"),
        (40403, "POST", "/subjects/a", body(order(2))),
        *((40403, "GET", f"/schemas/ids/{each}") for each in (7, -7, "x", "9" * 5000)),
        *((40403, "GET", f"/schemas/guids/{each}") for each in (UUID(int=1), "x")),
        (40405, "DELETE", "/subjects/a?permanent=true"),
        (40407, "DELETE", "/subjects/a/versions/1?permanent=true"),
        (40408, "GET", "/config/a"),
        (40408, "DELETE", "/config/a"),
        (40409, "GET", "/mode/a"),
        (40901, "POST", "/subjects/a/versions", body(BREAKING)),
        (42201, "POST", new, {}),
        (42201, "POST", new, body("{")),
        (42201, "POST", new, body(BAD_DEFAULT)),
        (42201, "POST", new, body(order(1), schemaType="XML")),
        (42201, "POST", new, body(order(1), version=2)),
        (42201, "POST", new, body(BOX, references=refer("Order", "nowhere"))),
        (42201, "POST", new, body(BOX, references=refer("Order", "a", 2**70))),
        (42201, "POST", new, body(BOX, references=refer("Order", "a") * 2)),
        (42201, "POST", new, body(BOX, references=[refer(f"n{n}", "a")[0] for n in range(1001)])),
        *((42202, "GET", f"/subjects/a/versions/{each}") for each in (0, "1_0", 2**31, "9" * 5000)),
        (42203, "PUT", "/config", {"compatibility": "SIDEWAYS"}),
        (42203, "PUT", "/config", {}),
        (42204, "PUT", "/mode", {"mode": "FORWARD"}),
        (42205, "POST", new, body(order(1), id=5)),
        (42208, "POST", "/subjects/a%00/versions", body(order(1))),
        (42208, "POST", "/subjects/:.c:/versions", body(order(1))),
        (42208, "GET", "/contexts/a%20b/subjects"),
        (42209, "POST", new, body(order(1).text + " " * 2**20)),
        (400, "POST", new, b""),
        (400, "POST", new, b'{"schema": "\xff"}'),
        (400, "POST", new, b'{"schema": "\\ud800"}'),
        (400, "POST", new, b'{"other": ' + b"[" * 100_000),
        (400, "GET", "/subjects/%ff/versions"),
        (422, "POST", new, b"[]"),
        (422, "POST", new, {"schema": {"type": "int"}}),
        (422, "POST", new, body(order(1), metadata={"tags": [[[]]]})),
        (422, "PUT", "/config", {"compatibility": "NONE", "defaultRuleSet": {}}),
        (422, "GET", "/subjects?offset=-1"),
        (422, "DELETE", "/subjects/a?permanent=maybe"),
    ]:
        assert api.refusal(*request) == code, request[:2]
    assert places(api.get("/schemas?deleted=true")) == [("a", 1)]
    assert api.get("/config") == {"compatibilityLevel": "FULL_TRANSITIVE"}


def test_deleting_softly_and_then_for_good(api):
    entry = api.register("a", order(1))
    api("PUT", "/mode/a", {"mode": "READWRITE"})
    assert api("DELETE", "/subjects/a/versions/latest") == 1
    assert api.refusal("DELETE", "/subjects/a/versions/1") == 40406
    assert api.refusal("DELETE", "/subjects/a") == 40404
    assert api.refusal("GET", "/subjects/a/versions/1") == 40401
    assert api.get("/subjects/a/versions/1?deleted=true") == entry
    assert api("POST", "/subjects/a?deleted=true", body(order(1))) == entry
    assert api.get(f"/schemas/guids/{entry['guid']}")["schema"] == entry["schema"]
    assert api("DELETE", "/subjects/a?permanent=true") == [1]
    assert api.refusal("GET", f"/schemas/guids/{entry['guid']}") == 40403
    assert api.refusal("GET", "/mode/a") == 40409


def test_a_reference_to_the_latest_version_is_pinned(api):
    for n in (0, 1):
        api.register("Order", order(n))
    box = api.register("boxes", BOX, references=refer("Order", "Order", -1))
    api.register("Order", order(2))
    assert api.get(f"/schemas/ids/{box['id']}")["references"] == refer("Order", "Order", 2)
    assert box["guid"] == md5(BOX.text.encode(), b"OrderOrder\0\0\0\2")
    assert api.get("/subjects/Order/versions/2/referencedby") == [box["id"]]
    assert api.get("/subjects/Order/versions/latest/referencedby") == []
    assert api.refusal("DELETE", "/subjects/Order/versions/2") == 42206


def test_verdicts(api):
    def verdict(path, schema):
        return api("POST", f"/compatibility/subjects/{path}", body(schema))

    yes, no = {"is_compatible": True}, {"is_compatible": False}
    assert verdict("a/versions/latest", order(1)) == verdict("a/versions", order(1)) == yes
    assert api.refusal("POST", "/compatibility/subjects/a/versions/1", body(order(1))) == 40402
    api.register("a", record("A"))
    api.register("a", record("A", n=("int", 0)))
    required = record("A", n="int")
    assert verdict("a/versions/latest", required) == verdict("a/versions/2", required) == yes
    assert verdict("a/versions", required) == verdict("a/versions/1", required) == no
    [message] = verdict("a/versions?verbose=true", required)["messages"]
    assert "version 1 of 'a'" in message
    assert api.refusal("POST", "/compatibility/subjects/a/versions", body(BAD_DEFAULT)) == 42201
    assert verdict("a/versions?verbose=true", "{")["is_compatible"] is False
    assert api.get("/subjects/a/versions") == [1, 2]


def test_config_is_inherited_set_and_cleared(api):
    def level(path):
        return api.get(f"{path}?defaultToGlobal=true")["compatibilityLevel"]

    assert api("PUT", "/config", {"compatibility": "forward"}) == {"compatibility": "FORWARD"}
    api("PUT", "/config/:.c:", {"compatibility": "FULL"})
    api("PUT", "/config/a", {"compatibility": "NONE"})
    assert api("PUT", "/config/a", {"normalize": True}) == {"normalize": True}
    assert api.get("/config/a") == {"compatibilityLevel": "NONE", "normalize": True}
    paths = ["/config/b", "/config/:.d:a", "/config/:.c:a", "/contexts/.c/config"]
    assert [level(path) for path in paths] == ["FORWARD", "FORWARD", "FULL", "FULL"]
    assert api("DELETE", "/config/a")["compatibilityLevel"] == "NONE"
    assert api("DELETE", "/config") == {"compatibilityLevel": "FORWARD"}
    assert api.get("/config/a?defaultToGlobal=true") == {"compatibilityLevel": "FULL_TRANSITIVE"}


def test_read_only_changes_nothing_but_lets_producers_start(api):
    entry = api.register("a", order(1))
    assert api("PUT", "/mode", {"mode": "readonly"}) == api.get("/mode") == {"mode": "READONLY"}
    assert api.register("a", order(1)) == entry
    assert api.refusal("POST", "/subjects/a/versions", body(order(2))) == 42205
    assert api.refusal("DELETE", "/subjects/a") == 42205
    assert api.refusal("PUT", "/config/a", {"compatibility": "NONE"}) == 42205
    api("PUT", "/mode/a", {"mode": "READWRITE"})
    assert api.register("a", order(2))["version"] == 2
    assert api("DELETE", "/mode/a") == {"mode": "READWRITE"}
    assert api.get("/mode/a?defaultToGlobal=true") == {"mode": "READONLY"}


def test_an_import_keeps_ids_and_numbers_and_is_not_judged(api):
    path = "/subjects/a/versions"
    api.register("other", order(0))
    assert api.refusal("PUT", "/mode", {"mode": "IMPORT"}) == 42205
    api("PUT", "/mode/a", {"mode": "IMPORT"})
    api("PUT", "/mode?force=true", {"mode": "IMPORT"})
    for _ in range(2):
        api.register("a", order(1), id=7, version=3)
        api.register("a", BAD_DEFAULT, id=8)
        api.register("a", BREAKING, id=2, version=1)
    listed = [(each["version"], each["id"]) for each in api.get("/schemas?subjectPrefix=a")]
    assert listed == [(1, 2), (3, 7), (4, 8)]
    assert api.refusal("POST", path, body(order(2))) == 42205
    assert api.refusal("POST", path, body(order(2), id=7, version=9)) == 42205
    assert api.refusal("POST", path, body(order(2), id=9, version=3)) == 42205
    assert api.refusal("POST", path, body(order(2), id=2**31)) == 42207
    assert api.refusal("POST", path, body(order(2), id=9, version=2**31)) == 42202
    api("PUT", "/mode", {"mode": "READWRITE"})
    assert api.register("b", order(1))["id"] == 7


def test_both_spellings_of_a_context_name_the_same_place(api):
    api.register("a", BREAKING)
    entry = api("POST", "/contexts/.c/subjects/a/versions", body(order(1)))
    assert entry["subject"] == ":.c:a"
    assert api.register(":.c:a", order(1)) == api.get("/contexts/c/subjects/a/versions/1") == entry
    assert api.get("/contexts") == [".", ".c"]
    assert api.get("/subjects") == ["a", ":.c:a"]
    assert api.get("/contexts/.c/subjects") == api.get("/subjects?subjectPrefix=:.c:") == [":.c:a"]
    assert api.get("/contexts/:.:/subjects") == api.get("/subjects?subjectPrefix=") == ["a"]
    assert places(api.get("/schemas?subjectPrefix=:*:")) == [("a", 1), (":.c:a", 1)]
    by_id = f"/schemas/ids/{entry['id']}"
    assert api.refusal("GET", by_id) == 40403
    for path in (
        f"/contexts/.c{by_id}",
        f"{by_id}?subject=:.c:",
        f"/schemas/guids/{entry['guid']}",
    ):
        assert api.get(path)["schema"] == order(1).text


def test_references_lead_to_the_right_context_from_any_base_url(api):
    api.register("Order", order(1))
    api.register(":.c:Order", order(2))
    near = api.register(":.c:near", BOX, references=refer("Order", "Order"))
    far = api.register(":.c:far", BOX, references=refer("Order", ":.:Order"))
    assert near["id"] != far["id"]
    for path, subject in {
        "/contexts/.c/subjects/near/versions/1": "Order",
        "/subjects/:.c:near/versions/1": ":.c:Order",
        f"/schemas/guids/{near['guid']}": ":.c:Order",
        "/contexts/.c/subjects/far/versions/1": ":.:Order",
    }.items():
        assert api.get(path)["references"] == refer("Order", subject)
    assert api.refusal("DELETE", "/subjects/Order") == 42206
    assert "':.c:far'" in api.message


def test_metadata_and_rule_sets_are_kept_and_are_part_of_what_a_schema_says(api):
    rule = {"type": "CEL", "name": "r", "disabled": True, "params": {"k": "v"}, "mode": "WRITE"}
    extras = {
        "metadata": {"properties": {"z": "1", "y": "2"}, "tags": {"id": ["PII", "KEY"]}},
        "ruleSet": {"domainRules": [rule]},
    }
    entry = api.register("a", order(1), **extras)
    assert api.get(f"/schemas/ids/{entry['id']}").items() >= extras.items()
    assert entry["guid"] == md5(order(1).text.encode(), b"\1idKEYPIIy2z1", b"\1rWRITECELkv\1")
    assert api.register("a", order(1)) == entry
    other = api.register("a", order(1), metadata={"properties": {"z": "3"}})
    assert len({entry["id"], other["id"], api.register("b", order(1))["id"]}) == 3
    assert api("POST", "/subjects/a", body(order(1), **extras)) == entry


def test_a_format_whose_libraries_the_server_lacks_is_no_outage(api, monkeypatch):
    monkeypatch.setitem(sys.modules, "wiretag.serdes.formats.protobuf", None)
    schema = body('syntax = "proto3"; message A {}', schemaType="PROTOBUF")
    assert api.refusal("POST", "/subjects/a/versions", schema) == 42201
    assert "wiretag[protobuf]" in api.message
