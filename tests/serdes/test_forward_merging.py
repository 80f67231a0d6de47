"""A part that a handler takes from another event does not lose its unseen fields in silence."""

import copy
import gc
import tracemalloc
import weakref
from dataclasses import dataclass, make_dataclass
from enum import Enum

import pytest

from tests.serdes import versions
from tests.serdes.support import record
from wiretag import Deserializer, EncodeError, JsonSchema, Registry, Serializer

ANOTHER = r"items\[1\]: this part came from another event"


def order_class(**options):
    item = make_dataclass("Item", [("sku", str)], **options)
    return make_dataclass("Order", [("id", int), ("items", list[item])])


READERS = {
    "dicts": (1, None),
    "classes": (1, order_class()),
    "classes with slots": (1, order_class(slots=True)),
    "classes that lack the field": (2, order_class()),
}


class Service:
    def __init__(self, form, version, into):
        self.registry = Registry("memory://")
        self.deserialize = Deserializer(self.registry, versions.version(form, version), into=into)
        self.serialize = Serializer(self.registry, versions.version(form, version), subject="out")
        self._producers = {n: Serializer(self.registry, versions.version(form, n)) for n in (1, 2)}

    def written(self, sku, tax=None):
        produce = self._producers[2 if tax else 1]
        return produce({"id": 1, "items": [{"sku": sku} | ({"tax": tax} if tax else {})]})

    def read(self, sku, tax=None):
        return self.deserialize.read(self.written(sku, tax))

    def forwarded(self, event):
        out = Deserializer(self.registry)(self.serialize.forward(event))["items"]
        return [(each["sku"], each.get("tax") or 0) for each in out]


@pytest.fixture(params=[(f, r) for f in versions.NESTED for r in READERS], ids=" ".join)
def service(request):
    form, reader = request.param
    return Service(form, *READERS[reader])


def items(event):
    return event.value["items"] if isinstance(event.value, dict) else event.value.items


@pytest.mark.parametrize("own_tax", [19, None])
def test_it_is_refused_until_its_fields_are_let_go(service, own_tax):
    [item] = items(service.read("ink", 25))
    for _ in range(200):  # Its event is long gone by now.
        service.read("other", 1)
    event = service.read("pen", own_tax)
    items(event).append(item)
    with pytest.raises(EncodeError, match=ANOTHER):
        service.forwarded(event)
    event.carry(None, item)
    assert service.forwarded(event) == [("pen", own_tax or 0), ("ink", 0)]


def test_so_is_a_copy_of_it(service):
    event, other = service.read("pen", 19), service.read("ink", 25)
    [item] = items(other)
    for attempt in lambda: event.carry(item, copy.copy(item)), lambda: event.replace(item):
        with pytest.raises(EncodeError, match="came from another event"):
            attempt()
    items(event).append(other.replace(item, sku="red ink"))
    with pytest.raises(EncodeError, match=ANOTHER):
        service.forwarded(event)
    assert service.forwarded(other) == [("ink", 25)]


@pytest.mark.parametrize("form", versions.NESTED)
def test_a_part_that_has_nothing_unseen_may_be_taken(form):
    service = Service(form, 1, None)
    event = service.read("pen", 19)
    items(event).extend(items(service.read("ink")))
    assert service.forwarded(event) == [("pen", 19), ("ink", 0)]


def test_so_may_one_of_a_type_that_has_no_unseen_fields():
    def schema(**more):
        item = {"type": "record", "name": "Item", "fields": [{"name": "sku", "type": "string"}]}
        item["fields"] += [{"name": name, "type": "int", "default": 0} for name in more]
        buyer = {"type": "record", "name": "Buyer", "fields": [{"name": "id", "type": "int"}]}
        return record("Order", item=item, buyer=buyer)

    registry = Registry("memory://")
    produce, read = Serializer(registry, schema(tax=0)), Deserializer(registry, schema()).read
    event, other = (read(produce({"item": {"sku": "a"}, "buyer": {"id": n}})) for n in (1, 2))
    event.value["buyer"] = other.value["buyer"]
    assert read(produce.forward(event)).value["buyer"] == {"id": 2}


@pytest.mark.parametrize("form", versions.NESTED)
def test_events_that_are_read_as_written_merge_without_loss(form):
    service = Service(form, 1, None)
    messages = service.written("pen", 19), service.written("ink", 25)
    event, other = map(Deserializer(service.registry).read, messages)
    items(event).extend(items(other))
    assert service.forwarded(event) == [("pen", 19), ("ink", 25)]


def test_parts_that_are_no_longer_used_are_freed():
    watched = []

    class Watched:
        pass

    @dataclass
    class Item:
        __slots__ = ("sku", "watched")
        sku: str

        def __post_init__(self):
            self.watched = Watched()
            watched.append(weakref.ref(self.watched))

    service = Service("avro", 1, make_dataclass("Order", [("id", int), ("items", list[Item])]))
    data = service.written("pen", 19)
    gc.collect()
    for _ in range(20_000):
        service.deserialize.read(data)
    assert sum(each() is not None for each in watched) < 2_000


