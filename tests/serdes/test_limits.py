"""What a message decodes to is bounded, however few bytes it has."""

import tracemalloc

import pytest

from tests.serdes.support import record
from tests.serdes.versions import FORMATS
from wiretag import (
    DecodeError,
    Deserializer,
    EncodeError,
    JsonSchema,
    MessagePack,
    Protobuf,
    Registry,
    Serializer,
    Thrift,
    limits,
)

MOST = 4 * 2**20


def batch(form, width):
    """A list of items that have `width` optional fields."""
    numbers = range(1, width + 1)
    if form == "avro":
        fields = [{"name": f"f{n}", "type": "int", "default": 0} for n in numbers]
        item = {"type": "record", "name": "Item", "fields": fields}
        return record("Batch", items={"type": "array", "items": item})
    if form == "protobuf":
        item = " ".join(f"int32 f{n} = {n};" for n in numbers)
        whole = "message Batch { repeated Item items = 1; }"
        return Protobuf(f'syntax = "proto3"; {whole} message Item {{ {item} }}')
    if form == "thrift":
        item = " ".join(f"{n}: i32 f{n}" for n in numbers)
        return Thrift(f"struct Item {{ {item} }} struct Batch {{ 1: list<Item> items }}")
    item = {"type": "object", "properties": {f"f{n}": {"default": 0} for n in numbers}}
    document = {"title": "Batch", "properties": {"items": {"type": "array", "items": item}}}
    return (JsonSchema if form == "json" else MessagePack)(document)


def stream(form, width, count):
    registry = Registry("memory://")
    data = Serializer(registry, batch(form, 1))({"items": [{"f1": 1}] * count})
    return Deserializer(registry, batch(form, width)), data


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(("width", "count"), [(100, 20_000), (1, 100_000)])
def test_memory_stays_near_the_limit(form, width, count, monkeypatch):
    deserialize, data = stream(form, width, count)
    deserialize._writer_of(data)
    monkeypatch.setattr(limits, "decoded_bytes", MOST)
    tracemalloc.start()
    try:
        with pytest.raises(DecodeError, match=r"limits\.decoded_bytes"):
            deserialize(data)
        assert tracemalloc.get_traced_memory()[1] < 2 * MOST
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("form", FORMATS)
def test_a_sparse_message_survives_new_optional_fields(form):
    deserialize, data = stream(form, 60, 25_000)
    assert len(deserialize(data)["items"]) == 25_000


@pytest.mark.parametrize("form", ["avro", "protobuf", "thrift"])
def test_a_message_that_its_own_schema_could_not_read_is_not_written(form, monkeypatch):
    monkeypatch.setattr(limits, "decoded_bytes", MOST)
    with pytest.raises(EncodeError, match=r"limits\.decoded_bytes"):
        Serializer(Registry("memory://"), batch(form, 100))({"items": [{}] * 2_000})
