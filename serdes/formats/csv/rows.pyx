"""Turns a dict into one RFC 4180 row, and back.

Python's `csv` reads `,,` and `,"",` alike, and here one is null and the other the empty string.
"""

cimport cython
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.math cimport isinf
from libc.string cimport memchr, memcmp

from wiretag.serdes.codec.buffer cimport Buffer, close_buffer, open_buffer, put, put_byte, put_bytes
from wiretag.serdes.codec.cursor cimport Cursor, cursor_over
from wiretag.serdes.codec.values cimport as_utf8
from wiretag.serdes.formats.json_schema.encoding cimport Encoding
from wiretag.serdes.forwarding.raw cimport Raw

import re
from functools import partial

from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.formats.json_schema.encoding import exactly
from wiretag.serdes.values.json_scalars import float_with_digits

cdef object is_number = re.compile(r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?", re.A).fullmatch
cdef dict BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}

cdef enum:
    MOST_DIGITS = 4300  # Python's own bound


@cython.final
cdef class Column:
    """`kind` is string, number or boolean. `default` is None if it has none."""

    cdef str name
    cdef bint is_text, is_boolean, nullable, required
    cdef object default

    def __init__(self, str name, str kind, bint nullable, bint required, default):
        self.name, self.nullable, self.required, self.default = name, nullable, required, default
        self.is_text, self.is_boolean = kind == "string", kind == "boolean"

    cdef int read(self, dict row, Cursor* cursor, object to_float) except -1:
        cdef bint quoted = cursor.at < cursor.end and cursor.at[0] == c'"'
        cdef str text = quoted_cell(cursor) if quoted else bare_cell(cursor)
        # Few writers quote the empty string, and a cell that must hold text can be nothing else.
        if self.is_text and (text or quoted or (self.required and not self.nullable)):
            row[self.name] = text
        elif text:
            row[self.name] = boolean(text) if self.is_boolean else number(text, to_float)
        elif self.nullable:
            row[self.name] = None
        return 0


@cython.final
cdef class Row(Encoding):
    """The encoding of one schema's rows."""

    cdef tuple columns

    def __init__(self, columns):
        self.columns = tuple([<Column?>each for each in columns])
        self.dumps = self.joined
        self.loads = partial(self.split, float)
        self.loads_exactly = partial(self.split, exactly)
        self.loads_with_digits = partial(self.split, float_with_digits)

    cdef int scan(self, Cursor* cursor) except -1:
        return 0  # A row has no nesting, and no more values than its schema has columns.

    def joined(self, dict row):
        cdef Buffer out
        cdef Column column
        open_buffer(&out)
        try:
            for column in self.columns:
                write_cell(&out, row.get(column.name, column.default))
                put_byte(&out, c",")
            return (<char*>out.start)[:out.at - out.start - 1]
        except UnicodeError as error:
            raise EncodeError.of(error).in_field(column.name)
        finally:
            close_buffer(&out)

    def split(self, to_float, bytes body not None):
        cdef Cursor cursor = cursor_over(body)
        cdef Column column
        cdef dict row = {}
        if has_bom(<const char*>cursor.at, len(body)):
            cursor.at += 3
        try:
            for column in self.columns:
                if column is not self.columns[0]:
                    pass_comma(&cursor)
                column.read(row, &cursor, to_float)
        except (DecodeError, UnicodeError) as error:
            fault = DecodeError.of(error)
            fault.reason += delimiter_hint(body, len(self.columns))
            raise fault.in_field(column.name)
        rest = cursor.at[:cursor.end - cursor.at]
        if rest and rest != b"\r\n" and rest != b"\n":
            what = f"{len(self.columns)} cells" if rest.startswith(b",") else "one row"
            raise DecodeError(f"it has more than {what}")
        return row


cdef str delimiter_hint(bytes body, Py_ssize_t columns):
    for delimiter, name in (b";", "semicolons"), (b"\t", "tabs"):
        if body.count(delimiter) >= columns - 1 > 0:
            return f"; the row has {name}, and only a comma is a delimiter"
    return ""


cdef inline bint has_bom(const char* data, Py_ssize_t size) noexcept:
    return size >= 3 and memcmp(data, b"\xef\xbb\xbf", 3) == 0


cdef inline bint is_special(unsigned char byte) noexcept:
    return byte == c"," or byte == c'"' or byte == c"\r" or byte == c"\n"


cdef int write_cell(Buffer* out, object value) except -1:
    if value is None:
        return 0
    if value is True or value is False:
        return put_bytes(out, b"true" if value else b"false")
    if type(value) is Raw:
        return put_bytes(out, (<Raw>value).data)
    text = value if isinstance(value, str) else str(value)
    cdef Py_ssize_t size, place
    cdef const char* data = as_utf8(text, &size)
    for place in range(size):
        if is_special(data[place]):
            break
    else:
        if size and not has_bom(data, size):  # A reader passes over a bare one.
            return put(out, data, size)
    return put_bytes(out, b'"' + data[:size].replace(b'"', b'""') + b'"')


cdef int pass_comma(Cursor* cursor) except -1:
    if cursor.at == cursor.end or cursor.at[0] != c",":
        raise DecodeError("the row ends before this column")
    cursor.at += 1
    return 0


cdef str bare_cell(Cursor* cursor):
    cdef const unsigned char* start = cursor.at
    while cursor.at < cursor.end and not is_special(cursor.at[0]):
        cursor.at += 1
    if cursor.at < cursor.end and cursor.at[0] == c'"':
        raise DecodeError("the cell has a quote, and is not quoted")
    return PyUnicode_DecodeUTF8(<char*>start, cursor.at - start, NULL)


cdef str quoted_cell(Cursor* cursor):
    cdef const unsigned char* start = cursor.at + 1
    cdef const void* quote
    while cursor.at < cursor.end and cursor.at[0] == c'"':  # A doubled quote opens it again.
        quote = memchr(cursor.at + 1, c'"', cursor.end - cursor.at - 1)
        if quote == NULL:
            raise DecodeError("the cell's quote is not closed")
        cursor.at = <const unsigned char*>quote + 1
    if cursor.at < cursor.end and not is_special(cursor.at[0]):
        raise DecodeError("the cell has text after its closing quote")
    return PyUnicode_DecodeUTF8(<char*>start, cursor.at - start - 1, NULL).replace('""', '"')


cdef object boolean(str text):
    found = BOOLEANS.get(text.lower())
    if found is None:
        raise DecodeError("the cell is not true or false")
    return found


cdef object number(str text, object to_float):
    cdef Py_UCS4 letter
    cdef bint is_whole = True
    for letter in text[1:] if len(text) > 1 and text[0] in "+-" else text:
        is_whole &= "0" <= letter <= "9"
    if is_whole:
        if len(text) > MOST_DIGITS:
            raise DecodeError(f"the integer is over {MOST_DIGITS} characters")
        return int(text)
    if not is_number(text):
        raise DecodeError("the cell is not a number")
    rounded = float(text)
    if isinf(rounded):
        raise DecodeError("the number is past a float's range")
    return rounded if to_float is float else to_float(text)
