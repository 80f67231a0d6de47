"""Reads a body's spans into columns. False leaves the message to the plain read."""

from libc.stdio cimport snprintf

from wiretag.serdes.arrow.columns cimport (
    BOOLEAN, afford, close_list, close_struct, has_distinct_keys, push_bytes, push_integer,
    push_null,
)
from wiretag.serdes.codec.utf8 cimport is_utf8
from wiretag.serdes.formats.protobuf.spans cimport next_number, next_payload, next_tag, place_of
from wiretag.serdes.formats.protobuf.wire cimport ENUM, FLOAT, INT32, INT64, SIZED, STRING, VARINT

# How a column holds a message.
cdef enum:
    PLAIN, WRAPPED, MOMENT, TIME_SPAN, UNFAMILIAR

cdef enum:
    VALUE_BYTES = 160  # more than the plain read counts for any one value
    NANOS = 1_000_000_000

cdef int64_t MOST_SECONDS = (2**63 - 1) // 10**9 - 1  # of which any nanosecond fits 64 bits
cdef int64_t YEAR_1 = -62_135_596_800, YEAR_10000 = 253_402_300_800  # in seconds since 1970


# A field of the reader's.
cdef struct Slot:
    int kind, form
    uint32_t wire_type
    bint numeric, repeated, is_map, required, closed
    uint64_t oneof  # a bit, or 0
    Slice if_unset  # a payload, or NULL for a null
    void* inner  # a Record, or NULL
    const int32_t* symbol_numbers
    Slice* symbols
    Py_ssize_t symbol_count


# A message of the reader's. Its slots are in the order of their numbers, as its columns are.
cdef struct Record:
    const int32_t* numbers
    Slot* slots
    Py_ssize_t count, decoded_bytes
    bint is_entry


cdef inline bint push_record(Column* column, const Record* record, Slice body, Cursor* limits) noexcept nogil:
    if record.is_entry or column.child_count != record.count:
        return False
    if not push_fields(column.children, record, body, limits):
        return False
    return push_integer(column, True) if column.kind == BOOLEAN else close_struct(column)


cdef bint push_fields(Column* columns, const Record* record, Slice body, Cursor* limits) noexcept nogil:
    """One value in each field's column. One that is longer than `row` has had its value."""
    cdef int64_t row = columns[0].length if record.count else 0
    cdef uint64_t oneofs = 0
    cdef const Slot* slot
    cdef Py_ssize_t place
    cdef Slice skipped
    cdef uint32_t tag
    limits.levels_left -= 1
    if limits.levels_left <= 0 or not afford(limits, record.decoded_bytes):
        return False
    while body.at < body.end:
        tag = next_tag(&body)
        place = place_of(tag >> 3, record.numbers, record.count)
        if place < 0:
            if not tag or record.is_entry or not next_payload(&body, tag, &skipped, limits.levels_left):
                return False
            continue
        slot = record.slots + place
        if columns[place].length != row or oneofs & slot.oneof:
            return False
        oneofs |= slot.oneof
        if not push_span(columns + place, slot, tag, &body, limits):
            return False
    for place in range(record.count):
        if columns[place].length == row and not finish(columns + place, record.slots + place, limits):
            return False
    limits.levels_left += 1
    return True


cdef inline bint push_span(Column* column, const Slot* slot, uint32_t tag, Slice* body, Cursor* limits) noexcept nogil:
    cdef Slice payload
    if slot.repeated and not slot.is_map:
        column = column.children
    if tag & 7 == slot.wire_type and slot.numeric:
        return push_number(column, slot, body, limits)
    if not next_payload(body, tag, &payload, limits.levels_left):
        return False
    if tag & 7 == slot.wire_type:
        return push_payload(column, slot, payload, limits)
    return tag & 7 == SIZED and slot.repeated and slot.numeric and push_packed(column, slot, payload, limits)


cdef bint push_packed(Column* items, const Slot* slot, Slice payload, Cursor* limits) noexcept nogil:
    while payload.at < payload.end:
        if not push_number(items, slot, &payload, limits):
            return False
    return True


