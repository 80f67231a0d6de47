"""Nodes that turn a plain value into instances. A part that needs no change has no node."""

cimport cython
from cpython.dict cimport PyDict_Next
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject, PyObject_GenericSetAttr, PyTypeObject

from datetime import datetime
from sys import intern
from types import MemberDescriptorType

from wiretag.serdes.errors import DecodeError


cdef extern from "Python.h":
    object PyType_GenericAlloc(PyTypeObject* cls, Py_ssize_t items)
    int PyObject_GenericSetDict(object instance, object attributes, void* context) except -1
    object PyObject_Vectorcall(object callable, PyObject** given, size_t count, PyObject* keywords)
    PyObject* PyDict_GetItemWithError(object fields, object name) except? NULL
    void* PyType_GetSlot(PyTypeObject* cls, int slot)
    int Py_tp_descr_set

ctypedef int (*Setter)(object descriptor, object instance, object value) except -1

cdef object ABSENT = object()
cdef object Slot = MemberDescriptorType
cdef Setter set_slot = <Setter>PyType_GetSlot(<PyTypeObject*>Slot, Py_tp_descr_set)


cdef class Builder:
    """Turns one part of a plain value into what its annotation asks for."""

    cpdef object build(self, object value, object origins):
        """It uses `value` up, unless there are `origins` in which to note what each part became."""
        raise NotImplementedError


cdef class ByClass(Builder):
    """Chooses a builder by the value's class. None in `builders` leaves a value as it is."""

    cdef dict builders
    cdef str expected

    def __init__(self, dict builders not None, str expected):
        self.builders = builders
        self.expected = expected

    cpdef object build(self, object value, object origins):
        builder = self.builders.get(type(value), ABSENT)
        if builder is ABSENT:
            builder = self.of_a_base(type(value))
        return value if builder is None else (<Builder?>builder).build(value, origins)

    cdef object of_a_base(self, object cls):
        for base in () if cls is bool or cls is datetime else cls.__mro__:
            if base in self.builders:
                return self.builders[base]
        found = "None" if cls is type(None) else cls.__name__
        raise DecodeError(f"expected {self.expected}, got {found}")


cdef class Lookup(Builder):
    """An Enum's member or a `Literal`'s value; for all others, what `otherwise` builds."""

    cdef dict known
    cdef Builder otherwise

    def __init__(self, dict known not None, Builder otherwise):
        self.known = known
        self.otherwise = otherwise

    cpdef object build(self, object value, object origins):
        found = self.known.get(value, ABSENT)
        if found is ABSENT:
            return value if self.otherwise is None else self.otherwise.build(value, origins)
        return value if type(found) is type(value) else found


cdef class ItemsBuilder(Builder):
    """Builds a list, a tuple or a set."""

    cdef object cls
    cdef Builder item

    def __init__(self, cls, Builder item):
        self.cls = cls
        self.item = item

    cpdef object build(self, object value, object origins):
        cdef list items = value if origins is None and type(value) is list else list(value)
        cdef Py_ssize_t index = 0
        if self.item is not None:
            try:
                for index in range(len(items)):
                    items[index] = self.item.build(items[index], origins)
            except DecodeError as error:
                raise error.in_item(index)
        built = items if self.cls is list else self.cls(items)
        if origins is not None:
            origins.note_items(built, value, items)
        return built


cdef class EntriesBuilder(Builder):
    """Builds a dict's keys and values."""

    cdef Builder key, item

    def __init__(self, Builder key, Builder item):
        self.key = key
        self.item = item

    cpdef object build(self, object value, object origins):
        cdef dict built = {}
        for key, item in value.items():
            try:
                if self.item is not None:
                    item = self.item.build(item, origins)
                built[key if self.key is None else self.key.build(key, origins)] = item
            except DecodeError as error:
                raise error.in_entry()
        if len(built) < len(value):
            raise DecodeError("two of its keys stand for the same value")
        if origins is not None:
            origins.link(built, value)
        return built


