from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport Py_TYPE
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport strncmp


cdef union DoubleBits:
    double number
    uint64_t bits


cdef union FloatBits:
    float number
    uint32_t bits


cdef object unfit(str expected, object value)
cdef bint other_boolean(object value) except -1
cdef bint is_integer(object value) noexcept
cdef int integer_rank(object value, int64_t lowest, int64_t highest) except? -1
cdef int64_t other_integer(object value, int64_t lowest, int64_t highest, str name) except? -1
cdef double other_double(object value, str name) except? -1
cdef uint32_t float_bits(object value) except? 1
cdef bytes other_bytes(object value)
cdef bint is_bytes(object value) noexcept
cdef bint is_mapping(object value) except -1
cdef dict other_dict(object value, str expected)
cdef object symbol_of(dict symbols, object value)
cdef object unknown_symbol(dict symbols, object value, str enum_name)
cdef object unknown_key(dict value, object known)


cdef inline bint is_numpys(object value) noexcept:
    cdef const char* name = Py_TYPE(value).tp_name
    return name[0] == c"n" and strncmp(name, b"numpy.", 6) == 0


cdef inline int64_t as_integer(object value, int64_t lowest, int64_t highest, str name) except? -1:
    cdef int overflow
    cdef int64_t number
    if type(value) is int:
        number = PyLong_AsLongLongAndOverflow(value, &overflow)
        if not overflow and lowest <= number <= highest:
            return number
    return other_integer(value, lowest, highest, name)


cdef inline double as_double(object value, str name) except? -1:
    return value if type(value) is float else other_double(value, name)


cdef inline bint as_boolean(object value) except -1:
    if value is not True and value is not False:
        return other_boolean(value)
    return value is True


cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object text, Py_ssize_t* size) except NULL


cdef inline const char* as_utf8(object value, Py_ssize_t* size) except NULL:
    if not isinstance(value, str):
        raise unfit("a str", value)
    return PyUnicode_AsUTF8AndSize(value, size)


cdef inline bytes as_bytes(object value):
    return <bytes>value if type(value) is bytes else other_bytes(value)


cdef inline dict as_dict(object value, str expected):
    return <dict>value if type(value) is dict else other_dict(value, expected)
