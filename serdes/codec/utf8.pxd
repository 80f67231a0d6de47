"""Checks text without the GIL."""

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy


cdef inline bint is_utf8_beyond_ascii(const unsigned char* text, int64_t size) noexcept nogil:
    """As strict as Python: no overlong form, no surrogate, and nothing past U+10FFFF."""
    cdef const unsigned char* end = text + size
    cdef unsigned char lead, lowest, highest
    cdef int following, place
    while text < end:
        lead = text[0]
        text += 1
        if lead < 0x80:
            continue
        following = 1 if lead < 0xE0 else 2 if lead < 0xF0 else 3
        if not 0xC2 <= lead <= 0xF4 or end - text < following:
            return False
        lowest = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
        highest = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
        if not lowest <= text[0] <= highest:
            return False
        for place in range(1, following):
            if text[place] & 0xC0 != 0x80:
                return False
        text += following
    return True


cdef inline bint is_utf8(const unsigned char* text, int64_t size) noexcept nogil:
    cdef uint64_t word, seen = 0
    cdef int64_t place = 0
    while place + 8 <= size:
        memcpy(&word, text + place, 8)
        seen |= word
        place += 8
    while place < size:
        seen |= text[place]
        place += 1
    return not seen & 0x8080808080808080ULL or is_utf8_beyond_ascii(text, size)
