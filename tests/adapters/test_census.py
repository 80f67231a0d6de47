"""Which instances count, and what a new producer would do to them. No broker is needed."""

import json
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import msgspec
import pytest

from tests.serdes.support import record
from tests.serdes.versions import FORMATS, version
from wiretag import Avro, Deserializer, JsonSchema, Protobuf, Registry
from wiretag.adapters.rabbitmq.tools.management import matches_topic
from wiretag.adapters.readers.announcement import Announcement, Source
from wiretag.adapters.readers.census import Census, Sighting, counted, decoded
from wiretag.live.judging import against_readers

MINUTE, DAY = 60, 86400
NOW = 1_800_000_000
OLD = record("Order", id="long", coupon=("string", ""))
NEW = record("Order", id="long")


def said(schema, name="a", started=-DAY, seen=0, closed=False, more=(), **options):
    profile = Deserializer(Registry("memory://"), schema, **options)._profile()
    message = Announcement(
        service="billing",
        instance=name,
        started=NOW + started,
        time=NOW + seen,
        closed=closed,
        group="billing",
        member=None,
        skips_unknown_types=False,
        sources=(Source("orders", profile.to_json(), None),),
    )
    return Announcement.decode(replace(message, **dict(more)).encode())


def census(*announcements):
    readers, unknown = counted([Sighting(e, e.time) for e in announcements], lambda _: True, NOW)
    return Census(tuple(readers), tuple(unknown))


def counting(*announcements):
    return {e.name: e.state for reader in census(*announcements).readers for e in reader.instances}


def judged(new, *announcements, **options):
    options = {"today": (), "key": False, "ignore": (), **options}
    return against_readers(new, "orders", census(*announcements), **options)


def findings(report):
    return [(each.rule.id, each.path) for each in report.findings]


def test_a_stopped_service_counts_for_seven_days():
    stopped = {"started": -9 * DAY, "closed": True}
    assert counting(said(OLD, seen=-7 * DAY + 1, **stopped)) == {"a": "stopped"}
    assert counting(said(OLD, seen=-7 * DAY - 1, **stopped)) == {}
    assert counting(said(OLD, started=-9 * DAY, seen=-6 * DAY)) == {"a": "silent"}


def test_a_later_version_replaces_only_the_instances_that_have_stopped():
    new = said(NEW, "new", started=-MINUTE, seen=-30)
    closed, running = said(OLD, "closed", seen=-1, closed=True), said(OLD, "old", seen=-59)
    assert counting(closed, running, new) == {"old": "running", "new": "running"}
    assert counting(closed, new) == {"new": "running"}


def test_a_killed_instance_is_replaced_once_it_has_missed_three_announcements():
    new = said(NEW, "new", started=-10 * MINUTE)
    assert set(counting(said(OLD, seen=-3 * MINUTE + 1), new)) == {"a", "new"}
    assert set(counting(said(OLD, seen=-3 * MINUTE - 1), new)) == {"new"}


def test_a_clock_that_runs_ahead_here_replaces_nobody():
    old, new = said(OLD, seen=-3630), said(NEW, "new", started=-4000, seen=-3600)
    assert set(counting(old, new)) == {"a", "new"}


def test_a_canary_that_stopped_first_replaces_nothing():
    canary = said(NEW, "canary", started=-3000, seen=-2000, closed=True)
    assert set(counting(said(OLD, seen=-1000, closed=True), canary)) == {"a", "canary"}


def test_a_rollback_replaces_the_newer_version():
    first = said(OLD, "first", seen=-3000, closed=True)
    newer = said(NEW, "newer", started=-3100, seen=-900, closed=True)
    assert set(counting(first, newer, said(OLD, "again", started=-1000))) == {"again"}


def test_another_group_of_the_same_service_replaces_nothing():
    nightly = said(OLD, "nightly", seen=-3600, closed=True, more={"group": "nightly"})
    assert set(counting(nightly, said(NEW, started=-60))) == {"nightly", "a"}


