"""Thrift's base types and enums: a reader and a writer for each, which serve both protocols."""

from libc.stdint cimport INT32_MAX, INT32_MIN, int64_t

from wiretag.serdes.codec.buffer cimport (
    Buffer, put, put_big_endian, put_byte, put_bytes, put_little_endian,
)
from wiretag.serdes.codec.cursor cimport (
    Cursor, read_big_endian, read_little_endian, take, take_bytes, take_text,
)
from wiretag.serdes.codec.nodes cimport Reader, Writer
from wiretag.serdes.codec.values cimport (
    DoubleBits, as_boolean, as_bytes, as_double, as_integer, as_utf8, is_integer, symbol_of,
    unknown_symbol,
)
from wiretag.serdes.formats.thrift.wire cimport (
    COMPACT_FALSE, highest, put_integer, put_size, read_integer, read_size,
)

from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.formats.thrift.model import UnknownNumber


cdef class ScalarReader(Reader):
    """The base of these readers, which knows the protocol."""

    cdef bint compact

    def __init__(self, bint compact):
        self.compact = compact


cdef class ScalarWriter(Writer):
    """The base of these writers, which knows the protocol."""

    cdef bint compact

    def __init__(self, bint compact):
        self.compact = compact


cdef class BoolReader(ScalarReader):
    """Reads Thrift's `bool`."""

    cdef object read(self, Cursor* cursor):
        cdef int byte = take(cursor, 1)[0]
        if byte > (COMPACT_FALSE if self.compact else 1):
            raise DecodeError(f"a bool's byte is {byte}")
        return byte == 1


cdef class BoolWriter(ScalarWriter):
    """Checks and writes Thrift's `bool`."""

    cdef int write(self, Buffer* out, object value) except -1:
        return put_byte(out, 1 if as_boolean(value) else COMPACT_FALSE if self.compact else 0)


cdef class IntegerReader(ScalarReader):
    """Reads an integer of the writer's width, if it fits the reader's."""

    cdef int width
    cdef int fitting_width

    def __init__(self, bint compact, int written_width, int read_width):
        self.compact = compact
        self.width = written_width
        self.fitting_width = min(written_width, read_width)

    cdef object read(self, Cursor* cursor):
        cdef int64_t number = read_integer(cursor, self.compact, self.width)
        if not ~highest(self.fitting_width) <= number <= highest(self.fitting_width):
            raise DecodeError(f"the number does not fit an i{8 * self.fitting_width}")
        return number


cdef class IntegerWriter(ScalarWriter):
    """Writes an integer of one width."""

    cdef int width
    cdef str name

    def __init__(self, bint compact, int width):
        self.compact = compact
        self.width = width
        self.name = f"i{8 * width}"

    cdef int write(self, Buffer* out, object value) except -1:
        cdef int64_t most = highest(self.width)
        return put_integer(out, self.compact, self.width, as_integer(value, ~most, most, self.name))


cdef class EnumReader(IntegerReader):
    """Reads a number as its symbol, or else as an `UnknownNumber`."""

    cdef dict symbols

    def __init__(self, bint compact, dict symbols not None):
        """`symbols` is by number."""
        super().__init__(compact, 4, 4)
        self.symbols = symbols

    cdef object read(self, Cursor* cursor):
        number = IntegerReader.read(self, cursor)
        return self.symbols.get(number) or UnknownNumber(number)


cdef class EnumWriter(ScalarWriter):
    """Writes a symbol as its number."""

    cdef str name
    cdef dict numbers
    cdef frozenset known

    def __init__(self, bint compact, str name, dict numbers not None, known):
        """`numbers` is by symbol. A plain int must be among the `known`."""
        self.compact = compact
        self.name = name
        self.numbers = numbers
        self.known = frozenset(known)

    cdef int write(self, Buffer* out, object value) except -1:
        number = symbol_of(self.numbers, value)
        if number is None:
            if not is_integer(value):
                raise unknown_symbol(self.numbers, value, self.name)
            if value not in self.known and type(value) is not UnknownNumber:
                raise EncodeError(f"no symbol of {self.name} has this number")
            number = value
        return put_integer(out, self.compact, 4, as_integer(number, INT32_MIN, INT32_MAX, "i32"))


cdef class DoubleReader(ScalarReader):
    """Reads Thrift's `double`."""

    cdef object read(self, Cursor* cursor):
        cdef DoubleBits value
        value.bits = read_little_endian(cursor, 8) if self.compact else read_big_endian(cursor, 8)
        return value.number


cdef class DoubleWriter(ScalarWriter):
    """Checks and writes Thrift's `double`."""

    cdef int write(self, Buffer* out, object value) except -1:
        cdef DoubleBits double_
        double_.number = as_double(value, "a double")
        if self.compact:
            return put_little_endian(out, double_.bits, 8)
        return put_big_endian(out, double_.bits, 8)


cdef class StringReader(ScalarReader):
    """Reads Thrift's `string`."""

    cdef object read(self, Cursor* cursor):
        return take_text(cursor, read_size(cursor, self.compact))


cdef class StringWriter(ScalarWriter):
    """Checks and writes Thrift's `string`."""

    cdef int write(self, Buffer* out, object value) except -1:
        cdef Py_ssize_t size
        cdef const char* text = as_utf8(value, &size)
        put_size(out, self.compact, size)
        return put(out, text, size)


cdef class BinaryReader(ScalarReader):
    """Reads Thrift's `binary`."""

    cdef object read(self, Cursor* cursor):
        return take_bytes(cursor, read_size(cursor, self.compact))


cdef class BinarySkipper(ScalarReader):
    """Skips a binary or a string that the reader has no field for."""

    cdef object read(self, Cursor* cursor):
        take(cursor, read_size(cursor, self.compact))


cdef class BinaryWriter(ScalarWriter):
    """Checks and writes Thrift's `binary`."""

    cdef int write(self, Buffer* out, object value) except -1:
        cdef bytes data = as_bytes(value)
        put_size(out, self.compact, len(data))
        return put_bytes(out, data)


cdef class BinaryAsStringWriter(StringWriter):
    """Writes a reader's bytes back as the writer's string."""

    cdef int write(self, Buffer* out, object value) except -1:
        return StringWriter.write(self, out, as_bytes(value).decode())
