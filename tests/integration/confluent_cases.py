"""Events that we and Confluent's clients must both write and read.

For another format, add its cases here, its classes to `SERDES` in confluent_peers.py, and the same
in tests/node/peer.js.
"""

import json
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

from wiretag import Avro, JsonSchema, Schema


@dataclass
class Case:
    schema: Schema
    values: list
    """Of six bytes or more, or Confluent's Python client cannot read them after a header."""
    documents: list
    """The schema as a foreign client registers it: its imports, each with a `subject`, then it."""
    in_node: bool = True
    """The values reach the JavaScript client as JSON, so only plain ones can."""


def record(name, **fields):
    listed = [{"name": key, "type": kind} for key, kind in fields.items()]
    return {"type": "record", "name": name, "namespace": "shop", "fields": listed}


def document(data, *imports):
    """Spaced and ordered otherwise than ours, which must make no difference to its id."""
    references = [{"name": name, "subject": name, "version": 1} for name in imports]
    return {"schema": json.dumps(data, indent=2, sort_keys=True), "references": references}


def avro_plain():
    order = record(
        "Order",
        id="long",
        note=["null", "string"],
        paid="boolean",
        weight="double",
        status={"type": "enum", "name": "Status", "symbols": ["NEW", "PAID"]},
        lines={"type": "array", "items": record("Line", count="int")},
        labels={"type": "map", "values": "string"},
    )
    empty = {"note": None, "paid": False, "status": "NEW", "lines": [], "labels": {}}
    full = {"note": "größer 🙂", "paid": True, "status": "PAID", "labels": {"b": "1", "a": ""}}
    values = [
        {"id": 0, "weight": 0.1, **empty},
        {"id": -(2**50), "weight": -1e300, "lines": [{"count": 2**31 - 1}, {"count": -1}], **full},
    ]
    return Case(Avro(order), values, [document(order)])


def avro_logical():
    payment = record(
        "Payment",
        id={"type": "string", "logicalType": "uuid"},
        at={"type": "long", "logicalType": "timestamp-micros"},
        due={"type": "int", "logicalType": "date"},
        total={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        receipt="bytes",
    )
    value = {
        "id": UUID(int=7),
        "at": datetime(2026, 1, 2, 3, 4, 5, 678901, UTC),
        "due": date(1969, 12, 31),
        "total": Decimal("-19.99"),
        "receipt": b"\0\xff",
    }
    return Case(Avro(payment), [value], [document(payment)], in_node=False)


def avro_reference():
    money = record("Money", cents="long")
    price = record("Price", net="shop.Money", gross="shop.Money")
    documents = [{"subject": "shop.Money", **document(money)}, document(price, "shop.Money")]
    value = {"net": {"cents": 10**6}, "gross": {"cents": -(10**7)}}
    return Case(Avro(price, imports=[Avro(money)]), [value], documents)


def avro_nested_references():
    """Confluent's JavaScript client parses an import before that import's own, and fails."""
    money = record("Money", cents="long")
    price = record("Price", net="shop.Money")
    tax = record("Tax", due="shop.Money")
    invoice = record("Invoice", price="shop.Price", tax="shop.Tax")
    schema = Avro(invoice, imports=[Avro(each, imports=[Avro(money)]) for each in (price, tax)])
    documents = [
        {"subject": "shop.Money", **document(money)},
        {"subject": "shop.Price", **document(price, "shop.Money")},
        {"subject": "shop.Tax", **document(tax, "shop.Money")},
        document(invoice, "shop.Price", "shop.Tax"),
    ]
    value = {"price": {"net": {"cents": 10**6}}, "tax": {"due": {"cents": 190_000}}}
    return Case(schema, [value], documents, in_node=False)


def json_object(title, **properties):
    closed = {"required": list(properties)[:1], "additionalProperties": False}
    return {"title": title, "type": "object", "properties": properties, **closed}


def json_plain():
    order = json_object(
        "Order",
        id={"type": "integer"},
        note={"type": ["null", "string"]},
        weight={"type": "number"},
        status={"enum": ["NEW", "PAID"]},
        lines={"type": "array", "items": json_object("Line", count={"type": "integer"})},
    )
    full = {"note": 'größer "🙂"\n', "weight": 0.1, "status": "PAID", "lines": [{"count": -1}]}
    return Case(
        JsonSchema(order), [{"id": 0, "note": None}, {"id": 2**50, **full}], [document(order)]
    )


def json_references():
    money = json_object("Money", cents={"type": "integer"})
    price = json_object("Price", net={"$ref": "money.json"})
    invoice = json_object("Invoice", price={"$ref": "price.json"}, tax={"$ref": "money.json"})
    imports = {"money.json": JsonSchema(money)}
    imports["price.json"] = JsonSchema(price, imports=imports)
    documents = [
        {"subject": "money.json", **document(money)},
        {"subject": "price.json", **document(price, "money.json")},
        document(invoice, *imports),
    ]
    value = {"price": {"net": {"cents": 1999}}, "tax": {"cents": 380}}
    return Case(JsonSchema(invoice, imports=imports), [value], documents)


CASES = {
    make.__name__: make()
    for make in (
        avro_plain,
        avro_logical,
        avro_reference,
        avro_nested_references,
        json_plain,
        json_references,
    )
}
