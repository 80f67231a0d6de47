"""Turns plain values into JSON and back, with msgspec, and holds a body to the limits."""

from libc.string cimport memchr

from wiretag.serdes.codec.cursor cimport (
    CONTAINER_BYTES, POINTER_BYTES, SCALAR_BYTES, TABLE_BYTES, ascend, cursor_over, descend,
    spend,
)
from wiretag.serdes.forwarding.raw cimport Raw

import msgspec

from wiretag.serdes.errors import DecodeError
from wiretag.serdes.values.json_scalars import float_with_digits
from wiretag.serdes.formats.json_schema.values import as_literal


cdef enum:
    # Four times what a byte of JSON can decode to, so that defaults are left most of the limit.
    ROOM_PER_BYTE = 256


cdef class Encoding:
    """`loads_exactly` gives a `Raw` for each number that `dumps` would not write the same way.

    `loads_with_digits` gives a `WrittenFloat` for those.
    """

    cdef int scan(self, Cursor* cursor) except -1:
        """Refuse what the library would spend too much stack or memory on."""
        raise NotImplementedError

    cdef object decode(self, bytes body, Cursor* outer, bint with_digits):
        cdef Cursor cursor = cursor_over(body)
        self.scan(&cursor)
        outer.memory_left = cursor.memory_left
        try:
            return self.loads_with_digits(body) if with_digits else self.loads(body)
        except msgspec.ValidationError:
            reason = "a number is past a float's range, or an integer is over 4300 characters"
        except msgspec.DecodeError as error:
            reason = str(error)
        raise DecodeError(reason)


cdef class Json(Encoding):
    """JSON text, in UTF-8."""

    def __init__(self):
        self.dumps = msgspec.json.Encoder(decimal_format="number", enc_hook=as_literal).encode
        self.loads = msgspec.json.Decoder().decode
        self.loads_exactly = msgspec.json.Decoder(float_hook=exactly).decode
        self.loads_with_digits = msgspec.json.Decoder(float_hook=float_with_digits).decode

    cdef int scan(self, Cursor* cursor) except -1:
        cdef bint in_text = False, escaped = False
        cdef unsigned char byte
        cdef Py_ssize_t run = 0
        cdef bint is_short = cursor.end - cursor.at <= cursor.memory_left // ROOM_PER_BYTE
        if is_short and count(cursor, c"{") + count(cursor, c"[") <= cursor.levels_left:
            return 0
        for byte in cursor.at[:cursor.end - cursor.at]:
            run = run + 1 if not in_text and c"-" <= byte <= c"9" else 0
            if in_text:
                in_text = escaped or byte != c'"'
                escaped = not escaped and byte == c"\\"
            elif byte == c'"':
                in_text = True
                spend(cursor, SCALAR_BYTES)
            elif byte == c"{" or byte == c"[":
                descend(cursor, 0)
                spend(cursor, CONTAINER_BYTES + (TABLE_BYTES if byte == c"{" else 0))
            elif byte == c"}" or byte == c"]":
                ascend(cursor)
            elif byte == c",":
                spend(cursor, POINTER_BYTES)
            elif run == 3:  # Python shares the shorter numbers.
                spend(cursor, SCALAR_BYTES)
        return 0


cdef inline int count(Cursor* cursor, char byte) noexcept:
    """How often it occurs, or any number past the limit on depth."""
    cdef const unsigned char* at = cursor.at
    cdef int found = 0
    while found <= cursor.levels_left:
        at = <const unsigned char*>memchr(at, byte, cursor.end - at)
        if at == NULL:
            break
        at += 1
        found += 1
    return found


def exactly(str text):
    number = float(text)
    return number if repr(number) == text else Raw(text.encode())
