"""Does for an ordinary body what translation.ToReader does, in one pass and without the GIL.

It declines any other: one that is refused, or that has a single field or a oneof twice. ToReader
then gives the body or the error, so that each rule and each reason is written once, there.
"""

cimport cython
from libc.stdint cimport INT64_MIN
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy, memmove, memset

from wiretag.serdes.codec.cursor cimport SCALAR_BYTES, Cursor, take_bytes
from wiretag.serdes.codec.nodes cimport Reader
from wiretag.serdes.codec.utf8 cimport is_utf8
from wiretag.serdes.codec.values cimport DoubleBits, FloatBits
from wiretag.serdes.formats.protobuf.spans cimport (
    has_distinct_keys, next_number, next_payload, next_tag, place_of, sorted_numbers,
    zeroed,
)
from wiretag.serdes.formats.protobuf.wire cimport (
    BOOL, DOUBLE, EIGHT_BYTES, FIXED64, FLOAT, GROUP_END, GROUP_START, SINT32, SIZED,
    SPAN_BYTES, STASH, STRING, UINT64, VARINT,
)
from wiretag.serdes.limits cimport LIMITS

from wiretag.serdes.formats.protobuf.match import range_of, values_of

include "transcoding_output.pxi"
include "transcoding_spans.pxi"


@cython.final
cdef class Transcoder:
    """The tables for one `ToReader`."""

    def __init__(self, plan):
        self.memory = []
        cdef Steps* made = <Steps*>zeroed(self.memory, len(plan.careful) * sizeof(Steps))
        places = {match: <size_t>(made + <size_t>n) for n, match in enumerate(plan.careful)}
        for match, pairs in plan.careful.items():
            self.define(<Steps*><size_t>places[match], match, pairs, places, plan)
        self.root = <Steps*><size_t>places[plan.root]

    cdef int define(self, Steps* steps, match, pairs, dict places, plan) except -1:
        cdef Step* step
        written, read = [[f for f in m.fields if f.oneof] for m in (match.writer, match.reader)]
        steps.mask = (4 << (len(pairs) + len(written) + len(read) + 1).bit_length()) - 1
        steps.table = <Step*>zeroed(self.memory, (steps.mask + 1) * sizeof(Step))
        steps.afterwards = <Step**>zeroed(self.memory, len(pairs) * sizeof(Step*))
        marks = {None: 0}
        added(steps, STASH).action = DECLINE
        for each in written:
            added(steps, each.number).written_oneof = marks.setdefault((0, each.oneof), len(marks))
        for each in read:
            added(steps, each.number).read_oneof = marks.setdefault((1, each.oneof), len(marks))
        for pair in pairs:
            step = added(steps, pair.writer.number)
            self.define_pair(step, match, pair, places, plan)
            if not (pair.writer.repeated and pair.reader.repeated):
                step.once = marks.setdefault(step.number, len(marks))
            if step.key_kind or step.if_unwritten == NULL or step.if_unwritten_size:
                steps.afterwards[steps.afterwards_count] = step
                steps.afterwards_count += 1
        steps.marks = len(marks)
        steps.refused = bool(match.moved) or steps.marks > 8 * MARK_BYTES
        return 0

    cdef int define_pair(self, Step* step, match, pair, dict places, plan) except -1:
        writer, reader, inner = pair
        step.written_kind, step.read_kind = writer.kind, reader.kind
        step.written_wire_type, step.read_wire_type = writer.wire_type, reader.wire_type
        step.written_repeated, step.read_repeated = writer.repeated, reader.repeated
        step.action = MESSAGES if inner else NUMBERS if reader.numeric else TEXTS
        enum = values_of(reader).enum
        # An entry that leaves out its value has the symbol 0.
        if not pair.readable or reader.is_map and enum and enum.closed and 0 not in enum.symbols:
            step.action = DECLINE
        step.inner = <void*><size_t>places.get(inner, 0)
        step.same_bytes = not pair.reencoded
        step.stashes_zero = reader.implicit > writer.implicit and not match.reader.is_entry
        step.stashes_symbol = plan.can_pass_over(reader) and not match.reader.is_entry
        if reader.numeric and reader.kind not in (FLOAT, DOUBLE):
            step.lowest, step.highest = range_of(reader)
        if reader.enum and reader.enum.closed:
            step.symbols = sorted_numbers(self.memory, reader.enum.symbols)
            step.symbol_count = len(reader.enum.symbols)
        elif step.same_bytes and reader.wire_type == VARINT:
            step.keeps_short_varints = writer.kind != BOOL and reader.kind != BOOL
        if pair.becomes_map:
            step.key_kind = reader.message.fields[0].kind
        cdef bytes spans = plan.if_unwritten(match, pair)
        if spans is not None:
            self.memory.append(spans)
            step.if_unwritten, step.if_unwritten_size = spans, len(spans)
        return 0

    def body(self, bytes written not None):
        """The reader's body and whether it lacks a symbol that was written, or None."""
        cdef Output out
        cdef Slice body = Slice(written, <const unsigned char*>written + len(written))
        open_output(&out)
        try:
            if transcode(self.root, &body, &out, LIMITS.levels):
                return body.at[:body.end - body.at], out.passed_over
            return None
        finally:
            close_output(&out)


cdef Step* added(Steps* steps, uint32_t number) noexcept:
    cdef Step* step = step_for(steps, number)
    step.number = number
    return step


@cython.final
cdef class Translating(Reader):
    """Has `inner` read the translated body. `translate` is for those that `transcoder` declines."""

    cdef Transcoder transcoder
    cdef object translate
    cdef Reader inner

    def __init__(self, Transcoder transcoder not None, translate, Reader inner not None):
        self.transcoder, self.translate, self.inner = transcoder, translate, inner

    cdef object read(self, Cursor* cursor):
        cdef Output out
        cdef Slice body = Slice(cursor.at, cursor.end)
        cdef Cursor translated = cursor[0]
        open_output(&out)
        try:
            if not transcode(self.transcoder.root, &body, &out, cursor.levels_left):
                return self.inner.decode(self.translate(take_bytes(cursor, cursor.end - cursor.at)))
            translated.at, translated.end, cursor.at = body.at, body.end, cursor.end
            return self.inner.read(&translated)
        finally:
            close_output(&out)
