"""The steps for Avro's primitives, enums, fixed and logical types."""


cdef extern from "Python.h":
    const int PY_BIG_ENDIAN


cdef inline uint64_t little_endian(const unsigned char* data, int size) noexcept nogil:
    cdef uint64_t number = 0
    cdef int place
    if not PY_BIG_ENDIAN:
        memcpy(&number, data, size)
        return number
    for place in range(size):
        number |= <uint64_t>data[place] << (8 * place)
    return number


cdef inline bint rescale(int64_t* number, int64_t times, int64_t over) noexcept nogil:
    """False unless the result is exact. One of the two factors is 1."""
    if over != 1:
        if number[0] % over:
            return False
        number[0] //= over
    elif times != 1:
        if not INT64_MIN // times <= number[0] <= INT64_MAX // times:
            return False
        number[0] *= times
    return True


@cython.final
cdef class NullStep(Step):
    """Avro's `null`."""

    cdef bint run(self, Column* column, Cursor* cursor) noexcept nogil:
        return column == NULL or (afford(cursor, column.null_bytes) and push_null(column))


@cython.final
cdef class BooleanStep(Step):
    """Avro's `boolean`."""

    cdef bint run(self, Column* column, Cursor* cursor) noexcept nogil:
        cdef const unsigned char* byte = take(cursor, 1)
        return byte != NULL and byte[0] < 2 and (column == NULL or push_integer(column, byte[0]))


@cython.final
cdef class IntegerStep(Step):
    """An int, a long, a date or a time, which is in range once it is in the reader's unit."""

    cdef int64_t lowest, highest, times, over

    def __init__(self, int64_t lowest, int64_t highest, int64_t times=1, int64_t over=1):
        self.lowest, self.highest, self.times, self.over = lowest, highest, times, over

    cdef bint run(self, Column* column, Cursor* cursor) noexcept nogil:
        cdef int64_t number = 0
        return (
            read_long(cursor, &number)
            and rescale(&number, self.times, self.over)
            and self.lowest <= number <= self.highest
            and (column == NULL or push_integer(column, number))
        )


@cython.final
cdef class PromotedStep(Step):
    """An int or a long as a float or a double, if that is the same number."""

    cdef int64_t lowest, highest
    cdef bint single

    def __init__(self, int64_t lowest, int64_t highest, bint single):
        self.lowest, self.highest, self.single = lowest, highest, single

    cdef bint run(self, Column* column, Cursor* cursor) noexcept nogil:
        cdef int64_t whole = 0
        if not (read_long(cursor, &whole) and self.lowest <= whole <= self.highest):
            return False
        cdef double number = <double><float>whole if self.single else <double>whole
        return number < <double>INT64_MAX and <int64_t>number == whole and push_float(column, number)


@cython.final
cdef class FloatStep(Step):
    """Avro's `float`."""

    cdef bint run(self, Column* column, Cursor* cursor) noexcept nogil:
        cdef const unsigned char* data = take(cursor, 4)
        if data == NULL:
            return False
        cdef uint32_t bits = <uint32_t>little_endian(data, 4)
        cdef float number = 0
        memcpy(&number, &bits, 4)
        return column == NULL or push_float(column, number)


@cython.final
cdef class DoubleStep(Step):
    """Avro's `double`."""

    cdef bint run(self, Column* column, Cursor* cursor) noexcept nogil:
        cdef const unsigned char* data = take(cursor, 8)
        if data == NULL:
            return False
        return column == NULL or push_integer(column, <int64_t>little_endian(data, 8))  # its bits


@cython.final
cdef class BytesStep(Step):
    """Bytes or a string; or, with a `size`, a fixed."""

    cdef bint is_text
    cdef int64_t size

    def __init__(self, bint is_text, int64_t size=-1):
        self.is_text, self.size = is_text, size

    cdef bint run(self, Column* column, Cursor* cursor) noexcept nogil:
        cdef int64_t size = self.size
        if size < 0 and not read_long(cursor, &size):
            return False
        cdef const unsigned char* data = take(cursor, size)
        if data == NULL or (self.is_text and not is_utf8(data, size)):
            return False
        if column == NULL:
            return True
        cursor.memory_left -= size
        return push_fixed(column, data) if column.kind == FIXED else push_bytes(column, data, size)


cdef struct Text:
    const char* data
    int64_t size


