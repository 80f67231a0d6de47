from wiretag.serdes.codec.cursor cimport Cursor


cdef bytes plain_spans(object fields)
cdef void skip_plain(Cursor* cursor, bytes spans) noexcept
