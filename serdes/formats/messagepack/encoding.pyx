"""The MessagePack encoding. A body is scanned first, since msgspec allocates what it declares."""

from libc.stdint cimport int64_t

from wiretag.serdes.codec.cursor cimport (
    POINTER_BYTES, SCALAR_BYTES, TABLE_BYTES, Cursor, ascend, descend, expect,
    read_big_endian, spend, take,
)
from wiretag.serdes.formats.json_schema.encoding cimport Encoding

import msgspec

from wiretag.serdes.errors import DecodeError


cdef class Packed(Encoding):
    """MessagePack, without extension types, and with text for every key."""

    def __init__(self):
        self.binary = True
        self.dumps = msgspec.msgpack.Encoder().encode
        self.loads = self.loads_exactly = msgspec.msgpack.Decoder().decode
        self.loads_with_digits = self.loads

    cdef int scan(self, Cursor* cursor) except -1:
        skip(cursor)
        if cursor.at != cursor.end:
            raise DecodeError(f"{cursor.end - cursor.at} bytes are left after the value")
        return 0


cdef inline int skip(Cursor* cursor) except -1:
    cdef unsigned char tag = take(cursor, 1)[0]
    if 0xA0 <= tag <= 0xBF:  # short text
        take(cursor, tag & 0x1F)
        spend(cursor, SCALAR_BYTES)
    elif 0x80 <= tag < 0xE0 and tag not in (0xC0, 0xC2, 0xC3):  # else the tag is the whole value
        skip_rest(cursor, tag)
    return 0


cdef int skip_rest(Cursor* cursor, unsigned char tag) except -1:
    spend(cursor, SCALAR_BYTES)
    if tag <= 0x9F:
        skip_parts(cursor, tag & 0x0F, is_map=tag < 0x90)
    elif 0xCA <= tag <= 0xD3:  # numbers
        take(cursor, 1 << (tag & 3))
    elif 0xC4 <= tag <= 0xC6:  # bytes
        take(cursor, read_big_endian(cursor, 1 << (tag - 0xC4)))
    elif 0xD9 <= tag <= 0xDB:  # text
        take(cursor, read_big_endian(cursor, 1 << (tag - 0xD9)))
    elif tag >= 0xDC:
        skip_parts(cursor, read_big_endian(cursor, 2 << (tag & 1)), is_map=tag >= 0xDE)
    else:
        raise DecodeError("it has an extension type or an unused tag, which no schema describes")
    return 0


cdef int skip_parts(Cursor* cursor, int64_t count, bint is_map) except -1:
    cdef int64_t _
    descend(cursor, 0)
    expect(cursor, count)
    spend(cursor, count * POINTER_BYTES + (TABLE_BYTES if is_map else 0))
    for _ in range(count):
        if is_map:
            if cursor.at < cursor.end and not is_text(cursor.at[0]):
                raise DecodeError("a map has a key that is not text")
            skip(cursor)
        skip(cursor)
    ascend(cursor)
    return 0


cdef inline bint is_text(unsigned char tag) noexcept:
    return 0xA0 <= tag <= 0xBF or 0xD9 <= tag <= 0xDB
