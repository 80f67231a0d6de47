"""Remembers where each part of a value stood when it was read, before a handler moves it."""

from cpython.unicode cimport PyUnicode_CopyCharacters, PyUnicode_New


cdef extern from "Python.h":
    Py_UCS4 PyUnicode_MAX_CHAR_VALUE(object text)


cpdef str twin_of(str text):
    """An equal string that is another object, however short it is."""
    twin = PyUnicode_New(len(text), PyUnicode_MAX_CHAR_VALUE(text))
    PyUnicode_CopyCharacters(twin, 0, text, 0, len(text))
    return twin


cdef class Snapshot:
    """`held` has a shallow copy of each list and dict, and `sources` the original, both by id.

    Every way of copying a dict reuses its key objects. So each dict is `marked` with a key
    object of its own, which is in `sources` too, and its copies can be told from new dicts.
    Where a copy may well leave out some keys, `every_key` is marked.
    """

    def __init__(self, root, bint marked=True, bint every_key=False):
        self.root = root
        self.marked = marked
        self.every_key = every_key
        self.held = {}
        self.sources = {}
        self.linked = []
        if isinstance(root, (dict, list)):
            self.take(root)

    def link(self, new, old):
        """From now on `new` stands for what `old` stood for; with None, for nothing."""
        self.linked.append(new)  # so that its id is not reused
        self.sources[id(new)] = {} if old is None else self.source(old)

    def source(self, value):
        """The list or dict that `value` is, was linked to, or is a marked copy of; else None."""
        found = self.sources.get(id(value))
        if found is not None and type(value) is not str:
            return found
        if isinstance(value, dict):
            for key in value:
                found = self.sources.get(id(key))
                if found is not None:
                    return found
        return None

    cdef int take(self, object container) except -1:
        address = id(container)
        self.sources[address] = container
        if isinstance(container, list):
            self.held[address] = parts = (<list>container)[:]
        else:
            if self.every_key and container is not self.root:  # The root is known by its place.
                for key in list(container):
                    container[self.mark(key, container)] = container.pop(key)
            elif self.marked and container:
                key, last = container.popitem()
                container[self.mark(key, container)] = last
            self.held[address] = dict(container)
            parts = container.values()
        for part in parts:
            if isinstance(part, (dict, list)):
                self.take(part)
        return 0

    cdef object mark(self, object key, object container):
        if type(key) is str and key:
            key = twin_of(key)
            self.sources[id(key)] = container
        return key
