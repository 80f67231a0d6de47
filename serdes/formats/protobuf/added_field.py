"""Adds a field to every message of a file, to make up a newer version of it."""

from google.protobuf.descriptor_pb2 import FileDescriptorProto

from wiretag.serdes.formats.protobuf.message_indexes import walk


def with_field(original: FileDescriptorProto, name: str) -> FileDescriptorProto:
    """The field is an optional string, with the lowest number that is free in each message."""
    file = FileDescriptorProto.FromString(original.SerializeToString())
    for _, _, message in walk(file):
        if not message.options.map_entry:
            taken = [range(each.number, each.number + 1) for each in message.field]
            taken += [range(each.start, each.end) for each in message.reserved_range]
            taken += [range(each.start, each.end) for each in message.extension_range]
            number = min(n for n in (1, *(t.stop for t in taken)) if not any(n in t for t in taken))
            if number < 2**29:
                added = message.field.add(name=name, number=number)
                added.type, added.label = added.TYPE_STRING, added.LABEL_OPTIONAL
    return file
