cdef class Limits:
    cdef public Py_ssize_t message_bytes
    cdef public Py_ssize_t decoded_bytes
    cdef public Py_ssize_t zero_width_items
    cdef public Py_ssize_t decimal_digits
    cdef public Py_ssize_t lookaround_characters
    cdef public Py_ssize_t schema_bytes
    cdef public Py_ssize_t cache_entries
    cdef int levels


cdef Limits LIMITS
