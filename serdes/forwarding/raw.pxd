cdef class Raw:
    cdef readonly bytes data
