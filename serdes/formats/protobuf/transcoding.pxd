cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from wiretag.serdes.formats.protobuf.spans cimport Slice


cdef struct Output:
    unsigned char* start
    unsigned char* at
    unsigned char* end
    int64_t memory_left
    Py_ssize_t most_bytes
    bint passed_over
    unsigned char[1024] initial


# What happens to the spans of one field number.
cdef struct Step:
    uint32_t number  # 0 in an empty place of the table
    int action
    int written_kind, read_kind
    uint32_t written_wire_type, read_wire_type
    bint written_repeated, read_repeated
    bint same_bytes, keeps_short_varints, stashes_zero, stashes_symbol
    # The marks that a span sets, and that must not be set yet; 0 for none.
    int once, written_oneof, read_oneof
    int64_t lowest
    uint64_t highest
    const int32_t* symbols  # of a closed enum, or NULL
    Py_ssize_t symbol_count
    int key_kind  # where a list of entries becomes a map, or 0
    const unsigned char* if_unwritten  # or NULL, if it cannot be left out
    Py_ssize_t if_unwritten_size
    void* inner  # a Steps, or NULL


# What happens to one message type.
cdef struct Steps:
    bint refused
    Step* table  # by the low bits of the number, or at the next free place
    uint32_t mask
    int marks
    Step** afterwards
    Py_ssize_t afterwards_count


@cython.final
cdef class Transcoder:
    cdef Steps* root
    cdef list memory

    cdef int define(self, Steps* steps, match, pairs, dict places, plan) except -1
    cdef int define_pair(self, Step* step, match, pair, dict places, plan) except -1


cdef void open_output(Output* out) noexcept nogil
cdef void close_output(Output* out) noexcept nogil
cdef bint transcode(const Steps* root, Slice* body, Output* out, int levels) noexcept nogil
