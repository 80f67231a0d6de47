"""Walks a value before it is written, to the places whose annotations say more than the schema."""

cimport cython
from cpython.object cimport PyObject, Py_TYPE
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE

from wiretag.serdes.codec.buffer cimport Buffer
from wiretag.serdes.codec.nodes cimport Writer
from wiretag.serdes.codec.values cimport is_mapping
from wiretag.serdes.limits cimport LIMITS

from wiretag.serdes.errors import EncodeError


@cython.final
cdef class ValueCheck:
    """Checks the values of one annotation. What it passes is still the format's to refuse."""

    cdef public tuple exact, bases
    """The classes that need no second look: without their subclasses, and with them."""
    cdef public object require
    """Is called with any other scalar."""
    cdef public ValueCheck item, key, entry
    cdef public bint has_map
    cdef public list records
    """Each class, and the name, attribute and check of its fields that have one."""

    def __cinit__(self):
        self.exact, self.bases, self.records = (), (), []

    cdef inline int check(self, object value, int levels_left) except -1:
        cdef Py_ssize_t index
        for index in range(PyTuple_GET_SIZE(self.exact)):
            if <PyObject*>Py_TYPE(value) == PyTuple_GET_ITEM(self.exact, index):
                return 0
        return self.check_other(value, levels_left - 1)

    cdef int check_other(self, object value, int levels_left) except -1:
        cdef Py_ssize_t index = 0
        if levels_left < -1:
            raise EncodeError(f"it is nested over {LIMITS.levels} deep (limits.depth)")
        if type(value) is dict:
            return self.check_mapping(value, levels_left)
        if self.bases and isinstance(value, self.bases):
            return 0
        for cls, fields in self.records:
            if cls is not dict and isinstance(value, cls):
                return check_fields(value, fields, False, levels_left)
        if isinstance(value, (list, tuple, set, frozenset)):
            if self.item is not None:
                for each in value:
                    try:
                        self.item.check(each, levels_left)
                    except EncodeError as error:
                        raise error.in_item(index)
                    index += 1
        elif is_mapping(value):
            self.check_mapping(dict(value), levels_left)
        elif self.require is not None:
            self.require(value)
        return 0

    cdef int check_mapping(self, dict value, int levels_left) except -1:
        if not self.has_map:
            if len(self.records) == 1:
                check_fields(value, (<tuple>self.records[0])[1], True, levels_left)
            return 0
        try:
            for key, each in value.items():
                if self.key is not None:
                    self.key.check(key, levels_left)
                if self.entry is not None:
                    self.entry.check(each, levels_left)
        except EncodeError as error:
            raise error.in_entry()
        return 0


cdef int check_fields(object value, list fields, bint has_keys, int levels_left) except -1:
    for name, attribute, check in fields:
        try:
            part = (<dict>value).get(name) if has_keys else getattr(value, attribute, None)
            (<ValueCheck?>check).check(part, levels_left)
        except EncodeError as error:
            raise error.in_field(name)
    return 0


cdef class CheckedWriter(Writer):
    """Checks a value, and passes it to another writer."""

    cdef Writer inner
    cdef ValueCheck expected

    def __init__(self, Writer inner not None, ValueCheck expected not None):
        self.inner = inner
        self.expected = expected

    cdef int write(self, Buffer* out, object value) except -1:
        self.expected.check(value, LIMITS.levels)
        return self.inner.write(out, value)

    cpdef bytes encode(self, object value, bytes prefix=b""):
        try:
            self.expected.check(value, LIMITS.levels)
        except Exception as error:
            raise EncodeError.of(error)
        return self.inner.encode(value, prefix)
