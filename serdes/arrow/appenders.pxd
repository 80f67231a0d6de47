cimport cython
from libc.stdint cimport int64_t

from wiretag.serdes.arrow.columns cimport Column
from wiretag.serdes.codec.cursor cimport Cursor


@cython.final
cdef class Appender:
    cdef object convert, find_branch, lowest, highest
    cdef tuple names, children
    cdef bint is_float

    cdef int append(self, Column* column, object value, Cursor* cursor) except -1
    cdef int append_number(self, Column* column, object value) except -1
    cdef int append_fields(self, Column* column, object record, Cursor* cursor) except -1
    cdef int append_items(self, Column* column, object items, Cursor* cursor) except -1


cdef int require(bint appended, Column* column) except -1
