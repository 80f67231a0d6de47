"""Steps change a decoded value in place: they leave out what is unseen, and fill in defaults.

A value of another kind than a step expects is left for validation to refuse.
"""

cimport cython

from wiretag.serdes.codec.cursor cimport (
    CONTAINER_BYTES, ENTRY_BYTES, POINTER_BYTES, TABLE_BYTES, ascend, cursor_over, descend, spend,
)

from sys import intern

from wiretag.serdes.errors import DecodeError
from wiretag.serdes.formats.json_schema.values import at_key


cdef class Step:
    """Changes one part of a decoded value. This base class leaves it as it is."""

    cdef int apply(self, object value, Cursor* cursor) except -1:
        return 0

    def applied(self, value):
        """A changed copy."""
        cdef Cursor cursor = cursor_over(b"")
        value = fresh(value)
        self.apply(value, &cursor)
        return value


KEEP, LEAVE_OUT = Step(), Step()


@cython.final
cdef class ObjectStep(Step):
    """Removes an object's unseen properties, fills in its defaults, and steps into its parts."""

    cdef tuple unseen, defaults, inner
    cdef frozenset known
    cdef object other

    def define(self, unseen, dict defaults, dict inner, known, other):
        """Apart from construction, since a property may lead back to this object.

        `other`, unless it is None, gives the step for each key that is not `known`.
        """
        self.unseen = tuple(unseen)
        self.defaults = tuple([
            (intern(name), default, ENTRY_BYTES + fresh_bytes(default))
            for name, default in defaults.items()
        ])
        self.inner = tuple([(name, <Step?>step) for name, step in inner.items()])
        self.known = frozenset(known)
        self.other = other

    cdef int apply(self, object value, Cursor* cursor) except -1:
        if type(value) is not dict:
            return 0
        cdef dict members = <dict>value
        descend(cursor, 0)
        for name in self.unseen:
            members.pop(name, None)
        if self.other is not None:
            for name in [name for name in members if name not in self.known]:
                if (step := self.other(name)) is LEAVE_OUT:
                    del members[name]
                else:
                    apply_at(<Step?>step, members[name], None, cursor)
        for name, default, size in self.defaults:
            if name not in members:
                spend(cursor, size)
                members[name] = fresh(default)
        for name, step in self.inner:
            apply_at(<Step>step, members.get(name), name, cursor)
        ascend(cursor)
        return 0


@cython.final
cdef class ArrayStep(Step):
    """Applies a step to each item of an array."""

    cdef tuple steps

    def define(self, steps):
        """One for each of the first items, and a last one for all the rest."""
        self.steps = tuple([<Step?>step for step in steps])

    cdef int apply(self, object value, Cursor* cursor) except -1:
        cdef Py_ssize_t index, last = len(self.steps) - 1
        if type(value) is list:
            descend(cursor, 0)
            for index, item in enumerate(<list>value):
                apply_at(<Step>self.steps[min(index, last)], item, index, cursor)
            ascend(cursor)
        return 0


@cython.final
cdef class ChosenStep(Step):
    """For a union: `choose` gives the step for a list or a dict."""

    cdef object choose

    def __init__(self, choose):
        self.choose = choose

    cdef int apply(self, object value, Cursor* cursor) except -1:
        if type(value) is dict or type(value) is list:
            (<Step?>self.choose(value)).apply(value, cursor)
        return 0


cdef inline int apply_at(Step step, object value, object key, Cursor* cursor) except -1:
    """`key` is None for one that the schema does not declare."""
    try:
        return step.apply(value, cursor)
    except DecodeError as error:
        raise at_key(error, key, (key,) if key else ())


cdef Py_ssize_t fresh_bytes(object value) except -1:
    """The memory that a `fresh` copy takes."""
    if type(value) is dict:
        parts = [ENTRY_BYTES + fresh_bytes(item) for item in (<dict>value).values()]
        return CONTAINER_BYTES + TABLE_BYTES + sum(parts)
    if type(value) is list:
        return CONTAINER_BYTES + sum([POINTER_BYTES + fresh_bytes(item) for item in <list>value])
    return 0


cpdef object fresh(object value):
    """A copy that shares no list or dict."""
    if type(value) is dict:
        return {key: fresh(item) for key, item in (<dict>value).items()}
    if type(value) is list:
        return [fresh(item) for item in <list>value]
    return value
