"""The outline of a Protobuf message that is read as a dict."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.typed.outline import Enumeration, Fields, Outline

if TYPE_CHECKING:
    from wiretag.serdes.formats.protobuf import Protobuf
    from wiretag.serdes.formats.protobuf.model import Field, Message

_CLASSES: dict[str, type] = {
    "bool": bool,
    **dict.fromkeys(["float", "double"], float),
    "string": str,
    "bytes": bytes,
    "google.protobuf.Timestamp": datetime,
    "google.protobuf.Duration": timedelta,
}


def outline(schema: Protobuf) -> Outline:
    if schema._cls is not None:
        raise SchemaError("a generated class is its own type; for another, give the .proto file")
    return _message(schema._message, {})


def _message(message: Message, known: dict[Message, Outline]) -> Outline:
    if message not in known:
        unset = {each.name for each in message.fields if not each.repeated and each.absent is None}
        fields = Fields(message.name, optional=unset)
        known[message] = Outline(records=(fields,))
        fields.outlines.update((each.name, _field(each, known)) for each in message.fields)
    return known[message]


def _field(field: Field, known: dict[Message, Outline]) -> Outline:
    if field.is_map and field.message:
        key, entry = (_item(each, known) for each in field.message.fields)
        return Outline(key=key, entry=entry)
    return Outline(item=_item(field, known)) if field.repeated else _item(field, known)


def _item(field: Field, known: dict[Message, Outline]) -> Outline:
    if field.enum is not None:
        enum = Enumeration(field.enum.name, frozenset(field.enum.symbols.values()))
        return Outline(enums=(enum,), rare=frozenset([] if field.enum.closed else [int]))
    name = field.message.name if field.message else field.type_name
    if field.message is None or name in _CLASSES:
        return Outline(frozenset([_CLASSES.get(name, int)]))
    if field.form is not None:
        return _item(field.message.fields[0], known)  # a wrapper
    return _message(field.message, known)
