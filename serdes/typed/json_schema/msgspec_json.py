"""The JSON of a Struct, a dataclass or an attrs class, which msgspec writes and reads."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from wiretag.serdes.errors import EncodeError, SchemaError
from wiretag.serdes.typed.json_schema.class_json import ClassJson
from wiretag.serdes.typed.own_serializers import own_serializers
from wiretag.serdes.typed.shapes import records_within
from wiretag.serdes.typed.type_hints import shape_of

_PATH = re.compile(r" - at `\$([^`]*)`$")
_STEP = re.compile(r"\[(\d+)\]|\[(\.\.\.)\]|\.([^.\[]+)")


class MsgspecJson(ClassJson):
    """msgspec checks no types as it writes, so it has no `dump_if_typed`."""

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
        return self.input_schema()

    def input_schema(self) -> dict[str, Any]:
        return msgspec.json.schema(self.hint)

    def refusal(self, error: Exception) -> tuple[str, Iterator[str | int]] | None:
        if not isinstance(error, msgspec.ValidationError):
            return None
        path = _PATH.search(str(error))
        steps = _STEP.findall(path[1] if path else "")
        return "the class refuses it", (int(at) if at else key or name for at, key, name in steps)


def _runs_code(cls: type) -> bool:
    converts = any(each.converter for each in getattr(cls, "__attrs_attrs__", ()))
    return converts or hasattr(cls, "__post_init__") or hasattr(cls, "__attrs_post_init__")
