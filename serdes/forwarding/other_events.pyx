"""Finds the parts that a handler took from another event, whose unseen fields would be lost.

That event may be gone by then, so one table serves the process. It has a note for each record that
may have unseen data, and each symbol that was read as a default, while that or a marked copy of it
is in use.
"""

cimport cython
from cpython.long cimport PyLong_FromVoidPtr
from cpython.object cimport Py_TYPE, PyObject, PyTypeObject
from cpython.weakref cimport PyWeakref_NewRef

from wiretag.serdes.codec.values cimport is_mapping
from wiretag.serdes.forwarding.snapshot cimport twin_of
from wiretag.serdes.limits cimport LIMITS

from copy import copy
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

from wiretag.serdes.errors import EncodeError, SchemaError
from wiretag.serdes.forwarding.errors import from_another_event, symbol_from_another_event
from wiretag.serdes.values.field_paths import types_at


cdef extern from "Python.h":
    Py_ssize_t Py_REFCNT(PyObject* target)
    bint PyType_SUPPORTS_WEAKREFS(PyTypeObject* cls)


cdef enum:
    FEWEST_BETWEEN_SWEEPS = 64
    # A note keeps its message until the next sweep, so this much of one counts as another note.
    BYTES_PER_NOTE = 1024
    # An object that takes no weak reference, and is in a cycle, seems to be in use for ever.
    MOST_NOTES = 1000000

# By the id of their targets.
cdef dict notes = {}
cdef Py_ssize_t until_sweep = FEWEST_BETWEEN_SWEEPS
# Until then, `forward` need not look up every string, or every key.
cdef bint symbols_were_noted = False, keys_were_noted = False
# Asking whether these are records or mappings would be most of a walk's time.
cdef frozenset LEAVES = frozenset([bytes, Decimal, UUID, date, datetime, time, timedelta])


@cython.final
@cython.no_gc
cdef class Source:
    """Stands for one event in the notes of its parts, without keeping its value alive.

    It `is_lossy` if something is certainly unseen. Else only its plan's `passed_over` can tell, by
    reading the message again, so that waits until a part turns up elsewhere.
    """


@cython.final
@cython.no_gc
cdef class Note:
    """Its `target` is a dict's marked key, a weak reference to a part, or else the part itself."""

    cdef bint hides(self) except -1:
        cdef Source source = self.source
        if self.is_certain or source.passed_over is None:
            return self.is_certain
        for path in source.passed_over(source.data[source.start:]):
            if self.is_root or "." in path:
                return True
        return False


def lossy_source_of(value):
    """Not None if it is an event's own value, which lacks some of that event's message."""
    cdef Note note = note_of(value)
    return note.source if note is not None and note.is_root and note.hides() else None


def release(address):
    """Lets go at once of a part, by its id, if only its note and the caller refer to it."""
    count_towards_sweep()  # An unused record that is still noted may be what holds the part.
    cdef Note note = notes.get(address)
    if note is not None and not note.is_weak and Py_REFCNT(<PyObject*>note.target) == 2:
        notes.pop(address, None)


def lossy_records(reader, unseen):
    """The keys of each of the reader's records that lacks a field. None stands for any dict."""
    if reader.value_class is not dict:
        return (None,)
    try:
        value_type = reader.value_type()
    except SchemaError:
        return (None,)
    lossy = set()
    for path in {each.rpartition(".")[0] for each in unseen}:
        records = [fields for each in types_at(value_type, path) for fields in each.records]
        lossy.update([frozenset(each.types) for each in records] or [None])
    return tuple(lossy)


cdef int note_symbols(object whole, dict stand_ins, Source source) except -1:
    """Gives a plain value its own object for each symbol that was read as a default."""
    global symbols_were_noted
    if isinstance(whole, (dict, list)):
        for key, item in whole.items() if isinstance(whole, dict) else enumerate(whole):
            if not isinstance(item, str):
                note_symbols(item, stand_ins, source)
            elif id(item) in stand_ins:
                whole[key] = item = twin_of(item) if type(item) is str else copy(item)
                add_note(item, source, True)
                source.is_lossy = source.has_symbols = symbols_were_noted = True
    return 0


