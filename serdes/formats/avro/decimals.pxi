"""Avro's decimals, always exact and whatever the thread's context. Up to 18 digits stay in C."""

from libc.stdint cimport INT32_MAX, INT32_MIN, int64_t, uint64_t

from wiretag.serdes.codec.buffer cimport Buffer, put_big_endian, put_byte, put_bytes, put_zigzag
from wiretag.serdes.codec.cursor cimport Cursor, expect, read_big_endian, read_zigzag, take_bytes
from wiretag.serdes.codec.nodes cimport FITS, NEAR_MISS, STANDS_FOR, UNFIT, Reader, Writer
from wiretag.serdes.codec.values cimport PyUnicode_AsUTF8AndSize, is_integer, unfit
from wiretag.serdes.limits cimport LIMITS

import decimal

from wiretag.serdes.errors import DecodeError, EncodeError

cdef type Decimal = decimal.Decimal
cdef object EXACT = decimal.Context(
    prec=decimal.MAX_PREC, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX, clamp=0, traps=[]
)
cdef object scaled = EXACT.scaleb
cdef object multiplied = EXACT.multiply
cdef Writer BYTES = BytesWriter()
cdef Writer LONG = LongWriter()
cdef int SMALL_DIGITS = 18


cdef Py_ssize_t most_digits(Py_ssize_t precision) noexcept:
    return min(precision, LIMITS.decimal_digits)


cdef str too_long(Py_ssize_t precision):
    bound = "its precision" if precision <= LIMITS.decimal_digits else "limits.decimal_digits"
    return f"the decimal has more than {most_digits(precision)} digits ({bound})"


cdef object read_unscaled(Cursor* cursor, int64_t size, Py_ssize_t precision):
    """A two's-complement integer of no more than `precision` digits."""
    if size == 0:
        raise DecodeError("the decimal has no bytes")
    unscaled = int.from_bytes(take_bytes(cursor, size), "big", signed=True)
    # Making a Decimal takes quadratic time, so a huge number is refused by its bits.
    if unscaled.bit_length() // 4 <= most_digits(precision):
        number = Decimal(unscaled)
        if number.adjusted() < most_digits(precision):
            return number
    raise DecodeError(too_long(precision))


cdef object exact_decimal(object value):
    if is_integer(value):
        if int(value).bit_length() // 4 > LIMITS.decimal_digits:
            raise EncodeError(too_long(INT32_MAX))
        return Decimal(int(value))
    if not isinstance(value, Decimal):
        raise unfit("a Decimal", value)
    if not value.is_finite():
        raise EncodeError("a decimal must be finite")
    return value


cdef object unscaled_of(object number, Py_ssize_t precision, object scale):
    if number and number.adjusted() + scale >= most_digits(precision):
        raise EncodeError(too_long(precision))
    shifted = scaled(number, scale)
    if shifted != EXACT.to_integral_value(shifted):
        raise EncodeError(f"the decimal has more than {scale} places after the point")
    return int(shifted)


cdef bytes twos_complement(object unscaled, Py_ssize_t size):
    """In `size` bytes, or the fewest if that is negative."""
    if size < 0:
        size = (~unscaled if unscaled < 0 else unscaled).bit_length() // 8 + 1
    return unscaled.to_bytes(size, "big", signed=True)


cdef class DecimalReader(Reader):
    """Reads a `decimal`, stored as bytes or as a fixed."""

    cdef Py_ssize_t size, precision
    cdef int64_t bound
    cdef object quantum

    def __init__(self, Py_ssize_t size, Py_ssize_t precision, scale):
        """`size` is that of the fixed, or -1 for bytes."""
        self.size = size
        self.precision = precision
        self.bound = (<object>10) ** min(most_digits(precision), SMALL_DIGITS)
        self.quantum = scaled(1, -scale)

    cdef object read(self, Cursor* cursor):
        cdef int64_t size = read_zigzag(cursor) if self.size < 0 else self.size
        cdef int64_t unscaled
        cdef int spare_bits
        if 0 < size <= 8:
            spare_bits = 64 - 8 * size
            unscaled = <int64_t>(read_big_endian(cursor, size) << spare_bits) >> spare_bits
            if -self.bound < unscaled < self.bound:
                return multiplied(unscaled, self.quantum)
            cursor.at -= size
        return multiplied(read_unscaled(cursor, size, self.precision), self.quantum)


