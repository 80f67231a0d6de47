"""Appends values that a plain read gave to their columns. This is the path for every format."""

cimport cython
from cpython.long cimport PyLong_AsUnsignedLongLongMask
from libc.math cimport isinf

from wiretag.serdes.arrow.columns cimport (
    BOOLEAN, FIXED, LIST, MAP, STRUCT, VARIABLE, close_list, close_struct, close_union, push_bytes,
    push_fixed, push_float, push_integer, push_null,
)
from wiretag.serdes.codec.cursor cimport spend

from wiretag.serdes.arrow.conversions import branch_finder, converter, unfit
from wiretag.serdes.errors import DecodeError


class BatchFull(Exception):
    """A column's offsets cannot go further, so the row belongs in a new record batch."""


cdef int require(bint appended, Column* column) except -1:
    if not appended:
        raise BatchFull if column.is_full else MemoryError
    return 0


@cython.final
cdef class Appender:
    """Appends values of one `ColumnType`."""

    def __init__(self, column_type):
        self.convert = converter(column_type)
        self.find_branch = branch_finder(column_type) if column_type.branches else None
        self.names = tuple(column_type.children)
        self.children = tuple([Appender(each) for each in column_type.children.values()])
        self.is_float = column_type.format in ("f", "g")
        if column_type.kind == "fixed" and column_type.format[0] not in "wd":
            count = 1 << 8 * column_type.width
            self.lowest = 0 if column_type.format.isupper() else -count // 2
            self.highest = self.lowest + count - 1

    cdef int append(self, Column* column, object value, Cursor* cursor) except -1:
        """`cursor` counts what a dict shares or leaves out, and a column has to spell out."""
        cdef bytes data
        cdef Py_ssize_t place
        if value is None:
            spend(cursor, column.null_bytes)
            return require(push_null(column), column)
        if self.convert is not None:
            value = self.convert(value)
        if column.kind == VARIABLE:
            data = str.encode(value) if isinstance(value, str) else <bytes?>value
            spend(cursor, len(data))
            return require(push_bytes(column, <const char*>data, len(data)), column)
        if self.lowest is not None:
            return self.append_number(column, value)
        if self.find_branch is not None:
            place = self.find_branch(value)
            spend(cursor, column.null_bytes)
            (<Appender>self.children[place]).append(&column.children[place], value, cursor)
            return require(close_union(column), column)
        if column.kind == STRUCT:
            return self.append_fields(column, value, cursor)
        if column.kind == LIST or column.kind == MAP:
            return self.append_items(column, value, cursor)
        if column.kind == BOOLEAN and isinstance(value, bool):
            return require(push_integer(column, value is True), column)
        if column.kind == FIXED and len(<bytes?>value) == column.width:
            spend(cursor, column.width)
            return require(push_fixed(column, <const char*><bytes>value), column)
        raise unfit(f"its column cannot hold a {type(value).__name__}")

    cdef int append_number(self, Column* column, object value) except -1:
        cdef double number
        if self.is_float:
            number = value
            if not isinstance(value, float) and <object>number != value:
                raise unfit("its column of floats cannot hold this number exactly")
            if column.width == 4 and isinf(<float>number) and not isinf(number):
                raise unfit("the number does not fit its column, which has 32 bits")
            return require(push_float(column, number), column)
        whole = value if type(value) is int else int(value)
        if not self.lowest <= whole <= self.highest or (whole is not value and whole != value):
            raise unfit(f"the number does not fit its column of {8 * column.width}-bit integers")
        cdef int64_t bits = <int64_t>PyLong_AsUnsignedLongLongMask(whole)
        return require(push_integer(column, bits), column)

    cdef int append_fields(self, Column* column, object record, Cursor* cursor) except -1:
        cdef Py_ssize_t place = 0
        if not isinstance(record, dict):
            raise unfit(f"its column cannot hold a {type(record).__name__}")
        try:
            for place in range(column.child_count):
                value = (<dict>record).get(self.names[place])
                (<Appender>self.children[place]).append(&column.children[place], value, cursor)
        except BatchFull:
            raise
        except Exception as error:
            raise DecodeError.of(error).in_field(self.names[place])
        return close_struct(column)

    cdef int append_items(self, Column* column, object items, Cursor* cursor) except -1:
        cdef Appender first = <Appender>self.children[0]
        cdef Py_ssize_t index = 0
        try:
            if column.kind == MAP:
                for key, item in items.items():
                    first.append(&column.children[0], key, cursor)
                    (<Appender>self.children[1]).append(&column.children[1], item, cursor)
            else:
                for item in sorted(items) if isinstance(items, set) else items:
                    first.append(&column.children[0], item, cursor)
                    index += 1
        except BatchFull:
            raise
        except Exception as error:
            fault = DecodeError.of(error)
            raise fault.in_entry() if column.kind == MAP else fault.in_item(index)
        return require(close_list(column), column)