cdef inline bint finish(Column* column, const Slot* slot, Cursor* limits) noexcept nogil:
    """For a list or a map, or a field that was not written."""
    cdef Slice default = slot.if_unset
    if slot.repeated:
        return (not slot.is_map or has_distinct_keys(column)) and close_list(column)
    if slot.required:
        return False
    if default.at == NULL:
        return afford(limits, column.null_bytes) and push_null(column)
    if slot.numeric:
        return push_number(column, slot, &default, limits)
    return push_payload(column, slot, default, limits)


cdef inline bint push_number(Column* column, const Slot* slot, Slice* data, Cursor* limits) noexcept nogil:
    cdef uint64_t bits = 0
    if not next_number(data, slot.kind, &bits) or not afford(limits, VALUE_BYTES):
        return False
    if slot.kind == ENUM:
        return push_symbol(column, slot, <int32_t>bits, limits)
    if slot.kind == FLOAT and bits & 0x7FFFFFFF > 0x7F800000:
        bits |= 0x400000  # A NaN becomes a quiet one on its way through a Python float.
    return push_integer(column, <int64_t>bits)


cdef bint push_symbol(Column* column, const Slot* slot, int32_t number, Cursor* limits) noexcept nogil:
    """An open enum's number that has no symbol is held as its digits."""
    cdef char[12] digits
    cdef Py_ssize_t place = place_of(number, slot.symbol_numbers, slot.symbol_count)
    if place < 0:
        return not slot.closed and push_bytes(column, digits, snprintf(digits, 12, "%d", <int>number))
    cdef Slice symbol = slot.symbols[place]
    return afford(limits, symbol.end - symbol.at) and push_bytes(column, symbol.at, symbol.end - symbol.at)


cdef inline bint push_payload(Column* column, const Slot* slot, Slice payload, Cursor* limits) noexcept nogil:
    cdef Py_ssize_t size = payload.end - payload.at
    if slot.inner != NULL:
        return afford(limits, VALUE_BYTES) and push_message(column, slot, payload, limits)
    if slot.kind == STRING and not is_utf8(payload.at, size):
        return False
    return afford(limits, VALUE_BYTES + size) and push_bytes(column, payload.at, size)


cdef bint push_message(Column* column, const Slot* slot, Slice body, Cursor* limits) noexcept nogil:
    cdef const Record* record = <const Record*>slot.inner
    if slot.is_map:
        return push_fields(column.children, record, body, limits)
    if slot.form == PLAIN:
        return push_record(column, record, body, limits)
    if slot.form == WRAPPED:
        return push_fields(column, record, body, limits)
    if slot.form == UNFAMILIAR or not afford(limits, record.decoded_bytes + 2 * VALUE_BYTES):
        return False
    return push_time(column, slot.form, body)


cdef inline bint push_time(Column* column, int form, Slice body) noexcept nogil:
    cdef int64_t seconds = 0, nanos = 0
    cdef uint64_t bits = 0
    cdef uint32_t tag = next_tag(&body) if body.at < body.end else 1
    if tag == 1 << 3 | <uint32_t>VARINT:
        if not next_number(&body, INT64, &bits):
            return False
        seconds = <int64_t>bits
        tag = next_tag(&body) if body.at < body.end else 1
    if tag == 2 << 3 | <uint32_t>VARINT:
        if not next_number(&body, INT32, &bits) or body.at < body.end:
            return False
        nanos = <int64_t>bits
    elif tag != 1:  # No tag is 1, which stands for the end here.
        return False
    if not -NANOS < nanos < NANOS or (form == MOMENT and nanos < 0):
        return False
    if column.truncates:
        return YEAR_1 <= seconds < YEAR_10000 and push_integer(column, seconds * 1_000_000 + nanos // 1000)
    if not -MOST_SECONDS <= seconds <= MOST_SECONDS or (form == TIME_SPAN and seconds * nanos < 0):
        return False
    return push_integer(column, seconds * NANOS + nanos)
