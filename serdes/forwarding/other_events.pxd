from wiretag.serdes.forwarding.snapshot cimport Snapshot


cdef int note_parts(Snapshot snapshot, tuple lossy) except -1
cdef int note(object part, Snapshot snapshot) except -1
cdef bint is_noted(object part) except -1
cdef int refuse_noted_parts(
    object value, Snapshot snapshot, dict declared_new, object record_of
) except -1
