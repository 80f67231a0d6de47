"""Skips quickly over small values of known fields, while a body is searched for other fields."""

from libc.stdint cimport uint32_t

from wiretag.serdes.formats.protobuf.spans cimport next_payload, next_tag
from wiretag.serdes.formats.protobuf.wire cimport (
    BOOL, EIGHT_BYTES, ENUM, FOUR_BYTES, INT32, SINT32, SIZED, UINT32, VARINT,
)

cdef enum:
    LOOK_CLOSER = 0
    FLAG, SHORT_TEXT, NARROW_NUMBER, WIDE_NUMBER, FIXED_4, FIXED_8


cdef bytes plain_spans(object fields):
    """The kind of span that each tag starts, for as many tags as the fields make likely."""
    spans = bytearray(8 * (2 * len(fields) + 16))
    for field in fields:
        tag = field.number << 3 | field.wire_type
        if tag < len(spans) and field.message is None and not (field.enum and field.enum.closed):
            spans[tag] = span_of(field.kind, field.wire_type)
    return bytes(spans)


cdef int span_of(int kind, int wire_type):
    if wire_type != VARINT:
        return {SIZED: SHORT_TEXT, FOUR_BYTES: FIXED_4, EIGHT_BYTES: FIXED_8}[wire_type]
    if kind == BOOL:
        return FLAG
    return NARROW_NUMBER if kind in (ENUM, INT32, SINT32, UINT32) else WIDE_NUMBER


cdef void skip_plain(Cursor* cursor, bytes spans) noexcept:
    """Stops before the first span that is anything else, or is not whole."""
    cdef const unsigned char* kinds = spans
    cdef const unsigned char* at = cursor.at
    cdef Py_ssize_t tag, size, left
    while cursor.end - at >= 2:
        tag = at[0]
        if tag >= 0x80:
            at += 1
            tag = tag & 0x7F | at[0] << 7
        at += 1
        left = cursor.end - at
        if tag >= min(len(spans), 1 << 14) or left == 0:
            return
        size = size_of(kinds[tag], at, left)
        if not 0 < size <= left:
            return
        cursor.at = at = at + size


cdef inline Py_ssize_t size_of(int kind, const unsigned char* at, Py_ssize_t left) noexcept:
    """0 where it needs a closer look."""
    cdef Py_ssize_t size
    if kind == SHORT_TEXT:
        return 1 + at[0] if at[0] < 0x80 else 0
    if kind == NARROW_NUMBER or kind == WIDE_NUMBER:
        # So few bytes cannot hold a number that is too large.
        for size in range(min(left, 4 if kind == NARROW_NUMBER else 9)):
            if at[size] < 0x80:
                return size + 1
        return 0
    if kind == FLAG:
        return at[0] < 2
    return 4 if kind == FIXED_4 else 8 if kind == FIXED_8 else 0


cdef bint is_all_declared(Slice body, const Declared* declared, int levels) noexcept nogil:
    """Whether every span, at any depth, is whole and surely of a declared field."""
    cdef const DeclaredField* field
    cdef Slice payload
    cdef uint32_t tag
    if levels <= 0:
        return False
    while body.at < body.end:
        tag = next_tag(&body)
        if tag >> 3 >= declared.count:
            return False
        field = declared.fields + (tag >> 3)
        if not field.wire_types >> (tag & 7) & 1 or not next_payload(&body, tag, &payload, 0):
            return False
        if field.inner != NULL and not is_all_declared(payload, <Declared*>field.inner, levels - 1):
            return False
    return True
