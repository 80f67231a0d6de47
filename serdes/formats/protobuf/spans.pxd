"""Takes a body apart without the GIL. Nothing here raises: False means "ask the plain read"."""

from libc.stdint cimport INT32_MIN, UINT32_MAX, int32_t, int64_t, uint32_t, uint64_t

from wiretag.serdes.formats.protobuf.wire cimport (
    BOOL, DOUBLE, EIGHT_BYTES, ENUM, FIXED32, FIXED64, FLOAT, FOUR_BYTES, GROUP_END, GROUP_START,
    INT32, INT64, SFIXED32, SFIXED64, SINT64, SIZED, UINT32, UINT64, VARINT,
)


cdef struct Slice:
    const unsigned char* at
    const unsigned char* end


cdef inline bint next_varint(Slice* data, uint64_t* number) noexcept nogil:
    cdef const unsigned char* at = data.at
    cdef uint64_t bits = 0
    cdef int shift = 0
    if at < data.end and at[0] < 0x80:
        number[0], data.at = at[0], at + 1
        return True
    if data.end - at >= 2 and at[1] < 0x80:
        number[0], data.at = at[0] & 0x7F | <uint64_t>at[1] << 7, at + 2
        return True
    while at < data.end and (shift < 63 or at[0] < 2):
        bits |= <uint64_t>(at[0] & 0x7F) << shift
        if at[0] < 0x80:
            number[0], data.at = bits, at + 1
            return True
        at += 1
        shift += 7
    return False


cdef inline bint next_short_varint(Slice* data, uint64_t* number) noexcept nogil:
    """A tag or a length. The runtime may refuse one that is padded past five bytes."""
    cdef const unsigned char* start = data.at
    return next_varint(data, number) and data.at - start <= 5


cdef inline uint32_t next_tag(Slice* data) noexcept nogil:
    """0 if it is not valid."""
    cdef uint64_t tag = 0
    return <uint32_t>tag if next_short_varint(data, &tag) and 8 <= tag <= UINT32_MAX else 0


cdef inline bint next_payload(Slice* data, uint32_t tag, Slice* payload, int levels) noexcept nogil:
    """As `take_payload`. Groups may nest `levels` deep."""
    cdef uint32_t wire_type = tag & 7
    cdef uint64_t size = 0
    cdef Slice rest  # A copy for groups lets the caller's slice stay in registers.
    payload.at = data.at
    if wire_type == VARINT:
        if not next_varint(data, &size):
            return False
        size = 0
    elif wire_type == SIZED:
        if not next_short_varint(data, &size):
            return False
        payload.at = data.at
    elif wire_type == EIGHT_BYTES or wire_type == FOUR_BYTES:
        size = 8 if wire_type == EIGHT_BYTES else 4
    else:
        rest = data[0]
        payload.end = group_end(&rest, tag, levels) if wire_type == GROUP_START else NULL
        data.at = rest.at
        return payload.end != NULL
    if size > <uint64_t>(data.end - data.at):
        return False
    payload.end = data.at = data.at + size
    return True


cdef const unsigned char* group_end(Slice* data, uint32_t tag, int levels) noexcept nogil


cdef inline bint next_number(Slice* data, int kind, uint64_t* bits) noexcept nogil:
    """As `read_scalar`. An integer is extended to 64 bits, and a float or double keeps its own."""
    cdef uint64_t number = 0
    if kind in (DOUBLE, FIXED64, SFIXED64):
        if data.end - data.at < 8:
            return False
        bits[0] = four_bytes(data.at) | <uint64_t>four_bytes(data.at + 4) << 32
        data.at += 8
        return True
    if kind in (FLOAT, FIXED32, SFIXED32):
        if data.end - data.at < 4:
            return False
        number = four_bytes(data.at)
        bits[0] = <uint64_t><int64_t><int32_t>number if kind == SFIXED32 else number
        data.at += 4
        return True
    if not next_varint(data, &number):
        return False
    if kind in (INT64, UINT64, UINT32, BOOL):
        bits[0] = number
        return kind in (INT64, UINT64) or number <= (1 if kind == BOOL else <uint64_t>UINT32_MAX)
    if kind in (INT32, ENUM):
        bits[0] = <uint64_t><int64_t><int32_t>number
        return INT32_MIN <= <int64_t>number <= <int64_t>UINT32_MAX
    bits[0] = (number >> 1) ^ (0 - (number & 1))
    return kind == SINT64 or number <= UINT32_MAX


cdef inline uint32_t four_bytes(const unsigned char* at) noexcept nogil:
    return at[0] | <uint32_t>at[1] << 8 | <uint32_t>at[2] << 16 | <uint32_t>at[3] << 24


cdef inline Py_ssize_t place_of(int64_t number, const int32_t* numbers, Py_ssize_t count) noexcept nogil:
    """Among sorted numbers, such as an enum's or a message's; -1 if it is not there."""
    cdef Py_ssize_t middle, low = 0, high = count
    if count and 0 <= number - numbers[0] < count and numbers[number - numbers[0]] == number:
        return number - numbers[0]
    while low < high:
        middle = (low + high) >> 1
        if numbers[middle] < number:
            low = middle + 1
        else:
            high = middle
    return low if low < count and numbers[low] == number else -1


cdef bint has_distinct_keys(Slice body, uint32_t number, int key_kind) noexcept nogil
cdef void* zeroed(list owner, Py_ssize_t size) except NULL
cdef const int32_t* sorted_numbers(list owner, object numbers) except NULL
