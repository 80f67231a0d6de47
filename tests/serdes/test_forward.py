"""An old service changes an event and passes it on, and nothing else changes."""

import asyncio
import copy
import json
from datetime import UTC, datetime

import pytest

from tests.serdes.support import PAID, record
from wiretag import (
    AsyncSerializer,
    Avro,
    DecodeError,
    Deserializer,
    EncodeError,
    MessageContext,
    Registry,
    Serializer,
)
from wiretag.serdes import target_schema

OUT = MessageContext("out")


def spelled(schema):
    return json.loads(schema.text)


def enum(*symbols):
    return {
        "type": "enum",
        "name": "Status",
        "symbols": ["UNKNOWN", *symbols],
        "default": "UNKNOWN",
    }


def order(version):
    new = version > 1
    item = spelled(record("Item", sku="string", count="int", **{"tax": ("int", 0)} if new else {}))
    place = spelled(record("Place", city="string", **{"zip": ("string", "")} if new else {}))
    return record(
        "Order",
        id="long",
        status=enum("NEW", "HELD", "LOST") if new else enum("NEW"),
        trail={"type": "array", "items": "Status"},
        items={"type": "array", "items": item},
        later={"type": "array", "items": "Item"},
        home=place,
        work=["null", "Place"],
        depots={"type": "map", "values": "Place"},
        **{"currency": ("string", "EUR")} if new else {},
    )


def written():
    return {
        "id": 1,
        "status": "HELD",
        "trail": ["HELD", "UNKNOWN", "LOST", "NEW"],
        "items": [{"sku": sku, "count": 1, "tax": n} for n, sku in enumerate("aabc", 1)],
        "later": [],
        "home": {"city": "Oslo", "zip": "0150"},
        "work": {"city": "Bergen", "zip": "5003"},
        "depots": {"n": {"city": "Alta", "zip": "9510"}, "s": {"city": "Moss", "zip": "1530"}},
        "currency": "NOK",
    }


class Relay:
    def __init__(self, writer, reader, value, **options):
        self.source, self.target = Registry("memory://"), Registry("memory://")
        self.data = Serializer(self.source, writer, subject="in")(value)
        self.event = Deserializer(self.source, reader).read(self.data)
        self.value = self.event.value
        self.serializer = Serializer(self.target, reader, **options)

    def forwarded(self):
        return Deserializer(self.target).read(self.serializer.forward(self.event, OUT))


@pytest.fixture
def relay():
    return Relay(order(2), order(1), written())


def test_an_untouched_event_keeps_its_bytes(relay):
    assert relay.value["status"] == "UNKNOWN"
    assert relay.serializer.forward(relay.event, OUT) == relay.data


@pytest.mark.parametrize("duplicate", [lambda v: v, copy.deepcopy, dict, lambda v: {**v}])
def test_edits_are_kept_in_place_or_in_a_copy(relay, duplicate):
    value = relay.event.value = duplicate(relay.value)
    expected = written()
    for each in value, expected:
        each["id"] = 2
        each["items"][1]["count"] = 7
        each["items"].reverse()
        del each["items"][0]
        each["home"]["city"] = "Drammen"
    assert relay.forwarded().value == expected


def test_items_take_their_unseen_fields_wherever_they_go(relay):
    first, second, third, _ = relay.value["items"]
    new = relay.event.carry(None, {"sku": "new", "count": 1})
    relay.value["items"] = [new, {**third, "sku": "z"}, second, second]
    relay.value["later"].append(first | {"count": 5})
    out = relay.forwarded().value
    assert [(i["sku"], i["tax"]) for i in out["items"]] == [
        ("new", 0),
        ("z", 3),
        ("a", 2),
        ("a", 2),
    ]
    assert out["later"] == [{"sku": "a", "count": 5, "tax": 1}]


def taxes(relay, name="items"):
    return [item["tax"] for item in relay.forwarded().value[name]]


def test_a_new_item_in_the_place_of_a_removed_one_must_be_declared(relay):
    old, new = relay.value["items"][3], {"sku": "d", "count": 1}
    relay.value["items"][3] = new
    with pytest.raises(EncodeError, match=r"items\[3\]: this is a new object, and the old items"):
        relay.forwarded()
    assert relay.target.subjects() == []
    for stands_for, tax in (None, 0), (old, 4):
        relay.event.carry(stands_for, new)
        assert taxes(relay) == [1, 2, 3, tax]


