"""One event type in every format. Version 2 adds `tax` and `currency`, and version 3 `note`."""

from functools import cache

from tests.serdes.support import record
from wiretag import JsonSchema, MessagePack, Protobuf, Thrift

FORMATS = ["avro", "protobuf", "thrift", "json", "msgpack"]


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


@cache
def version(form, number, name="Order"):
    if form == "msgpack":
        return MessagePack(version("json", number, name))
    make = {"avro": _avro, "protobuf": _protobuf, "thrift": _thrift, "json": _json}[form]
    return make(name, ["currency", "note"][: number - 1])


def old_order():
    return {"id": 7, "items": [{"sku": "pen"}, {"sku": "ink"}]}


def new_order():
    items = [{"sku": "pen", "tax": 19}, {"sku": "ink", "tax": 25}]
    return {"id": 7, "items": items, "currency": "NOK"}
