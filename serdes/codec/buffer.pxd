from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy


cdef struct Buffer:
    unsigned char* start
    unsigned char* at
    unsigned char* end
    int levels_left
    Py_ssize_t zero_width_left
    int64_t memory_left  # of a reader
    PyObject* choices  # see Choice.by_trial
    unsigned char[1024] initial


cdef void open_buffer(Buffer* out) noexcept
cdef void close_buffer(Buffer* out) noexcept
cdef int grow(Buffer* out, Py_ssize_t size) except -1
cdef int refuse_size() except -1
cdef int refuse_unreadable() except -1
cdef int refuse_nesting(Buffer* out) except -1


cdef inline unsigned char* reserve(Buffer* out, Py_ssize_t size) except NULL:
    """Room for `size` bytes, which the caller fills."""
    if size > out.end - out.at:
        grow(out, size)
    out.at += size
    return out.at - size


cdef inline int put(Buffer* out, const void* data, Py_ssize_t size) except -1:
    memcpy(reserve(out, size), data, size)
    return 0


cdef inline int put_bytes(Buffer* out, bytes data) except -1:
    return put(out, <const char*>data, len(data))


cdef inline int put_byte(Buffer* out, unsigned char byte) except -1:
    reserve(out, 1)[0] = byte
    return 0


cdef inline int put_varint(Buffer* out, uint64_t number) except -1:
    cdef unsigned char* at = reserve(out, 10)
    while number >= 0x80:
        at[0] = <unsigned char>(number | 0x80)
        number >>= 7
        at += 1
    at[0] = <unsigned char>number
    out.at = at + 1
    return 0


cdef inline int put_zigzag(Buffer* out, int64_t number) except -1:
    return put_varint(out, (<uint64_t>number << 1) ^ <uint64_t>(number >> 63))


cdef inline int put_little_endian(Buffer* out, uint64_t number, int size) except -1:
    cdef unsigned char* at = reserve(out, size)
    cdef int place
    for place in range(size):
        at[place] = <unsigned char>(number >> (8 * place))
    return 0


cdef inline int put_big_endian(Buffer* out, uint64_t number, int size) except -1:
    cdef unsigned char* at = reserve(out, size)
    cdef int place
    for place in range(size):
        at[size - 1 - place] = <unsigned char>(number >> (8 * place))
    return 0


cdef inline int enter(Buffer* out, Py_ssize_t zero_width_items) except -1:
    """Enter a container, under the readers' limits: what is written must be readable."""
    out.levels_left -= 1
    out.zero_width_left -= zero_width_items
    if out.levels_left < 0 or out.zero_width_left < 0:
        refuse_nesting(out)
    return 0


cdef inline int spend_for_reader(Buffer* out, int64_t size) except -1:
    """Count the memory that a record will take when it is read."""
    out.memory_left -= size
    if out.memory_left < 0:
        refuse_unreadable()
    return 0


cdef inline void leave(Buffer* out) noexcept:
    out.levels_left += 1
