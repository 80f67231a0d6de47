from wiretag.serdes.codec.cursor cimport Cursor


cdef class Step:
    cdef int apply(self, object value, Cursor* cursor) except -1


cpdef object fresh(object value)
