"""One class beside a schema in each of the other formats."""

from dataclasses import dataclass, field, make_dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum
from typing import Literal
from uuid import UUID

import pytest
from google.protobuf.timestamp_pb2 import Timestamp

from tests.serdes.typed.support import carried
from wiretag import (
    DecodeError,
    Deserializer,
    JsonSchema,
    MessagePack,
    Protobuf,
    Registry,
    SchemaError,
    Serializer,
    Thrift,
)

NOON = datetime(2024, 5, 17, 12, tzinfo=UTC)


class Status(Enum):
    NEW, PAID = range(2)


@dataclass(frozen=True)
class Item:
    sku: str
    count: int


@dataclass(frozen=True)
class Order:
    id: UUID
    at: datetime
    status: Status
    total: Decimal
    image: bytes
    items: tuple[Item, ...]
    tags: frozenset[str]
    spares: dict[str, Item]
    note: str | None = None


ORDER = Order(
    UUID(int=7),
    NOON,
    Status.PAID,
    Decimal("1.50"),
    b"\xff",
    (Item("first", 1), Item("second", 2)),
    frozenset(["a"]),
    {"k": Item("third", 3)},
)


def protobuf(tax):
    return Protobuf(f"""
        syntax = "proto3";
        import "google/protobuf/timestamp.proto";
        message Order {{
          string id = 1; google.protobuf.Timestamp at = 2; Status status = 3; string total = 4;
          bytes image = 5; repeated Item items = 6; repeated string tags = 7;
          map<string, Item> spares = 8; optional string note = 9;
        }}
        message Item {{ string sku = 1; int32 count = 2; {"int32 tax = 3;" * tax} }}
        enum Status {{ NEW = 0; PAID = 1; }}
    """)


def thrift(tax):
    return Thrift(f"""
        enum Status {{ NEW, PAID }}
        struct Item {{ 1: required string sku, 2: i32 count, {"3: optional i32 tax" * tax} }}
        struct Order {{
          1: uuid id, 2: string at, 3: Status status, 4: string total, 5: binary image,
          6: list<Item> items, 7: set<string> tags, 8: map<string, Item> spares,
          9: optional string note
        }}
    """)


def json_object(title, **properties):
    return {"title": title, "type": "object", "properties": properties}


def json_order(tax):
    text, whole = {"type": "string"}, {"type": "integer"}
    item = json_object("Item", sku=text, count=whole, **{"tax": whole} if tax else {})
    return json_object(
        "Order",
        id=text | {"format": "uuid"},
        at=text | {"format": "date-time"},
        status={"enum": ["NEW", "PAID"]},
        total=text,
        image=text | {"contentEncoding": "base64"},
        items={"type": "array", "items": item},
        tags={"type": "array", "items": text},
        spares={"type": "object", "additionalProperties": item},
        note=text,
    )


FORMATS = {
    "Protobuf": protobuf,
    "Thrift": thrift,
    "JsonSchema": lambda tax: JsonSchema(json_order(tax)),
    "MessagePack": lambda tax: MessagePack(json_order(tax)),
}


@pytest.fixture(scope="module", params=FORMATS)
def schemas(request):
    """Without and with an item's tax."""
    return [FORMATS[request.param](tax) for tax in (False, True)]


def test_instances_go_in_and_come_out(schemas):
    for value in ORDER, replace(ORDER, note="ring"):
        assert carried(value, schemas[0], into=Order) == value
    plain = carried(ORDER, schemas[0])
    assert (plain["status"], plain["items"][0]) == ("PAID", {"sku": "first", "count": 1})


@pytest.mark.parametrize("schema_has_it", [False, True])
def test_what_the_class_lacks_survives_a_forward(schemas, schema_has_it):
    registry, whole = Registry("memory://"), carried(ORDER, schemas[1])
    for tax, item in enumerate(whole["items"], 5):
        item["tax"] = tax
    serialize = Serializer(registry, schemas[1], subject="s")
    event = Deserializer(registry, schemas[schema_has_it], into=Order).read(serialize(whole))
    assert "items[].tax" in event.unseen
    assert serialize.forward(event) == serialize(whole)
    first, second = event.value.items
    items = event.replace(second, count=9), first
    event.value = replace(event.value, items=items, status=Status.NEW)
    whole |= {"items": [whole["items"][1] | {"count": 9}, whole["items"][0]], "status": "NEW"}
    assert Deserializer(registry)(serialize.forward(event)) == whole


