"""Takes a body apart without the GIL. The common paths are inline, in spans.pxd."""

from libc.stdlib cimport free, malloc, qsort

from wiretag.serdes.formats.protobuf.wire cimport STRING

cdef enum:
    FEW_KEYS = 16


cdef const unsigned char* group_end(Slice* data, uint32_t tag, int levels) noexcept nogil:
    """Passes over a group, and returns where its end tag starts, or NULL."""
    cdef const unsigned char* end
    cdef Slice part
    cdef uint32_t inner
    while levels > 0:
        end = data.at
        inner = next_tag(data)
        if inner == tag - GROUP_START + GROUP_END:
            return end
        if not inner or not next_payload(data, inner, &part, levels - 1):
            break
    return NULL


cdef bint has_distinct_keys(Slice body, uint32_t number, int key_kind) noexcept nogil:
    """Of the entries under one number. Also False, very rarely, where only hashes are equal."""
    cdef uint64_t[FEW_KEYS] few
    cdef Py_ssize_t place, other, count = hash_keys(body, number, key_kind, few, FEW_KEYS)
    if count <= FEW_KEYS:
        for place in range(count):
            for other in range(place):
                if few[place] == few[other]:
                    return False
        return count >= 0
    cdef uint64_t* many = <uint64_t*>malloc(count * sizeof(uint64_t))
    if many == NULL:
        return False
    hash_keys(body, number, key_kind, many, count)
    qsort(many, count, sizeof(uint64_t), compare)
    place = 1
    while place < count and many[place] != many[place - 1]:
        place += 1
    free(many)
    return place == count


cdef int compare(const void* left, const void* right) noexcept nogil:
    cdef uint64_t first = (<const uint64_t*>left)[0], second = (<const uint64_t*>right)[0]
    return (first > second) - (first < second)


cdef Py_ssize_t hash_keys(
    Slice body, uint32_t number, int key_kind, uint64_t* hashes, Py_ssize_t room
) noexcept nogil:
    """Returns how many entries there are, even past `room`, or -1."""
    cdef Slice entry
    cdef uint32_t tag
    cdef uint64_t key = 0
    cdef Py_ssize_t count = 0
    while body.at < body.end:
        tag = next_tag(&body)
        if not tag or not next_payload(&body, tag, &entry, 8):
            return -1
        if tag >> 3 == number:
            if not hash_key(entry, key_kind, &key):
                return -1
            if count < room:
                hashes[count] = key
            count += 1
    return count


cdef inline bint hash_key(Slice entry, int kind, uint64_t* key) noexcept nogil:
    cdef Slice payload
    cdef uint32_t tag
    key[0] = 0
    while entry.at < entry.end:
        tag = next_tag(&entry)
        if not tag or not next_payload(&entry, tag, &payload, 8):
            return False
        if tag >> 3 == 1 and kind == STRING:
            key[0] = payload.end - payload.at
            while payload.at < payload.end:
                key[0] = (key[0] * 0x100000001B3ULL) ^ payload.at[0]
                payload.at += 1
        elif tag >> 3 == 1 and not next_number(&payload, kind, key):
            return False
    return True


cdef void* zeroed(list owner, Py_ssize_t size) except NULL:
    """Memory that lasts as long as the list does."""
    cdef bytearray memory = bytearray(size + 1)
    owner.append(memory)
    return <char*>memory


cdef const int32_t* sorted_numbers(list owner, object numbers) except NULL:
    """For `place_of`."""
    cdef int32_t* array = <int32_t*>zeroed(owner, len(numbers) * sizeof(int32_t))
    for place, number in enumerate(sorted(numbers)):
        array[<Py_ssize_t>place] = number
    return array