def test_an_item_that_was_rebuilt_into_another_list_is_not_taken_for_new(relay):
    relay.value["later"].append({"sku": relay.value["items"].pop()["sku"], "count": 2})
    with pytest.raises(EncodeError, match=r"later\[0\]: .* the old items\[3\] is gone"):
        relay.forwarded()


def test_an_item_with_only_defaults_to_lose_may_be_rebuilt():
    relay = Relay(order(2), order(1), written() | {"items": [{"sku": "a", "count": 1, "tax": 0}]})
    relay.value["items"] = [{"sku": "b", "count": 2}]
    assert taxes(relay) == [0]


def test_an_edit_that_makes_one_rebuilt_item_equal_another_is_refused():
    items = [{"sku": "a", "count": 1, "tax": 0}, {"sku": "a", "count": 2, "tax": 9}]
    relay = Relay(order(2), order(1), written() | {"items": items})
    relay.value["items"] = [{"sku": "a", "count": each["count"] + 1} for each in items]
    with pytest.raises(EncodeError, match="carry"):
        relay.forwarded()


def test_a_dict_with_an_old_ones_keys_is_its_copy_unless_it_is_declared_new(relay):
    home = relay.value["home"] = dict.fromkeys(relay.value["home"], "Rome")
    assert relay.forwarded().value["home"] == {"city": "Rome", "zip": "0150"}
    relay.event.carry(None, home)
    assert relay.forwarded().value["home"] == {"city": "Rome", "zip": ""}


def test_a_copy_follows_what_was_said_of_its_original(relay):
    first, second, *_ = items = relay.value["items"]
    items.append({**relay.event.carry(None, {**first, "sku": "y"}), "count": 2})
    items.append({**relay.event.carry(second, {"sku": "z", "count": 1}), "count": 2})
    items.append(relay.event.replace(relay.event.replace(first, count=3), sku="x"))
    assert taxes(relay) == [1, 2, 3, 4, 0, 2, 1]


def test_items_that_went_through_json_are_known_by_being_equal(relay):
    relay.event.value = json.loads(json.dumps(relay.value)) | {"id": 2}
    assert taxes(relay) == [1, 2, 3, 4]  # Two look alike, in a list that did not change.
    del relay.event.value["items"][0]
    with pytest.raises(EncodeError, match=r"items\[0\]: this is a new object"):
        relay.forwarded()
    del relay.event.value["items"][:2]
    assert taxes(relay) == [4]


def test_records_move_between_fields_unions_and_keys(relay):
    value, places = relay.value, written()
    value["home"], value["work"] = value["work"], value["home"]
    new = relay.event.carry(None, {"city": "Vardø"})
    value["depots"] = {"north": dict(value["depots"]["n"]), "n": new}
    out = relay.forwarded().value
    assert (out["home"], out["work"]) == (places["work"], places["home"])
    assert out["depots"] == {"north": places["depots"]["n"], "n": {"city": "Vardø", "zip": ""}}


def test_a_record_in_the_place_of_another_gets_its_fields_only_by_carry(relay):
    old, relay.value["home"] = relay.value["home"], {"city": "Kristiania"}
    with pytest.raises(EncodeError, match=r"home: .* the old home is gone"):
        relay.forwarded()
    relay.event.carry(old, relay.value["home"])
    relay.value["work"] = relay.event.carry(None, {"city": "Voss"})
    relay.value["later"] = [relay.event.carry(relay.value["items"][3], {"sku": "x", "count": 0})]
    out = relay.forwarded().value
    assert (out["home"]["zip"], out["work"]["zip"], out["later"][0]["tax"]) == ("0150", "", 4)


def test_symbols_that_were_seen_as_the_default_stay_unless_changed(relay):
    del relay.value["trail"][0]
    relay.value["trail"].reverse()
    assert relay.forwarded().value["trail"] == ["NEW", "LOST", "UNKNOWN"]
    relay.value["status"] = "NEW"
    assert relay.forwarded().value["status"] == "NEW"


def test_renamed_fields_go_back_under_the_writers_names():
    fields = [
        {"name": "total", "type": "int", "aliases": ["sum"]},
        {"name": "sum", "type": "int", "default": 0},
    ]
    reader = Avro({"type": "record", "name": "shop.A", "fields": fields})
    relay = Relay(record("A", sum="int"), reader, {"sum": 1})
    relay.value["total"] += 1
    assert relay.forwarded().value == {"sum": 2}


