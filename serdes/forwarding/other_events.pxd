from wiretag.serdes.forwarding.snapshot cimport Snapshot


cdef class Source:
    cdef readonly object name
    cdef object passed_over
    cdef bytes data
    cdef Py_ssize_t start
    cdef bint is_lossy, has_symbols


cdef class Note:
    cdef object target
    cdef Source source
    cdef bint is_weak, is_key, is_root, is_certain

    cdef bint hides(self) except -1


cdef int count_towards_sweep(Py_ssize_t message_bytes=*) except -1
cdef int note_symbols(object whole, dict stand_ins, Source source) except -1
cdef int note_parts(Snapshot snapshot, tuple lossy, Source source) except -1
cdef int note_instances(object whole, object attributes_of, Source source) except -1
cdef int note_root(object value, Source source) except -1
cdef int note_copy(object copy, Note original, Snapshot snapshot) except -1
cdef Note note_of(object part)
cdef bint would_lose(object part, Source source, Snapshot snapshot) except -1
cdef int refuse_noted_parts(
    object value, Source source, Snapshot snapshot, dict declared_new, object record_of
) except -1