cdef class DecimalWriter(Writer):
    """Writes a `decimal`, and refuses a value that would have to be rounded."""

    cdef Py_ssize_t size, precision, scale

    def __init__(self, Py_ssize_t size, Py_ssize_t precision, Py_ssize_t scale):
        self.size = size
        self.precision = precision
        self.scale = scale

    cdef int write(self, Buffer* out, object value) except -1:
        cdef int64_t unscaled
        if type(value) is Decimal and self.parse_small(str(value), &unscaled):
            return self.put_small(out, unscaled)
        data = twos_complement(
            unscaled_of(exact_decimal(value), self.precision, self.scale), self.size
        )
        if self.size < 0:
            put_zigzag(out, len(data))
        return put_bytes(out, data)

    cdef bint parse_small(self, str text, int64_t* unscaled) except -1:
        """Succeeds for short, plain text that fits. All else is left to the general path."""
        cdef Py_ssize_t length, index, digits = 0, places = -1
        cdef const char* chars = PyUnicode_AsUTF8AndSize(text, &length)
        cdef uint64_t number = 0
        for index in range(chars[0] == c"-", length):
            if chars[index] == c".":
                places = 0
            elif c"0" <= chars[index] <= c"9":
                number = number * 10 + (chars[index] - c"0")
                digits += digits > 0 or number > 0
                places += places >= 0
            else:
                return False
        cdef Py_ssize_t padding = self.scale - max(places, 0)
        if padding < 0 or digits + padding > min(most_digits(self.precision), SMALL_DIGITS):
            return False
        for _ in range(padding):
            number *= 10
        unscaled[0] = -<int64_t>number if chars[0] == c"-" else <int64_t>number
        return True

    cdef int put_small(self, Buffer* out, int64_t unscaled) except -1:
        cdef Py_ssize_t size = self.size
        if size < 0:
            size = 1
            while unscaled >> (8 * size - 1) not in (0, -1):
                size += 1
            put_zigzag(out, size)
        for _ in range(size - 8):
            put_byte(out, 0xFF if unscaled < 0 else 0)
        return put_big_endian(out, <uint64_t>unscaled, min(size, 8))

    cdef int rank(self, object value) except? -1:
        return decimal_rank(self, value)


cdef int decimal_rank(Writer writer, object value) except? -1:
    if not isinstance(value, Decimal) and not is_integer(value):
        return UNFIT
    try:
        writer.encode(value)
    except EncodeError:
        return NEAR_MISS
    return FITS if isinstance(value, Decimal) else STANDS_FOR


cdef class BigDecimalReader(Reader):
    """Bytes that hold the unscaled number as bytes, and then its scale as an int."""

    cdef object read(self, Cursor* cursor):
        cdef int64_t size = read_zigzag(cursor)
        expect(cursor, size)
        cdef const unsigned char* end = cursor.at + size
        unscaled = read_unscaled(cursor, read_zigzag(cursor), INT32_MAX)
        cdef int64_t scale = read_zigzag(cursor)
        if cursor.at != end or not INT32_MIN <= scale <= INT32_MAX:
            raise DecodeError("the bytes are not a big-decimal")
        return scaled(unscaled, -scale)


cdef class BigDecimalWriter(Writer):
    """Writes a `big-decimal`, which carries its own scale."""

    cdef int write(self, Buffer* out, object value) except -1:
        number = exact_decimal(value)
        scale = -number.as_tuple().exponent
        if not INT32_MIN <= scale <= INT32_MAX:
            raise EncodeError("the decimal's exponent does not fit 32 bits")
        unscaled = twos_complement(unscaled_of(number, INT32_MAX, scale), -1)
        return BYTES.write(out, LONG.encode(scale, BYTES.encode(unscaled)))

    cdef int rank(self, object value) except? -1:
        return decimal_rank(self, value)