@pytest.mark.parametrize("form", FORMATS)
def test_a_removed_field_is_found_in_every_format_with_an_example(form):
    reader = said(version(form, 3))
    assert judged(version(form, 3), reader).findings == ()
    report = judged(version(form, 2), reader)
    [finding] = [each for each in report.findings if each.rule.id == "field-removed"]
    assert (finding.path, finding.service, bool(report)) == ("note", "billing", False)
    assert "note" not in finding.example.written
    assert json.loads(json.dumps(report.to_json()))["compatible"] is False


def test_the_example_of_a_nested_field_has_a_place_for_it():
    report = judged(version("avro", 1), said(version("avro", 2)))
    [nested] = [each for each in report.findings if each.path == "items[].tax"]
    assert nested.example.read["items"][0]["tax"] == 0


def test_a_field_that_no_producer_writes_today_is_only_a_warning():
    report = judged(NEW, said(OLD), today=[NEW])
    assert (findings(report), report.compatible) == ([("already-missing", "coupon")], True)
    assert not judged(NEW, said(OLD), today=[NEW, OLD])
    assert not judged(NEW, said(OLD), today=[record("Refund", id="long")])


def test_a_default_inside_a_record_that_is_missing_today_is_new():
    def order(*names):
        fields = [{"name": each, "type": "string", "default": ""} for each in names]
        customer = {"type": "record", "name": "Customer", "fields": fields}
        return record("Order", id="long", customer=(["null", customer], None))

    report = judged(order("name"), said(order("name", "tier")), today=[NEW])
    assert findings(report) == [("field-removed", "customer.tier")]


def test_a_field_that_an_upgrade_supplies_today_is_read():
    first = record("Order", id="string")
    reader = said(OLD, upgrades={first: lambda old: {"id": int(old["id"]), "coupon": "?"}})
    assert not judged(NEW, reader, today=[first, NEW])


def test_another_name_under_a_protobuf_number_is_not_taken_for_a_rename():
    tier, region = (
        Protobuf(f'syntax = "proto3"; message Order {{ string {name} = 2; }}')
        for name in ("tier", "region")
    )
    assert findings(judged(region, said(tier))) == [("field-renamed", "tier")]
    assert not judged(region, said(tier))
    assert judged(region, said(tier), today=[region])


def test_a_field_that_the_class_lacks_is_not_read():
    @dataclass
    class Order:
        id: int

    reader = said(OLD, into=Order)
    assert judged(NEW, reader).findings == ()
    assert not census(reader).readers[0].profile.reads("coupon")
    assert census(reader).readers[0].profile.reads("id")


def test_a_renamed_field_is_still_read():
    fields = [{"name": "id", "type": "long"}]
    fields.append({"name": "code", "type": "string", "default": "", "aliases": ["coupon"]})
    renamed = Avro({"type": "record", "name": "shop.Order", "fields": fields})
    assert judged(OLD, said(renamed)).findings == ()


def test_a_reader_that_would_fail_is_named_with_the_usual_example():
    report = judged(NEW, said(record("Order", id="long", coupon="string")))
    assert findings(report) == [("default-missing", "coupon")]
    assert "coupon" in report.findings[0].example.error
    assert str(report).endswith("Not compatible with the readers of orders: billing.")


def test_the_constraints_of_a_class_are_announced():
    def order(*states):
        fields = [("state", Literal[states]), ("n", Annotated[int, msgspec.Meta(ge=0)], 0)]
        return msgspec.defstruct("Order", fields)

    reader = said(order("a b", "c d"))
    assert judged(order("a b"), reader)
    assert findings(judged(order("a b", "e f"), reader)) == [("literal-missing", "state")]


def test_an_upgrade_reads_what_the_current_schema_cannot():
    current = record("Order", id="string")
    assert not judged(OLD, said(current))
    reader = said(current, upgrades={OLD: lambda old: {"id": str(old["id"])}})
    assert judged(OLD, reader).findings == ()
    assert findings(judged(NEW, reader)) == [("field-removed", "coupon")]


