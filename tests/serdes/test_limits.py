"""What a message decodes to is bounded, however few bytes it has."""

import tracemalloc

import pytest

from tests.serdes.support import record
from tests.serdes.versions import ASN1, FORMATS, NESTED, new_order, version
from wiretag import (
    Asn1,
    Csv,
    DecodeError,
    Deserializer,
    EncodeError,
    JsonSchema,
    MessagePack,
    Protobuf,
    Registry,
    Serializer,
    Thrift,
    Xml,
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
    if form in ASN1:
        item = ", ".join(f"f{n} INTEGER OPTIONAL" for n in numbers)
        whole = f"Batch ::= SEQUENCE {{ items SEQUENCE OF SEQUENCE {{ ..., {item} }} }}"
        return Asn1(f"M DEFINITIONS AUTOMATIC TAGS ::= BEGIN {whole} END", encoding=form)
    if form == "xml":
        item = "".join(f'<attribute name="f{n}" type="int"/>' for n in numbers)
        return Xml(f"""<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="Batch">
            <complexType><sequence><element name="items" maxOccurs="unbounded">
            <complexType>{item}</complexType></element></sequence></complexType></element></schema>""")
    item = {"type": "object", "properties": {f"f{n}": {"default": 0} for n in numbers}}
    document = {"title": "Batch", "properties": {"items": {"type": "array", "items": item}}}
    return (JsonSchema if form == "json" else MessagePack)(document)


def stream(form, width, count):
    registry = Registry("memory://")
    data = Serializer(registry, batch(form, 1))({"items": [{"f1": 1}] * count})
    return Deserializer(registry, batch(form, width)), data


@pytest.mark.parametrize("form", NESTED)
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


@pytest.mark.parametrize("form", NESTED)
def test_a_sparse_message_survives_new_optional_fields(form):
    deserialize, data = stream(form, 60, 25_000)
    assert len(deserialize(data)["items"]) == 25_000


@pytest.mark.parametrize("form", ["avro", "protobuf", "thrift", "xml", *ASN1])
def test_a_message_that_its_own_schema_could_not_read_is_not_written(form, monkeypatch):
    monkeypatch.setattr(limits, "decoded_bytes", MOST)
    with pytest.raises(EncodeError, match=r"limits\.decoded_bytes"):
        Serializer(Registry("memory://"), batch(form, 100))({"items": [{}] * 2_000})


@pytest.mark.parametrize("form", FORMATS)
def test_a_message_over_the_size_limit_is_neither_written_nor_read(form, monkeypatch):
    registry, order = Registry("memory://"), new_order(form) | {"currency": "x" * 2_000}
    serialize = Serializer(registry, version(form, 2))
    data = serialize(order)
    monkeypatch.setattr(limits, "message_bytes", 1_000)
    with pytest.raises(EncodeError, match=r"limits\.message_bytes"):
        serialize(order)
    with pytest.raises(DecodeError, match=r"limits\.message_bytes"):
        Deserializer(registry)(data)


def test_a_row_of_endless_cells_is_not_split():
    registry = Registry("memory://")
    data = Serializer(registry, Csv({"title": "R", "properties": {"a": {"type": "string"}}}))({})
    deserialize, endless = Deserializer(registry), data + b"," * MOST
    deserialize(data)
    tracemalloc.start()
    try:
        with pytest.raises(DecodeError, match="more than 1 cells"):
            deserialize(endless)
        assert tracemalloc.get_traced_memory()[1] < 3 * MOST
    finally:
        tracemalloc.stop()
