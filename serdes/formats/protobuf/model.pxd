cimport cython
from cpython.object cimport PyObject
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE
from libc.stdint cimport uint32_t

from wiretag.serdes.formats.protobuf.skipping cimport Declared


@cython.final
cdef class Enum:
    cdef readonly str name
    cdef readonly bint closed
    cdef readonly dict numbers, symbols


@cython.final
cdef class Field:
    cdef readonly str name, type_name, oneof
    cdef readonly uint32_t number, kind, wire_type
    cdef readonly bint repeated, packed, required, implicit, numeric, is_map, has_default
    cdef readonly object default, absent, form, signature
    cdef readonly Message message
    cdef readonly Enum enum


@cython.final
cdef class Message:
    cdef readonly str name
    cdef readonly object descriptor
    cdef readonly bint is_entry
    cdef readonly tuple fields, required, repeated, parts
    cdef readonly dict by_name, by_number, template
    cdef Py_ssize_t dict_size, generated_size
    cdef tuple low_numbers
    cdef bytes plain_spans
    cdef Declared declared
    cdef list memory

    cdef int declare(self) except -1


cdef inline PyObject* field_numbered(Message message, uint32_t number) except NULL:
    """A borrowed `Field`, or None."""
    if number < PyTuple_GET_SIZE(message.low_numbers):
        return PyTuple_GET_ITEM(message.low_numbers, number)
    found = message.by_number.get(number)
    return <PyObject*>found


cdef inline bint accepts(Field field, uint32_t wire_type) noexcept:
    """Repeated numbers may be packed or not, whatever the schema says."""
    return wire_type == field.wire_type or (wire_type == 2 and field.repeated and field.numeric)
