"""The compiled path of a valid value. The subclasses in body_nodes.py handle all others."""

from wiretag.serdes.codec.buffer cimport Buffer, put_bytes
from wiretag.serdes.codec.cursor cimport Cursor, cursor_over, take_bytes
from wiretag.serdes.codec.nodes cimport FITS_MAP, FITS_RECORD, NEAR_MISS, UNFIT, Reader, Writer
from wiretag.serdes.codec.values cimport is_mapping
from wiretag.serdes.formats.json_schema.encoding cimport Encoding
from wiretag.serdes.formats.json_schema.steps cimport Step
from wiretag.serdes.formats.json_schema.values cimport CHECKED, Place, Values

from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.formats.json_schema.values import NeedsDigits, as_json


cdef class CheckedWriter(Writer):
    """Validates a value and encodes it."""

    cdef Encoding encoding
    cdef Values values
    cdef Place place
    cdef object is_valid

    def __init__(self, Encoding encoding not None, Place place not None, values, is_valid):
        self.encoding, self.place, self.is_valid = encoding, place, is_valid
        self.values = <Values?>values

    cdef int write(self, Buffer* out, object value) except -1:
        cdef bint is_json
        value = self.values.conform(value, self.place, &is_json)
        if not self.is_valid(value if is_json else as_json(value)):
            value = self.mend(value)
        return put_bytes(out, self.encoding.dumps(value))

    cdef int rank(self, object value) except? -1:
        """A key that the schema merely tolerates may well be meant for a rival, so it is unfit."""
        cdef int best = UNFIT, nearest = UNFIT
        if not is_mapping(value):
            return FITS_MAP if self.takes(value) else UNFIT
        for case in self.objects:
            known = len(case.declared.keys() & value.keys())
            if known == len(value) and case.declared:
                best = max(best, FITS_RECORD - (len(case.declared) - known))
            elif case.is_map:
                best = max(best, FITS_MAP + known)
            elif case.part(None).is_nothing:
                nearest = min(nearest, NEAR_MISS - known)
        return best or nearest

    cdef bint takes(self, object value) except -1:
        try:
            self.encode(value)
        except EncodeError:
            return False
        return True


cdef class LimitedBody(Reader):
    """The bytes of a body, once they are known to be within the limits, for a library to read."""

    cdef Encoding encoding

    def __init__(self, Encoding encoding not None):
        self.encoding = encoding

    cdef object read(self, Cursor* cursor):
        cdef bytes body = take_bytes(cursor, cursor.end - cursor.at)
        cdef Cursor within = cursor_over(body)
        self.encoding.scan(&within)
        return body


cdef class CheckedReader(Reader):
    """Decodes a body, adapts it to the reader's schema, and validates the result."""

    cdef Encoding encoding
    cdef Values values
    cdef Place place
    cdef object is_valid
    cdef Step step

    def __init__(self, Encoding encoding not None, Place place not None, values, is_valid, step):
        self.encoding, self.place, self.is_valid = encoding, place, is_valid
        self.values, self.step = <Values?>values, <Step?>step

    cdef object read(self, Cursor* cursor):
        cdef bytes body = take_bytes(cursor, cursor.end - cursor.at)
        cdef bint is_json
        value = self.encoding.decode(body, cursor, self.values.floats >= CHECKED)
        try:
            self.step.apply(value, cursor)
            value = self.values.conform(value, self.place, &is_json)
            if self.is_valid(value if is_json else as_json(value)):
                return value
            return self.mend(value, body)
        except NeedsDigits:
            return self.with_digits.decode(body)
        except EncodeError as error:
            raise DecodeError(error.reason, error.path) from None
