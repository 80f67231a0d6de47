"""Merges an edited value with what its reader could not see, through a tree of pairings.

A pairing joins one part of the reader's schema to the same part of the writer's. The tree has nodes
only where reading loses or changes something. Those for lists, maps and unions are in
container_pairings.py.
"""

cimport cython

from wiretag.serdes.codec.values cimport as_dict, is_mapping
from wiretag.serdes.forwarding.equality cimport same
from wiretag.serdes.forwarding.raw cimport Raw

from sys import intern

from wiretag.serdes.errors import EncodeError
from wiretag.serdes.forwarding.provenance import Provenance

NO_DEFAULT = object()
cdef object ABSENT = NO_DEFAULT


cdef class Rewrite:
    """Writes a reader's value in the writer's schema, with all that the reader could not see.

    `hidden` reads that from the old message, in the shape that `pairing` expects. `watches` asks
    for a snapshot at each read, since something is hidden in a part that a handler can move.
    """

    def __init__(
        self, Writer writer not None, Pairing pairing=None, Reader hidden=None, bint watches=False
    ):
        self.writer = writer
        self.pairing = pairing
        self.hidden = hidden
        self.watches = watches

    cpdef Snapshot watch(self, object value, bytes data, Py_ssize_t start):
        """Called at each read if it `watches`. None says that this message needs no snapshot."""
        return Snapshot(value)

    def carry(self, old, new, Snapshot snapshot):
        if snapshot is not None:
            snapshot.carry(old, new)

    cpdef bytes encode(
        self, object value, bytes data, Py_ssize_t start, Snapshot snapshot, bytes prefix
    ):
        if self.pairing is None:
            return self.writer.encode(value, prefix)
        try:
            hidden = None if self.hidden is None else self.hidden.decode(data, start)
            if self.watches:
                value = Provenance(snapshot or Snapshot(None), value, self.pairing, hidden).merged()
            else:
                value = self.pairing.merge(value, None, hidden, None)
        except Exception as error:
            raise EncodeError.of(error)
        return self.writer.encode(value, prefix)


cdef class Pairing:
    """Converts one part of a value from the reader's schema back to the writer's."""

    cpdef object merge(self, object value, object was, object hidden, object provenance):
        """`value` in the writer's terms. A value of the wrong kind is left for writing to refuse.

        `was` is the object that was read at this place, and `hidden` what the reader did not see
        of it. Both are None for a value that is new.
        """
        raise NotImplementedError

    def parts(self, was, hidden, provenance):
        """A (step, pairing, was, hidden) for each part of what was read."""
        return ()

    def hides(self, hidden):
        """Whether data would be lost without `hidden`, leaving aside that of its `parts`."""
        return False


cdef class ScalarPairing(Pairing):
    """A scalar. Its original bytes, a `Raw`, are written again unless the handler changed it."""

    cdef Reader sees
    cdef object convert

    def __init__(self, Reader sees not None, convert):
        self.sees = sees
        self.convert = convert

    cpdef bint unchanged(self, object value, object hidden) except -1:
        return type(hidden) is Raw and same(self.sees.decode((<Raw>hidden).data), value)

    cpdef object merge(self, object value, object was, object hidden, object provenance):
        return hidden if self.unchanged(value, hidden) else self.convert(value)

    def hides(self, hidden):
        if type(hidden) is not Raw or not (<Raw>hidden).data:
            return False
        try:
            return self.convert(self.sees.decode((<Raw>hidden).data)) != hidden
        except EncodeError:
            return True


@cython.final
cdef class FieldPairing:
    """A field that both schemas have, with another name, type or default in each."""

    cdef str name, written
    cdef Pairing pairing
    cdef object default

    def __init__(self, str name, str written, Pairing pairing, default=NO_DEFAULT):
        self.name = intern(name)
        self.written = intern(written)
        self.pairing = pairing
        self.default = default

    cdef object merge(self, object item, dict held, dict hidden, object provenance):
        if item is ABSENT:
            item, held, hidden = self.default, None, None
        if item is ABSENT or self.pairing is None:
            return item
        try:
            return self.pairing.merge(item, part(held, self.name), part(hidden, self.written), provenance)
        except EncodeError as error:
            raise error.in_field(self.name)


cdef inline object part(dict whole, str name):
    return None if whole is None else whole.get(name)


cdef class RecordPairing(Pairing):
    """A record. Its hidden data is a dict, keyed by the writer's field names."""

    cdef tuple fields, unseen, own
    cdef dict defaults

    def define(self, fields, unseen, dict own, dict defaults=None):
        """Apart from construction, since a field may lead back to this record.

        `unseen` names the writer's own fields. `own` has the reader's, each with its default.
        `defaults` has what a new record gets for an unseen field, where that is not None.
        """
        self.defaults = defaults or {}
        self.fields = tuple([<FieldPairing?>field for field in fields])
        self.unseen = tuple([intern(name) for name in unseen])
        self.own = tuple([(intern(name), default) for name, default in own.items()])

    cpdef object merge(self, object value, object was, object hidden, object provenance):
        if not is_mapping(value):
            return value
        cdef dict merged = as_dict(value, "a dict").copy(), held = None
        cdef FieldPairing field
        if provenance is not None:
            was, hidden = provenance.record(self, value, was, hidden)
            held = provenance.held(was)
        self.drop_own(merged)
        if self.fields:
            # All are taken out first, since one's old name may be another's new one.
            items = [merged.pop(field.name, ABSENT) for field in self.fields]
            for field, item in zip(self.fields, items):
                add(merged, field.written, field.merge(item, held, hidden, provenance))
        for name in self.unseen:
            add(merged, name, ABSENT if hidden is None else (<dict?>hidden).get(name, ABSENT))
        return merged

    cdef int drop_own(self, dict merged) except -1:
        cdef list changed = None
        for name, default in self.own:
            if not same(merged.pop(name, default), default):
                changed = [*(changed or ()), name]
        if changed:
            others = "".join([f", nor {name}" for name in changed[1:]])
            raise EncodeError(f"it was set, but this schema has no such field{others}", changed[0])
        return 0

    def parts(self, was, hidden, provenance):
        cdef FieldPairing field
        held = provenance.held(was)
        return [
            (field.name, field.pairing, part(held, field.name), part(hidden, field.written))
            for field in self.fields
        ]

    def hides(self, hidden):
        for name in self.unseen:
            if part(hidden, name) not in (None, self.defaults.get(name)):
                return True
        return False


cdef inline int add(dict merged, str name, object item) except -1:
    if name in merged:
        raise EncodeError("the reader's schema has no such field", name)
    if item is not ABSENT:
        merged[name] = item
    return 0
