from wiretag.serdes.codec.nodes cimport Reader, Writer
from wiretag.serdes.forwarding.snapshot cimport Snapshot


cdef class Pairing:
    cpdef object merge(self, object value, object was, object hidden, object provenance)


cdef class Rewrite:
    cdef Writer writer
    cdef Pairing pairing
    cdef Reader hidden
    cdef readonly bint watches

    cpdef Snapshot watch(self, object value, bytes data, Py_ssize_t start)
    cpdef bytes encode(
        self, object value, bytes data, Py_ssize_t start, Snapshot snapshot, bytes prefix
    )