def test_another_type_fails_a_consumer_unless_it_skips_those():
    refund = record("Refund", id="long")
    assert findings(judged(refund, said(OLD))) == [("type-unknown", "")]
    assert judged(refund, said(OLD, more={"skips_unknown_types": True}))
    assert judged(refund, said([OLD, refund])).findings == ()


def one_of(*types):
    if isinstance(types[0], Avro):
        return Avro([json.loads(each.text) for each in types])
    imports = {each.name: each for each in types}
    return JsonSchema({"oneOf": [{"$ref": name} for name in imports]}, imports=imports)


def titled(title, *names):
    properties = {name: {"type": "string"} for name in (title, *names)}
    return JsonSchema({"title": title, "properties": properties, "required": [title]})


@pytest.mark.parametrize(
    ("old", "new", "refund"),
    [
        (OLD, NEW, record("Refund", id="long")),
        (titled("Order", "coupon"), titled("Order"), titled("Refund")),
    ],
)
def test_a_union_of_event_types_is_judged_type_by_type(old, new, refund):
    reader, before, after = said([old, refund]), one_of(old, refund), one_of(new, refund)
    assert judged(before, reader)
    assert ("field-removed", "coupon") in findings(judged(after, reader, today=[before]))
    assert ("already-missing", "coupon") in findings(judged(after, reader, today=[after]))
    assert findings(judged(before, said([old]))) == [("type-unknown", "")]
    assert judged(before, said([old], more={"skips_unknown_types": True}))


def test_a_property_of_another_branch_does_not_stand_in_for_a_removed_one():
    refund = titled("Refund", "coupon")
    old, new = one_of(titled("Order", "coupon"), refund), one_of(titled("Order"), refund)
    assert judged(old, said(old))
    assert ("field-removed", "coupon") in findings(judged(new, said(old)))


def test_the_type_within_a_protobuf_file_is_kept():
    text = 'syntax = "proto3"; message A { int64 a = 1; } message B { int64 b = 1; }'
    assert census(said(Protobuf(text, "B"))).readers[0].types == ["B"]


def test_a_reader_with_no_schema_is_unknown_until_it_is_ignored():
    report = judged(NEW, said(None))
    assert [(each.kind, each.name) for each in report.unknown] == [("service", "billing")]
    assert not report
    assert judged(NEW, said(None), ignore=["billing"]).ignored == ("billing",)


@pytest.mark.parametrize(
    "body", [b"", b"[]", b"\xff", b'{"format": 1}', b'{"format": 2}', b'{"format": "1"}']
)
def test_an_announcement_that_cannot_be_read_is_unknown(body):
    found, unknown = decoded({"billing/a": body})
    assert (found, [each.name for each in unknown]) == ([], ["billing"])


def test_format_1_stays_readable():
    body = (
        '{"format":1,"service":"billing","instance":"a","started":1799990000,"time":1800000000,'
        '"closed":false,"group":"g","member":null,"skips_unknown_types":false,"sources":[{"name":'
        '"orders","value":{"types":[{"schemaType":"AVRO","schema":SCHEMA,"imports":{},"marker":"",'
        '"unread":[]}],"upgraded":[],"not_upgraded":[],"is_list":false},"key":null}]}'
    ).replace("SCHEMA", json.dumps(OLD.text))
    assert findings(judged(NEW, Announcement.decode(body.encode()))) == [
        ("field-removed", "coupon")
    ]


@pytest.mark.parametrize(
    ("pattern", "key", "expected"),
    [
        ("#", "", True),
        ("order.*", "order.paid", True),
        ("order.*", "order", False),
        ("order.#", "order", True),
        ("#.paid", "eu.order.paid", True),
        ("*.#.paid", "paid", False),
        ("order", "order.paid", False),
    ],
)
def test_topic_patterns(pattern, key, expected):
    assert matches_topic(pattern, key) is expected
