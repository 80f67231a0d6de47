"""Translates a body span by span. Runs of spans that stay as they are get copied in one piece."""

# A step's action.
cdef enum:
    COPY = 0
    DECLINE, NUMBERS, TEXTS, MESSAGES

# What becomes of a span.
cdef enum:
    DECLINED = 0
    KEPT, REPLACED

cdef enum:
    MARK_BYTES = 256

cdef double TWO_TO_64 = 2.0**64


cdef struct Span:
    uint32_t tag
    Slice whole, payload
    const unsigned char* uncopied  # where the run of kept spans before it starts


cdef bint transcode(const Steps* root, Slice* body, Output* out, int levels) noexcept nogil:
    """Points `body` at the translation, which lasts until `out` is used again."""
    cdef int64_t memory_left = out.memory_left
    out.at, out.passed_over = out.start, False
    cdef bint done = put_message(out, root, body[0], levels)
    out.memory_left = memory_left
    body.at, body.end = out.start, out.at
    return done and out.at - out.start <= out.most_bytes


cdef inline Step* step_for(const Steps* steps, uint32_t number) noexcept nogil:
    cdef uint32_t place = number & steps.mask
    while steps.table[place].number != number and steps.table[place].number:
        place = (place + 1) & steps.mask
    return steps.table + place


cdef inline bint is_marked(const unsigned char* marks, int mark) noexcept nogil:
    return marks[mark >> 3] >> (mark & 7) & 1


cdef inline bint set_first(unsigned char* marks, int mark) noexcept nogil:
    if mark:
        if is_marked(marks, mark):
            return False
        marks[mark >> 3] |= 1 << (mark & 7)
    return True


cdef bint put_message(Output* out, const Steps* steps, Slice body, int levels) noexcept nogil:
    cdef unsigned char[MARK_BYTES] marks
    cdef Py_ssize_t place, start = out.at - out.start
    cdef const Step* step
    cdef Span span
    cdef int outcome
    if steps.refused or levels <= 0:
        return False
    memset(marks, 0, (steps.marks + 7) >> 3)
    span.uncopied = body.at
    while body.at < body.end:
        span.whole.at = body.at
        span.tag = next_tag(&body)
        if not span.tag or not next_payload(&body, span.tag, &span.payload, levels):
            return False
        out.memory_left -= SPAN_BYTES
        step = step_for(steps, span.tag >> 3)
        if not step.number:
            continue
        if not (
            set_first(marks, step.once)
            and set_first(marks, step.written_oneof)
            and set_first(marks, step.read_oneof)
        ):
            return False
        span.whole.end = body.at
        outcome = put_span(out, step, &span, levels)
        if outcome == DECLINED:
            return False
        if outcome == REPLACED:
            span.uncopied = body.at
    if out.memory_left < 0 or not put(out, span.uncopied, body.end):
        return False
    for place in range(steps.afterwards_count):
        step = steps.afterwards[place]
        if step.key_kind:
            if not has_distinct_keys(Slice(out.start + start, out.at), step.number, step.key_kind):
                return False
        elif not is_marked(marks, step.once):
            if step.if_unwritten == NULL or not set_first(marks, step.read_oneof):
                return False
            if not put(out, step.if_unwritten, step.if_unwritten + step.if_unwritten_size):
                return False
    return True


cdef inline int put_span(Output* out, const Step* step, Span* span, int levels) noexcept nogil:
    if step.action == COPY:
        return KEPT
    if step.action == NUMBERS and step.written_repeated and span.tag & 7 == SIZED:
        return put_packed(out, step, span)
    if step.action == DECLINE or span.tag & 7 != step.written_wire_type:
        return DECLINED
    if step.action == NUMBERS:
        return put_single(out, step, span)
    if step.action == MESSAGES:
        return put_nested(out, step, span, levels)
    if step.read_kind == STRING and not is_utf8(span.payload.at, span.payload.end - span.payload.at):
        return DECLINED
    if step.stashes_zero and span.payload.at == span.payload.end:
        return replaced_if(put(out, span.uncopied, span.whole.end) and put_stash(out, span))
    return KEPT


cdef inline int replaced_if(bint done) noexcept nogil:
    return REPLACED if done else DECLINED


cdef inline bint put_run(Output* out, const Span* span) noexcept nogil:
    return put(out, span.uncopied, span.whole.at)


cdef bint put_stash(Output* out, const Span* span) noexcept nogil:
    cdef Py_ssize_t start = open_sized(out, STASH)
    return start and put(out, span.whole.at, span.whole.end) and close_sized(out, start)


cdef int put_nested(Output* out, const Step* step, Span* span, int levels) noexcept nogil:
    cdef Py_ssize_t start
    if step.inner == NULL and step.same_bytes:
        return KEPT
    if not put_run(out, span):
        return DECLINED
    if step.read_wire_type == GROUP_START:
        return replaced_if(
            put_varint(out, step.number << 3 | <uint32_t>GROUP_START)
            and put_inner(out, step, span.payload, levels)
            and put_varint(out, step.number << 3 | <uint32_t>GROUP_END)
        )
    start = open_sized(out, step.number)
    return replaced_if(start and put_inner(out, step, span.payload, levels) and close_sized(out, start))