def test_unseen_bytes_are_copied_even_where_python_has_no_value_for_them():
    instant = {"type": "long", "logicalType": "timestamp-millis"}
    writer = record("A", id="int", at=instant, number=["int", "long"])
    relay = Relay(writer, record("A", id="int"), {"id": 1, "at": 0, "number": ("long", 5)})
    after_9999 = relay.data[:6] + b"\xfe" * 8 + b"\1" + relay.data[7:]
    with pytest.raises(DecodeError):
        Deserializer(relay.source)(after_9999)
    event = Deserializer(relay.source, record("A", id="int")).read(after_9999)
    assert relay.serializer.forward(event, OUT) == after_9999


def test_an_edit_is_converted_exactly_or_goes_out_under_the_readers_schema():
    millis, micros = (
        record("A", at={"type": "long", "logicalType": f"timestamp-{unit}"})
        for unit in ("millis", "micros")
    )
    relay = Relay(millis, micros, {"at": 0})
    relay.target.set_compatibility("NONE")
    for fraction, schema in (1000, millis), (1001, micros):
        relay.value["at"] = datetime(2020, 1, 1, microsecond=fraction, tzinfo=UTC)
        out = relay.forwarded()
        assert (out.value, out.writer) == (relay.value, schema)


V1 = record("A", id="int", coupon=("string", ""))
V2 = record("A", id="int", source=("string", "web"))
V3 = record("A", id="int", coupon=("string", ""), source=("string", "app"), more=("int", 0))


def test_the_writers_schema_is_preferred_then_a_version_then_registering():
    for present, expected in ([V1, V3], V1), ([V3], V3), ([V2], V1), ([], V1):
        relay = Relay(V1, V2, {"id": 1, "coupon": "x"})
        for schema in present:
            relay.target.register("out-value", schema)
        out = relay.forwarded()
        assert (out.writer, out.value["coupon"]) == (expected, "x")
        assert len(relay.target.history("out-value")) == len({*present, expected})


def test_no_schema_can_hold_it_until_one_is_registered():
    relay = Relay(V1, V2, {"id": 1, "coupon": "x"})
    relay.value["source"] = "shop"
    with pytest.raises(EncodeError, match=r"(?s)source.*lacks coupon") as caught:
        relay.forwarded()
    assert caught.value.path == "source"
    assert relay.target.subjects() == []
    relay.target.register("out-value", V3)
    assert relay.forwarded().value == {"id": 1, "coupon": "x", "source": "shop", "more": 0}


def test_a_version_that_lacks_the_symbol_cannot_hold_it():
    old, new = record("A", s=enum("NEW")), record("A", s=enum("NEW", "HELD"))
    for symbol, expected in ("NEW", old), ("HELD", new):
        relay = Relay(new, old, {"s": symbol})
        relay.target.register("out-value", old)
        out = relay.forwarded()
        assert (out.writer, out.value) == (expected, {"s": symbol})


@pytest.mark.parametrize("auto_register", [True, False])
def test_a_subject_that_cannot_take_the_writers_schema(auto_register):
    reader = record("A", id="int")
    writer = record("A", id="int", coupon="string")
    relay = Relay(writer, reader, {"id": 1, "coupon": "x"}, auto_register=auto_register)
    relay.target.register("out-value", reader)
    with pytest.raises(EncodeError, match="unseen fields coupon"):
        relay.forwarded()


def test_mistakes_are_named_as_in_a_plain_write(relay):
    for key, problem in (
        ("currency", "no such field"),
        ("statsu", "no such field"),
        ("id", "an int"),
    ):
        relay.event.value = relay.value | {key: "x"}
        with pytest.raises(EncodeError, match=problem) as caught:
            relay.forwarded()
        assert caught.value.path == key
    with pytest.raises(EncodeError, match=r"this serializer writes Avro shop\.Paid"):
        Serializer(relay.target, PAID).forward(relay.event, OUT)
    with pytest.raises(EncodeError, match="takes an Event"):
        relay.serializer.forward(relay.value, OUT)


def test_a_value_that_contains_itself_is_refused():
    old = record("Node", next=["null", "Node"])
    relay = Relay(record("Node", next=["null", "Node"], n=("int", 0)), old, {"next": None})
    relay.value["next"] = relay.value
    with pytest.raises(EncodeError):
        relay.forwarded()


def test_tombstones_and_unprefixed_messages_are_forwarded_too():
    registry = Registry("memory://")
    deserialize, serialize = (
        Deserializer(registry, PAID, fallback=json.loads),
        Serializer(registry, PAID),
    )
    assert serialize.forward(deserialize.read(None)) is None
    assert serialize.forward(deserialize.read(b'{"id": 7}')) == serialize({"id": 7})


