"""An old service changes an instance and passes it on, and nothing else changes."""

import asyncio
import copy
import dataclasses
from collections import Counter
from dataclasses import dataclass, field, replace
from enum import Enum

import attrs
import msgspec
import pydantic
import pytest

from tests.serdes.formats.avro.generate import Generator, label, nodes
from tests.serdes.test_forward import order, written
from tests.serdes.typed.support import module_of
from wiretag import (
    AsyncDeserializer,
    AsyncSerializer,
    Avro,
    DecodeError,
    Deserializer,
    EncodeError,
    Registry,
    Serializer,
)
from wiretag.cli.class_generation.module_source import module_for
from wiretag.serdes.typed.type_hints import record_of
from wiretag.typed import DefaultSymbol, Int32, Name


@DefaultSymbol("UNKNOWN")
class Status(Enum):
    UNKNOWN, NEW = range(2)


LIBRARIES = {
    "dataclass": (
        lambda name, hints: dataclasses.make_dataclass(name, hints.items(), frozen=True),
        replace,
    ),
    "Struct": (
        lambda name, hints: msgspec.defstruct(name, hints.items(), frozen=True),
        msgspec.structs.replace,
    ),
    "attrs": (
        lambda name, hints: attrs.frozen(type(name, (), {"__annotations__": hints})),
        attrs.evolve,
    ),
    "pydantic": (
        lambda name, hints: pydantic.create_model(name, __config__={"frozen": True}, **hints),
        lambda model, **changes: model.model_copy(update=changes),
    ),
}


class Relay:
    def __init__(self, writer, value, reader, **options):
        self.registry = Registry("memory://")
        self.data = Serializer(self.registry, writer, subject="s")(value)
        self.event = Deserializer(self.registry, reader, **options).read(self.data)
        self.value = self.event.value
        self.serialize = Serializer(self.registry, reader, subject="s")

    def forwarded(self, value=None):
        self.event.value = value or self.value
        return Deserializer(self.registry)(self.serialize.forward(self.event))


def original():
    value = written()
    for number, item in enumerate(value["items"]):
        item["sku"] = f"sku-{number}"
    return value


@pytest.fixture(params=LIBRARIES)
def library(request):
    return LIBRARIES[request.param]


@pytest.fixture(params=["the reader's schema lacks fields", "only the class lacks them"])
def relay(request, library):
    make, edit = library
    item, place = make("Item", {"sku": str, "count": Int32}), make("Place", {"city": str})
    hints = {"id": int, "status": Status, "trail": list[Status], "items": tuple[item, ...]}
    hints |= {"later": list[item], "home": place, "work": place | None, "depots": dict[str, place]}
    cls = Name("shop.Order")(make("Order", hints))
    if "only" in request.param:
        schema = Avro(order(2).text.replace(',"HELD","LOST"', ""))
        relay = Relay(order(2), original(), schema, into=cls)
    else:
        relay = Relay(order(2), original(), cls)
    relay.edit, relay.item, relay.place = edit, item, place
    return relay


def test_an_untouched_event_keeps_its_bytes(relay):
    assert relay.value.status is Status.UNKNOWN
    assert {"currency", "items[].tax", "work.zip", "depots[].zip"} <= set(relay.event.unseen)
    assert relay.serialize.forward(relay.event) == relay.data
    assert relay.forwarded(copy.deepcopy(relay.value)) == original()


def test_copies_keep_what_is_unseen_wherever_they_go(relay):
    value, edit, expected = relay.value, relay.edit, original()
    first, second, _, fourth = value.items
    event, new = relay.event, relay.event.carry(None, relay.item(sku="new", count=5))
    edited = edit(
        value,
        id=2,
        items=(event.replace(fourth, count=9), new, first),
        later=[second],
        home=value.work,
        work=event.carry(None, edit(value.home, city="Kristiania")),
        depots={"north": value.depots["n"]},
    )
    items = expected["items"]
    expected |= {
        "id": 2,
        "items": [items[3] | {"count": 9}, {"sku": "new", "count": 5, "tax": 0}, items[0]],
        "later": [items[1]],
        "home": expected["work"],
        "work": {"city": "Kristiania", "zip": ""},
        "depots": {"north": expected["depots"]["n"]},
    }
    assert relay.forwarded(edited) == expected
    relay.event.carry(value.home, edited.work)
    assert relay.forwarded(edited)["work"] == {"city": "Kristiania", "zip": "0150"}


