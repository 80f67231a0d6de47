"""One event type in every format. Version 2 adds `tax` and `currency`, and version 3 `note`.

A CSV row has no list of items, so its order is of one item, whose fields are columns.
"""

from functools import cache

from tests.serdes.support import record
from wiretag import Asn1, Csv, JsonSchema, MessagePack, Protobuf, Thrift, Xml

NESTED = ["avro", "protobuf", "thrift", "json", "msgpack", "xml", "der", "uper", "oer"]
FORMATS = [*NESTED, "csv"]
ASN1 = ("der", "uper", "oer")


def _avro(name, added):
    item = [{"name": "sku", "type": "string"}]
    item += [{"name": "tax", "type": "int", "default": 0}] * bool(added)
    items = {"type": "array", "items": {"type": "record", "name": "Item", "fields": item}}
    return record(name, id="long", items=items, **dict.fromkeys(added, ("string", "")))


def _protobuf(name, added):
    fields = "".join(f"string {each} = {tag};" for tag, each in enumerate(added, 3))
    text = f"""syntax = "proto3"; package shop;
        message Item {{ string sku = 1; {"int32 tax = 2;" * bool(added)} }}
        message {name} {{ int64 id = 1; repeated Item items = 2; {fields} }}"""
    return Protobuf(text, name)


def _thrift(name, added):
    fields = " ".join(f"{tag}: string {each}" for tag, each in enumerate(added, 3))
    return Thrift(f"""namespace * shop
        struct Item {{ 1: string sku {"2: i32 tax" * bool(added)} }}
        struct {name} {{ 1: i64 id 2: list<Item> items {fields} }}""")


def _json(name, added):
    def closed(**properties):
        return {"type": "object", "properties": properties, "additionalProperties": False}

    text, number = {"type": "string"}, {"type": "integer"}
    items = {"type": "array", "items": closed(sku=text, **{"tax": number} if added else {})}
    whole = closed(id=number, items=items, **dict.fromkeys(added, text))
    return JsonSchema({"title": f"shop.{name}", **whole})


def _csv(name, added):
    text, number = {"type": "string"}, {"type": "integer"}
    columns = {"id": number, **dict.fromkeys(added, text), **({"tax": number} if added else {})}
    return Csv({"title": f"shop.{name}", "properties": columns | {"sku": text}})


def _xml(name, added):
    fields = "".join(f'<element name="{each}" type="string" minOccurs="0"/>' for each in added)
    tax = '<attribute name="tax" type="int"/>' * bool(added)
    return Xml(f"""<schema xmlns="http://www.w3.org/2001/XMLSchema" targetNamespace="shop">
        <element name="{name}"><complexType><sequence>
            <element name="id" type="long"/> {fields}
            <element name="items" minOccurs="0" maxOccurs="unbounded"><complexType>
                <sequence><element name="sku" type="string"/></sequence> {tax}
            </complexType></element>
        </sequence></complexType></element></schema>""")


def _asn1(name, added, encoding):
    fields = "".join(f", {each} UTF8String OPTIONAL" for each in added)
    text = f"""Shop DEFINITIONS AUTOMATIC TAGS ::= BEGIN
        Item ::= SEQUENCE {{ sku UTF8String, ... {", tax INTEGER OPTIONAL" * bool(added)} }}
        {name} ::= SEQUENCE {{ id INTEGER, items SEQUENCE OF Item, ... {fields} }} END"""
    return Asn1(text, name, encoding)


@cache
def version(form, number, name="Order"):
    if form == "msgpack":
        return MessagePack(version("json", number, name))
    added = ["currency", "note"][: number - 1]
    if form in ASN1:
        return _asn1(name, added, form)
    make = {"avro": _avro, "protobuf": _protobuf, "thrift": _thrift, "json": _json}
    return (make | {"csv": _csv, "xml": _xml})[form](name, added)


def order_of(form, items, **fields):
    """For CSV, of the first item alone."""
    return {"id": 7, **(items[0] if form == "csv" else {"items": items}), **fields}


def old_order(form=None):
    return order_of(form, [{"sku": "pen"}, {"sku": "ink"}])


def new_order(form=None):
    return order_of(form, [{"sku": "pen", "tax": 19}, {"sku": "ink", "tax": 25}], currency="NOK")
