# cython: cdivision=True
"""The growing buffers of Arrow columns. The common appends are inline, in columns.pxd."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE
from cpython.mem cimport PyMem_RawFree, PyMem_RawRealloc
from libc.stdlib cimport calloc, free
from libc.string cimport memchr, memcmp, memset

cdef extern from "Python.h":
    const int PY_BIG_ENDIAN

KINDS = {
    "null": NULLS, "boolean": BOOLEAN, "fixed": FIXED, "variable": VARIABLE, "list": LIST,
    "map": MAP, "struct": STRUCT,
}


cdef class Filler:
    """Appends one writer's bodies to the reader's column. Threads share it, so it never changes."""

    cdef bint fill(self, Column* column, Cursor* cursor) noexcept nogil:
        """Appends the one value that a plain read gives for all of the cursor's bytes.

        False leaves the message to the plain read, which raises or gives a dict. So it is the
        answer to all that is wrong, rare or near one of the cursor's limits. The caller rolls back.
        """
        return False


@cython.final
cdef class Columns:
    """Owns the buffers of a column and of all its children."""

    def __init__(self, column_type, int64_t last_offset):
        self.column_type = column_type
        set_up(&self.root, column_type, last_offset)

    def __dealloc__(self):
        release(&self.root)

    def __len__(self):
        return self.root.length

    def take(self):
        """Gives up its contents, as (length, Arrow's buffers, the same for each child)."""
        return take(&self.root)


cdef int set_up(Column* column, object column_type, int64_t last_offset) except -1:
    column.kind, column.last_offset = KINDS[column_type.kind], last_offset
    column.width = 1 if column.kind == BOOLEAN else column_type.width
    column.null_bytes = 1 + column.width + 4 * has_offsets(column)
    column.truncates = column_type.truncates
    start_offsets(column)
    if column_type.children:
        column.children = <Column*>calloc(len(column_type.children), sizeof(Column))
        if column.children == NULL:
            raise MemoryError
        column.child_count = len(column_type.children)
    cdef Py_ssize_t place
    for place, child in enumerate(column_type.children.values()):
        set_up(&column.children[place], child, last_offset)
        if column.kind == STRUCT:
            column.null_bytes += column.children[place].null_bytes
    return 0


cdef inline bint has_offsets(Column* column) noexcept nogil:
    return column.kind == VARIABLE or column.kind == LIST or column.kind == MAP


cdef int start_offsets(Column* column) except -1:
    if has_offsets(column) and not pad(&column.offsets, 4, 0):
        raise MemoryError
    return 0


cdef void release(Column* column) noexcept:
    PyMem_RawFree(column.values.data)
    PyMem_RawFree(column.offsets.data)
    PyMem_RawFree(column.valid.data)
    for place in range(column.child_count):
        release(&column.children[place])
    free(column.children)


cdef bint grow(Bytes* buffer, int64_t more) noexcept nogil:
    cdef int64_t capacity = max(2 * buffer.capacity, buffer.size + more + 64)
    cdef void* data = PyMem_RawRealloc(buffer.data, capacity)
    if data == NULL:
        return False
    buffer.data, buffer.capacity = <unsigned char*>data, capacity
    return True


cdef inline bint pad(Bytes* buffer, int64_t size, int byte) noexcept nogil:
    cdef unsigned char* place = extend(buffer, size)
    if place != NULL:
        memset(place, byte, size)
    return place != NULL


cdef inline int64_t offset_at(Column* column, int64_t index) noexcept nogil:
    return (<int32_t*>column.offsets.data)[index]


cdef bint push_null(Column* column) noexcept nogil:
    cdef int64_t gap = column.length - column.valid.size
    if (gap and not pad(&column.valid, gap, 1)) or extend(&column.valid, 1) == NULL:
        return False
    column.valid.data[column.length] = 0
    if has_offsets(column):
        return push_offset(column, offset_at(column, column.length))
    if column.kind == STRUCT:
        return close_union(column)
    if column.width == 8 or column.width == 4 or column.width == 1:
        return push_integer(column, 0)
    column.length += 1
    return pad(&column.values, column.width, 0)


cdef bint close_union(Column* column) noexcept nogil:
    """Ends a struct, with a null in each child that has had no value."""
    for place in range(column.child_count):
        if column.children[place].length == column.length:
            if not push_null(&column.children[place]):
                return False
    return close_struct(column)


cdef void truncate(Column* column, int64_t length) noexcept nogil:
    """Drops all after the first `length` values, and any half-written one in the children."""
    cdef int64_t inner = length
    column.length = length
    column.valid.size = min(column.valid.size, length)
    if has_offsets(column):
        column.offsets.size, inner = 4 * (length + 1), offset_at(column, length)
    column.values.size = inner if column.kind == VARIABLE else length * column.width
    for place in range(column.child_count):
        truncate(&column.children[place], inner)


cdef inline Bytes value_at(Column* column, int64_t index) noexcept nogil:
    cdef Bytes value
    if column.kind == VARIABLE:
        value.data = column.values.data + offset_at(column, index)
        value.size = offset_at(column, index + 1) - offset_at(column, index)
    else:
        value.data, value.size = column.values.data + index * column.width, column.width
    return value


cdef inline bint are_equal(Bytes one, Bytes other) noexcept nogil:
    return one.size == other.size and not memcmp(one.data, other.data, one.size)


cdef bint has_distinct_keys(Column* column) noexcept nogil:
    """Of the map that is not closed yet. A dict keeps one entry for a key that comes twice."""
    cdef Column* keys = &column.children[0]
    cdef int64_t first = offset_at(column, column.length), one, other
    if keys.length - first > 16:
        return are_distinct_by_hash(keys, first)
    for one in range(first + 1, keys.length):
        for other in range(first, one):
            if are_equal(value_at(keys, one), value_at(keys, other)):
                return False
    return True


cdef bint are_distinct_by_hash(Column* keys, int64_t first) noexcept nogil:
    """Also False after too many collisions, which keys chosen for that would cause."""
    cdef uint64_t slots = 4 * (keys.length - first), slot
    cdef int64_t index, place, probes_left = slots
    cdef int64_t* table = <int64_t*>calloc(slots, sizeof(int64_t))
    cdef Bytes key
    if table == NULL:
        return False
    for index in range(first, keys.length):
        key, slot = value_at(keys, index), 0xCBF29CE484222325ULL
        for place in range(key.size):
            slot = (slot ^ key.data[place]) * 0x100000001B3ULL  # FNV-1a
        slot %= slots
        while table[slot]:
            probes_left -= 1
            if probes_left < 0 or are_equal(key, value_at(keys, table[slot] - 1)):
                free(table)
                return False
            slot = (slot + 1) % slots
        table[slot] = index + 1
    free(table)
    return True


@cython.final
cdef class Block:
    """A finished buffer, which Arrow's consumers read in place."""

    cdef Bytes owned

    def __getbuffer__(self, Py_buffer* view, int flags):
        # Not by PyBuffer_FillInfo, which would leak the None that Cython has put in `obj`.
        if flags & PyBUF_WRITABLE:
            raise BufferError("a table cannot be changed")
        view.obj, view.buf, view.len, view.readonly = self, self.owned.data, self.owned.size, True
        view.itemsize, view.ndim, view.format = 1, 1, "B"
        view.shape, view.strides, view.suboffsets, view.internal = &view.len, NULL, NULL, NULL

    def __dealloc__(self):
        PyMem_RawFree(self.owned.data)


cdef Block block_of(Bytes* buffer):
    cdef Block block = Block.__new__(Block)
    cdef void* data = PyMem_RawRealloc(buffer.data, max(buffer.size, 1))
    if data == NULL:
        raise MemoryError
    block.owned.data, block.owned.size = <unsigned char*>data, buffer.size
    buffer.data, buffer.size, buffer.capacity = NULL, 0, 0
    return block


cdef Block bitmap_of(Bytes* flags, int64_t length):
    """Flags that are missing at the end are set."""
    cdef int64_t size = (length + 7) // 8, place
    cdef uint64_t eight = 0
    # Multiplying by it moves the lowest bit of each of eight bytes into the highest byte.
    cdef uint64_t gather = 0x8040201008040201ULL if PY_BIG_ENDIAN else 0x0102040810204080ULL
    if not pad(flags, 8 * size - flags.size, 1):
        raise MemoryError
    for place in range(size):
        memcpy(&eight, flags.data + 8 * place, 8)
        flags.data[place] = eight * gather >> 56
    flags.size = size
    return block_of(flags)


cdef tuple take(Column* column):
    cdef int64_t length = column.length
    cdef bint has_nulls = column.valid.size and memchr(column.valid.data, 0, column.valid.size) != NULL
    buffers = [bitmap_of(&column.valid, length) if has_nulls else None]
    column.length = column.valid.size = 0
    if has_offsets(column):
        buffers.append(block_of(&column.offsets))
        start_offsets(column)
    if column.kind == BOOLEAN:
        buffers.append(bitmap_of(&column.values, length))
    elif column.kind == FIXED or column.kind == VARIABLE:
        buffers.append(block_of(&column.values))
    children = [take(&column.children[place]) for place in range(column.child_count)]
    return length, [] if column.kind == NULLS else buffers, children
