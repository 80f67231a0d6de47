"""Avro's primitives, enums, fixed and textual UUIDs: a reader and a writer for each."""

from libc.stdint cimport INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN, int64_t, uint32_t, uint64_t

from wiretag.serdes.codec.buffer cimport (
    Buffer, put, put_byte, put_bytes, put_little_endian, put_zigzag, reserve,
)
from wiretag.serdes.codec.cursor cimport (
    Cursor, read_little_endian, read_zigzag, take, take_bytes, take_text,
)
from wiretag.serdes.codec.nodes cimport CONVERTS, FITS, NEAR_MISS, UNFIT, Reader, Writer
from wiretag.serdes.codec.uuids cimport UuidWriter, make_uuid, parse_uuid
from wiretag.serdes.codec.values cimport (
    DoubleBits, FloatBits, as_boolean, as_bytes, as_double, as_integer, as_utf8, float_bits,
    integer_rank, is_bytes, is_integer, symbol_of, unfit, unknown_symbol,
)

from wiretag.serdes.errors import DecodeError, EncodeError


cdef class NullReader(Reader):
    """Reads Avro's `null`."""

    cdef object read(self, Cursor* cursor):
        return None


cdef class NullWriter(Writer):
    """Checks and writes Avro's `null`."""

    cdef int write(self, Buffer* out, object value) except -1:
        if value is not None:
            raise unfit("None", value)
        return 0

    cdef int rank(self, object value) except? -1:
        return FITS if value is None else UNFIT


cdef class BooleanReader(Reader):
    """Reads Avro's `boolean`."""

    cdef object read(self, Cursor* cursor):
        cdef int byte = take(cursor, 1)[0]
        if byte > 1:
            raise DecodeError(f"a boolean's byte is {byte}")
        return byte == 1


cdef class BooleanWriter(Writer):
    """Checks and writes Avro's `boolean`."""

    cdef int write(self, Buffer* out, object value) except -1:
        return put_byte(out, as_boolean(value))

    cdef int rank(self, object value) except? -1:
        return FITS if isinstance(value, bool) else UNFIT


cdef class IntReader(Reader):
    """Reads Avro's `int`."""

    cdef object read(self, Cursor* cursor):
        cdef int64_t number = read_zigzag(cursor)
        if not INT32_MIN <= number <= INT32_MAX:
            raise DecodeError("the number does not fit an int, which has 32 bits")
        return number


cdef class IntWriter(Writer):
    """Checks and writes Avro's `int`."""

    cdef int write(self, Buffer* out, object value) except -1:
        return put_zigzag(out, as_integer(value, INT32_MIN, INT32_MAX, "int"))

    cdef int rank(self, object value) except? -1:
        return integer_rank(value, INT32_MIN, INT32_MAX)


cdef class LongReader(Reader):
    """Reads Avro's `long`."""

    cdef object read(self, Cursor* cursor):
        return read_zigzag(cursor)


cdef class LongWriter(Writer):
    """Checks and writes Avro's `long`."""

    cdef int write(self, Buffer* out, object value) except -1:
        return put_zigzag(out, as_integer(value, INT64_MIN, INT64_MAX, "long"))

    cdef int rank(self, object value) except? -1:
        return integer_rank(value, INT64_MIN, INT64_MAX)


cdef class PromotedReader(Reader):
    """Reads an int or a long as a float or a double, if that is the same number."""

    cdef Reader whole
    cdef bint single

    def __init__(self, Reader whole not None, bint single):
        self.whole = whole
        self.single = single

    cdef object read(self, Cursor* cursor):
        whole = self.whole.read(cursor)
        cdef double number = <int64_t>whole
        cdef object promoted = <float>number if self.single else number
        if promoted != whole:
            name = "float" if self.single else "double"
            raise DecodeError(f"the reader's {name} cannot hold this number exactly")
        return promoted


cdef class FloatReader(Reader):
    """Reads Avro's `float`."""

    cdef object read(self, Cursor* cursor):
        cdef FloatBits value
        value.bits = <uint32_t>read_little_endian(cursor, 4)
        return value.number


cdef class FloatWriter(Writer):
    """Checks and writes Avro's `float`."""

    cdef int write(self, Buffer* out, object value) except -1:
        return put_little_endian(out, float_bits(value), 4)

    cdef int rank(self, object value) except? -1:
        if isinstance(value, float):
            return FITS if <float><double>value == <double>value else CONVERTS
        return whole_number_rank(value, 24)


cdef class DoubleReader(Reader):
    """Reads Avro's `double`."""

    cdef object read(self, Cursor* cursor):
        cdef DoubleBits value
        value.bits = read_little_endian(cursor, 8)
        return value.number


cdef class DoubleWriter(Writer):
    """Checks and writes Avro's `double`."""

    cdef int write(self, Buffer* out, object value) except -1:
        cdef DoubleBits double_
        double_.number = as_double(value, "a double")
        return put_little_endian(out, double_.bits, 8)

    cdef int rank(self, object value) except? -1:
        return FITS if isinstance(value, float) else whole_number_rank(value, 53)


cdef int whole_number_rank(object value, int significant_bits) except? -1:
    if not is_integer(value):
        return UNFIT
    return CONVERTS if int(value).bit_length() <= significant_bits else NEAR_MISS


cdef class BytesReader(Reader):
    """Reads Avro's `bytes`."""

    cdef object read(self, Cursor* cursor):
        return take_bytes(cursor, read_zigzag(cursor))


