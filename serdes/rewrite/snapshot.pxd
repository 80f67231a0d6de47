cdef class Snapshot:
    cdef readonly object root
    cdef readonly dict held, sources
    cdef readonly bint marked
    cdef list linked

    cdef int take(self, object container) except -1
