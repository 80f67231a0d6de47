from libc.stdint cimport uint64_t

from wiretag.serdes.codec.buffer cimport Buffer
from wiretag.serdes.codec.nodes cimport Writer


cdef class UuidWriter(Writer):
    cdef int put(self, Buffer* out, uint64_t high, uint64_t low) except -1


cdef object make_uuid(uint64_t high, uint64_t low)
cdef object parse_uuid(str text)
