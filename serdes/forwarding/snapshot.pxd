cdef class Snapshot:
    cdef readonly object root
    cdef readonly dict held, sources
    cdef public dict carried
    cdef bint marked, every_key, every_root_key
    cdef readonly list linked

    cdef int take(self, object container) except -1
    cdef object mark(self, object key, object container)


cpdef str twin_of(str text)
