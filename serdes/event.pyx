"""A message that was read, and the plan that all messages of its schema share."""

cimport cython

from types import GenericAlias


@cython.final
cdef class Plan:
    """How to read one writer's messages. Types of the same document are chained as siblings."""

    def __init__(self, schema_id, writer, name, resolution, bytes marker, Plan sibling):
        self.schema_id = schema_id
        self.writer = writer
        self.name = name
        self.reader = <Reader?>resolution.reader
        self.unseen = resolution.unseen
        self.defaulted = resolution.defaulted
        self.marker = marker
        self.sibling = sibling


@cython.final
cdef class Event:
    """A message that was read, and what is known of its writer. A tombstone has no writer."""

    def __init__(self):
        raise TypeError("events come from Deserializer.read")

    @classmethod
    def __class_getitem__(cls, value_type):
        return GenericAlias(cls, value_type)

    @property
    def name(self):
        return None if self.plan is None else self.plan.name

    @property
    def schema_id(self):
        return None if self.plan is None else self.plan.schema_id

    @property
    def writer(self):
        return None if self.plan is None else self.plan.writer

    @property
    def unseen(self):
        return () if self.plan is None else self.plan.unseen

    @property
    def defaulted(self):
        return () if self.plan is None else self.plan.defaulted

    def __repr__(self):
        return f"Event({self.value!r}, name={self.name!r}, schema_id={self.schema_id!r})"
