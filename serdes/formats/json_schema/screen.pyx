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

from wiretag.serdes.codec.buffer cimport Buffer, put_bytes
from wiretag.serdes.codec.nodes cimport Writer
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
    cdef bytes shape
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
        self, kinds, Screen otherwise, *, listed=None, low=-INFINITY, high=INFINITY, least=0,
        most=-1, shape=None, members=(), Screen inner=None, accepts=None,
    ):
        """Apart from construction, since a part may lead back to this place.

        `listed` are the only texts that pass, if any. `low` and `high` bound a number, and `least`
        and `most` a length. A string starts like its `shape`, in which 9 is any digit, x a hex
        digit and s a digit or sign. `members` has a (key and colon, screen, is required) for each
        property, and `inner` screens any other, or each item. `accepts` has the last word on the
        text. `otherwise` is the next branch.
        """
        self.kinds = sum({KINDS[each] for each in kinds})
        self.listed, self.shape, self.accepts = listed, shape, accepts
        self.inner, self.otherwise = inner or Screen(), otherwise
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

    cpdef bint passes(self, bytes body) except -1:
        if body is None:
            return False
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
        if end != NULL and self.shape is not None and not is_like(at + 1, end - 1, self.shape):
            return NULL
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


cdef class ScreenedWriter(Writer):
    """Writes what `dump` gives. If the screen does not pass that, `check` raises or lets it go."""

    cdef Screen screen
    cdef object dump, check

    def __init__(self, Screen screen not None, dump, check):
        self.screen, self.dump, self.check = screen, dump, check

    cdef int write(self, Buffer* out, object value) except -1:
        cdef bytes body = <bytes?>self.dump(value)
        if not self.screen.passes(body):
            self.check(body)
        return put_bytes(out, body)


def may_hold_long_decimal(bytes body not None):
    """Whether any number in it, in a string or not, could be past `limits.decimal_digits`."""
    cdef Text at = body
    cdef Text end = at + len(body)
    cdef Py_ssize_t digits = 0, exponent
    while at < end:
        if c"0" <= at[0] <= c"9" or at[0] == c"." or at[0] == c"_":
            digits += 1
        elif at[0] == c"\\" and at[1] == c"u" and at[2] == c"0" == at[3] and at[4] < c"7":
            return True  # An escape can spell a digit.
        elif digits and (at[0] == c"e" or at[0] == c"E"):
            at += 1 + (at[1] == c"+" or at[1] == c"-")
            exponent = 0
            while c"0" <= at[0] <= c"9" or at[0] == c"_":
                if at[0] != c"_" and exponent <= LIMITS.decimal_digits:
                    exponent = exponent * 10 + at[0] - c"0"
                at += 1
            # A letter or a hyphen would make it part of an id.
            if digits + exponent > LIMITS.decimal_digits and at[0] != c"-" and not is_hex(at[0]):
                return True
            digits = 0
            continue
        else:
            digits = 0
        if digits > LIMITS.decimal_digits:
            return True
        at += 1
    return False


cdef inline bint is_hex(char each) noexcept:
    return c"0" <= each <= c"9" or c"a" <= each <= c"f"


cdef bint is_like(Text at, Text end, Text shape) noexcept:
    """What follows the shape may be a number's or a time's further digits, and an offset."""
    cdef char wanted
    if end - at > LIMITS.decimal_digits:
        return False
    while shape[0]:
        wanted = shape[0]
        if wanted == c"9" or wanted == c"s":
            if not (c"0" <= at[0] <= c"9" or (wanted == c"s" and at[0] == c"-")):
                return False
        elif not (is_hex(at[0]) if wanted == c"x" else at[0] == wanted):
            return False
        at += 1
        shape += 1
    while c"0" <= at[0] <= c":" or at[0] in b".+-Z":
        at += 1
    return at == end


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
