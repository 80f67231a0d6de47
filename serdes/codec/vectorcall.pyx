"""Lets `serde(given, ctx)` reach compiled code with no tuple for its arguments.

Cython cannot declare the vectorcall protocol for a class, and Python 3.11 does not pass it on to
subclasses, so the type's flags are set here, at run time.

It saves 8 to 10% of a warm call on the Avro benchmark's `person`, and 1 to 3% on the larger
workloads, measured on CPython 3.11 in turns with a subclass whose flag was cleared.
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
    """The base of the serializer and the deserializer. Calling an instance runs its `call`."""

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