cdef int note_parts(Snapshot snapshot, tuple lossy, Source source) except -1:
    """Of an event that was just read."""
    cdef bint is_certain, is_possible = source.passed_over is not None
    if snapshot.marked:
        for address, held in snapshot.held.items():
            is_certain = is_among(held, lossy)
            if is_certain or (is_possible and type(held) is dict):
                if (part := snapshot.sources[address]) is not snapshot.root:
                    note_part(part, snapshot, source, is_certain)
        return 0
    cdef dict records = (<object>snapshot).records
    for built in snapshot.linked:
        plain = snapshot.sources[id(built)]
        record, held = records.get(id(plain)), snapshot.held.get(id(plain))
        is_certain = record is not None and not plain.keys() <= record.written.keys()
        source.is_lossy |= is_certain
        if plain is not snapshot.root:
            # A class turns a symbol into a member that all events share, so its holder is noted.
            is_certain |= is_among(held, lossy) or (source.has_symbols and has_symbol(held))
            if is_certain or (is_possible and type(held) is dict):
                note_part(built, snapshot, source, is_certain)
    return 0


cdef int note_instances(object whole, object attributes_of, Source source) except -1:
    """For an event with no snapshot. `attributes_of` gives None for a class that is no record."""
    cdef Note note
    if isinstance(whole, (list, tuple, set, frozenset)):
        parts = whole
    elif isinstance(whole, dict):
        parts = whole.values()
    else:
        parts = [getattr(whole, name, None) for name in attributes_of(type(whole)) or ()]
    for part in parts:
        if is_scalar(part) or type(part) in LEAVES:
            continue
        if isinstance(part, dict):  # It may be a `TypedDict`.
            add_note(part, source, False)
        elif not isinstance(part, (list, tuple, set, frozenset)):
            if (attributes := attributes_of(type(part))) is None:
                continue
            if (note := note_of(part)) is not None and note.source is source:
                continue  # A validator has made a cycle.
            add_note(part, source, False)
            if not attributes:
                continue
        note_instances(part, attributes_of, source)
    return 0


cdef int note_root(object value, Source source) except -1:
    """By its identity alone, since a plain copy of an event's value is a new value."""
    if (source.is_lossy or source.passed_over is not None) and not is_scalar(value):
        add_note(value, source, source.is_lossy).is_root = True
    return 0


cdef int note_copy(object copy, Note original, Snapshot snapshot) except -1:
    if not original.is_root:
        note_part(copy, snapshot, original.source, original.is_certain)
        return 0
    return note_root(copy, original.source)


cdef int refuse_noted_parts(
    object value, Source source, Snapshot snapshot, dict declared_new, object record_of
) except -1:
    """`record_of` gives the fields of a user's class, or None for any other class."""
    if notes:
        count_towards_sweep()
        if not (declared_new and id(value) in declared_new) and would_lose(value, source, snapshot):
            raise from_another_event()
        check_within(value, source, snapshot, declared_new, record_of, LIMITS.levels)
    return 0


cdef bint would_lose(object part, Source source, Snapshot snapshot) except -1:
    """Whether it has unseen data from another event than the one with this source and snapshot."""
    cdef Note note = note_of(part)
    if note is None or note.source is source:
        return False
    if snapshot is not None and snapshot.source(part) is not None:
        return False
    return not hasattr(part, "MergeFrom") and note.hides()  # A generated message holds its own.


cdef int check(
    object part, Source source, Snapshot snapshot, dict declared_new, object record_of, int left
) except -1:
    cls = type(part)
    if part is None or cls is int or cls is float or cls is bool:
        return 0
    if (not symbols_were_noted) if cls is str else cls in LEAVES:
        return 0
    if declared_new is not None and id(part) in declared_new:
        return 0
    if would_lose(part, source, snapshot):
        raise symbol_from_another_event() if isinstance(part, str) else from_another_event()
    if cls is str:
        return 0
    return check_within(part, source, snapshot, declared_new, record_of, left - 1)