@pytest.mark.parametrize(
    ("item", "problem"),
    [
        (("count", str), "count: the schema can give int"),
        (("cuont", int, 0), "cuont: the schema has no"),
    ],
)
def test_a_class_that_does_not_fit_is_refused_at_once(schemas, item, problem):
    cls = make_dataclass("Order", [("items", list[make_dataclass("Item", [item])])])
    with pytest.raises(SchemaError, match=rf"items\[\]\.{problem}"):
        Deserializer(Registry("memory://"), schemas[0], into=cls)


def test_an_unset_field_is_the_default_or_none_or_an_error_and_stays_unset(schemas):
    registry = Registry("memory://")
    serialize = Serializer(registry, schemas[0])
    data = serialize(ORDER)

    def read(*note):
        into = make_dataclass("Order", [("note", *note)])
        return Deserializer(registry, schemas[0], into=into).read(data)

    assert read(str | None).value.note is None
    assert read(str, "none").value.note == "none"
    assert serialize.forward(read(str, "none")) == data
    with pytest.raises(DecodeError, match="note: it is not set, and Order needs it"):
        read(str)


def test_text_that_became_another_type_is_forwarded_as_it_was():
    registry, schema = Registry("memory://"), JsonSchema(json_order(False))
    serialize = Serializer(registry, schema)
    data = serialize({"at": "2024-05-17T12:00:00.000000001Z", "undeclared": [1.0]})
    into = make_dataclass("Order", [("at", datetime)])
    event = Deserializer(registry, schema, into=into).read(data)
    assert event.value.at == NOON
    assert serialize.forward(event) == data


def test_a_json_union_goes_by_fields_and_literals():
    card, cash = (make_dataclass(k, [("kind", Literal[k]), ("amount", float)]) for k in "AB")
    paid = make_dataclass("Paid", [("by", list[card | cash | int])])
    options = [json_object(k, kind={"const": k}, amount={"type": "number"}) for k in "AB"]
    items = {"oneOf": [*options, {"type": "integer"}]}
    schema = JsonSchema(json_object("Paid", by={"type": "array", "items": items}))
    value = paid([cash("B", 1.0), card("A", 0.5), 3])
    assert carried(value, schema, into=paid) == value
    look_alikes = make_dataclass(
        "Paid", [("by", list[make_dataclass("X", []) | make_dataclass("Y", []) | int])]
    )
    with pytest.raises(DecodeError, match="it fits X and Y equally"):
        carried(value, schema, into=look_alikes)


def test_where_a_schema_says_nothing_each_value_is_checked():
    schema, cls = JsonSchema({"title": "R"}), make_dataclass("R", [("n", list[int])])
    assert carried(cls([1]), schema, into=cls) == cls([1])
    with pytest.raises(DecodeError, match=r"n\[0\]: expected int, got bool"):
        carried({"n": [True]}, schema, into=cls)


def test_a_recursive_json_schema():
    @dataclass
    class Tree:
        parts: "list[Tree]" = field(default_factory=list)

    schema = JsonSchema(json_object("Tree", parts={"type": "array", "items": {"$ref": "#"}}))
    assert carried({"parts": [{}]}, schema, into=Tree) == Tree([Tree()])


def test_an_enum_number_that_the_reader_lacks_needs_room_in_the_class():
    schema = protobuf(False)
    wide, narrow = (make_dataclass("O", [("status", hint)]) for hint in (Status | int, Status))
    assert carried({"status": 9}, schema, into=wide).status == 9
    with pytest.raises(DecodeError, match="status: the int is not a value of Status"):
        carried({"status": 9}, schema, into=narrow)


def test_a_thrift_union_is_a_class_with_one_field_set():
    schema = Thrift("union Id { 1: i64 number, 2: string text }")
    cls = make_dataclass("Id", [("number", int | None, None), ("text", str | None, None)])
    assert carried(cls(text="a"), schema, into=cls) == cls(text="a")


def test_a_generated_class_is_its_own_type():
    with pytest.raises(SchemaError, match=r"give the \.proto file"):
        Deserializer(Registry("memory://"), Timestamp, into=Item)


def test_an_object_that_two_classes_could_have_written_is_neither():
    paid = make_dataclass("Paid", [("id", int)])
    refunded = make_dataclass("Refunded", [("id", int), ("reason", str, "")])
    cls = make_dataclass("Entry", [("event", paid | refunded)])
    schema = JsonSchema({"title": "Entry", "type": "object", "properties": {"event": {}}})
    newer = {"id": 1, "reason": "late", "by": "Ada"}
    assert carried({"event": newer}, schema, into=cls).event == refunded(1, "late")
    with pytest.raises(DecodeError, match="event: it fits Paid and Refunded equally"):
        carried({"event": {"id": 1}}, schema, into=cls)
