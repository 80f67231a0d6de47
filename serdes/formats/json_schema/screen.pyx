"""Checks the compact JSON that a library has just written, without decoding it.

Decoding and validating a body would cost more than writing it did. A screen passes a body only if
it is sure that the body fits; any other goes to the validator, which also says what is wrong.
"""

cimport cython
from cpython.conversion cimport PyOS_string_to_double
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.object cimport PyObject
from libc.math cimport INFINITY, fabs
from libc.string cimport memcmp

from wiretag.serdes.limits cimport LIMITS

ctypedef const char* Text

cdef enum:
    NULLS = 1
    BOOLEANS = 2
    INTEGERS = 4
    FRACTIONS = 8
    STRINGS = 16
    ARRAYS = 32
    OBJECTS = 64
    # Trying the branches of nested unions could take exponential time.
    VALUES_PER_BYTE = 4

KINDS = {
    "null": NULLS, "boolean": BOOLEANS, "integer": INTEGERS, "number": INTEGERS | FRACTIONS,
    "string": STRINGS, "array": ARRAYS, "object": OBJECTS,
}

cdef struct Pass:
    Text end
    int levels_left
    Py_ssize_t values_left

cdef struct Property:
    Text key
    Py_ssize_t size
    PyObject* screen
    bint is_required