@cython.final
cdef class EnumStep(Step):
    """A symbol's index, as the reader's symbol."""

    cdef tuple held
    cdef Text* symbols
    cdef int64_t count

    def __cinit__(self, symbols):
        """`symbols` has the reader's symbol, or None, for each of the writer's."""
        self.held = tuple([None if each is None else each.encode() for each in symbols])
        self.symbols = <Text*>calloc(len(self.held) + 1, sizeof(Text))
        if self.symbols == NULL:
            raise MemoryError
        self.count = len(self.held)
        for index, each in enumerate(self.held):
            if each is not None:
                self.symbols[index] = Text(PyBytes_AS_STRING(each), len(each))

    def __dealloc__(self):
        free(self.symbols)

    cdef bint run(self, Column* column, Cursor* cursor) noexcept nogil:
        cdef int64_t index = 0
        if not (read_long(cursor, &index) and 0 <= index < self.count):
            return False
        cdef Text symbol = self.symbols[index]
        return symbol.data != NULL and (
            column == NULL
            or (afford(cursor, symbol.size) and push_bytes(column, symbol.data, symbol.size))
        )


cdef unsigned char[256] NIBBLES = [
    int(chr(code), 16) if chr(code) in "0123456789abcdefABCDEF" else 16 for code in range(256)
]
# Where each byte's two digits start in 8-4-4-4-12 text.
cdef unsigned char[16] PAIRS = [0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34]


@cython.final
cdef class TextUuidStep(Step):
    """A UUID in its usual spelling."""

    cdef bint run(self, Column* column, Cursor* cursor) noexcept nogil:
        cdef int64_t size = 0
        cdef unsigned char[16] uuid
        cdef unsigned char high, low, seen = 0
        cdef int place
        if not (read_long(cursor, &size) and size == 36):
            return False
        cdef const unsigned char* text = take(cursor, size)
        if text == NULL or not text[8] == text[13] == text[18] == text[23] == c"-":
            return False
        for place in range(16):
            high, low = NIBBLES[text[PAIRS[place]]], NIBBLES[text[PAIRS[place] + 1]]
            seen |= high | low
            uuid[place] = high << 4 | low
        return seen < 16 and push_fixed(column, uuid)


@cython.final
cdef class DurationStep(Step):
    """Months, days and milliseconds."""

    cdef bint run(self, Column* column, Cursor* cursor) noexcept nogil:
        cdef const unsigned char* data = take(cursor, 12)
        cdef int place
        if data == NULL:
            return False
        for place in range(3):
            if not push_integer(&column.children[place], little_endian(data + 4 * place, 4)):
                return False
        return close_struct(column)


cdef struct Wide:
    uint64_t high, low


cdef Wide ten_to(object digits):
    bound = 10 ** min(digits, 38)
    return Wide(bound >> 64, bound % 2**64)


cdef inline bint is_below(Wide number, Wide bound) noexcept nogil:
    """In magnitude."""
    if number.high >> 63:
        number.high, number.low = ~number.high + (number.low == 0), 0 - number.low
    return number.high < bound.high or (number.high == bound.high and number.low < bound.low)


@cython.final
cdef class DecimalStep(Step):
    """A decimal that fits 128 bits; or 64, if its scale changes."""

    cdef int64_t size, times, over
    cdef Wide bound, written_bound

    def __init__(self, int64_t size, precision, written_precision, int64_t times, int64_t over):
        """`size` is that of the fixed, or -1 for bytes."""
        self.size, self.times, self.over = size, times, over
        self.bound, self.written_bound = ten_to(precision), ten_to(written_precision)

    cdef bint run(self, Column* column, Cursor* cursor) noexcept nogil:
        cdef int64_t size = self.size, place, small
        cdef Wide number
        cdef uint64_t[2] stored
        if LIMITS.decimal_digits < 38 or (size < 0 and not read_long(cursor, &size)):
            return False
        cdef const unsigned char* data = take(cursor, size)
        if data == NULL or size == 0:
            return False
        number.high = number.low = 0 - <uint64_t>(data[0] >> 7)
        for place in range(size):
            # A longer one may only repeat its sign.
            if size - place >= 16 and data[place] >> 7 != number.high >> 63:
                return False
            if size - place > 16 and data[place] != <unsigned char>number.high:
                return False
            number.high = number.high << 8 | number.low >> 56
            number.low = number.low << 8 | data[place]
        if self.times != self.over:
            small = <int64_t>number.low
            if number.high != 0 - (number.low >> 63) or not is_below(number, self.written_bound):
                return False
            if not rescale(&small, self.times, self.over):
                return False
            number.low = <uint64_t>small
        stored[PY_BIG_ENDIAN], stored[1 - PY_BIG_ENDIAN] = number.low, number.high
        return is_below(number, self.bound) and push_fixed(column, stored)
