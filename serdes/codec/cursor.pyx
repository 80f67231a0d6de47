"""A bounded position in a message. The common paths are inline, in cursor.pxd."""

from wiretag.serdes.limits cimport LIMITS

from wiretag.serdes.errors import DecodeError


cdef int refuse_length(Cursor* cursor, int64_t size) except -1:
    if size < 0:
        raise DecodeError(f"a length is negative ({size})")
    raise DecodeError(f"it is cut short: {size} bytes are needed, {cursor.end - cursor.at} remain")


cdef int refuse_depth() except -1:
    raise DecodeError(f"it is nested more than {LIMITS.levels} deep (limits.depth)")


cdef int refuse_zero_width() except -1:
    raise DecodeError(
        f"it has over {LIMITS.zero_width_items} items of zero width (limits.zero_width_items)"
    )


cdef uint64_t read_long_varint(Cursor* cursor) except? 1:
    cdef uint64_t number = 0
    cdef unsigned char byte
    cdef int shift
    for shift in range(0, 64, 7):
        byte = take(cursor, 1)[0]
        number |= <uint64_t>(byte & 0x7F) << shift
        if byte < 0x80:
            if byte == 0 or (shift == 63 and byte > 1):
                break
            return number
    raise DecodeError("a varint is overlong")
