"""`Event`, a message that was read, and `Plan`, which all messages of a schema id share."""

cimport cython

from wiretag.serdes.forwarding.other_events cimport Note, note_copy, note_of, would_lose

from types import GenericAlias

from wiretag.serdes.forwarding.event_replace import copy_with
from wiretag.serdes.forwarding.errors import from_another_event
from wiretag.serdes.codec.nodes import Failing
from wiretag.serdes.changes import NOTHING


@cython.final
cdef class Plan:
    """How to read the messages of one writer's schema, and how to forward them."""

    def __init__(
        self, resolution, schema_id=None, writer=None, reader=None, Rewrite rewrite=None,
        binding=None,
    ):
        self.binding = binding
        self.decoded = NOTHING
        self.builder = binding and binding.builder
        self.schema_id = schema_id
        self.writer = writer
        self.reader_schema = reader
        self.rewrite = rewrite
        self.name = (reader and reader.name) or (writer and writer.name)
        self.reader = <Reader?>resolution.reader
        self.unseen = resolution.unseen
        self.defaulted = resolution.defaulted
        self.passed_over = resolution.passed_over
        self.stand_ins = {id(each): each for each in resolution.stand_ins} or None

    @property
    def is_refusal(self):
        """Whether every message fails, whatever its body has."""
        return isinstance(self.reader, Failing)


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
        if self.plan is not None and self.plan.passed_over is not None:
            return self.plan.unseen + self.plan.passed_over(self._body())
        return () if self.plan is None else self.plan.unseen

    @property
    def defaulted(self):
        return () if self.plan is None else self.plan.defaulted

    def carry(self, old, new):
        """Returns `new`, to which `forward` will give what is unseen of `old`, if not None."""
        cdef Note note = note_of(old)
        if would_lose(old, self._source, self.snapshot) and not self._is_declared_new(old):
            raise from_another_event()
        if self.plan is not None and self.plan.rewrite is not None:
            self.plan.rewrite.carry(old, new, self.snapshot)
        if old is None or self._is_declared_new(old):
            self.declared_new = self.declared_new or {}
            self.declared_new[id(new)] = new
        elif note is not None:
            note_copy(new, note, self.snapshot)
        return new

    def replace(self, part, /, **changes):
        """A copy of `part` with these changes, which keeps what is unseen of `part`."""
        return self.carry(part, copy_with(part, changes))

    def _knows(self, part):
        """Whether it was read, or the handler has said what it is."""
        is_linked = self.snapshot is not None and self.snapshot.source(part) is not None
        return is_linked or self._is_declared_new(part)

    def _is_declared_new(self, part):
        return self.declared_new is not None and id(part) in self.declared_new

    def _references_to(self, part):
        """Those that come and go after the read, as `value` is set and `carry` is called."""
        holders = [self.value, *(self.declared_new or {}).values()]
        if self.snapshot is not None:
            holders += [*self.snapshot.sources.values(), *self.snapshot.linked]
        return sum([each is part for each in holders])

    @property
    def _decoded(self):
        return NOTHING if self.plan is None else self.plan.decoded

    def _body(self):
        return self.data[self.plan.start:]

    def _as_read(self):
        return self.plan.reader.decode(self.data, self.plan.start)

    def _rewritten(self, Rewrite rewrite not None, value, bytes body not None):
        return rewrite.encode(value, body, 0, self.snapshot, b"")

    def __repr__(self):
        return f"Event({self.value!r}, name={self.name!r}, schema_id={self.schema_id!r})"
