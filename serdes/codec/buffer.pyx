"""The buffer that a message is written into. The common paths are inline, in buffer.pxd."""

from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.ref cimport Py_XDECREF

from wiretag.serdes.limits cimport LIMITS

from wiretag.serdes.errors import EncodeError


cdef void open_buffer(Buffer* out) noexcept:
    out.start = out.at = &out.initial[0]
    out.end = out.start + sizeof(out.initial)
    out.levels_left = LIMITS.levels
    out.zero_width_left = LIMITS.zero_width_items
    out.memory_left = LIMITS.decoded_bytes
    out.choices = NULL


cdef void close_buffer(Buffer* out) noexcept:
    if out.start != &out.initial[0]:
        PyMem_Free(out.start)
    Py_XDECREF(out.choices)


cdef int grow(Buffer* out, Py_ssize_t size) except -1:
    cdef Py_ssize_t used = out.at - out.start
    # A varint reserves more than it may need; the exact check is made on the whole message.
    if size - 10 > LIMITS.message_bytes - used:
        refuse_size()
    cdef Py_ssize_t capacity = 2 * used + size
    cdef bint on_stack = out.start == &out.initial[0]
    cdef void* grown = PyMem_Realloc(NULL if on_stack else out.start, capacity)
    if grown == NULL:
        raise MemoryError()
    if on_stack:
        memcpy(grown, out.start, used)
    out.start = <unsigned char*>grown
    out.at = out.start + used
    out.end = out.start + capacity
    return 0


cdef int refuse_size() except -1:
    raise EncodeError(f"the message is over {LIMITS.message_bytes} bytes (limits.message_bytes)")


cdef int refuse_unreadable() except -1:
    raise EncodeError(f"it would decode to over {LIMITS.decoded_bytes} bytes (limits.decoded_bytes)")


cdef int refuse_nesting(Buffer* out) except -1:
    if out.levels_left < 0:
        raise EncodeError(f"it is nested more than {LIMITS.levels} deep (limits.depth)")
    raise EncodeError(
        f"it has over {LIMITS.zero_width_items} items of zero width (limits.zero_width_items)"
    )
