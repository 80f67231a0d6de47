cimport cython
from libc.string cimport memcmp

from wiretag.serdes.event cimport Plan


@cython.final
cdef class PlanCache:
    cdef dict by_id
    cdef Plan last
    cdef tuple last_seen  # the topic and field that `last` holds for; None for all
    cdef readonly Py_ssize_t generation
    cdef object __weakref__

    cpdef Plan find(self, bytes message, object ctx)


cdef inline bint is_for(Plan plan, bytes message) noexcept:
    return plan.start <= len(message) and not memcmp(
        <const char*>message, <const char*>plan.prefix, plan.start
    )


cdef inline bint is_from(tuple seen, object ctx) except -1:
    """By identity where it can, since comparing would slow a small message by a tenth."""
    if ctx is None:
        return seen[0] is None and seen[1] is None
    topic, field = ctx.topic, ctx.field
    return (topic is seen[0] or topic == seen[0]) and (field is seen[1] or field == seen[1])
