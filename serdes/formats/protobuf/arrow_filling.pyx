"""Appends bodies to Arrow's columns without the GIL, with the values that DictReader gives.

Like that reader, it gets bodies in the reader's schema, from the transcoder where versions differ.
It leaves to the plain read all that is refused, and all that must be merged: a single field or a
oneof that comes twice, and a map's key that does.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from wiretag.serdes.arrow.columns cimport Column, Filler
from wiretag.serdes.codec.cursor cimport Cursor
from wiretag.serdes.formats.protobuf.model cimport Field, Message
from wiretag.serdes.formats.protobuf.spans cimport Slice, sorted_numbers, zeroed
from wiretag.serdes.formats.protobuf.transcoding cimport (
    Output, Transcoder, close_output, open_output, transcode,
)

from wiretag.serdes.formats.protobuf.model import reachable
from wiretag.serdes.formats.protobuf.well_known import DURATION, TIMESTAMP
from wiretag.serdes.formats.protobuf.wire import pack

include "arrow_values.pxi"


@cython.final
cdef class ProtobufFiller(Filler):
    """For the column of `root`'s value type. `transcoder` is None where no bytes change."""

    cdef Record* root
    cdef Transcoder transcoder
    cdef list memory

    def __init__(self, Message root not None, Transcoder transcoder):
        self.transcoder, self.memory = transcoder, []
        messages = reachable(root)
        self.root = <Record*>zeroed(self.memory, len(messages) * sizeof(Record))
        places = {each: <size_t>(self.root + <size_t>n) for n, each in enumerate(messages)}
        for message, place in places.items():
            self.define(<Record*><size_t>place, message, places)

    cdef int define(self, Record* record, Message message, dict places) except -1:
        cdef Field field
        cdef Slot* slot
        record.numbers = sorted_numbers(self.memory, message.by_number)
        record.slots = <Slot*>zeroed(self.memory, len(message.fields) * sizeof(Slot))
        record.is_entry = message.is_entry
        record.decoded_bytes = message.dict_size + message.generated_size
        oneofs = {}
        for field in message.fields:
            slot = record.slots + record.count
            record.count += 1
            slot.kind, slot.wire_type, slot.numeric = field.kind, field.wire_type, field.numeric
            slot.repeated, slot.is_map, slot.required = field.repeated, field.is_map, field.required
            slot.inner = <void*><size_t>places.get(field.message, 0)
            slot.form = form_of(field)
            if field.oneof is not None:  # Those that share a bit only go to the plain read sooner.
                slot.oneof = 1 << oneofs.setdefault(field.oneof, len(oneofs)) % 64
            if field.enum is not None:
                self.define_symbols(slot, field.enum)
            if field.absent is not None and field.numeric:
                slot.if_unset = self.kept(pack(field.kind, [field.default]))
            elif field.absent is not None:
                slot.if_unset = self.kept(field.default)
            elif message.is_entry:
                slot.if_unset = self.kept(b"")
        return 0

    cdef int define_symbols(self, Slot* slot, enum) except -1:
        slot.closed, slot.symbol_numbers = enum.closed, sorted_numbers(self.memory, enum.symbols)
        slot.symbols = <Slice*>zeroed(self.memory, len(enum.symbols) * sizeof(Slice))
        for _, symbol in sorted(enum.symbols.items()):
            slot.symbols[slot.symbol_count] = self.kept(symbol)
            slot.symbol_count += 1
        return 0

    cdef Slice kept(self, object text) except *:
        cdef bytes data = text.encode() if isinstance(text, str) else text
        self.memory.append(data)
        return Slice(data, <const unsigned char*>data + len(data))

    cdef bint fill(self, Column* column, Cursor* cursor) noexcept nogil:
        cdef Output out
        cdef Slice body = Slice(cursor.at, cursor.end)
        if self.transcoder is None:
            return push_record(column, self.root, body, cursor)
        open_output(&out)
        cdef bint done = transcode(self.transcoder.root, &body, &out, cursor.levels_left)
        done = done and push_record(column, self.root, body, cursor)
        close_output(&out)
        return done


cdef int form_of(Field field) except -1:
    """A registry can hold a file of its own under a well-known name."""
    if field.form is None:
        return PLAIN
    parts = [(f.number, f.name, f.type_name, f.implicit) for f in field.message.fields]
    if field.form is TIMESTAMP or field.form is DURATION:
        if parts == [(1, "seconds", "int64", True), (2, "nanos", "int32", True)]:
            return MOMENT if field.form is TIMESTAMP else TIME_SPAN
    elif len(parts) == 1 and parts[0][1] == "value" and parts[0][3]:
        return WRAPPED
    return UNFAMILIAR
