"""How plain values become bytes, and back. The library does it; this guards the way in."""

from libc.string cimport memchr

from wiretag.serdes.codec.cursor cimport ascend, descend
from wiretag.serdes.limits cimport LIMITS
from wiretag.serdes.rewrite.raw cimport Raw

import msgspec

from wiretag.serdes.errors import DecodeError
from wiretag.serdes.json_schema.values import as_literal


cdef class Encoding:
    """`loads_exactly` gives a `Raw` for each number that `dumps` would not write the same way."""

    cdef int scan(self, Cursor* cursor) except -1:
        """Refuse what the library would spend too much stack or memory on."""
        raise NotImplementedError

    cdef object decode(self, bytes body):
        cdef Cursor cursor
        cursor.at = body
        cursor.end = cursor.at + len(body)
        cursor.levels_left, cursor.zero_width_left = LIMITS.levels, 0
        self.scan(&cursor)
        try:
            return self.loads(body)
        except msgspec.ValidationError:
            reason = "a number is past a float's range, or an integer is over 4300 characters"
        except msgspec.DecodeError as error:
            reason = str(error)
        raise DecodeError(reason)


cdef class Json(Encoding):
    def __init__(self):
        self.dumps = msgspec.json.Encoder(decimal_format="number", enc_hook=as_literal).encode
        self.loads = msgspec.json.Decoder().decode
        self.loads_exactly = msgspec.json.Decoder(float_hook=exactly).decode

    cdef int scan(self, Cursor* cursor) except -1:
        cdef bint in_text = False, escaped = False
        cdef unsigned char byte
        if count(cursor, c"{") + count(cursor, c"[") <= cursor.levels_left:
            return 0
        for byte in cursor.at[:cursor.end - cursor.at]:
            if in_text:
                in_text = escaped or byte != c'"'
                escaped = not escaped and byte == c"\\"
            elif byte == c'"':
                in_text = True
            elif byte == c"{" or byte == c"[":
                descend(cursor, 0)
            elif byte == c"}" or byte == c"]":
                ascend(cursor)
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
