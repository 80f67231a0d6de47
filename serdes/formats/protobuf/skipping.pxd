from wiretag.serdes.codec.cursor cimport Cursor
from wiretag.serdes.formats.protobuf.spans cimport Slice


cdef struct DeclaredField:
    unsigned int wire_types  # a bit for each that it accepts
    void* inner  # a Declared, or NULL


# A message's fields by number, for as many numbers as they make likely.
cdef struct Declared:
    size_t count
    DeclaredField* fields



cdef bytes plain_spans(object fields)
cdef void skip_plain(Cursor* cursor, bytes spans) noexcept
cdef bint is_all_declared(Slice body, const Declared* declared, int levels) noexcept nogil