@pytest.mark.parametrize("shift", [0, 1])
def test_a_copy_that_cannot_be_told_from_a_new_item_is_refused(relay, shift):
    *others, last = relay.value.items
    renamed = relay.edit(last, sku="another")
    edited = relay.edit(relay.value, items=(*others[shift:], renamed))
    with pytest.raises(EncodeError, match=rf"items\[{3 - shift}\]: this is a new object"):
        relay.forwarded(edited)
    for old, tax in (last, 4), (None, 0):
        relay.event.carry(old, renamed)
        assert relay.forwarded(edited)["items"][-1] == {"sku": "another", "count": 1, "tax": tax}


def test_replace_refuses_a_field_that_the_class_lacks(relay):
    with pytest.raises(TypeError, match="cuont"):
        relay.event.replace(relay.value.items[0], cuont=2)


def test_a_member_that_was_the_default_keeps_its_symbol_unless_changed(relay):
    relay.value.trail.append(Status.NEW)
    assert relay.forwarded()["trail"] == ["HELD", "UNKNOWN", "LOST", "NEW", "NEW"]
    assert relay.forwarded()["status"] == "HELD"
    assert relay.forwarded(relay.edit(relay.value, status=Status.NEW))["status"] == "NEW"
    del relay.value.trail[0]  # One of three that look alike.
    with pytest.raises(EncodeError, match="trail"):
        relay.forwarded()


@dataclass(frozen=True)
class Item:
    sku: str


@pytest.mark.parametrize("schema", [order(1), order(2)])
def test_a_post_init_may_sort_a_list(schema):
    @dataclass
    class Order:
        items: list[Item]

        def __post_init__(self):
            self.items.sort(key=lambda item: item.sku, reverse=True)

    relay = Relay(order(2), original(), schema, into=Order)
    assert relay.forwarded() == original() | {"items": original()["items"][::-1]}


def test_a_set_keeps_the_order_and_the_repeats_that_it_was_read_with():
    @dataclass
    class Order:
        trail: set[Status]
        items: frozenset[Item]

    value = written() | {"trail": ["LOST", "HELD", "LOST"]}
    relay = Relay(order(2), value, order(1), into=Order)
    assert len(relay.value.items) == 3
    relay.value.trail.add(Status.NEW)
    assert relay.forwarded() == value | {"trail": ["LOST", "HELD", "LOST", "NEW"]}


def test_another_branch_takes_nothing_from_the_one_that_it_replaces():
    def classes(**more):
        hints = [("id", str), *((name, int, field(default=0)) for name in more)]
        card, cash = (dataclasses.make_dataclass(name, hints) for name in ("Card", "Cash"))
        return dataclasses.make_dataclass("Paid", [("by", card | cash)]), card, cash

    (new, new_card, _), (old, _, cash) = classes(fee=0), classes()
    for reader in old, new:
        relay = Relay(new, new(new_card("one", 7)), Avro.from_type(reader), into=old)
        edited = relay.event.replace(relay.value.by, id="two")
        for by, fee in (edited, 7), (cash(relay.value.by.id), 0):
            out = relay.forwarded(old(by))["by"]
            assert (out.branch, out["fee"]) == (type(by).__name__, fee)


def test_the_async_classes_forward_too(relay):
    async def forward():
        deserialize = AsyncDeserializer(relay.registry, order(1), into=type(relay.value))
        return await AsyncSerializer.of(relay.serialize).forward(await deserialize.read(relay.data))

    assert asyncio.run(forward()) == relay.data


