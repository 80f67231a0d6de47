"""Shorthand for ASN.1 schemas, and their values as asn1tools has them."""

from tests.serdes.formats.stream import Stream
from wiretag import Asn1
from wiretag.serdes.formats.by_name.model import Items, Record

ENCODINGS = ("der", "uper", "oer")


def module(body, tags="AUTOMATIC TAGS", name="M"):
    return f"{name} DEFINITIONS {tags} ::= BEGIN\n{body}\nEND\n"


def sequence(components, others="", encoding="der", tags="AUTOMATIC TAGS"):
    return Asn1(module(f"R ::= SEQUENCE {{ {components} }} {others}", tags), "R", encoding)


def one_field(written, read=None, encoding="der"):
    return Stream(
        *(sequence(f"x {each}", encoding=encoding) for each in (written, read or written))
    )


def for_asn1tools(kind, value):
    if isinstance(kind, Record):
        parts = {
            n: for_asn1tools(kind.fields[n].type, v) for n, v in value.items() if v is not None
        }
        return next(iter(parts.items())) if kind.is_choice else parts
    if isinstance(kind, Items):
        return [for_asn1tools(kind.item, each) for each in value]
    if kind.wire.builtin == "BIT STRING":
        size = len(value)
        return (int(value or "0", 2) << -size % 8).to_bytes((size + 7) // 8), size
    return None if kind.wire.builtin == "NULL" else value
