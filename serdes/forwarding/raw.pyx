"""Carries part of a message into another as its bytes, so that nothing about it can change."""

cimport cython

from wiretag.serdes.codec.buffer cimport Buffer, put_bytes
from wiretag.serdes.codec.cursor cimport Cursor
from wiretag.serdes.codec.nodes cimport Reader, Writer


@cython.final
@cython.no_gc
cdef class Raw:
    """The encoded bytes of one value."""

    def __init__(self, bytes data not None):
        self.data = data

    def __eq__(self, other):
        return type(other) is Raw and self.data == (<Raw>other).data


cdef class RawReader(Reader):
    """Reads a value as a `Raw`: `lead`, and then the bytes that `skipper` skips."""

    cdef Reader skipper
    cdef bytes lead

    def __init__(self, Reader skipper not None, bytes lead not None=b""):
        self.skipper = skipper
        self.lead = lead

    cdef object read(self, Cursor* cursor):
        cdef const char* start = <const char*>cursor.at
        cdef Raw raw = Raw.__new__(Raw)
        self.skipper.read(cursor)
        raw.data = start[:<const char*>cursor.at - start]
        if self.lead:
            raw.data = self.lead + raw.data
        return raw


cdef class OrRaw(Writer):
    """Writes a `Raw` as it is, and leaves all else to another node."""

    cdef Writer inner

    def __init__(self, Writer inner not None):
        self.inner = inner

    cdef int write(self, Buffer* out, object value) except -1:
        if type(value) is Raw:
            return put_bytes(out, (<Raw>value).data)
        return self.inner.write(out, value)

    cdef int rank(self, object value) except? -1:
        return self.inner.rank(value)
