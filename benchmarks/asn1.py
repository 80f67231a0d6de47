"""ASN.1 through the public call, beside asn1tools with its checks of types and constraints."""

from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

import asn1tools

from benchmarks.timing import Race, call
from benchmarks.workloads import WORKLOADS
from benchmarks.workloads.values import VALUES
from wiretag import Asn1, Deserializer, MessageContext, Registry, Serializer

FILE = WORKLOADS / "events.asn"


def races() -> Iterator[Race]:
    for encoding in "der", "uper", "oer":
        theirs = asn1tools.compile_files(str(FILE), encoding)
        for workload in "person", "order":
            yield from _races(workload, encoding, theirs)


def _races(workload: str, encoding: Any, theirs: Any) -> Iterator[Race]:
    name, value, label = workload.title(), _plain(VALUES[workload]), f"{workload}, {encoding}"
    schema, ctx, registry = (
        Asn1.load(FILE, name, encoding),
        MessageContext(workload),
        Registry("memory://"),
    )
    ours = call(Serializer(registry, schema), value, ctx)
    message, deserialize = ours.result(), Deserializer(registry, schema)
    encode, decode = (
        partial(f, name, check_constraints=True) for f in (theirs.encode, theirs.decode)
    )
    data = decode(message[5:])
    assert deserialize(message[:5] + encode(data), ctx) == deserialize(message, ctx)
    yield Race("encode", label, ours, {"asn1tools": call(encode, data)})
    yield Race(
        "decode", label, call(deserialize, message, ctx), {"asn1tools": call(decode, message[5:])}
    )


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key.replace("_", "-"): _plain(item) for key, item in value.items() if key != "tags"}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, UUID | Decimal):
        return value.bytes if isinstance(value, UUID) else int(value * 100)
    return "paid" if value == "PAID" else value
