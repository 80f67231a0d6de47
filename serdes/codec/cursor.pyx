"""The read position in a message, with its limits. The common paths are inline, in cursor.pxd."""

from wiretag.serdes.limits cimport LIMITS

from sys import getsizeof

from wiretag.serdes.errors import DecodeError


cdef Cursor cursor_over(bytes data) noexcept:
    cdef Cursor cursor
    cursor.at = data
    cursor.end = cursor.at + len(data)
    cursor.levels_left = LIMITS.levels
    cursor.zero_width_left = LIMITS.zero_width_items
    cursor.memory_left = LIMITS.decoded_bytes
    return cursor


cdef Py_ssize_t dict_bytes(object keys) except -1:
    """The size of a record's dict, without its values."""
    return getsizeof({str(key): None for key in keys})


cdef int refuse_memory() except -1:
    raise DecodeError(f"it decodes to over {LIMITS.decoded_bytes} bytes (limits.decoded_bytes)")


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
