"""Schemas for the registry's tests."""

from wiretag.serdes.formats.avro import Avro


def record(name, *, imports=(), doc="", **fields):
    """A field is a type, or a (type, default) pair."""
    listed = [
        {"name": key, "type": kind[0], "default": kind[1]}
        if isinstance(kind, tuple)
        else {"name": key, "type": kind}
        for key, kind in fields.items()
    ]
    return Avro({"type": "record", "name": name, "doc": doc, "fields": listed}, imports=imports)


def order(number):
    """Every one is compatible with every other."""
    return record("Order", id="string", **{f"extra{number}": ("int", 0)})


def diamond():
    money = record("Money", cents="long")
    price = record("Price", net="Money", imports=[money])
    tax = record("Tax", due="Money", imports=[money])
    return record("Invoice", price="Price", tax="Tax", imports=[price, tax])
