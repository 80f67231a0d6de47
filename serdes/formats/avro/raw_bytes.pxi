"""In Confluent's framing, a schema that is just `bytes` has no length before its body."""

from libc.string cimport memmove

from wiretag.serdes.codec.buffer cimport Buffer
from wiretag.serdes.codec.cursor cimport Cursor, take_bytes
from wiretag.serdes.codec.nodes cimport Reader, Writer


cdef Writer SIZED = BytesWriter()


cdef class UnsizedReader(Reader):
    """Reads a whole body as Avro's `bytes`, although it has no length."""

    cdef Reader inner

    def __init__(self, Reader inner not None):
        self.inner = inner

    cdef object read(self, Cursor* cursor):
        return self.inner.decode(SIZED.encode(take_bytes(cursor, cursor.end - cursor.at)))


cdef class UnsizedWriter(Writer):
    """Writes Avro's `bytes` as a whole body, without their length."""

    cdef Writer inner

    def __init__(self, Writer inner not None):
        self.inner = inner

    cdef int write(self, Buffer* out, object value) except -1:
        cdef Py_ssize_t offset = out.at - out.start, length = 1
        self.inner.write(out, value)
        cdef unsigned char* body = out.start + offset
        while body[length - 1] >= 0x80:
            length += 1
        out.at -= length
        memmove(body, body + length, out.at - body)
        return 0

    cdef int rank(self, object value) except? -1:
        return self.inner.rank(value)