def with_status(*symbols, rival=False):
    status = {"type": "enum", "name": "Status", "symbols": ["NEW", *symbols], "default": "NEW"}
    other = {"type": "enum", "name": "Other", "symbols": ["NEW"]}
    fields = [{"name": "status", "type": [status, other] if rival else status}]
    item = {"type": "record", "name": "Item", "fields": fields}
    return record("Order", items={"type": "array", "items": item})


class Statuses:
    """The reader lacks HELD and LOST, which it reads as NEW."""

    def __init__(self, into=None, rival=False):
        registry, self._rival = Registry("memory://"), rival
        self._produce = Serializer(registry, with_status("HELD", "LOST", rival=rival))
        self._read = Deserializer(registry, with_status(rival=rival), into=into).read
        self._as_written = Deserializer(registry)

    def read(self, symbol):
        status = ("Status", symbol) if self._rival else symbol
        return self._read(self._produce({"items": [{"status": status}]}))

    def forwarded(self, event):
        return [each["status"] for each in self._as_written(self._produce.forward(event))["items"]]


@pytest.mark.parametrize("own", ["NEW", "HELD", "LOST"])
@pytest.mark.parametrize("kind", [None, str, Enum("Status", {"NEW": "NEW"})])
def test_a_record_with_a_symbol_that_the_reader_lacks_is_refused(own, kind):
    item = make_dataclass("Item", [("status", kind)])
    service = Statuses(kind and make_dataclass("Order", [("items", list[item])]))
    event = service.read(own)
    items(event).extend(items(service.read("NEW")))
    assert service.forwarded(event) == [own, "NEW"]
    items(event).extend(items(service.read("HELD")))
    with pytest.raises(EncodeError, match=r"items\[2\].*came from another event"):
        service.forwarded(event)
    event.carry(None, items(event)[2])
    assert service.forwarded(event) == [own, "NEW", "NEW"]


@pytest.mark.parametrize("rival", [False, True])
def test_so_is_the_symbol_alone(rival):
    service = Statuses(rival=rival)
    event, other = service.read("LOST"), service.read("HELD")
    items(event)[0]["status"] = items(other)[0]["status"]
    with pytest.raises(EncodeError, match=r"items\[0\]\.status: this symbol came from another"):
        service.forwarded(event)
    assert service.forwarded(other) == ["HELD"]


def json_order(**rules):
    item = {"type": "object", "properties": {"sku": {"type": "string"}}, **rules}
    fields = {"id": {"type": "integer"}, "items": {"type": "array", "items": item}}
    return JsonSchema({"title": "Order", "type": "object", "properties": fields, **rules})


OWN_JSON = order_class()
JSON_READERS = {
    "closed": (json_order(), json_order(additionalProperties=False), None),
    "class": (json_order(), json_order(), order_class()),
    "own JSON": (JsonSchema.from_type(OWN_JSON), JsonSchema.from_type(OWN_JSON), OWN_JSON),
}


@pytest.mark.parametrize("reader", JSON_READERS)
def test_a_record_with_a_property_that_no_schema_declares_is_refused(reader):
    (written, read, into), registry = JSON_READERS[reader], Registry("memory://")
    prefix = b"\0" + registry.register("Order", written).to_bytes(4)
    serialize, deserialize = Serializer(registry, read), Deserializer(registry, read, into=into)
    event, harmless, other = (
        deserialize.read(prefix + b'{"id":1,"items":[{"sku":"a"%b}]%b}' % more)
        for more in [(b"", b""), (b"", b',"gift":true'), (b',"tax":25', b"")]
    )
    items(event).extend(items(harmless))
    assert serialize.forward(event).count(b"sku") == 2
    items(event).extend(items(other))
    with pytest.raises(EncodeError, match=r"items\[2\]: this part came from another event"):
        serialize.forward(event)
    assert b"tax" in serialize.forward(other)


def test_the_whole_value_of_another_event_is_refused(service):
    event, other = service.read("pen"), service.read("ink", 25)
    event.value = other.value
    with pytest.raises(EncodeError, match="came from another event"):
        service.forwarded(event)


def test_so_is_one_that_has_no_parts():
    registry = Registry("memory://")
    produce = Serializer(registry, record("Order", id="long", tax="long"))
    read = Deserializer(registry, record("Order", id="long")).read
    event, other = (read(produce({"id": n, "tax": n})) for n in (1, 2))
    event.value = other.replace(other.value, id=3)
    with pytest.raises(EncodeError, match="came from another event"):
        produce.forward(event)
    other.value = event.value
    assert produce.forward(other) == produce({"id": 3, "tax": 2})


def test_large_events_that_are_out_of_use_do_not_pile_up():
    registry, size = Registry("memory://"), 2**20
    data = Serializer(registry, record("A", text="string", n="int"))({"text": "x" * size, "n": 1})
    deserialize = Deserializer(registry, record("A", text="string"))
    deserialize.read(data)
    tracemalloc.start()
    try:
        for _ in range(100):
            deserialize.read(data)
        assert tracemalloc.get_traced_memory()[1] < 10 * size
    finally:
        tracemalloc.stop()
