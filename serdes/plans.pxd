cimport cython
from libc.string cimport memcmp

from wiretag.serdes.event cimport Plan


@cython.final
cdef class Plans:
    cdef dict by_id
    cdef Plan last
    cdef tuple last_origin
    cdef readonly Py_ssize_t doubts
    cdef object __weakref__

    cpdef Plan find(self, bytes message, object ctx)


cdef inline bint is_for(Plan plan, bytes message) noexcept:
    return plan.start <= len(message) and not memcmp(
        <const char*>message, <const char*>plan.prefix, plan.start
    )
