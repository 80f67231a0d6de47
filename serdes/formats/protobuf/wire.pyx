"""Protobuf's tags and scalars. The common paths are inline, in wire.pxd."""

from cpython.long cimport PyLong_AsUnsignedLongLong
from cpython.number cimport PyNumber_Index
from libc.stdint cimport INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN, UINT32_MAX, int32_t, int64_t

from wiretag.serdes.codec.buffer cimport (
    close_buffer, open_buffer, put, put_bytes, put_little_endian, put_varint,
)
from wiretag.serdes.codec.cursor cimport (
    SCALAR_BYTES, ascend, cursor_over, descend, read_little_endian, spend, take_bytes, take_text,
)
from wiretag.serdes.codec.values cimport (
    DoubleBits, FloatBits, as_boolean, as_bytes, as_double, as_integer, as_utf8, float_bits,
    is_integer, unfit,
)

from wiretag.serdes.errors import DecodeError, EncodeError

cdef int RUN = 7  # No span has this wire type.


cdef int refuse_number(Cursor* cursor) except -1:
    raise DecodeError("it is cut short" if cursor.end - cursor.at < 10 else "a varint is overlong")


cdef int refuse_tag() except -1:
    raise DecodeError("a field's tag is not valid")


cdef int take_group(Cursor* cursor, uint32_t tag, Cursor* payload) except -1:
    cdef Cursor part
    cdef uint32_t inner
    descend(cursor, 0)
    while True:
        payload.end = cursor.at
        inner = read_tag(cursor)
        if inner == tag - GROUP_START + GROUP_END:
            ascend(cursor)
            return 0
        take_payload(cursor, inner, &part)


cdef object read_scalar(Cursor* cursor, int kind):
    cdef DoubleBits double_
    cdef FloatBits single
    if kind == STRING:
        return take_text(cursor, read_number(cursor))
    elif kind == BYTES:
        return take_bytes(cursor, read_number(cursor))
    elif kind == DOUBLE:
        double_.bits = read_little_endian(cursor, 8)
        return double_.number
    elif kind == FLOAT:
        single.bits = <uint32_t>read_little_endian(cursor, 4)
        return single.number
    elif kind == FIXED64:
        return read_little_endian(cursor, 8)
    elif kind == SFIXED64:
        return <int64_t>read_little_endian(cursor, 8)
    elif kind == FIXED32:
        return read_little_endian(cursor, 4)
    elif kind == SFIXED32:
        return <int32_t>read_little_endian(cursor, 4)
    return from_varint(read_number(cursor), kind)


cdef inline object from_varint(uint64_t number, int kind):
    if kind == INT64:
        return <int64_t>number
    if kind == UINT64:
        return number
    if kind == BOOL:
        if number > 1:
            raise DecodeError("a bool is neither 0 nor 1")
        return number == 1
    # Most writers extend a negative int32 to ten bytes, and some do not.
    if kind in (INT32, ENUM) and INT32_MIN <= <int64_t>number <= <int64_t>UINT32_MAX:
        return <int32_t>number
    if kind != SINT64 and number > UINT32_MAX:
        raise DecodeError("the number does not fit 32 bits")
    return number if kind == UINT32 else <int64_t>((number >> 1) ^ (0 - (number & 1)))


cdef bint write_scalar(Buffer* out, int kind, object value) except -1:
    """Returns whether it is other than zero, which a field without presence leaves out."""
    cdef Py_ssize_t size
    cdef const char* text
    cdef uint64_t bits
    if kind == STRING:
        text = as_utf8(value, &size)
    elif kind == BYTES:
        data = as_bytes(value)
        text, size = data, len(data)
    else:
        bits = bits_of(value, kind)
        if kind in (DOUBLE, FIXED64, SFIXED64):
            put_little_endian(out, bits, 8)
        elif kind in (FLOAT, FIXED32, SFIXED32):
            put_little_endian(out, bits, 4)
        else:
            put_varint(out, bits)
        return bits != 0
    put_varint(out, size)
    put(out, text, size)
    return size != 0


cdef inline uint64_t bits_of(object value, int kind) except? 1:
    cdef DoubleBits double_
    cdef int64_t number
    if kind == BOOL:
        return as_boolean(value)
    elif kind == DOUBLE:
        double_.number = as_double(value, "a double")
        return double_.bits
    elif kind == FLOAT:
        return float_bits(value)
    elif kind in (UINT64, FIXED64):
        return unsigned_64(value)
    elif kind in (UINT32, FIXED32):
        return as_integer(value, 0, UINT32_MAX, "uint32")
    elif kind in (INT64, SFIXED64, SINT64):
        number = as_integer(value, INT64_MIN, INT64_MAX, "int64")
    else:
        number = as_integer(value, INT32_MIN, INT32_MAX, "int32")
    return (<uint64_t>number << 1) ^ <uint64_t>(number >> 63) if kind >= SINT32 else number


cdef uint64_t unsigned_64(object value) except? 1:
    if not is_integer(value):
        raise unfit("an int", value)
    try:
        return PyLong_AsUnsignedLongLong(PyNumber_Index(value))
    except OverflowError:
        raise EncodeError("the number is outside the range of uint64, 0 to 2**64 - 1") from None


def split(bytes body not None, numbers=None):
    """Each span of a body, as (number, wire type, payload).

    Given `numbers`, each run of other fields stays in one piece, under a negative number.
    """
    cdef Cursor payload, cursor = cursor_over(body)
    cdef const char* run = body
    cdef const char* start
    cdef uint32_t tag
    spans = []
    while cursor.at < cursor.end:
        start = <const char*>cursor.at
        tag = read_tag(&cursor)
        take_payload(&cursor, tag, &payload)
        if numbers is None or tag >> 3 in numbers:
            spend(&cursor, SPAN_BYTES)
            if run < start:
                spans.append((~len(spans), RUN, run[:start - run]))
            spans.append((tag >> 3, tag & 7, take_bytes(&payload, payload.end - payload.at)))
            run = <const char*>cursor.at
    if run < <const char*>cursor.end:
        spans.append((~len(spans), RUN, run[:<const char*>cursor.end - run]))
    return spans


def join(spans):
    """Undoes `split`."""
    cdef Buffer out
    cdef int64_t number, wire_type
    cdef bytes payload
    open_buffer(&out)
    try:
        for number, wire_type, payload in spans:
            if wire_type != RUN:
                put_varint(&out, number << 3 | wire_type)
            if wire_type == SIZED:
                put_varint(&out, len(payload))
            put_bytes(&out, payload)
            if wire_type == GROUP_START:
                put_varint(&out, number << 3 | <uint32_t>GROUP_END)
        return (<char*>out.start)[:out.at - out.start]
    finally:
        close_buffer(&out)


def unpack(int kind, bytes payload not None):
    """The numbers in a payload: one, unless it is packed."""
    cdef Cursor cursor = cursor_over(payload)
    numbers = []
    while cursor.at < cursor.end:
        spend(&cursor, SCALAR_BYTES)
        numbers.append(read_scalar(&cursor, kind))
    return numbers


def pack(int kind, numbers):
    """Undoes `unpack`."""
    cdef Buffer out
    open_buffer(&out)
    try:
        for number in numbers:
            write_scalar(&out, kind, number)
        return (<char*>out.start)[:out.at - out.start]
    finally:
        close_buffer(&out)
