"""XML through the public call, beside xmlschema, and lxml validating but making no values."""

from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import xmlschema
from lxml import etree

from benchmarks.timing import Race, call
from benchmarks.workloads import WORKLOADS
from benchmarks.workloads.values import VALUES
from wiretag import Deserializer, MessageContext, Registry, Serializer, Xml


def races() -> Iterator[Race]:
    for workload in "person", "order":
        value = {name: each for name, each in VALUES[workload].items() if name != "tags"}
        yield from _races(
            workload, value | ({"order_id": str(value["order_id"])} if "order_id" in value else {})
        )


def _races(workload: str, value: dict[str, Any]) -> Iterator[Race]:
    path, ctx, registry = (
        WORKLOADS / f"{workload}.xsd",
        MessageContext(workload),
        Registry("memory://"),
    )
    schema, theirs = Xml.load(path), xmlschema.XMLSchema(path)
    ours = call(Serializer(registry, schema), value, ctx)
    message, deserialize = ours.result(), Deserializer(registry, schema)
    body = message[5:]

    def encode(data: Any) -> bytes:
        return ElementTree.tostring(theirs.encode(data))

    data = theirs.decode(body)
    assert deserialize(message, ctx) == deserialize(message[:5] + encode(data), ctx) == value
    yield Race("encode", workload, ours, {"xmlschema": call(encode, data)})
    validating = etree.XMLParser(schema=etree.XMLSchema(file=str(path)))
    peers = {
        "xmlschema": call(theirs.decode, body),
        "lxml, only validating": call(etree.fromstring, body, validating),
    }
    yield Race("decode", workload, call(deserialize, message, ctx), peers)