class Editor:
    """Makes each edit twice: to a copy of the frozen instance, and to the writer's whole value."""

    def __init__(self, generator):
        self.generator, self.random = generator, generator.random
        self.made = Counter()

    def edit(self, written, read, whole, seen):
        if isinstance(written, list):
            name, whole = whole
            [branch] = [each for each in written if label(each) == name]
            same = [each for each in read if label(each) == name]
            if same and branch["type"] in ("record", "array", "map"):
                whole, seen = self.edit(branch, same[0], whole, seen)
            return (name, whole), seen
        if written["type"] in ("record", "array", "map"):
            return whole, getattr(self, written["type"])(written, read, whole, seen)
        if written == read and self.random.random() < 0.2:
            self.made["set"] += 1
            whole = self.generator.value(written)
            return whole, type(seen)(whole) if isinstance(seen, Enum) else whole
        return whole, seen

    def record(self, written, read, whole, seen):
        changes = {}
        for each in read["fields"]:
            names, new = [each["name"], *each.get("aliases", [])], each["name"]
            for source in [
                f for f in written["fields"] if f["name"] in names and hasattr(seen, new)
            ]:
                old = source["name"]
                whole[old], changes[new] = self.edit(
                    source["type"], each["type"], whole[old], getattr(seen, new)
                )
        kept = [item for name, item in changes.items() if getattr(seen, name) is item]
        if len(kept) == len(changes):
            return seen
        if self.random.random() < 0.5:
            self.made["replace"] += 1
            return self.event.replace(seen, **changes)
        self.made["carry"] += 1
        return self.event.carry(seen, replace(seen, **changes))

    def array(self, written, read, whole, seen):
        kind = written["items"]
        pairs = [self.edit(kind, read["items"], *pair) for pair in zip(whole, seen, strict=True)]
        if isinstance(kind, dict) and kind["type"] == "record" and pairs:
            self.made["move"] += 1
            self.random.shuffle(pairs)
            pairs = self.random.choice([pairs, pairs[1:], [*pairs, pairs[0]]])
        whole[:], seen[:] = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        return seen

    def map(self, written, read, whole, seen):
        kind = written["values"]
        for key in list(whole):
            whole[key], seen[key] = self.edit(kind, read["values"], whole[key], seen[key])
            if self.random.random() < 0.2:
                self.made["remove"] += 1
                del whole[key], seen[key]
            elif record_of(type(seen[key])) and self.random.random() < 0.3:
                self.made["rename"] += 1
                whole[f"{key}'"], seen[f"{key}'"] = whole.pop(key), seen.pop(key)
        return seen


def frozen_class_with_fewer_fields(generator, read):
    narrower = copy.deepcopy(read)
    for node in nodes(narrower):
        if (
            isinstance(node, dict)
            and len(node.get("fields", [])) > 1
            and generator.random.random() < 0.3
        ):
            del node["fields"][generator.random.randrange(len(node["fields"]))]
    source = module_for(Avro(generator.text(narrower)))
    module = module_of(source.replace("kw_only=True", "kw_only=True, frozen=True"))
    return getattr(module, read["name"].rpartition(".")[2])


def test_a_rewrite_changes_exactly_what_was_edited():
    registry, tally = Registry("memory://"), Counter()
    for seed in range(150):
        generator = Generator(seed)
        wrote = generator.schema()
        read = generator.evolved(wrote)
        writer, reader = Avro(generator.text(wrote)), Avro(generator.text(read))
        produce = Serializer(registry, writer, subject=str(seed))
        relay = Serializer(registry, reader, subject=str(seed))
        into = frozen_class_with_fewer_fields(generator, read)
        deserialize, editor = Deserializer(registry, reader, into=into), Editor(generator)
        for _ in range(6):
            whole = generator.value(wrote)
            try:
                plain = Deserializer(registry, reader).read(produce(whole))
            except DecodeError:
                continue
            event = editor.event = deserialize.read(produce(whole))
            assert relay.forward(event) == produce(whole), seed
            whole, event.value = editor.edit(wrote, read, whole, event.value)
            assert relay.forward(event) == produce(whole), seed
            tally["the schema lacks fields"] += bool(plain.unseen)
            tally["the class lacks more"] += event.unseen != plain.unseen
        tally += editor.made
    assert len(tally) == 8
    assert min(tally.values()) >= 10, tally
