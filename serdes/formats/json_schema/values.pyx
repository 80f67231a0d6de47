"""Checks and converts Python values to those that JSON has, which the libraries would coerce.

A value that is plain already is passed on as it is, and the caller's own is never changed.
"""

cimport cython
from cpython.dict cimport PyDict_Next
from cpython.number cimport PyNumber_Index
from cpython.object cimport PyObject
from libc.math cimport fabs, floor, isfinite

from wiretag.serdes.codec.buffer cimport refuse_size
from wiretag.serdes.codec.values cimport (
    PyUnicode_AsUTF8AndSize,
    as_bytes,
    is_bytes,
    is_integer,
    is_mapping,
    unfit,
    unknown_key,
)
from wiretag.serdes.limits cimport LIMITS
from wiretag.serdes.forwarding.raw cimport Raw

from datetime import date, time
from decimal import Decimal
from enum import Enum
from uuid import UUID

import msgspec

from wiretag.serdes.errors import EncodeError
from wiretag.serdes.values.json_scalars import WrittenFloat, exact_decimal, iso_text
from wiretag.serdes.values.numpy_scalars import python_scalar


# On bare pointers, since counting references would take as long as the checks.
cdef extern from "Python.h":
    bint PyUnicode_CheckExact(PyObject* value)
    bint PyUnicode_IS_ASCII(PyObject* text)
    bint PyLong_CheckExact(PyObject* value)
    long long PyLong_AsLongLongAndOverflow(PyObject* number, int* overflow)
    bint PyFloat_CheckExact(PyObject* value)
    double PyFloat_AS_DOUBLE(PyObject* number)


class NeedsDigits(EncodeError):
    """Asks for a second read that keeps digits, to tell whether a number is an exact integer."""


cdef class Place:
    """What a schema takes at one place in a value, as far as Python's types are concerned.

    A subclass fills it in. `names` are the properties with rules of their own, or None for all.
    """

    def at(self, key):
        return self.part(min(key, self.prefix) if type(key) is int else key)

    cdef Place part(self, object key):
        found = self.parts.get(key)
        if found is None and type(key) is str and self.names is not None and key not in self.names:
            key, found = None, self.parts.get(None)
        return <Place?>self.find(key) if found is None else <Place>found


@cython.final
cdef class Values:
    """Converts values. `binary` is for an encoding that has bytes, and 64-bit numbers."""

    def __init__(self, bint binary, bint declares_bytes, Floats floats):
        self.floats = floats
        self.binary = binary
        self.text_is_plain = not declares_bytes
        if binary:
            self.lowest, self.highest = -(<object>2) ** 63, (<object>2) ** 64 - 1
            self.integer_range = "64 bits"
        else:
            # Python's own bound, past which converting takes quadratic time.
            self.lowest, self.highest = 1 - (<object>10) ** 4299, (<object>10) ** 4300 - 1
            self.integer_range = "4300 characters"

    cdef object conform(self, object value, Place place, bint* is_json):
        cdef Walk walk = Walk(LIMITS.levels, LIMITS.message_bytes, True)
        value = self.any(value, place, &walk)
        is_json[0] = walk.is_json
        return value

    cdef object any(self, object value, Place place, Walk* walk):
        if type(value) is dict:
            return self.members(<dict>value, place, walk)
        if type(value) is list:
            return self.items(<list>value, place, walk)
        return self.scalar(value, place, walk)

    cdef dict members(self, dict value, Place place, Walk* walk):
        cdef dict result = value
        cdef Place own = None
        cdef Py_ssize_t position = 0
        cdef PyObject* key
        cdef PyObject* item
        descend(walk, len(value))
        while PyDict_Next(value, &position, &key, &item):
            is_ascii = PyUnicode_CheckExact(key) and PyUnicode_IS_ASCII(key)
            if not is_ascii and text_key(<object>key) is not <object>key:
                walk.levels_left += 1
                return self.members(with_text_keys(value), place, walk)
            if is_plain(item, self.text_is_plain):
                continue
            name, old = <object>key, <object>item
            if own is None:
                own = <Place?>place.meant_by(value) if place.is_union else place
            try:
                new = self.any(old, own.part(name), walk)
            except Exception as error:
                raise at_key(EncodeError.of(error), name, own.declared)
            if new is not old:
                result = value.copy() if result is value else result
                result[name] = new
        walk.levels_left += 1
        return result

    cdef list items(self, list value, Place place, Walk* walk):
        cdef list result = value
        cdef Py_ssize_t index
        descend(walk, len(value))
        for index, old in enumerate(value):
            if is_plain(<PyObject*>old, self.text_is_plain):
                continue
            try:
                new = self.any(old, place.part(min(index, place.prefix)), walk)
            except Exception as error:
                raise EncodeError.of(error).in_item(index)
            if new is not old:
                result = value[:] if result is value else result
                result[index] = new
        walk.levels_left += 1
        return result

    cdef object scalar(self, object value, Place place, Walk* walk):
        cdef Py_ssize_t size
        if type(value) is str:
            if place.takes_bytes and not place.takes_text:
                raise unfit(place.expected, value)
            PyUnicode_AsUTF8AndSize(value, &size)
            return value
        if type(value) is float or type(value) is int:
            return self.number(value, place)
        if value is None or type(value) is bool:
            return value
        if type(value) is WrittenFloat:
            return self.written_float(value, place, walk)
        if type(value) is Raw or (place.takes_bytes and is_bytes(value)):
            walk.is_json = False
            return value if type(value) is Raw else as_bytes(value)
        if isinstance(value, (date, time)) and place.takes_text:
            return iso_text(value)
        if isinstance(value, UUID) and place.takes_text:
            return str(value)
        if isinstance(value, Decimal) and place.takes_numbers and not needs_text(value, place):
            return self.number(value, place)
        if isinstance(value, Decimal) and place.takes_text:
            return format(bounded(value), "f")
        return self.any(builtin(value, place), place, walk)

    cdef object written_float(self, object value, Place place, Walk* walk):
        if place.only_whole or self.floats == GIVEN:
            return self.number(exact_decimal(value), place)
        if self.floats == CHECKED:
            return float(value)
        walk.is_json = False
        return value

    cdef object number(self, object value, Place place):
        cdef double number
        if type(value) is int:
            if not self.lowest <= value <= self.highest:
                raise EncodeError(f"the integer takes more than {self.integer_range}")
            return value
        if type(value) is not float:
            exact = Decimal(bounded(value))
            if place.only_whole and exact == int(exact):
                return self.number(int(exact), place)
            if place.only_whole and float(exact).is_integer():
                raise unfit(place.expected, exact)
            value = self.number(float(exact), place)
            if self.binary and Decimal(repr(value)) != exact:
                raise EncodeError("a float cannot hold this Decimal; make the property a string")
            return value if self.binary else exact
        number = value
        if not isfinite(number):
            raise EncodeError("NaN and the infinities are not JSON numbers")
        if place.only_whole and number == floor(number):
            if self.floats == ROUNDED:
                raise NeedsDigits("the float may have been rounded to a whole number")
            if fabs(number) >= 2.0 ** 53:
                raise EncodeError("expected an integer, got a float too large to be an exact one")
            return int(number)
        return value


