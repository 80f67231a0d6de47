"""The event behind a value is remembered for as long as the value is in use, and no longer."""

from dataclasses import dataclass

import pytest

from tests.serdes.versions import NESTED, new_order, version
from wiretag import Deserializer, Registry, Serializer
from wiretag.adapters import origins


@dataclass
class Item:
    sku: str


@dataclass
class Order:
    id: int
    items: list[Item]


@pytest.mark.parametrize(("form", "into"), [*((form, None) for form in NESTED), ("avro", Order)])
def test_a_long_stream_keeps_only_the_events_in_use(form, into):
    registry = Registry("memory://")
    data = Serializer(registry, version(form, 2))(new_order())
    read = Deserializer(registry, version(form, 1), into=into)
    write = Serializer(registry, version(form, 1))
    origins._sweep()
    before, first = len(origins._in_use), origins.value_of(read.read(data), read)
    for _ in range(500):
        value = origins.value_of(event := read.read(data), read)
        event.replace(value)
        write.forward(origins.event_to_forward(value, write))
    assert len(origins._in_use) < 2 * before + 50
    assert write.forward(origins.event_to_forward(first, write)) == data


def test_a_value_that_is_written_as_another_record_is_new():
    registry = Registry("memory://")
    read = Deserializer(registry, version("avro", 1))
    value = origins.value_of(read.read(Serializer(registry, version("avro", 2))(new_order())), read)
    refunds = Serializer(registry, version("avro", 1, "Refund"))
    assert origins.event_to_forward(value, refunds) is None
