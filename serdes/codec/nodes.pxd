from wiretag.serdes.codec.buffer cimport Buffer
from wiretag.serdes.codec.cursor cimport Cursor


# How well a value suits a writer, where a union must choose.
cdef enum:
    # The right kind of value, which writing will refuse with a better reason than a union can.
    # Lower is nearer.
    NEAR_MISS = -1
    UNFIT = 0
    STANDS_FOR = 1  # such as an int for a timestamp
    CONVERTS = 2  # such as an int for a double
    FITS = 3
    # From here up only the keys were looked at, so rivals are told apart by writing them.
    FITS_MAP = 4
    FITS_RECORD = 1 << 30  # less one for each default that it needs


cdef class Reader:
    cdef object read(self, Cursor* cursor)
    cpdef object decode(self, bytes data, Py_ssize_t start=*)


cdef class Writer:
    cdef int write(self, Buffer* out, object value) except -1
    cdef int rank(self, object value) except? -1
    cpdef bytes encode(self, object value, bytes prefix=*)
