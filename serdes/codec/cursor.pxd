from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint64_t


cdef struct Cursor:
    const unsigned char* at
    const unsigned char* end
    int levels_left
    Py_ssize_t zero_width_left
    int64_t memory_left


# What decoded values take in memory, in bytes, and only roughly.
cdef enum:
    POINTER_BYTES = 8
    SCALAR_BYTES = 48
    ENTRY_BYTES = 40  # in a dict's or a set's table
    CONTAINER_BYTES = 64  # an empty list or dict
    TABLE_BYTES = 120  # what a dict gains with its first entry


cdef extern from *:
    """
    /* The size of an object that was made for the caller alone; 0 for a shared one, like None. */
    #define wiretag_own_bytes(o) (Py_REFCNT(o) == 1 ? Py_TYPE(o)->tp_basicsize + 8 : 0)
    """
    Py_ssize_t own_bytes "wiretag_own_bytes"(PyObject* value)


cdef Cursor cursor_over(bytes data) noexcept
cdef Py_ssize_t dict_bytes(object keys) except -1
cdef int refuse_memory() except -1
cdef int refuse_length(Cursor* cursor, int64_t size) except -1
cdef int refuse_depth() except -1
cdef int refuse_zero_width() except -1
cdef uint64_t read_long_varint(Cursor* cursor) except? 1


cdef inline int expect(Cursor* cursor, int64_t size) except -1:
    """Check a declared size against what remains, before anything is allocated for it."""
    if <uint64_t>size > <uint64_t>(cursor.end - cursor.at):
        refuse_length(cursor, size)
    return 0


cdef inline const unsigned char* take(Cursor* cursor, int64_t size) except NULL:
    expect(cursor, size)
    cursor.at += size
    return cursor.at - size


cdef inline bytes take_bytes(Cursor* cursor, int64_t size):
    return (<const char*>take(cursor, size))[:size]


cdef inline str take_text(Cursor* cursor, int64_t size):
    return PyUnicode_DecodeUTF8(<char*>take(cursor, size), size, NULL)


cdef inline uint64_t read_varint(Cursor* cursor) except? 1:
    if cursor.at < cursor.end and cursor.at[0] < 0x80:
        cursor.at += 1
        return cursor.at[-1]
    return read_long_varint(cursor)


cdef inline int64_t read_zigzag(Cursor* cursor) except? -1:
    cdef uint64_t number = read_varint(cursor)
    return <int64_t>((number >> 1) ^ (0 - (number & 1)))


cdef inline uint64_t read_little_endian(Cursor* cursor, int size) except? 1:
    cdef const unsigned char* data = take(cursor, size)
    cdef uint64_t number = 0
    cdef int place
    for place in range(size):
        number |= <uint64_t>data[place] << (8 * place)
    return number


cdef inline uint64_t read_big_endian(Cursor* cursor, int size) except? 1:
    cdef const unsigned char* data = take(cursor, size)
    cdef uint64_t number = 0
    cdef int place
    for place in range(size):
        number = number << 8 | data[place]
    return number


cdef inline int descend(Cursor* cursor, int64_t zero_width_items) except -1:
    """Enter a container. Items that take no bytes are the only ones that length cannot bound."""
    if cursor.levels_left == 0:
        refuse_depth()
    cursor.levels_left -= 1
    return count_zero_width(cursor, zero_width_items)


cdef inline int count_zero_width(Cursor* cursor, int64_t items) except -1:
    if items > cursor.zero_width_left:
        refuse_zero_width()
    cursor.zero_width_left -= items
    return 0


cdef inline int spend(Cursor* cursor, int64_t size) except -1:
    """Count memory that the message decodes to. A byte can stand for a record of any width."""
    cursor.memory_left -= size
    if cursor.memory_left < 0:
        refuse_memory()
    return 0


cdef inline int spend_on_item(Cursor* cursor, object item) except -1:
    """For one that was just read, and is not in its container yet."""
    return spend(cursor, POINTER_BYTES + own_bytes(<PyObject*>item))


cdef inline void ascend(Cursor* cursor) noexcept:
    cursor.levels_left += 1
