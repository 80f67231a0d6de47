"""The steps for Avro's records, arrays, maps, unions and defaults."""

# More than a plain read counts towards limits.decoded_bytes, so that it decides near that limit.
cdef enum:
    ITEM_BYTES = 256
    FIELD_BYTES = 160


cdef struct Part:
    PyObject* step
    Py_ssize_t child  # -1 for none


cdef class Composite(Step):
    """A step with a list of others."""

    cdef tuple held
    cdef Part* parts
    cdef Py_ssize_t count

    cdef hold(self, steps, children):
        assert self.parts == NULL
        self.held = tuple([<Step?>each for each in steps])
        self.parts = <Part*>calloc(len(self.held) + 1, sizeof(Part))
        if self.parts == NULL:
            raise MemoryError
        for place, step in enumerate(self.held):
            self.parts[place] = Part(<PyObject*>step, children[place])
        self.count = len(self.held)

    def __dealloc__(self):
        free(self.parts)


@cython.final
cdef class RecordStep(Composite):
    """The writer's fields, and then the defaults of those that it lacks."""

    cdef Py_ssize_t zero_width_fields

    def define(self, fields, Py_ssize_t zero_width_fields):
        """Each field is a step and its child's position. A skipped one may lead back here."""
        self.hold([step for step, _ in fields], [child for _, child in fields])
        self.zero_width_fields = zero_width_fields

    cdef bint run(self, Column* column, Cursor* cursor) noexcept nogil:
        cdef Part* part
        cdef Py_ssize_t place
        cursor.levels_left -= 1
        cursor.zero_width_left -= self.zero_width_fields
        if cursor.levels_left < 0 or cursor.zero_width_left < 0:
            return False
        if not afford(cursor, ITEM_BYTES + FIELD_BYTES * self.count):
            return False
        for place in range(self.count):
            part = &self.parts[place]
            if not run(part.step, NULL if part.child < 0 else &column.children[part.child], cursor):
                return False
        cursor.levels_left += 1
        if column == NULL:
            return True
        return close_struct(column) if column.kind == STRUCT else push_integer(column, True)


@cython.final
cdef class UnionStep(Composite):
    """The writer's union: an index, and then that branch."""

    def __init__(self, branches):
        self.hold(branches, [-1] * len(branches))

    cdef bint run(self, Column* column, Cursor* cursor) noexcept nogil:
        return run(<PyObject*>self, column, cursor)


cdef inline bint run(PyObject* step, Column* column, Cursor* cursor) noexcept nogil:
    """Calls the commonest steps directly: a processor mispredicts a call through a table."""
    cdef int64_t index = 0
    if step.ob_type == <PyTypeObject*>UnionStep:
        if not (read_long(cursor, &index) and 0 <= index < (<UnionStep>step).count):
            return False
        step = (<UnionStep>step).parts[index].step
    if step.ob_type == <PyTypeObject*>BytesStep:
        return (<BytesStep>step).run(column, cursor)
    if step.ob_type == <PyTypeObject*>IntegerStep:
        return (<IntegerStep>step).run(column, cursor)
    if step.ob_type == <PyTypeObject*>NullStep:
        return (<NullStep>step).run(column, cursor)
    if step.ob_type == <PyTypeObject*>DoubleStep:
        return (<DoubleStep>step).run(column, cursor)
    if step.ob_type == <PyTypeObject*>BooleanStep:
        return (<BooleanStep>step).run(column, cursor)
    return (<Step>step).run(column, cursor)


@cython.final
cdef class BranchStep(Step):
    """One branch of the reader's union, whose other branches get nulls."""

    cdef Step inner
    cdef Py_ssize_t child

    def __init__(self, Step inner not None, Py_ssize_t child):
        self.inner, self.child = inner, child

    cdef bint run(self, Column* column, Cursor* cursor) noexcept nogil:
        return (
            afford(cursor, column.null_bytes)
            and self.inner.run(&column.children[self.child], cursor)
            and close_union(column)
        )


@cython.final
cdef class DefaultStep(Step):
    """Reads a field's encoded default, in place of the message."""

    cdef Step inner
    cdef bytes default
    cdef const unsigned char* start
    cdef Py_ssize_t size

    def __init__(self, Step inner not None, bytes default not None):
        self.inner, self.default = inner, default
        self.start, self.size = default, len(default)

    cdef bint run(self, Column* column, Cursor* cursor) noexcept nogil:
        cdef const unsigned char* at = cursor.at
        cdef const unsigned char* end = cursor.end
        cursor.at, cursor.end = self.start, self.start + self.size
        cdef bint appended = self.inner.run(column, cursor)
        cursor.at, cursor.end = at, end
        return appended


@cython.final
cdef class ItemsStep(Step):
    """An array's blocks; or, with a `key`, a map's."""

    cdef Step key, item
    cdef bint zero_width

    def __init__(self, Step key, Step item not None, bint zero_width):
        self.key, self.item, self.zero_width = key, item, zero_width

    cdef bint run(self, Column* column, Cursor* cursor) noexcept nogil:
        cdef int64_t count = 0, size = 0
        cdef const unsigned char* end
        cursor.levels_left -= 1
        while cursor.levels_left >= 0 and read_long(cursor, &count):
            if count == 0:
                cursor.levels_left += 1
                return column == NULL or (
                    (self.key is None or has_distinct_keys(column)) and close_list(column)
                )
            end = NULL
            if count < 0:
                if count == INT64_MIN or not (read_long(cursor, &size) and has(cursor, size)):
                    return False
                count, end = -count, cursor.at + size
            if not self.run_block(column, cursor, count) or (end != NULL and end != cursor.at):
                return False
        return False

    cdef bint run_block(self, Column* column, Cursor* cursor, int64_t count) noexcept nogil:
        cdef Column* keys = NULL if column == NULL else &column.children[0]
        cdef Column* items = NULL if column == NULL else &column.children[column.child_count - 1]
        cdef int64_t _
        if self.zero_width:
            if count > cursor.zero_width_left:
                return False
            cursor.zero_width_left -= count
        elif not has(cursor, count):
            return False
        if not afford(cursor, ITEM_BYTES):
            return False
        for _ in range(count):
            if not afford(cursor, ITEM_BYTES):
                return False
            if self.key is not None and not run(<PyObject*>self.key, keys, cursor):
                return False
            if not run(<PyObject*>self.item, items, cursor):
                return False
        return True
