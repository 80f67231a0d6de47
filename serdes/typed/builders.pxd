cdef class Builder:
    cpdef object build(self, object value, object origins)
