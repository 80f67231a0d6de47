# Appending needs no GIL. Each function that gives a `bint` gives False if it could not append,
# and the row is then rolled back with `truncate`.

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from wiretag.serdes.codec.cursor cimport Cursor


cdef enum Kind:
    NULLS, BOOLEAN, FIXED, VARIABLE, LIST, MAP, STRUCT


cdef struct Bytes:
    unsigned char* data
    int64_t size, capacity


cdef struct Column:
    Kind kind
    int64_t length
    Bytes values  # a byte for each boolean
    Bytes offsets  # int32, starting with 0
    Bytes valid  # a byte for each value, as far as the last null
    int64_t width
    int64_t null_bytes  # what a null takes here and in the children
    int64_t last_offset  # the highest that fits
    bint is_full  # whether an append failed for that, and not for lack of memory
    bint truncates
    Py_ssize_t child_count
    Column* children  # in the order of `ColumnType.children`


cdef class Columns:
    cdef Column root
    cdef object column_type


cdef class Filler:
    cdef bint fill(self, Column* column, Cursor* cursor) noexcept nogil


cdef bint grow(Bytes* buffer, int64_t more) noexcept nogil
cdef bint push_null(Column* column) noexcept nogil
cdef bint close_union(Column* column) noexcept nogil
cdef bint has_distinct_keys(Column* column) noexcept nogil
cdef void truncate(Column* column, int64_t length) noexcept nogil


cdef inline unsigned char* extend(Bytes* buffer, int64_t size) noexcept nogil:
    if buffer.capacity - buffer.size <= size and not grow(buffer, size):
        return NULL
    buffer.size += size
    return buffer.data + buffer.size - size


cdef inline bint push_integer(Column* column, int64_t number) noexcept nogil:
    """For a boolean, an integer, a date or a time. The caller has checked its range."""
    cdef unsigned char* place = extend(&column.values, column.width)
    if place == NULL:
        return False
    if column.width == 8:
        (<int64_t*>place)[0] = number
    elif column.width == 4:
        (<int32_t*>place)[0] = <int32_t>number
    elif column.width == 1:
        (<int8_t*>place)[0] = <int8_t>number
    else:
        (<int16_t*>place)[0] = <int16_t>number
    column.length += 1
    return True


cdef inline bint push_float(Column* column, double number) noexcept nogil:
    cdef unsigned char* place = extend(&column.values, column.width)
    if place == NULL:
        return False
    if column.width == 8:
        (<double*>place)[0] = number
    else:
        (<float*>place)[0] = <float>number
    column.length += 1
    return True


cdef inline bint push_fixed(Column* column, const void* value) noexcept nogil:
    cdef unsigned char* place = extend(&column.values, column.width)
    if place == NULL:
        return False
    memcpy(place, value, column.width)
    column.length += 1
    return True


cdef inline bint push_offset(Column* column, int64_t offset) noexcept nogil:
    column.is_full = offset > column.last_offset
    cdef unsigned char* place = NULL if column.is_full else extend(&column.offsets, 4)
    if place == NULL:
        return False
    (<int32_t*>place)[0] = <int32_t>offset
    column.length += 1
    return True


cdef inline bint push_bytes(Column* column, const void* data, int64_t size) noexcept nogil:
    """For a variable column. The caller has checked text with `is_utf8`."""
    if not push_offset(column, column.values.size + size):
        return False
    cdef unsigned char* place = extend(&column.values, size)
    if place == NULL:
        return False
    memcpy(place, data, size)
    return True


cdef inline bint close_list(Column* column) noexcept nogil:
    """Ends a list or a map, whose items are in the children. See also `has_distinct_keys`."""
    return push_offset(column, column.children[0].length)


cdef inline bint close_struct(Column* column) noexcept nogil:
    """Ends a struct, each of whose children has had exactly one value."""
    column.length += 1
    return True


cdef inline bint afford(Cursor* cursor, int64_t size) noexcept nogil:
    """Counts towards limits.decoded_bytes."""
    cursor.memory_left -= size
    return cursor.memory_left >= 0
