# Integers and sizes, in the compact protocol or the binary one. A width is in bytes.

from libc.stdint cimport INT64_MAX, int64_t

from wiretag.serdes.codec.buffer cimport Buffer, put_big_endian, put_varint, put_zigzag
from wiretag.serdes.codec.cursor cimport Cursor, expect, read_big_endian, read_varint, read_zigzag


# In the compact protocol, each of these is both a bool and the code of its type.
cdef enum:
    COMPACT_TRUE = 1
    COMPACT_FALSE = 2


cdef inline int usual_code(int code, bint compact) noexcept:
    return COMPACT_TRUE if compact and code == COMPACT_FALSE else code


cdef inline int64_t highest(int width) noexcept:
    return INT64_MAX >> (64 - 8 * width)


cdef inline int64_t read_integer(Cursor* cursor, bint compact, int width) except? -1:
    if compact and width > 1:
        return read_zigzag(cursor)
    cdef int spare = 64 - 8 * width
    return <int64_t>(read_big_endian(cursor, width) << spare) >> spare


cdef inline int put_integer(Buffer* out, bint compact, int width, int64_t number) except -1:
    if compact and width > 1:
        return put_zigzag(out, number)
    return put_big_endian(out, number, width)


cdef inline int64_t read_size(Cursor* cursor, bint compact) except -1:
    """A length or a count. Every value takes a byte at least, so neither exceeds what remains."""
    cdef int64_t size = <int64_t>read_varint(cursor) if compact else read_integer(cursor, False, 4)
    expect(cursor, size)
    return size


cdef inline int put_size(Buffer* out, bint compact, Py_ssize_t size) except -1:
    return put_varint(out, size) if compact else put_big_endian(out, size, 4)
