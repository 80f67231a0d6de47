"""CSV through the public call, beside Python's `csv` with conversion and a compiled validator."""

import csv
import io
from collections.abc import Iterator
from typing import Any

import jsonschema_rs

from benchmarks.timing import Race, call
from benchmarks.workloads.values import VALUES
from wiretag import Csv, Deserializer, MessageContext, Registry, Serializer

TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}
PARSERS = {"string": str, "integer": int, "number": float, "boolean": "True".__eq__}
LINE = {
    "order": 9876543210,
    "sku": "SKU-10001",
    "name": "Pen, blue",
    "quantity": 2,
    "price": 19.99,
    "gift": False,
    "note": None,
}
PEER = "csv and jsonschema-rs"


def races() -> Iterator[Race]:
    for workload, row in {"line": LINE, "wide": VALUES["wide"]}.items():
        yield from _races(workload, row)


def _races(workload: str, row: dict[str, Any]) -> Iterator[Race]:
    kinds = {name: TYPES.get(type(value), "string") for name, value in row.items()}
    columns = {name: {"type": [kind, "null"]} for name, kind in kinds.items()}
    document = {"title": workload, "properties": columns, "additionalProperties": False}
    validate = jsonschema_rs.validator_for(document).validate
    parsers = [(name, PARSERS[kind]) for name, kind in kinds.items()]
    file = io.StringIO()
    write_row = csv.writer(file).writerow

    def encode(value: dict[str, Any]) -> bytes:
        validate(value)
        file.seek(0)
        file.truncate()
        write_row([value[name] for name in kinds])
        return file.getvalue().encode()

    def decode(body: bytes) -> dict[str, Any]:
        cells = zip(parsers, next(csv.reader([body.decode()])), strict=True)
        value = {name: parse(cell) if cell else None for (name, parse), cell in cells}
        validate(value)
        return value

    ctx, registry, schema = MessageContext(workload), Registry("memory://"), Csv(document)
    ours = call(Serializer(registry, schema), row, ctx)
    message = ours.result()
    yield Race("encode", workload, ours, {PEER: call(encode, row)})
    ours, theirs = call(Deserializer(registry, schema), message, ctx), call(decode, encode(row))
    assert ours.result() == theirs.result() == row
    yield Race("decode", workload, ours, {PEER: theirs})
