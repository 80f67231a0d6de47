# cython: cdivision=True
"""Reads Avro straight into Arrow's buffers, without the GIL.

Each step mirrors a reader in codec.pyx, and gives False wherever that one might raise. With NULL
for its column, a step checks a value that the reader lacks, and keeps nothing.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from cpython.object cimport PyObject, PyTypeObject
from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from wiretag.serdes.arrow.columns cimport (
    FIXED, STRUCT, Column, Filler, afford, close_list, close_struct, close_union,
    has_distinct_keys, push_bytes, push_fixed, push_float, push_integer, push_null,
)
from wiretag.serdes.codec.utf8 cimport is_utf8
from wiretag.serdes.codec.cursor cimport Cursor
from wiretag.serdes.limits cimport LIMITS


cdef class Step:
    """This base class leaves every message that reaches it to the plain read."""

    cdef bint run(self, Column* column, Cursor* cursor) noexcept nogil:
        return False


@cython.final
cdef class AvroFiller(Filler):
    """Runs the root step over a whole body."""

    cdef Step root

    def __init__(self, Step root not None):
        self.root = root

    cdef bint fill(self, Column* column, Cursor* cursor) noexcept nogil:
        return self.root.run(column, cursor) and cursor.at == cursor.end and afford(cursor, ITEM_BYTES)


cdef inline bint has(Cursor* cursor, int64_t size) noexcept nogil:
    return <uint64_t>size <= <uint64_t>(cursor.end - cursor.at)


cdef inline const unsigned char* take(Cursor* cursor, int64_t size) noexcept nogil:
    if not has(cursor, size):
        return NULL
    cursor.at += size
    return cursor.at - size


cdef inline bint read_long(Cursor* cursor, int64_t* number) noexcept nogil:
    cdef const unsigned char* at = cursor.at
    cdef uint64_t bits = 0, byte
    cdef int shift = 0
    if at < cursor.end and at[0] < 0x80:
        cursor.at, number[0] = at + 1, (at[0] >> 1) ^ -(at[0] & 1)
        return True
    while at < cursor.end and shift < 64:
        byte = at[0]
        at += 1
        bits |= (byte & 0x7F) << shift
        if byte < 0x80:
            cursor.at = at
            number[0] = <int64_t>((bits >> 1) ^ (0 - (bits & 1)))
            return byte != 0 and (shift < 63 or byte == 1)
        shift += 7
    return False


include "arrow_scalars.pxi"
include "arrow_containers.pxi"
