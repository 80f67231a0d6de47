"""The MessagePack format. A registry stores it as a JSON Schema that names its media type."""

from typing import Any

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.formats.catalog import FORMATS
from wiretag.serdes.formats.json_schema import JsonSchema
from wiretag.serdes.formats.messagepack.encoding import Packed


class MessagePack(JsonSchema):
    """A JSON Schema for MessagePack bodies, in which `"contentEncoding": "base64"` means bytes."""

    _format = "MessagePack"
    [content_type] = FORMATS[_format].media_types
    registry_can_judge = False  # To them, bytes are text and this format is JSON.
    _has_bytes, _encoding = True, Packed()

    @classmethod
    def _stored(cls, data: Any) -> Any:
        if isinstance(data, bool):
            data = {"allOf": [data]}
        if not isinstance(data, dict):
            return data
        if data.get("contentMediaType", cls.content_type) != cls.content_type:
            raise SchemaError(f"its contentMediaType must be {cls.content_type}, or left out")
        return data | {"contentMediaType": cls.content_type}
