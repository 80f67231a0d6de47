cimport cython


# How far the floats in a value can be trusted.
cpdef enum Floats:
    GIVEN  # They are the numbers themselves.
    ROUNDED  # A parser made them of text, which only a second reading can show.
    CHECKED  # That second reading: digits decide what is an integer, and are then dropped.
    WITH_DIGITS  # The digits stay, for a class that takes Decimals.


cdef struct Walk:
    int levels_left
    Py_ssize_t items_left
    bint is_json  # False once it has met something that the validator cannot take


cdef class Place:
    cdef public bint takes_text, takes_bytes, takes_numbers, only_whole, is_union
    cdef public str expected
    cdef public dict parts
    cdef public object names, declared
    cdef public Py_ssize_t prefix
    cdef Place part(self, object key)


@cython.final
cdef class Values:
    cdef bint binary, text_is_plain
    cdef readonly Floats floats
    cdef object lowest, highest
    cdef str integer_range
    cdef object conform(self, object value, Place place, bint* is_json)
    cdef object any(self, object value, Place place, Walk* walk)
    cdef dict members(self, dict value, Place place, Walk* walk)
    cdef list items(self, list value, Place place, Walk* walk)
    cdef object scalar(self, object value, Place place, Walk* walk)
    cdef object written_float(self, object value, Place place, Walk* walk)
    cdef object number(self, object value, Place place)