cdef int check_within(
    object whole, Source source, Snapshot snapshot, dict declared_new, object record_of, int left
) except -1:
    cdef Py_ssize_t index = 0
    if left < 0:
        raise EncodeError(f"it is nested over {LIMITS.levels} deep (limits.depth)")
    key = None
    try:
        if type(whole) is dict:
            for key, item in (<dict>whole).items():
                check(item, source, snapshot, declared_new, record_of, left)
        elif isinstance(whole, (list, tuple, set, frozenset)):
            for item in whole:
                check(item, source, snapshot, declared_new, record_of, left)
                index += 1
        elif (record := record_of(type(whole))) is not None:
            for key, field in record.fields.items():
                item = getattr(whole, field.member.attribute, None)
                check(item, source, snapshot, declared_new, record_of, left)
        elif is_mapping(whole):
            for key, item in whole.items():
                check(item, source, snapshot, declared_new, record_of, left)
    except EncodeError as error:
        if key is None:
            raise error.in_item(index)
        # The caller hides those that no schema declares.
        raise error.in_field(key) if type(key) is str and key.isidentifier() else error.in_entry()
    return 0


cdef bint is_among(object held, tuple lossy) except -1:
    if type(held) is dict:
        for keys in lossy:
            if keys is None or keys.issuperset(held):
                return True
    return False


cdef bint has_symbol(object plain) except -1:
    if isinstance(plain, (dict, list)):
        for item in plain.values() if isinstance(plain, dict) else plain:
            if has_symbol(item):
                return True
    return isinstance(plain, str) and note_of(plain) is not None


cdef inline bint is_scalar(object part) noexcept:
    return part is None or isinstance(part, (str, bytes, int, float))


cdef inline object address_of(object part):
    """`id`, without the cost of a call."""
    return PyLong_FromVoidPtr(<void*>part)


cdef Note note_of(object part):
    cdef Note note = notes.get(address_of(part))
    if note is not None and not note.is_key:
        if (note.target() if note.is_weak else note.target) is part:
            return note
    if keys_were_noted and isinstance(part, dict):
        for key in <dict>part:
            note = notes.get(address_of(key))
            if note is not None and note.is_key:
                return note
    return None


cdef int note_part(object part, Snapshot snapshot, Source source, bint is_certain) except -1:
    global keys_were_noted
    if snapshot is not None and snapshot.marked and isinstance(part, dict) and part:
        for key in part if snapshot.every_key else (next(reversed(part)),):
            if address_of(key) in snapshot.sources:
                keys_were_noted = True
                add_note(key, source, is_certain).is_key = True
    elif not is_scalar(part):
        add_note(part, source, is_certain)
    return 0


cdef Note add_note(object target, Source source, bint is_certain):
    cdef Note note = Note.__new__(Note)
    count_towards_sweep()
    note.is_weak = PyType_SUPPORTS_WEAKREFS(Py_TYPE(target))
    note.target = PyWeakref_NewRef(target, None) if note.is_weak else target
    note.source, note.is_certain = source, is_certain
    notes[address_of(target)] = note
    return note


cdef int count_towards_sweep(Py_ssize_t message_bytes=0) except -1:
    global until_sweep
    until_sweep -= 1 + message_bytes // BYTES_PER_NOTE
    if until_sweep < 0:
        until_sweep = MOST_NOTES  # so that no other thread starts one meanwhile
        sweep()
        until_sweep = max(len(notes), FEWEST_BETWEEN_SWEEPS)
    return 0


cpdef int sweep() except -1:
    """Newest first, since a record is noted after those that it holds."""
    cdef list addresses = list(notes)
    cdef Py_ssize_t index, surplus = len(addresses) - MOST_NOTES
    cdef Note note
    for index in range(len(addresses) - 1, -1, -1):
        note = notes.get(addresses[index])
        if note is None:
            continue
        is_unused = note.target() is None if note.is_weak else Py_REFCNT(<PyObject*>note.target) == 1
        if is_unused or index < surplus:
            notes.pop(addresses[index], None)
    return 0
