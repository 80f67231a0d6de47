from libc.stdint cimport uint32_t, uint64_t

from wiretag.serdes.codec.buffer cimport Buffer
from wiretag.serdes.codec.cursor cimport Cursor, take


cpdef enum:
    VARINT = 0
    EIGHT_BYTES = 1
    SIZED = 2
    GROUP_START = 3
    GROUP_END = 4
    FOUR_BYTES = 5


cpdef enum:
    STASH = 19_999  # Protobuf keeps this field number for implementations, so no schema has it.


cdef enum:
    SPAN_BYTES = 200  # a span's tuple and payload, and what a translation makes of them


# A field's kind, by the numbers of descriptor.proto.
cdef enum:
    DOUBLE = 1, FLOAT, INT64, UINT64, INT32, FIXED64, FIXED32, BOOL, STRING, GROUP, MESSAGE, BYTES
    UINT32, ENUM, SFIXED32, SFIXED64, SINT32, SINT64


cdef int refuse_number(Cursor* cursor) except -1
cdef int refuse_tag() except -1
cdef int take_group(Cursor* cursor, uint32_t tag, Cursor* payload) except -1
cdef object read_scalar(Cursor* cursor, int kind)
cdef bint write_scalar(Buffer* out, int kind, object value) except -1


cdef inline uint64_t read_number(Cursor* cursor) except? 1:
    """Unlike in the other formats, padding is valid: some writers pad lengths to fill in later."""
    cdef const unsigned char* at = cursor.at
    cdef uint64_t number = 0
    cdef int shift = 0
    while at < cursor.end and (shift < 63 or at[0] < 2):
        number |= <uint64_t>(at[0] & 0x7F) << shift
        if at[0] < 0x80:
            cursor.at = at + 1
            return number
        at += 1
        shift += 7
    return refuse_number(cursor)


cdef inline uint32_t read_tag(Cursor* cursor) except 0:
    cdef uint64_t tag = read_number(cursor)
    if tag < 8 or tag >> 32:
        refuse_tag()
    return <uint32_t>tag


cdef inline int take_payload(Cursor* cursor, uint32_t tag, Cursor* payload) except -1:
    """Passes over what follows a tag, and bounds `payload` by it, less any length or end tag."""
    cdef int wire_type = tag & 7
    payload[0] = cursor[0]
    if wire_type == VARINT:
        read_number(cursor)
    elif wire_type == SIZED:
        payload.at = take(cursor, read_number(cursor))
    elif wire_type == EIGHT_BYTES:
        take(cursor, 8)
    elif wire_type == FOUR_BYTES:
        take(cursor, 4)
    elif wire_type == GROUP_START:
        return take_group(cursor, tag, payload)
    else:
        refuse_tag()
    payload.end = cursor.at
    return 0
