"""The buffer that a translated body goes into. False means that it cannot grow."""


cdef void open_output(Output* out) noexcept nogil:
    out.start = out.at = &out.initial[0]
    out.end = out.start + sizeof(out.initial)
    out.most_bytes = LIMITS.message_bytes
    out.memory_left = LIMITS.decoded_bytes


cdef void close_output(Output* out) noexcept nogil:
    if out.start != &out.initial[0]:
        free(out.start)


cdef inline bint has_room(Output* out, Py_ssize_t size) noexcept nogil:
    return size <= out.end - out.at or grow(out, size)


cdef bint grow(Output* out, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t used = out.at - out.start
    cdef bint on_stack = out.start == &out.initial[0]
    if used > out.most_bytes:
        return False
    cdef void* grown = realloc(NULL if on_stack else out.start, 2 * used + size)
    if grown == NULL:
        return False
    if on_stack:
        memcpy(grown, out.start, used)
    out.start = <unsigned char*>grown
    out.at = out.start + used
    out.end = out.at + used + size
    return True


cdef inline bint put(Output* out, const unsigned char* at, const unsigned char* end) noexcept nogil:
    if at == end:
        return True
    if not has_room(out, end - at):
        return False
    memcpy(out.at, at, end - at)
    out.at += end - at
    return True


cdef inline bint put_varint(Output* out, uint64_t number) noexcept nogil:
    if not has_room(out, 10):
        return False
    out.at = varint_at(out.at, number)
    return True


cdef inline unsigned char* varint_at(unsigned char* at, uint64_t number) noexcept nogil:
    while number >= 0x80:
        at[0] = <unsigned char>(number | 0x80)
        number >>= 7
        at += 1
    at[0] = <unsigned char>number
    return at + 1


cdef inline unsigned char* number_at(unsigned char* at, const Step* step, uint64_t bits) noexcept nogil:
    """In the reader's encoding, which takes at most ten bytes."""
    cdef int place, size = 8 if step.read_wire_type == EIGHT_BYTES else 4
    if step.read_kind >= SINT32:
        return varint_at(at, (bits << 1) ^ <uint64_t>(<int64_t>bits >> 63))
    if step.read_wire_type == VARINT:
        return varint_at(at, bits)
    for place in range(size):
        at[place] = <unsigned char>(bits >> (8 * place))
    return at + size


cdef inline bint put_number(Output* out, const Step* step, uint64_t bits) noexcept nogil:
    if not has_room(out, 10):
        return False
    out.at = number_at(out.at, step, bits)
    return True


cdef inline Py_ssize_t open_sized(Output* out, uint32_t number) noexcept nogil:
    """Leaves one byte for the length, and returns what follows it, or 0."""
    return out.at - out.start if put_varint(out, number << 3 | <uint32_t>SIZED) and put_varint(out, 0) else 0


cdef inline bint close_sized(Output* out, Py_ssize_t start) noexcept nogil:
    cdef Py_ssize_t size = out.at - out.start - start, more = 0
    while size >> (7 * (more + 1)):
        more += 1
    if more:
        if not has_room(out, more):
            return False
        memmove(out.start + start + more, out.start + start, size)
        out.at += more
    varint_at(out.start + start - 1, size)
    return True
