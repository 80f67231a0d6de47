"""The JSON of a Struct, a dataclass or an attrs class, which msgspec writes and reads."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import inspect

from wiretag.serdes.errors import EncodeError, SchemaError
from wiretag.serdes.typed.json_schema.class_json import ClassJson
from wiretag.serdes.typed.json_schema.extremes import with_extremes
from wiretag.serdes.typed.own_serializers import own_serializers
from wiretag.serdes.typed.shapes import records_within
from wiretag.serdes.typed.type_hints import shape_of

_PATH = re.compile(r" - at `\$([^`]*)`$")
_TIMES = {
    inspect.DateTimeType: ("date-time", "2024-05-17T12:30:45"),
    inspect.TimeType: ("time", "12:30:45"),
}
_STEP = re.compile(r"\[(\d+)\]|\[(\.\.\.)\]|\.([^.\[]+)")


class MsgspecJson(ClassJson):
    """msgspec checks no types as it writes, so each body must be read back."""

    def __init__(self, hint: Any) -> None:
        super().__init__(hint)
        self.dump = self.dump_plain = msgspec.json.Encoder().encode
        self.load = msgspec.json.Decoder(hint).decode
        records = records_within(shape_of(hint))
        try:
            for record in records:
                own_serializers(record)
        except EncodeError as refusal:
            raise SchemaError(refusal.reason) from None
        self.validators_reshape = any(_runs_code(each.cls) for each in records)

    def output_schema(self) -> dict[str, Any]:
        return msgspec.json.schema(self.hint)

    def input_schema(self) -> dict[str, Any]:
        """msgspec describes a time as any string, unless it must have an offset."""
        document = self.output_schema()
        pending: list[tuple[Any, Any]] = [(inspect.type_info(self.hint), document)]
        seen = set()
        for info, node in pending:
            if (id(info), id(node)) not in seen:
                seen.add((id(info), id(node)))
                if type(info) in _TIMES and node.get("type") == "string":
                    name, naive = _TIMES[type(info)]
                    node |= {"enum": [naive]} if info.tz is False else {"format": name}
                    node |= with_extremes([naive]) if info.tz is None else {}
                pending += _parts(info, node, document.get("$defs", {}))
        return document

    def refusal(self, error: Exception) -> tuple[str, Iterator[str | int]] | None:
        if not isinstance(error, msgspec.ValidationError):
            return None
        path = _PATH.search(str(error))
        steps = _STEP.findall(path[1] if path else "")
        return "the class refuses it", (int(at) if at else key or name for at, key, name in steps)


def _parts(info: Any, node: Any, definitions: dict[str, Any]) -> list[tuple[Any, Any]]:
    """Pairs msgspec's description of a type with its schema, one step further in."""
    if "$ref" in node:
        return [(info, definitions[node["$ref"].rpartition("/")[2]])]
    if "anyOf" in node:
        return [(info, each) for each in node["anyOf"]]
    if isinstance(info, inspect.Metadata):
        return [(info.type, node)]
    if isinstance(info, inspect.UnionType):
        return [(each, node) for each in info.types]
    pairs = [
        (getattr(info, "item_type", None), node.get("items")),
        (getattr(info, "value_type", None), node.get("additionalProperties")),
        *zip(getattr(info, "item_types", ()), node.get("prefixItems", ()), strict=False),
    ]
    if hasattr(info, "fields") and node.get("title", "").startswith(info.cls.__name__):
        properties = node.get("properties", {})
        pairs += [(each.type, properties.get(each.encode_name)) for each in info.fields]
    return [(part, schema) for part, schema in pairs if part and isinstance(schema, dict)]


def _runs_code(cls: type) -> bool:
    converts = any(each.converter for each in getattr(cls, "__attrs_attrs__", ()))
    return converts or hasattr(cls, "__post_init__") or hasattr(cls, "__attrs_post_init__")
