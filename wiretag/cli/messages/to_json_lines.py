"""Turns messages into the JSON lines that `decode` and `tail` print."""

import json
import re
from functools import lru_cache
from typing import Any

from wiretag.adapters.tools.broker import RawMessage
from wiretag.cli.messages import metadata_json
from wiretag.cli.messages.decryption import RuleOptions
from wiretag.registry_client import Registry
from wiretag.serdes import framing
from wiretag.serdes.codec.nodes import Reader
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import DecodeError
from wiretag.serdes.event import Event
from wiretag.serdes.schema import Schema
from wiretag.serdes.subjects import MessageContext
from wiretag.serdes.values.json_scalars import WrittenFloat, exact_decimal, scalar_to_json

# A float would also drop the last zero of 0.10.
_MAY_BE_ROUNDED = re.compile(rb"[\d.]{17}|\d[eE]|\.\d+0\b")


class MessageReader:
    """Deserializes raw messages in `schema`, or else in the schema that wrote each."""

    def __init__(
        self, registry: Registry, schema: Schema | None, rules: RuleOptions, *, keys: bool = False
    ) -> None:
        self.schema = schema
        self._values = rules.deserializer(registry, schema)
        self._keys = rules.deserializer(registry, None) if keys else None

    def event(self, message: RawMessage) -> Event:
        if message.headers is None:
            raise DecodeError("the client cannot decode its headers, as when a name is not UTF-8")
        return _read(self._values, message.value, message, is_key=False)

    def value(self, event: Event) -> Any:
        return event.writer and shown(event, self.schema or event.writer)

    def envelope(self, message: RawMessage, event: Event) -> dict[str, Any]:
        """`schema_id` is only for a value that is shown as written, since `publish` uses it."""
        label = "writer_id" if self.schema and event.writer else "schema_id"
        schema_id, value = scalar_to_json(event.schema_id), self.value(event)
        body = {label: schema_id, "type": event.name, "value": value}
        if event.writer and id_header(message) is not None:
            body["id_in_header"] = True
        if self._keys is None or message.key is None:
            return _key_headers_and_metadata(message, framing.HEADERS[:1]) | body
        try:
            key = _read(self._keys, message.key, message, is_key=True)
        except DecodeError as error:
            raise error.in_field("(key)") from None
        assert key.writer
        value = shown(key, key.writer)
        described = {"schema_id": scalar_to_json(key.schema_id), "type": key.name, "value": value}
        return _key_headers_and_metadata(message, framing.HEADERS) | {"key": described} | body


def unreadable(message: RawMessage, error: DecodeError) -> dict[str, Any]:
    """The envelope of a message that has no value to show."""
    body = {"error": explained(error), "raw": scalar_to_json(message.value)}
    return _key_headers_and_metadata(message, ()) | body


def masked_envelope(message: RawMessage) -> dict[str, Any]:
    """The envelope of a message whose whole body is encrypted. It has no value to publish."""
    return _key_headers_and_metadata(message, ()) | {"encrypted": True}


def bare_envelope(message: RawMessage, text: str) -> str:
    """The envelope of a message that is JSON with no schema id, around that very text."""
    head = json.dumps(_key_headers_and_metadata(message, ()) | {"bare": True}, ensure_ascii=False)
    return f'{head.removesuffix("}")}, "value": {text}}}'


def explained(error: DecodeError) -> str:
    known = {"schema id": error.schema_id, "field": error.path or None, "byte": error.offset}
    where = ", ".join(f"{name} {value}" for name, value in known.items() if value is not None)
    return f"{where}: {error.reason}".removeprefix(": ")


def id_header(message: RawMessage, *, is_key: bool = False) -> Any:
    return dict(message.headers or ()).get(framing.HEADERS[is_key])


def shown(event: Event, reader: Schema) -> Any:
    """The JSON form of its value. A JSON number keeps all its digits, so `publish` restores it."""
    if not reader.self_describing or not _MAY_BE_ROUNDED.search(event._body()):
        return reader.to_json(event.value)
    return _unrounded(reader.to_json(_with_digits(reader, event.writer).decode(event._body())))


@lru_cache
def _with_digits(reader: Schema, writer: Schema) -> Reader:
    return reader.resolve_for_class(writer, needs_digits=True).reader


def _unrounded(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _unrounded(item) for key, item in data.items()}
    if isinstance(data, list):
        return list(map(_unrounded, data))
    return exact_decimal(data) if isinstance(data, WrittenFloat) else data


def _read(source: Deserializer, data: bytes | None, message: RawMessage, *, is_key: bool) -> Event:
    topic = message.metadata.get("topic")  # It says which context an id is from.
    context = MessageContext(topic, "key" if is_key else "value", message.headers)
    try:
        return source.read(data, context)
    except DecodeError as error:
        if error.offset and (header := id_header(message, is_key=is_key)):
            error.offset -= len(framing.header_prefix(header))  # It was read as a prefix.
        raise


def _key_headers_and_metadata(message: RawMessage, left_out: tuple[str, ...]) -> dict[str, Any]:
    metadata = {
        name: metadata_json.to_json(each)["table"] if isinstance(each, dict) else each
        for name, each in message.metadata.items()
    }
    kept = [each for each in message.headers or () if each[0] not in left_out]
    headers = [[name, metadata_json.to_json(value)] for name, value in kept]
    return metadata | {"key": metadata_json.to_json(message.key), "headers": headers}


def bare_json(message: RawMessage) -> str | None:
    """A message that is JSON with no schema id, on one line and with its digits kept. Else None.

    Only objects and arrays count, since a lone digit may be Avro.
    """
    if message.headers is None or id_header(message) is not None:
        return None
    try:
        text = (message.value or b"").decode("utf-8-sig")
        data = json.loads(text, parse_int=str, parse_float=str, parse_constant=_refuse)
    except (ValueError, RecursionError):
        return None
    # In valid JSON, these characters stand only between tokens.
    return (
        re.sub(r"[\t\r\n][\t\r\n ]*", " ", text).strip() if isinstance(data, dict | list) else None
    )


def _refuse(constant: str) -> None:
    raise ValueError(f"JSON has no {constant}")