@cython.final
cdef class FieldBuilder:
    """A field whose value needs building. With `may_be_unset`, None counts as left out."""

    cdef str name
    cdef Builder builder
    cdef bint may_be_unset

    def __init__(self, str name, Builder builder, bint may_be_unset):
        self.name = intern(name)
        self.builder = builder
        self.may_be_unset = may_be_unset

    cdef int build_in(self, dict fields, object origins) except -1:
        item = fields.get(self.name, ABSENT)
        if item is None and self.may_be_unset:
            del fields[self.name]
        elif item is not ABSENT and self.builder is not None:
            try:
                fields[self.name] = self.builder.build(item, origins)
            except DecodeError as error:
                raise error.in_field(self.name)
        return 0


cdef class RecordBuilder(Builder):
    """Leaves construction to `maker`, a `Maker`. Subclasses are shortcuts to the same result."""

    cdef object maker
    cdef object cls
    cdef tuple names, parts, copied

    def __init__(self, maker):
        self.maker = maker
        self.cls = maker.record.cls
        self.names = tuple([intern(name) for name in maker.record.fields])
        self.copied = maker.copied_fields()

    def define(self, parts):
        """Apart from construction, since a field may lead back to this record."""
        self.parts = tuple([<FieldBuilder?>part for part in parts])

    cpdef object build(self, object value, object origins):
        cdef dict fields = value if origins is None and type(value) is dict else dict(value)
        for part in self.parts:
            (<FieldBuilder>part).build_in(fields, origins)
        try:
            built = self.shortcut(fields)
        except Exception as error:
            raise self.maker.refusal(error)
        if built is None:
            built = self.maker.make(fields)
        if origins is not None:
            origins.note_record(built, value, self.maker.record)
            for name, attribute in self.copied:
                origins.note_copy(getattr(built, attribute, None), fields.get(name))
        return built

    cdef object shortcut(self, dict fields):
        """The instance, or None where a field is missing."""
        return None


cdef class Calling(RecordBuilder):
    """Calls the class with every field; the last of them as `keywords`."""

    cdef tuple keywords

    def __init__(self, maker, keywords):
        super().__init__(maker)
        self.keywords = tuple([intern(keyword) for keyword in keywords])

    cdef object shortcut(self, dict fields):
        cdef Py_ssize_t index, position = 0, count = len(self.names)
        cdef PyObject* keywords = <PyObject*>self.keywords if self.keywords else NULL
        cdef PyObject** given = <PyObject**>PyMem_Malloc(count * sizeof(PyObject*))
        if given == NULL:
            raise MemoryError
        try:
            for index in range(count):
                given[index] = next_field(fields, &position, self.names[index])
                if given[index] == NULL:
                    return None
            return PyObject_Vectorcall(self.cls, given, count - len(self.keywords), keywords)
        finally:
            PyMem_Free(given)


cdef class Filling(RecordBuilder):
    """Does what a dataclass's generated `__init__` would, without the cost of calling it."""

    cdef tuple targets
    cdef bint adopts, has_post_init

    def __init__(self, maker, targets, bint adopts, bint has_post_init):
        """`targets` has each field's slot, or its attribute's name.

        With `adopts`, the fields are exactly the attributes, and become the `__dict__`.
        """
        super().__init__(maker)
        self.targets = tuple(targets)
        self.adopts = adopts
        self.has_post_init = has_post_init

    cdef object shortcut(self, dict fields):
        cdef Py_ssize_t index, position = 0
        cdef PyObject* item
        built = PyType_GenericAlloc(<PyTypeObject*>self.cls, 0)
        if self.adopts:
            PyObject_GenericSetDict(built, fields, NULL)
        else:
            for index in range(len(self.names)):
                item = next_field(fields, &position, self.names[index])
                if item == NULL:
                    return None
                target = self.targets[index]
                if type(target) is Slot:
                    set_slot(target, built, <object>item)
                else:
                    PyObject_GenericSetAttr(built, target, <object>item)
        if self.has_post_init:
            built.__post_init__()
        return built


cdef inline PyObject* next_field(dict fields, Py_ssize_t* position, object name) except? NULL:
    """Borrowed. Keys mostly come in the class's order, which saves looking them up."""
    cdef PyObject* key
    cdef PyObject* item
    if PyDict_Next(fields, position, &key, &item) and <object>key is name:
        return item
    return PyDict_GetItemWithError(fields, name)
