"""The compiled codecs' limits and checks of values, for codecs that are written in Python."""

cimport cython
from cpython.number cimport PyNumber_Index

from wiretag.serdes.codec.cursor cimport (
    SCALAR_BYTES, Cursor, ascend, count_zero_width, cursor_over, descend, dict_bytes, spend,
)
from wiretag.serdes.codec.values cimport (
    as_boolean, as_bytes, as_dict, as_double, float_bits, is_integer, symbol_of, unfit, unknown_key,
    unknown_symbol,
)


@cython.final
cdef class Budget:
    """What is left of `limits` for one message."""

    cdef Cursor left

    def __init__(self):
        self.left = cursor_over(b"")

    @property
    def memory_left(self):
        return self.left.memory_left

    def enter(self, size):
        """A list or a record, which takes `size` bytes."""
        descend(&self.left, 0)
        self.spend(size)

    def leave(self):
        ascend(&self.left)

    cpdef spend(self, size):
        spend(&self.left, min(size, 2**62))

    def zero_width(self, items):
        count_zero_width(&self.left, min(items, 2**62))


def record_bytes(names):
    """What a record's dict takes. Its scalars are bounded by the message's size."""
    return dict_bytes(names) + SCALAR_BYTES


def boolean(value):
    return as_boolean(value)


def integer(value):
    if not is_integer(value):
        raise unfit("an int", value)
    return PyNumber_Index(value)


def double(value):
    return as_double(value, "a double")


def single(value):
    float_bits(value)
    return as_double(value, "a float")


def text(value):
    if not isinstance(value, str):
        raise unfit("a str", value)
    return value if type(value) is str else str.__str__(value)


def binary(value):
    return as_bytes(value)


def mapping(value, known):
    cdef dict given = as_dict(value, "a dict")
    for key in given:
        if key not in known:
            raise unknown_key(given, known)
    return given


def symbol(dict symbols, str name, value):
    found = symbol_of(symbols, value)
    if found is None:
        raise unknown_symbol(symbols, value, name)
    return found


def expected(str what, value):
    return unfit(what, value)
