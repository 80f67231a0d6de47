"""Makes up the version that a producer may write one day: every record has one more field."""

import re
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_files import parse_json, print_json
from wiretag.serdes.values.value_type import ValueType

ADDED_FIELD = "added_in_a_newer_version"

# Comments and strings are matched only so that a word in them is passed over.
_THRIFT_STRUCT = re.compile(
    r"""(?:#|//).*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
    r"|(?P<start>\b(?:struct|exception)\s+\w+\s*\{)"
)
_LAST_THRIFT_ID = 32767
_JSON_DATA = ("const", "default", "enum", "examples")
_JSON_NAMED = ("properties", "patternProperties", "$defs", "definitions")


def newer_version(schema: Schema) -> Schema:
    text = _EXTENDERS[type(schema).__name__](schema)
    imports = {name: newer_version(each) for name, each in schema.imports.items()}
    newer = type(schema).from_registry(text, imports)
    return newer.counterpart(schema) or newer


def fill(value: Any, newer: Schema) -> Any:
    """A plain value of the older version, with other data in each added field. It is used up."""
    _fill(value, newer.value_type(), count())
    return value


def _fill(value: Any, value_type: ValueType | None, numbers: Iterator[int]) -> None:
    if value_type is None or not isinstance(value, dict | list):
        return
    if isinstance(value, list):
        for item in value:
            _fill(item, value_type.item, numbers)
        return
    branch = getattr(value, "branch", None)
    records = [each for each in value_type.records if branch in (None, each.name)]
    fields = min(records, key=lambda each: len(each.types.keys() ^ value.keys()), default=None)
    for key, item in value.items():
        _fill(item, fields.types.get(key) if fields else value_type.entry, numbers)
    if fields and ADDED_FIELD in fields.types:
        value[ADDED_FIELD] = f"unseen-{next(numbers)}"


def _avro(schema: Schema) -> str:
    def extend(node: Any) -> None:
        for branch in node if isinstance(node, list) else ():
            extend(branch)
        if isinstance(node, dict):
            extend([node.get(key) for key in ("type", "items", "values", "fields")])
            if node.get("type") in ("record", "error"):
                node["fields"].append({"name": ADDED_FIELD, "type": "string", "default": ""})

    extend(document := parse_json(schema.text, strict=False))
    return print_json(document)


def _protobuf(schema: Any) -> str:
    from wiretag.serdes.formats.protobuf.files import in_base64

    file = type(schema._file.proto).FromString(schema._file.proto.SerializeToString())
    messages = list(file.message_type)
    for message in messages:
        messages += message.nested_type
        if not message.options.map_entry:
            taken = [range(each.number, each.number + 1) for each in message.field]
            spans = (*message.reserved_range, *message.extension_range)
            taken += [range(each.start, each.end) for each in spans]
            number = min(n for n in (1, *(t.stop for t in taken)) if not any(n in t for t in taken))
            if number < 2**29:
                added = message.field.add(name=ADDED_FIELD, number=number)
                added.type, added.label = added.TYPE_STRING, added.LABEL_OPTIONAL
    return in_base64(file)


def _thrift(schema: Schema) -> str:
    def extend(found: re.Match[str]) -> str:
        added = f" {_LAST_THRIFT_ID}: optional string {ADDED_FIELD}," if found["start"] else ""
        return found[0] + added

    document = parse_json(schema.text, strict=False)
    for file in document["x-thrift"]["files"]:
        file["idl"] = _THRIFT_STRUCT.sub(extend, file["idl"])
    return print_json(document)


def _json(schema: Schema) -> str:
    def extend(node: Any) -> None:
        for each in node if isinstance(node, list) else ():
            extend(each)
        if isinstance(node, dict):
            for key, part in node.items():
                if key not in _JSON_DATA:
                    extend([*part.values()] if key in _JSON_NAMED else part)
            if "properties" in node:
                node["properties"][ADDED_FIELD] = {"type": "string"}

    extend(document := parse_json(schema.text, strict=False))
    return print_json(document)


_EXTENDERS: dict[str, Callable[[Schema], str]] = {
    "Avro": _avro,
    "Protobuf": _protobuf,
    "Thrift": _thrift,
    "JsonSchema": _json,
    "MessagePack": _json,
}
