"""What the runtime's descriptors say, in a form that compiled code reads quickly.

The runtime has settled what proto2, proto3 and each edition mean, so nothing here depends on them.
"""

cimport cython

from wiretag.serdes.codec.cursor cimport CONTAINER_BYTES, POINTER_BYTES, dict_bytes
from wiretag.serdes.formats.protobuf.skipping cimport DeclaredField, plain_spans
from wiretag.serdes.formats.protobuf.spans cimport zeroed
from wiretag.serdes.formats.protobuf.wire cimport EIGHT_BYTES, FOUR_BYTES, GROUP_START, SIZED, VARINT

from sys import intern

from google.protobuf.descriptor_pb2 import FieldDescriptorProto

from wiretag.serdes.formats.protobuf.well_known import FORMS

# Ends a name that repairs.py had to make unique, and is cut off again with all that follows it.
STAND_IN = "_WIRETAG_STAND_IN_"

cdef dict TYPE_NAMES = {
    kind: name.removeprefix("TYPE_").lower() for name, kind in FieldDescriptorProto.Type.items()
}
cdef dict WIRE_TYPES = {
    **dict.fromkeys(["double", "fixed64", "sfixed64"], EIGHT_BYTES),
    **dict.fromkeys(["float", "fixed32", "sfixed32"], FOUR_BYTES),
    **dict.fromkeys(["string", "bytes", "message"], SIZED),
    "group": GROUP_START,
}


@cython.final
cdef class Enum:
    """An enum. A `closed` one holds only its named numbers. Of aliases, the first is read."""

    def __init__(self, descriptor):
        self.name = descriptor.name
        self.closed = descriptor.is_closed
        self.numbers = {each.name.partition(STAND_IN)[0]: each.number for each in descriptor.values}
        self.symbols = {number: symbol for symbol, number in reversed(self.numbers.items())}


@cython.final
cdef class Field:
    """A message's field. An `implicit` one has no presence: its zero is not written.

    `default` is what a generated class gives when it is not set, and `absent` what a dict has.
    """

    def __init__(self, descriptor, bint in_entry, Message message, Enum enum):
        self.name = intern(
            f"[{descriptor.full_name}]" if descriptor.is_extension else descriptor.name
        )
        self.number, self.kind = descriptor.number, descriptor.type
        self.message, self.enum = message, enum
        self.type_name = TYPE_NAMES[self.kind]
        self.wire_type = WIRE_TYPES.get(self.type_name, VARINT)
        self.numeric = self.wire_type not in (SIZED, GROUP_START)
        self.repeated, self.packed = descriptor.is_repeated, descriptor.is_packed
        self.required = descriptor.is_required
        self.is_map = self.repeated and message is not None and message.is_entry
        if message is not None and message.descriptor.file.name.startswith("google/protobuf/"):
            self.form = FORMS.get(message.name)
        oneof = descriptor.containing_oneof
        self.oneof = oneof.name if oneof is not None and len(oneof.fields) > 1 else None
        if not self.repeated and message is None:
            self.implicit = in_entry or not descriptor.has_presence
            self.has_default = descriptor.has_default_value and oneof is None
            self.default = descriptor.default_value
        if self.implicit or self.has_default:
            self.absent = self.default if enum is None else enum.symbols[self.default]
        # Two fields with equal signatures need no closer comparison.
        named = (message and message.name) or (enum and (enum.closed, enum.numbers))
        self.signature = self.name, self.kind, self.repeated, self.is_map, self.default, named

    def __str__(self):
        if self.is_map:
            return "map<{}, {}>".format(*self.message.fields)
        named = self.message or self.enum
        return "repeated " * self.repeated + (named.name if named else self.type_name)


@cython.final
cdef class Message:
    """A message type, with its fields by number and by name."""

    def __init__(self, descriptor):
        self.name = descriptor.full_name
        self.descriptor = descriptor
        self.is_entry = descriptor.GetOptions().map_entry
        self.define([])

    def define(self, fields):
        """Apart from construction, since a field may lead back to this message."""
        self.by_number = dict(sorted([((<Field?>field).number, field) for field in fields]))
        self.fields = tuple(self.by_number.values())
        self.by_name = {field.name: field for field in self.fields}
        self.template = {field.name: field.absent for field in self.fields}
        self.required = tuple([field for field in self.fields if field.required])
        self.repeated = tuple([field for field in self.fields if field.repeated])
        self.dict_size = dict_bytes(self.template) + len(self.repeated) * CONTAINER_BYTES
        # The runtime makes room for every field too: at most a pointer and a length.
        self.generated_size = (len(self.fields) + 1) * 2 * POINTER_BYTES
        # The messages that are attributes of a generated class, outside lists and maps.
        self.parts = tuple([
            (field.name, field.message)
            for field in self.fields
            if field.message and not field.repeated and field.name.isidentifier()
        ])
        self.low_numbers = tuple(map(self.by_number.get, range(2 * len(self.fields) + 16)))
        self.plain_spans = plain_spans(self.fields)
        self.declare()

    cdef int declare(self) except -1:
        cdef Field field
        cdef DeclaredField* declared
        self.memory = []
        self.declared.fields = <DeclaredField*>zeroed(
            self.memory, len(self.low_numbers) * sizeof(DeclaredField)
        )
        self.declared.count = len(self.low_numbers)
        for field in filter(None, self.low_numbers):
            declared = self.declared.fields + field.number
            declared.wire_types = 1 << field.wire_type | (field.repeated and field.numeric) << SIZED
            if field.message is not None:
                declared.inner = &field.message.declared
        return 0


def messages_of(descriptors):
    """These messages and all that they contain, by full name."""
    messages = {each.full_name: Message(each) for each in descriptors}
    pending, enums = list(messages.values()), {}

    def field_of(descriptor, in_entry):
        inner, enum = descriptor.message_type, descriptor.enum_type
        if inner is not None and inner.full_name not in messages:
            messages[inner.full_name] = Message(inner)
            pending.append(messages[inner.full_name])
        if enum is not None and enum not in enums:
            enums[enum] = Enum(enum)
        return Field(descriptor, in_entry, inner and messages[inner.full_name], enums.get(enum))

    for message in pending:
        fields = list(message.descriptor.fields)
        if message.descriptor.is_extendable:
            fields += message.descriptor.file.pool.FindAllExtensions(message.descriptor)
        message.define([field_of(each, message.is_entry) for each in fields])
    return messages


def reachable(Message root not None):
    """It, and each message that it contains at any depth."""
    found, seen = [root], {root}
    for message in found:
        for field in message.fields:
            if field.message is not None and field.message not in seen:
                seen.add(field.message)
                found.append(field.message)
    return found