@cython.final
cdef class Screen:
    """One branch of one place in a value. It passes anything until it is defined."""

    cdef int kinds
    cdef Screen otherwise, inner
    cdef tuple listed, members
    cdef double low, high
    cdef Py_ssize_t least, most, required, count
    cdef Property* properties
    cdef object accepts

    def __cinit__(self):
        self.kinds, self.inner = -1, self
        self.low, self.high, self.most = -INFINITY, INFINITY, -1

    def __dealloc__(self):
        PyMem_Free(self.properties)

    def define(
        self, *, kinds, listed, low, high, least, most, members, Screen inner not None, accepts,
        Screen otherwise,
    ):
        """Apart from construction, since a part may lead back to this place.

        `listed` are the only texts that pass, if any. `low` and `high` bound a number, and `least`
        and `most` a length. `members` has a (key and colon, screen, is required) for each property,
        and `inner` screens any other, or each item. `accepts`, unless it is None, has the last word
        on the text. `otherwise` is the next branch.
        """
        self.kinds = sum({KINDS[each] for each in kinds})
        self.listed, self.inner, self.accepts, self.otherwise = listed, inner, accepts, otherwise
        self.low, self.high, self.least, self.most = low, high, least, most
        self.members = tuple(members)
        self.properties = <Property*>PyMem_Calloc(len(self.members) + 1, sizeof(Property))
        if self.properties == NULL:
            raise MemoryError
        for key, screen, is_required in self.members:
            self.properties[self.count] = Property(
                <bytes?>key, len(key), <PyObject*><Screen?>screen, is_required
            )
            self.count += 1
            self.required += is_required

    def passes(self, bytes body not None):
        cdef Text at = body
        cdef Pass state = Pass(at + len(body), LIMITS.levels, VALUES_PER_BYTE * len(body))
        return self.value(at, &state) == state.end

    # Each of these gives where the value ends, or NULL. A zero byte follows every body.

    cdef Text value(self, Text at, Pass* state) except? NULL:
        cdef Text end
        cdef char first = at[0]
        state.values_left -= 1
        if state.values_left < 0:
            return NULL
        if first == c'"':
            end = self.string(at) if self.kinds & STRINGS else NULL
        elif first == c"{" or first == c"[":
            state.levels_left -= 1
            if state.levels_left < 0 or not self.kinds & (OBJECTS if first == c"{" else ARRAYS):
                end = NULL
            else:
                end = self.mapping(at + 1, state) if first == c"{" else self.array(at + 1, state)
            state.levels_left += 1
        elif first == c"n":
            end = word(at, "null", 4, state) if self.kinds & NULLS else NULL
        elif first == c"t":
            end = word(at, "true", 4, state) if self.kinds & BOOLEANS else NULL
        elif first == c"f":
            end = word(at, "false", 5, state) if self.kinds & BOOLEANS else NULL
        else:
            end = self.number(at)
        if end != NULL and self.listed is not None and not self.is_listed(at, end - at):
            end = NULL
        if end != NULL and self.accepts is not None and not self.accepts(at[:end - at]):
            end = NULL
        if end == NULL and self.otherwise is not None:
            return self.otherwise.value(at, state)
        return end

    cdef Text string(self, Text at) noexcept:
        cdef Text end = after_string(at)
        cdef Py_ssize_t length = 0
        if end == NULL or (self.least == 0 and self.most < 0):
            return end
        at += 1
        while at < end - 1:
            if at[0] == c"\\":
                if at[1] == c"u" and at[2] != c"0":  # It may be half of a pair.
                    return NULL
                at += 5 if at[1] == c"u" else 1
                length += 1
            else:
                length += at[0] & 0xC0 != 0x80
            at += 1
        return end if self.has_room(length) else NULL

    cdef Text number(self, Text at) except? NULL:
        cdef Text end = at + (at[0] == c"-")
        cdef char* stop
        cdef int kind = INTEGERS
        cdef double number
        if not c"0" <= end[0] <= c"9":
            return NULL
        while c"0" <= end[0] <= c"9":
            end += 1
        while c"0" <= end[0] <= c"9" or end[0] in b".eE+-":
            end += 1
            kind = FRACTIONS
        if not self.kinds & kind or end - at > 300:
            return NULL
        if self.low == -INFINITY and self.high == INFINITY:
            return end
        number = PyOS_string_to_double(at, &stop, NULL)
        if kind == INTEGERS and fabs(number) >= 2.0 ** 53:  # It was rounded.
            return end if self.low < number < self.high else NULL
        return end if self.low <= number <= self.high else NULL

    cdef Text array(self, Text at, Pass* state) except? NULL:
        cdef Py_ssize_t length = 0
        while at[0] != c"]":
            at = self.inner.value(at, state)
            if at == NULL:
                return NULL
            at += at[0] == c","
            length += 1
        return at + 1 if self.has_room(length) else NULL

    cdef Text mapping(self, Text at, Pass* state) except? NULL:
        cdef Py_ssize_t length = 0, required = 0, expected = 0, place
        while at[0] != c"}":
            place = self.place_of(at, expected, state)
            if place >= 0:
                if place < expected:  # It may be there twice.
                    return NULL
                expected = place + 1
                required += self.properties[place].is_required
                at += self.properties[place].size
                at = (<Screen>self.properties[place].screen).value(at, state)
            else:
                at = after_string(at) if at[0] == c'"' else NULL
                if at == NULL or at[0] != c":":
                    return NULL
                at = self.inner.value(at + 1, state)
            if at == NULL:
                return NULL
            at += at[0] == c","
            length += 1
        return at + 1 if required == self.required and self.has_room(length) else NULL

    cdef inline Py_ssize_t place_of(self, Text at, Py_ssize_t place, Pass* state) noexcept:
        """A library writes the properties in the schema's order, so the first try mostly hits."""
        for _ in range(self.count):
            place = 0 if place == self.count else place
            if word(at, self.properties[place].key, self.properties[place].size, state) != NULL:
                return place
            place += 1
        return -1

    cdef inline bint has_room(self, Py_ssize_t length) noexcept:
        return self.least <= length and (self.most < 0 or length <= self.most)

    cdef bint is_listed(self, Text at, Py_ssize_t size) except -1:
        for each in self.listed:
            if len(<bytes>each) == size and memcmp(at, <Text><bytes>each, size) == 0:
                return True
        return False


cdef inline Text word(Text at, Text expected, Py_ssize_t size, Pass* state) noexcept:
    return at + size if state.end - at >= size and memcmp(at, expected, size) == 0 else NULL


cdef inline Text after_string(Text at) noexcept:
    at += 1
    while at[0] != c'"':
        if at[0] == c"\\":
            at += 1
        if at[0] == 0:
            return NULL
        at += 1
    return at + 1