cdef inline bint is_plain(PyObject* value, bint text_is_plain) noexcept:
    """Whether it is a scalar that can stay as it is, wherever it stands."""
    cdef int overflow
    cdef double number
    if PyUnicode_CheckExact(value):
        return text_is_plain and PyUnicode_IS_ASCII(value)
    if PyLong_CheckExact(value):
        PyLong_AsLongLongAndOverflow(value, &overflow)
        return not overflow
    if PyFloat_CheckExact(value):
        number = PyFloat_AS_DOUBLE(value)
        return fabs(number) < 2.0 ** 52 and <double><long long>number != number
    return value == <PyObject*>None or value == <PyObject*>True or value == <PyObject*>False


cdef inline int descend(Walk* walk, Py_ssize_t items) except -1:
    """Parts that are used many times over can make a small value endless to walk."""
    walk.levels_left -= 1
    walk.items_left -= items
    if walk.levels_left < 0:
        raise EncodeError(f"it is nested more than {LIMITS.levels} deep (limits.depth)")
    if walk.items_left < 0:
        refuse_size()
    return 0


cdef object builtin(object value, Place place):
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, (list, tuple)):
        return list(value)
    if is_mapping(value):
        return dict(value)
    if is_integer(value):
        return int(PyNumber_Index(value))
    if (plain := python_scalar(value)) is not value:
        return plain
    raise unfit(place.expected, value)


cdef bint needs_text(object amount, Place place) except -1:
    """Whether it is a fraction, in a place for a string or an integer."""
    return place.only_whole and place.takes_text and bounded(amount) != int(amount)


cdef object bounded(object amount):
    if not amount.is_finite():
        raise EncodeError("NaN and the infinities are not JSON numbers")
    _, digits, exponent = amount.as_tuple()
    if max(len(digits) + max(exponent, 0), -exponent) > LIMITS.decimal_digits:
        raise EncodeError(f"it has over {LIMITS.decimal_digits} digits (limits.decimal_digits)")
    return amount


def require_few_digits(amount):
    bounded(amount)


cdef object text_key(object key):
    cdef Py_ssize_t size
    if not isinstance(key, str):
        raise unfit("keys that are str", key)
    PyUnicode_AsUTF8AndSize(key, &size)
    return key if type(key) is str else str.__str__(key)


cdef dict with_text_keys(dict value):
    return {text_key(key): item for key, item in value.items()}


cpdef object at_key(object fault, object key, object declared=()):
    """Adds a step to the path. A key that is not `declared` by the schema is part of the payload."""
    if type(key) is int:
        return fault.in_item(key)
    return fault.in_field(key) if key in declared else fault.in_entry()


def no_such_property(dict value, str name, known):
    """The error for a key of `value`, with a hint if it is near one of the `known`."""
    return unknown_key({name: None}, [each for each in known if each not in value])


def as_json(value):
    """As the validator must see it: bytes in base64, and a kept number as a number."""
    return msgspec.to_builtins(value, builtin_types=(Decimal,), enc_hook=kept_number)


def kept_number(number):
    return float(number if type(number) is WrittenFloat else (<Raw?>number).data)


def as_literal(Raw number not None):
    return msgspec.Raw(number.data)
