"""A file's content in one form, whether it came as text or as a descriptor.

Embedded ids derive from this, so it uses only field numbers, which no release of Protobuf changes.
"""

import re
from collections.abc import Iterable
from typing import Any

from google.protobuf.descriptor import Descriptor
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.message import Message

from wiretag.serdes.formats.protobuf.message_indexes import entries_last, positions
from wiretag.serdes.formats.protobuf.wire import split
from wiretag.serdes.schema_files import print_json


def canonical(file: FileDescriptorProto) -> str:
    plain = entries_last(file)
    plain.ClearField("name")
    plain.ClearField("source_code_info")
    if plain.syntax == "proto2":
        plain.ClearField("syntax")
    return print_json([list(positions(file).items()), _data(plain)])


def layout(file: FileDescriptorProto, messages: Iterable[Descriptor]) -> object:
    """Only what survives a registry's reprinting: no options, syntax, oneofs or groups as such."""
    fields = {
        message.full_name: sorted(map(_field_layout, message.fields))
        for message in messages
        if not message.file.name.startswith(("google/", "confluent/"))
    }
    return [[each.name for each in file.message_type], sorted(fields.items())]


def _field_layout(field: Any) -> list[object]:
    kind = field.message_type.full_name if field.message_type else field.type
    if enum := field.enum_type:
        is_ours = not enum.file.name.startswith(("google/", "confluent/"))
        kind = sorted([v.number, v.name] for v in enum.values) if is_ours else enum.full_name
    return [field.number, field.name, field.is_repeated, kind]


def _data(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.hex()
    if not isinstance(value, Message):
        return value
    members = []
    for field, part in value.ListFields():
        if field.name == "options":
            # As bytes, since which custom options can be parsed depends on what is imported.
            spans = sorted(split(part.SerializePartialToString()), key=lambda span: span[0])
            members += [[field.number, number, payload.hex()] for number, _, payload in spans]
        elif field.name != "json_name" or not _has_usual_json_name(value):
            members.append([field.number, [*map(_data, part if field.is_repeated else [part])]])
    return members


def _has_usual_json_name(field: Message) -> bool:
    assert isinstance(field, FieldDescriptorProto)
    return field.json_name == re.sub("_+(.?)", lambda found: found[1].upper(), str(field.name))
