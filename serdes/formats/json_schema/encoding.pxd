from wiretag.serdes.codec.cursor cimport Cursor


cdef class Encoding:
    cdef readonly bint binary
    cdef readonly object dumps, loads, loads_exactly, loads_with_digits
    cdef int scan(self, Cursor* cursor) except -1
    cdef object decode(self, bytes body, Cursor* outer, bint with_digits)
