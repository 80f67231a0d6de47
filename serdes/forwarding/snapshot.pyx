"""Remembers where each part of a value stood when it was read, before a handler moves it."""

from cpython.unicode cimport PyUnicode_CopyCharacters, PyUnicode_New


cdef extern from "Python.h":
    Py_UCS4 PyUnicode_MAX_CHAR_VALUE(object text)


DECLARED_NEW = object()
"""The source of a part that was given to `event.carry(None, part)`."""


cpdef str twin_of(str text):
    """An equal string that is another object, however short it is."""
    twin = PyUnicode_New(len(text), PyUnicode_MAX_CHAR_VALUE(text))
    PyUnicode_CopyCharacters(twin, 0, text, 0, len(text))
    return twin


cdef class Snapshot:
    """The lists and dicts of a value, as they were when it was read.

    `held` has a shallow copy of each list and dict, and `sources` the original, both by id.

    Every way of copying a dict reuses its key objects. So each dict is `marked` with a key
    object of its own, which is in `sources` too, and its copies can be told from new dicts.
    Where a copy may well leave out some keys, `every_key` is marked.

    `carried` has, by the id of each dict that was given to `carry`, the entries that it lacked then.
    """

    def __init__(self, root, bint marked=True, bint every_key=False, bint every_root_key=False):
        self.root = root
        self.marked = marked
        self.every_key = every_key
        self.every_root_key = every_root_key
        self.held = {}
        self.sources = {}
        self.linked = []
        if isinstance(root, (dict, list)):
            self.take(root)

    def carry(self, old, new):
        """From now on `new` stands for what `old` stands for; with None, for nothing."""
        if new is None or isinstance(new, (str, bytes, int, float)):
            return  # Python shares these, and they have no parts.
        source = DECLARED_NEW if old is None else self.source(old)
        self.link(new, source)
        if isinstance(old, dict) and isinstance(new, dict):
            self.carried = self.carried or {}
            entries = {**self.carried.get(id(old), {}), **old}
            self.carried[id(new)] = {key: entries[key] for key in entries.keys() - new.keys()}
        if self.marked and isinstance(new, dict):
            # Its copies must follow it, and not the part that it may itself be a copy of.
            for key in list(new):
                new[self.mark(key, source)] = new.pop(key)
            self.linked += new

    def link(self, new, source):
        self.linked.append(new)  # so that its id is not reused
        self.sources[id(new)] = source

    def source(self, value):
        """The list or dict that `value` is, was linked to, or is a marked copy of; else None."""
        found = self.sources.get(id(value))
        if found is not None:
            return None if type(value) is str else found
        if isinstance(value, dict):
            for key in value:
                marked = self.sources.get(id(key))
                if marked is not None and marked is not found:
                    if found is not None:
                        return None  # It was merged from two parts.
                    found = marked
        return found

    def is_in_place(self, value):
        """Whether `value` is the root, and each list and dict still stands where it was read."""
        if value is not self.root:
            return False
        for address, held in self.held.items():
            now = self.sources[address]
            is_list = type(held) is list
            if id(now) != address or (is_list and len(now) != len(held)):
                return False
            for key, part in enumerate(held) if is_list else held.items():
                if isinstance(part, (dict, list)):
                    if part is not (now[key] if is_list else now.get(key)):
                        return False
        return not self.carried

    cdef int take(self, object container) except -1:
        address = id(container)
        self.sources[address] = container
        if isinstance(container, list):
            self.held[address] = parts = (<list>container)[:]
        else:
            if self.every_root_key if container is self.root else self.every_key:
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