cdef class BytesWriter(Writer):
    """Checks and writes Avro's `bytes`."""

    cdef int write(self, Buffer* out, object value) except -1:
        cdef bytes data = as_bytes(value)
        put_zigzag(out, len(data))
        return put_bytes(out, data)

    cdef int rank(self, object value) except? -1:
        return FITS if is_bytes(value) else UNFIT


cdef class BytesSkipper(Reader):
    """Skips bytes or a string that the reader has no field for."""

    cdef object read(self, Cursor* cursor):
        take(cursor, read_zigzag(cursor))


cdef class StringReader(Reader):
    """Reads Avro's `string`."""

    cdef object read(self, Cursor* cursor):
        return take_text(cursor, read_zigzag(cursor))


cdef class StringWriter(Writer):
    """Checks and writes Avro's `string`."""

    cdef int write(self, Buffer* out, object value) except -1:
        cdef Py_ssize_t size
        cdef const char* text = as_utf8(value, &size)
        put_zigzag(out, size)
        return put(out, text, size)

    cdef int rank(self, object value) except? -1:
        if type(value) is str:
            return FITS
        return CONVERTS if isinstance(value, str) else UNFIT


cdef class FixedReader(Reader):
    """Reads Avro's `fixed`."""

    cdef Py_ssize_t size

    def __init__(self, Py_ssize_t size):
        self.size = size

    cdef object read(self, Cursor* cursor):
        return take_bytes(cursor, self.size)


cdef class FixedWriter(Writer):
    """Checks and writes Avro's `fixed`."""

    cdef Py_ssize_t size

    def __init__(self, Py_ssize_t size):
        self.size = size

    cdef int write(self, Buffer* out, object value) except -1:
        cdef bytes data = as_bytes(value)
        if len(data) != self.size:
            raise EncodeError(f"expected {self.size} bytes, got {len(data)}")
        return put_bytes(out, data)

    cdef int rank(self, object value) except? -1:
        if not is_bytes(value):
            return UNFIT
        return FITS if len(as_bytes(value)) == self.size else NEAR_MISS


cdef class EnumReader(Reader):
    """Reads a symbol's index as the reader's symbol, or else as its default."""

    cdef tuple written
    cdef tuple symbols

    def __init__(self, written, symbols):
        """`symbols` has the reader's symbol, or None, for each `written` one."""
        self.written = tuple(written)
        self.symbols = tuple(symbols)

    cdef object read(self, Cursor* cursor):
        cdef int64_t index = read_zigzag(cursor)
        if not 0 <= index < len(self.symbols):
            raise DecodeError(f"the enum has no index {index}")
        symbol = self.symbols[<Py_ssize_t>index]
        if symbol is None:
            raise DecodeError(f"the reader's enum lacks {self.written[index]}, and has no default")
        return symbol


cdef class EnumWriter(Writer):
    """Writes a symbol as its index."""

    cdef str name
    cdef dict indexes

    def __init__(self, str name, symbols):
        self.name = name
        self.indexes = {symbol: index for index, symbol in enumerate(symbols)}

    cdef int write(self, Buffer* out, object value) except -1:
        index = symbol_of(self.indexes, value)
        if index is None:
            raise unknown_symbol(self.indexes, value, self.name)
        return put_zigzag(out, index)

    cdef int rank(self, object value) except? -1:
        if symbol_of(self.indexes, value) is not None:
            return FITS
        return NEAR_MISS if isinstance(value, str) else UNFIT


cdef const char* HEX = b"0123456789abcdef"
cdef unsigned char[256] NIBBLES = [
    int(chr(code), 16) if chr(code) in "0123456789abcdefABCDEF" else 16 for code in range(256)
]
# Where each of the 32 digits stands in 8-4-4-4-12 text.
cdef unsigned char[32] PLACES = [place for place in range(36) if place not in (8, 13, 18, 23)]


cdef class TextUuidReader(Reader):
    """Reads a string as a `UUID`."""

    cdef object read(self, Cursor* cursor):
        cdef int64_t size = read_zigzag(cursor)
        cdef const unsigned char* text = take(cursor, size)
        cdef uint64_t high = 0, low = 0
        cdef unsigned char seen = 0
        cdef int digit
        if size == 36 and text[8] == text[13] == text[18] == text[23] == c"-":
            for digit in range(16):
                seen |= NIBBLES[text[PLACES[digit]]] | NIBBLES[text[PLACES[digit + 16]]]
                high = high << 4 | NIBBLES[text[PLACES[digit]]]
                low = low << 4 | NIBBLES[text[PLACES[digit + 16]]]
            if seen < 16:
                return make_uuid(high, low)
        parsed = parse_uuid(text[:size].decode())
        if parsed is None:
            raise DecodeError("the text is not a UUID")
        return parsed


cdef class TextUuidWriter(UuidWriter):
    """Writes a `UUID` as a string."""

    cdef int put(self, Buffer* out, uint64_t high, uint64_t low) except -1:
        put_zigzag(out, 36)
        cdef unsigned char* text = reserve(out, 36)
        cdef int digit
        text[8] = text[13] = text[18] = text[23] = c"-"
        for digit in range(16):
            text[PLACES[digit]] = HEX[high >> (60 - 4 * digit) & 15]
            text[PLACES[digit + 16]] = HEX[low >> (60 - 4 * digit) & 15]
        return 0
