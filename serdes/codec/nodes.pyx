"""The base classes of every format's readers and writers, and the nodes that all formats use.

A schema is compiled once into a tree of these nodes, which then only read and write.
"""

from wiretag.serdes.codec.buffer cimport close_buffer, open_buffer, put_bytes, refuse_size
from wiretag.serdes.codec.cursor cimport cursor_over, read_zigzag, take_bytes
from wiretag.serdes.limits cimport LIMITS

from collections.abc import Mapping

from wiretag.serdes.errors import DecodeError, EncodeError


cdef class Reader:
    """Reads one part of a message. `decode` reads a whole body, from this root."""

    cdef object read(self, Cursor* cursor):
        raise NotImplementedError

    cpdef object decode(self, bytes data, Py_ssize_t start=0):
        """The value that fills `data` from `start` to its end."""
        cdef const unsigned char* first = data
        cdef Cursor cursor = cursor_over(data)
        cursor.at += min(<size_t>start, <size_t>len(data))
        try:
            if len(data) > LIMITS.message_bytes:
                raise DecodeError(f"it is over {LIMITS.message_bytes} bytes (limits.message_bytes)")
            value = self.read(&cursor)
            if cursor.at != cursor.end:
                raise DecodeError(f"{cursor.end - cursor.at} bytes are left after the value")
            return value
        except Exception as error:
            fault = DecodeError.of(error)
            fault.offset = cursor.at - first
            raise fault


cdef class Writer:
    """Checks and writes one part of a value. `encode` writes a whole body, from this root."""

    cdef int write(self, Buffer* out, object value) except -1:
        raise NotImplementedError

    cdef int rank(self, object value) except? -1:
        raise NotImplementedError

    cpdef bytes encode(self, object value, bytes prefix=b""):
        cdef Buffer out
        open_buffer(&out)
        try:
            put_bytes(&out, prefix)
            self.write(&out, value)
            if out.at - out.start > LIMITS.message_bytes:
                refuse_size()
            return (<char*>out.start)[:out.at - out.start]
        except Exception as error:
            raise EncodeError.of(error)
        finally:
            close_buffer(&out)


def read_index(bytes data not None, Py_ssize_t start=0):
    """The zigzag varint at `start`, and where it ends."""
    cdef const unsigned char* first = data
    cdef Cursor cursor
    cursor.end = first + len(data)
    cursor.at = first + min(<size_t>start, <size_t>len(data))
    index = read_zigzag(&cursor)
    return index, cursor.at - first


cdef class Failing(Reader):
    """Raises when it is reached: the reader's schema cannot read what the writer put here."""

    cdef str reason
    cdef str path
    cdef object kind

    def __init__(self, str reason, str path="", kind=DecodeError):
        self.reason = reason
        self.path = path
        self.kind = kind

    cdef object read(self, Cursor* cursor):
        raise self.kind(self.reason, self.path)


cdef class Rest(Reader):
    """All the bytes that remain, for a library to read."""

    cdef object read(self, Cursor* cursor):
        return take_bytes(cursor, cursor.end - cursor.at)


cdef class Converted(Reader):
    """Passes what another node read through a Python function."""

    cdef Reader inner
    cdef object convert

    def __init__(self, Reader inner not None, convert):
        self.inner = inner
        self.convert = convert

    cdef object read(self, Cursor* cursor):
        return self.convert(self.inner.read(cursor))


cdef class FunctionWriter(Writer):
    """Writes the bytes that a function gives for a record, as a format with a library needs.

    `names` are the record's fields, by which a serializer of several types knows its dicts.
    """

    cdef object function
    cdef frozenset names

    def __init__(self, function, names):
        self.function = function
        self.names = frozenset(names)

    cdef int write(self, Buffer* out, object value) except -1:
        return put_bytes(out, <bytes?>self.function(value))

    cdef int rank(self, object value) except? -1:
        if not isinstance(value, Mapping):
            return UNFIT
        cdef int found = len(self.names.intersection(value))
        return NEAR_MISS - found if found < len(value) else FITS_RECORD - (len(self.names) - found)


cdef class Elsewhere(Reader):
    """Reads fixed bytes instead of the message, so that each message gets its own default."""

    cdef Reader inner
    cdef bytes data

    def __init__(self, Reader inner not None, bytes data not None):
        self.inner = inner
        self.data = data

    cdef object read(self, Cursor* cursor):
        cdef Cursor aside = cursor[0]
        aside.at = self.data
        aside.end = aside.at + len(self.data)
        value = self.inner.read(&aside)
        cursor.zero_width_left, cursor.memory_left = aside.zero_width_left, aside.memory_left
        return value
