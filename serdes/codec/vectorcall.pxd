from cpython.object cimport PyObject

ctypedef object (*Vectorcall)(object, PyObject**, size_t, PyObject*)


cdef class Called:
    cdef Vectorcall vectorcall
    cdef void* usual_call

    cdef void skip_tuples(self, type defining) noexcept
    cdef object call(self, object given, object ctx)