cdef inline bint put_inner(Output* out, const Step* step, Slice body, int levels) noexcept nogil:
    if step.inner == NULL:
        return put(out, body.at, body.end)
    return put_message(out, <const Steps*>step.inner, body, levels - 1)


cdef inline int put_single(Output* out, const Step* step, Span* span) noexcept nogil:
    """One number, which may be the only one of a packed list."""
    cdef uint64_t written = 0, bits = 0
    cdef Slice rest = span.payload
    if not next_number(&rest, step.written_kind, &written) or rest.at != rest.end:
        return DECLINED
    if not convert(step, written, &bits):
        return DECLINED
    if not is_held(step, bits):
        out.passed_over = True
        return replaced_if(step.stashes_symbol and put_run(out, span) and put_stash(out, span))
    cdef bint stashes = step.stashes_zero and is_zero(step.read_kind, bits)
    # A negative int32 that was not extended to ten bytes would be another number in 64 bits.
    if step.same_bytes and <int64_t>bits >= 0 and span.tag & 7 != SIZED and not stashes:
        return KEPT
    return replaced_if(
        put_run(out, span)
        and put_varint(out, step.number << 3 | step.read_wire_type)
        and put_number(out, step, bits)
        and (not stashes or put_stash(out, span))
    )


cdef int put_packed(Output* out, const Step* step, Span* span) noexcept nogil:
    if not step.read_repeated:
        return put_single(out, step, span)
    out.memory_left -= SCALAR_BYTES * (span.payload.end - span.payload.at)
    if step.keeps_short_varints and has_short_varints(span.payload):
        return KEPT
    cdef Py_ssize_t start = open_sized(out, step.number) if put_run(out, span) else 0
    return replaced_if(start and put_numbers(out, step[0], span.payload) and close_sized(out, start))


cdef inline bint has_short_varints(Slice data) noexcept nogil:
    """Whether each is whole within four bytes, which hold only 28 bits."""
    cdef int continued = 0
    while data.at < data.end and continued < 4:
        continued = continued + 1 if data.at[0] & 0x80 else 0
        data.at += 1
    return continued == 0


cdef inline bint put_numbers(Output* out, Step step, Slice rest) noexcept nogil:
    """The step is a copy, so that the compiler knows that writing cannot change it."""
    cdef uint64_t written = 0, bits = 0
    cdef unsigned char* at
    cdef unsigned char* last
    while rest.at < rest.end:
        if not has_room(out, 10):
            return False
        at, last = out.at, out.end - 10
        while rest.at < rest.end and at <= last:
            if not next_number(&rest, step.written_kind, &written):
                return False
            if not convert(&step, written, &bits) or not is_held(&step, bits):
                return False
            at = number_at(at, &step, bits)
        out.at = at
    return True


cdef inline bint is_held(const Step* step, uint64_t bits) noexcept nogil:
    return step.symbols == NULL or place_of(<int64_t>bits, step.symbols, step.symbol_count) >= 0


cdef inline bint is_zero(int kind, uint64_t bits) noexcept nogil:
    """-0.0 is too."""
    return bits << (33 if kind == FLOAT else 1 if kind == DOUBLE else 0) == 0


cdef inline bint convert(const Step* step, uint64_t written, uint64_t* read) noexcept nogil:
    """The same number in the reader's type, if that holds it exactly."""
    cdef DoubleBits wide
    cdef FloatBits narrow
    cdef bint is_negative = <int64_t>written < 0 and step.written_kind not in (UINT64, FIXED64)
    if step.written_kind == DOUBLE:
        wide.bits = written
    elif step.written_kind == FLOAT:
        narrow.bits = <uint32_t>written
        wide.number = narrow.number
    elif step.read_kind not in (DOUBLE, FLOAT):
        read[0] = written
        return <int64_t>written >= step.lowest if is_negative else written <= step.highest
    elif is_negative:
        wide.number = <double><int64_t>written
        if <int64_t>wide.number != <int64_t>written:
            return False
    else:
        wide.number = <double>written
        if wide.number == TWO_TO_64 or <uint64_t>wide.number != written:
            return False
    return from_double(step, wide, read)


cdef bint from_double(const Step* step, DoubleBits wide, uint64_t* read) noexcept nogil:
    cdef FloatBits narrow
    cdef double number = wide.number
    if step.read_kind == DOUBLE:
        read[0] = wide.bits
        return True
    if step.read_kind == FLOAT:
        narrow.number = <float>number
        read[0] = narrow.bits
        return narrow.number == number or number != number
    if <double>INT64_MIN <= number < 0:
        read[0] = <uint64_t><int64_t>number
        return <double><int64_t>read[0] == number and <int64_t>read[0] >= step.lowest
    if 0 <= number < TWO_TO_64:
        read[0] = <uint64_t>number
        return <double>read[0] == number and read[0] <= step.highest
    return False
