"""Lets `serde(given, ctx)` reach compiled code with no tuple for its arguments.

That tuple is a tenth of the time of a small message. Cython has no word for the vectorcall
protocol on a class, and Python 3.11 does not pass it on to subclasses, so it is set here.
"""

cdef extern from "Python.h":
    ctypedef struct PyTypeObject:
        Py_ssize_t tp_vectorcall_offset
        unsigned long tp_flags
        void* tp_call

    unsigned long Py_TPFLAGS_HAVE_VECTORCALL
    PyTypeObject* Py_TYPE(object instance)
    Py_ssize_t PyVectorcall_NARGS(size_t count)


cdef class Called:
    cdef void skip_tuples(self, type defining) noexcept:
        """`defining` is the class whose `__call__` does no more than `call`."""
        self.usual_call = (<PyTypeObject*>defining).tp_call
        self.vectorcall = call_directly
        Py_TYPE(self).tp_vectorcall_offset = <char*>&self.vectorcall - <char*><PyObject*>self
        Py_TYPE(self).tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL

    cdef object call(self, object given, object ctx):
        raise NotImplementedError


cdef object call_directly(object instance, PyObject** arguments, size_t flagged, PyObject* names):
    cdef Called called = <Called>instance
    cdef Py_ssize_t count = PyVectorcall_NARGS(flagged)
    if names == NULL and 1 <= count <= 2 and Py_TYPE(called).tp_call == called.usual_call:
        return called.call(<object>arguments[0], <object>arguments[1] if count == 2 else None)
    # Keywords, a wrong number of arguments, or a `__call__` that was overridden or patched.
    keywords = () if names == NULL else <tuple>names
    values = [<object>arguments[place] for place in range(count + len(keywords))]
    return instance.__call__(*values[:count], **dict(zip(keywords, values[count:])))