@pytest.mark.parametrize("is_async", [False, True])
def test_a_slow_attempt_is_not_repeated_for_ever(relay, monkeypatch, is_async):
    monkeypatch.setattr(target_schema, "monotonic", list(range(100, 0, -10)).pop)
    relay.value["id"] = "x"
    forward = AsyncSerializer.of(relay.serializer).forward
    with pytest.raises(EncodeError, match="an int"):
        asyncio.run(forward(relay.event, OUT)) if is_async else relay.forwarded()


def test_an_old_list_of_versions_is_renewed_before_an_event_is_refused(monkeypatch):
    monkeypatch.setattr(target_schema, "monotonic", list(range(100, 0, -10)).pop)
    relay = Relay(V1, V2, {"id": 1, "coupon": "x"})
    assert relay.forwarded().writer == V1
    relay.target.register("out-value", V3)
    relay.value["source"] = "shop"
    assert relay.forwarded().writer == V3


def test_a_symbol_that_is_put_in_a_map_does_not_become_another_entrys():
    old, new = (
        record("A", m={"type": "map", "values": enum("NEW", *more)}) for more in ([], ["LOST"])
    )
    relay = Relay(new, old, {"m": {"a": "NEW", "b": "LOST"}})
    entries = relay.value["m"]
    entries["a"] = entries["c"] = "UNKNOWN"
    assert relay.forwarded().value["m"] == {"a": "UNKNOWN", "b": "LOST", "c": "UNKNOWN"}
    entries["d"] = entries.pop("b")
    del entries["c"]
    assert relay.forwarded().value["m"] == {"a": "UNKNOWN", "d": "LOST"}


@pytest.mark.parametrize("lines", [(1, 2), (5000, 2)])
def test_items_that_were_rebuilt_from_small_numbers_are_not_taken_for_new(lines):
    items = (record("Item", line="int", count="int", **more) for more in ({}, {"tax": ("int", 0)}))
    old, new = (record("A", items={"type": "array", "items": spelled(each)}) for each in items)
    relay = Relay(new, old, {"items": [{"line": line, "count": 1, "tax": 9} for line in lines]})
    relay.value["items"] = [{"line": each["line"], "count": 7} for each in relay.value["items"]]
    with pytest.raises(EncodeError, match="this is a new object"):
        relay.forwarded()


def test_symbols_that_look_alike_are_not_dealt_out_by_guess(relay):
    trail = relay.value["trail"] = json.loads(json.dumps(relay.value["trail"]))
    trail.pop()
    assert relay.forwarded().value["trail"] == ["HELD", "UNKNOWN", "LOST"]
    trail.pop()
    with pytest.raises(EncodeError, match="trail: some of its values look alike"):
        relay.forwarded()
    relay.event.carry(None, trail)
    assert relay.forwarded().value["trail"] == ["UNKNOWN", "UNKNOWN"]


def test_a_rebuilt_record_does_not_lose_a_symbol_that_it_saw_as_the_default():
    steps = (record("Step", n="int", status=enum("NEW", *more)) for more in ([], ["LOST"]))
    old, new = (record("A", step=spelled(each)) for each in steps)
    for symbol in "NEW", "LOST":
        relay = Relay(new, old, {"step": {"n": 1, "status": symbol}})
        relay.value["step"] = {"n": 2, "status": relay.value["step"]["status"]}
        if symbol == "NEW":
            assert relay.forwarded().value == {"step": {"n": 2, "status": "NEW"}}
    with pytest.raises(EncodeError, match="carry"):
        relay.forwarded()


def test_the_parts_of_a_record_that_is_declared_new_are_new_unless_they_were_read():
    places = (record("Place", city="string", **more) for more in ({}, {"zip": ("string", "")}))
    old, new = (record("A", buyer=spelled(record("Buyer", home=spelled(p)))) for p in places)
    relay = Relay(new, old, {"buyer": {"home": {"city": "Oslo", "zip": "0150"}}})
    home = relay.value["buyer"]["home"]
    relay.value["buyer"] = relay.event.carry(None, {"home": home})
    assert relay.forwarded().value == {"buyer": {"home": {"city": "Oslo", "zip": "0150"}}}
    relay.event.carry(None, home)
    assert relay.forwarded().value == {"buyer": {"home": {"city": "Oslo", "zip": ""}}}
    relay = Relay(new, old, {"buyer": {"home": {"city": "Oslo", "zip": "0150"}}})
    relay.value["buyer"] = relay.event.carry(None, {"home": {"city": "Oslo"}})
    assert relay.forwarded().value == {"buyer": {"home": {"city": "Oslo", "zip": ""}}}
