"""Writes instances straight from their attributes, with no dict in between."""

cimport cython
from cpython.object cimport PyObject_GetAttr

from wiretag.serdes.codec.buffer cimport Buffer, enter, leave, put_bytes, put_zigzag
from wiretag.serdes.codec.nodes cimport Writer

from sys import intern

from wiretag.serdes.errors import EncodeError


@cython.final
cdef class AttributeWriter:
    """Writes one field from an attribute; or `default`, if the class has no such attribute."""

    cdef str name, attribute
    cdef Writer writer
    cdef bytes default

    def __init__(self, str name, str attribute, Writer writer not None, bytes default):
        self.name = name
        self.attribute = attribute and intern(attribute)
        self.writer = writer
        self.default = default


cdef class InstanceWriter(Writer):
    """Writes an instance of exactly `cls` as a record, and leaves other values to `otherwise`."""

    cdef object cls
    cdef Writer otherwise
    cdef tuple fields
    cdef Py_ssize_t zero_width_fields

    def __init__(self, cls, Writer otherwise not None, Py_ssize_t zero_width_fields):
        self.cls = cls
        self.otherwise = otherwise
        self.zero_width_fields = zero_width_fields

    def define(self, fields):
        self.fields = tuple([<AttributeWriter?>field for field in fields])

    cdef int write(self, Buffer* out, object value) except -1:
        if type(value) is not self.cls:
            return self.otherwise.write(out, value)
        cdef AttributeWriter field = None
        enter(out, self.zero_width_fields)
        try:
            for each in self.fields:
                field = <AttributeWriter>each
                if field.attribute is None:
                    put_bytes(out, field.default)
                else:
                    field.writer.write(out, PyObject_GetAttr(value, field.attribute))
        except Exception as error:
            raise EncodeError.of(error).in_field(field.name)
        leave(out)
        return 0


cdef class InstanceUnionWriter(Writer):
    """Writes a union by the value's class. `known` has each class's branch index and writer."""

    cdef dict known
    cdef Writer otherwise

    def __init__(self, dict known not None, Writer otherwise not None):
        self.known = {cls: (index, <Writer?>writer) for cls, (index, writer) in known.items()}
        self.otherwise = otherwise

    cdef int write(self, Buffer* out, object value) except -1:
        cdef tuple branch = self.known.get(type(value))
        if branch is None:
            return self.otherwise.write(out, value)
        put_zigzag(out, branch[0])
        return (<Writer>branch[1]).write(out, value)
