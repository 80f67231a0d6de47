"""Checks Python values on their way into a message. Nothing is coerced if that could change it.

Errors name a value's type and never show the value, since they end up in logs.
"""

from cpython.number cimport PyIndex_Check, PyNumber_Index
from libc.math cimport isinf

from wiretag.serdes.codec.nodes cimport FITS, NEAR_MISS, UNFIT

from collections.abc import Mapping
from enum import Enum

from wiretag.serdes.codec.numpy_numbers import python_number
from wiretag.serdes.errors import EncodeError


cdef object unfit(str expected, object value):
    found = "None" if value is None else type(value).__name__
    advice = "; write None for a missing value" if found in ("NAType", "NaTType") else ""
    return EncodeError(f"expected {expected}, got {found}{advice}")


cdef bint other_boolean(object value) except -1:
    value = python_number(value)
    if value is not True and value is not False:
        raise unfit("a bool", value)
    return value is True


cdef bint is_integer(object value) noexcept:
    return PyIndex_Check(value) and value is not True and value is not False


cdef int integer_rank(object value, int64_t lowest, int64_t highest) except? -1:
    if not is_integer(value):
        return UNFIT
    cdef int overflow
    cdef int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow)
    return FITS if not overflow and lowest <= number <= highest else NEAR_MISS


cdef int64_t other_integer(object value, int64_t lowest, int64_t highest, str name) except? -1:
    if not is_integer(value):
        raise unfit("an int", value)
    if integer_rank(value, lowest, highest) != FITS:
        raise EncodeError(f"the number is outside the range of {name}, {lowest} to {highest}")
    return PyNumber_Index(value)


cdef double other_double(object value, str name) except? -1:
    if is_numpys(value):
        value = python_number(value)
    if isinstance(value, float):
        return value
    if not is_integer(value):
        raise unfit("a float", value)
    whole = PyNumber_Index(value)
    if whole.bit_length() > 1023 or <object>float(whole) != whole:
        raise EncodeError(f"{name} cannot hold this int exactly")
    return whole


cdef uint32_t float_bits(object value) except? 1:
    cdef double number = as_double(value, "a float")
    cdef FloatBits single
    single.number = <float>number
    if isinf(single.number) and not isinf(number):
        raise EncodeError("the number is too large for a float, which has 32 bits")
    if single.number != number and is_integer(value):
        raise EncodeError("a float cannot hold this int exactly")
    return single.bits


cdef bint is_bytes(object value) noexcept:
    return isinstance(value, (bytes, bytearray, memoryview))


cdef bytes other_bytes(object value):
    if not is_bytes(value):
        raise unfit("bytes", value)
    return memoryview(value).tobytes()


cdef bint is_mapping(object value) except -1:
    if isinstance(value, dict):
        return True
    return not isinstance(value, (str, int, float, list)) and isinstance(value, Mapping)


cdef dict other_dict(object value, str expected):
    if not is_mapping(value):
        raise unfit(expected, value)
    return dict(value)


cdef object symbol_of(dict symbols, object value):
    """What `symbols` holds for a str, or for an Enum member's value or name; else None."""
    if isinstance(value, str):
        found = symbols.get(value)
        if found is not None or type(value) is str:
            return found
    if not isinstance(value, Enum):
        return None
    # `value` and `name` are properties, and slow.
    if isinstance(value._value_, str) and value._value_ in symbols:
        return symbols[value._value_]
    return symbols.get(value._name_)


cdef object unknown_symbol(dict symbols, object value, str enum_name):
    if not isinstance(value, (str, Enum)):
        return unfit(f"a symbol of {enum_name}", value)
    return EncodeError(f"not a symbol of {enum_name}, which has {', '.join(symbols):.200}")


cdef object unknown_key(dict value, object known):
    """The error for the first key that is not among the `known` fields, or None.

    It is named only if it could be a field's name, since the dict may have been meant as a map.
    """
    from difflib import get_close_matches

    for key in value:
        if key not in known:
            name = key[:100] if isinstance(key, str) and key.isidentifier() else "[]"
            close = get_close_matches(f"{key!s:.100}", [n for n in known if n not in value], 1)
            hint = f"; did you mean {close[0]!r}?" if close else ""
            return EncodeError(f"the schema has no such field{hint}", name)
    return None
