"""UUIDs as sixteen bytes, built and taken apart without their slow constructor."""

from cpython.long cimport PyLong_AsUnsignedLongLongMask
from cpython.object cimport PyObject_GenericSetAttr

from wiretag.serdes.codec.buffer cimport put_big_endian
from wiretag.serdes.codec.cursor cimport Cursor, read_big_endian
from wiretag.serdes.codec.nodes cimport FITS, NEAR_MISS, STANDS_FOR, UNFIT, Reader
from wiretag.serdes.codec.values cimport unfit

import uuid

from wiretag.serdes.errors import EncodeError

cdef extern from "Python.h":
    object PyType_GenericAlloc(type cls, Py_ssize_t items)

cdef type UUID = uuid.UUID
cdef object SAFETY_UNKNOWN = uuid.SafeUUID.unknown


cdef object make_uuid(uint64_t high, uint64_t low):
    made = PyType_GenericAlloc(UUID, 0)
    PyObject_GenericSetAttr(made, "int", <object>high << 64 | <object>low)
    PyObject_GenericSetAttr(made, "is_safe", SAFETY_UNKNOWN)
    return made


cdef object parse_uuid(str text):
    """The UUID in any of its usual spellings, or None."""
    try:
        parsed = UUID(text)
    except ValueError:
        return None
    # UUID() also takes signs, spaces and underscores for digits.
    return parsed if parsed.hex in text.replace("-", "").lower() else None


cdef class UuidReader(Reader):
    """Reads sixteen bytes as a `UUID`."""

    cdef object read(self, Cursor* cursor):
        cdef uint64_t high = read_big_endian(cursor, 8)
        return make_uuid(high, read_big_endian(cursor, 8))


cdef class UuidWriter(Writer):
    """Writes a `UUID`, or its text, as sixteen bytes."""

    cdef int write(self, Buffer* out, object value) except -1:
        if isinstance(value, str):
            value = parse_uuid(str.__str__(value))
            if value is None:
                raise EncodeError("the text is not a UUID")
        elif not isinstance(value, UUID):
            raise unfit("a UUID", value)
        number = value.int
        return self.put(out, number >> 64, PyLong_AsUnsignedLongLongMask(number))

    cdef int put(self, Buffer* out, uint64_t high, uint64_t low) except -1:
        put_big_endian(out, high, 8)
        return put_big_endian(out, low, 8)

    cdef int rank(self, object value) except? -1:
        if isinstance(value, str):
            return NEAR_MISS if parse_uuid(str.__str__(value)) is None else STANDS_FOR
        return FITS if isinstance(value, UUID) else UNFIT
