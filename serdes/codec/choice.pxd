from wiretag.serdes.codec.buffer cimport Buffer
from wiretag.serdes.codec.nodes cimport Writer


cdef class Choice(Writer):
    cdef tuple branches
    cdef tuple names
    cdef dict labels

    cpdef tuple choose(self, object value)
    cdef object labelled(self, object value)
    cdef Py_ssize_t pick(self, Buffer* out, object value) except -1
    cdef Py_ssize_t by_trial(self, Buffer* out, object value) except -1
    cdef object try_rivals(self, Buffer* out, object value)
