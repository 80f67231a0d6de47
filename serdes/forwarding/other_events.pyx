"""Finds the parts that a handler took from another event, whose unseen fields would be lost.

That event may be gone by then, so one table serves the process. It has an entry for each nested
record that was read with unseen fields, while the record or a marked copy of it is in use.
"""

from cpython.dict cimport PyDict_GetItem
from cpython.object cimport PyObject

from wiretag.serdes.codec.values cimport is_mapping
from wiretag.serdes.limits cimport LIMITS

from weakref import ref

from wiretag.serdes.errors import EncodeError, SchemaError
from wiretag.serdes.forwarding.errors import from_another_event
from wiretag.serdes.values.field_paths import types_at


cdef extern from "Python.h":
    Py_ssize_t Py_REFCNT(PyObject* target)


cdef enum:
    FEWEST_BETWEEN_SWEEPS = 64
    # An object that takes no weak reference, and is in a cycle, seems to be in use for ever.
    MOST_ENTRIES = 1000000

# By id: a dict's marked key, a weak reference to a part, or else the part itself.
cdef dict entries = {}
cdef Py_ssize_t until_sweep = FEWEST_BETWEEN_SWEEPS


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


cdef int note_parts(Snapshot snapshot, tuple lossy) except -1:
    """Of an event that was just read."""
    if snapshot.marked:
        for address, held in snapshot.held.items():
            if is_among(held, lossy) and (part := snapshot.sources[address]) is not snapshot.root:
                note(part, snapshot)
        return 0
    cdef dict records = (<object>snapshot).records
    for built in snapshot.linked:
        plain = snapshot.sources[id(built)]
        record = records.get(id(plain))
        if plain is not snapshot.root and (
            is_among(snapshot.held.get(id(plain)), lossy)
            or (record is not None and not plain.keys() <= record.written.keys())
        ):
            note(built, snapshot)
    return 0


cdef int refuse_noted_parts(
    object value, Snapshot snapshot, dict declared_new, object record_of
) except -1:
    """`record_of` gives the fields of a user's class, or None for any other class."""
    if entries:
        count_towards_sweep()
        check_within(value, snapshot, declared_new, record_of, LIMITS.levels)
    return 0


cdef int check(
    object part, Snapshot snapshot, dict declared_new, object record_of, int levels_left
) except -1:
    cls = type(part)
    if part is None or cls is str or cls is int or cls is float or cls is bool:
        return 0
    if declared_new is not None and id(part) in declared_new:
        return 0
    if cls is not list and (snapshot is None or id(part) not in snapshot.sources):
        if is_noted(part) and (snapshot is None or snapshot.source(part) is None):
            raise from_another_event()
    return check_within(part, snapshot, declared_new, record_of, levels_left - 1)


cdef int check_within(
    object whole, Snapshot snapshot, dict declared_new, object record_of, int left
) except -1:
    cdef Py_ssize_t index = 0
    if left < 0:
        raise EncodeError(f"it is nested over {LIMITS.levels} deep (limits.depth)")
    key = None
    try:
        if type(whole) is dict:
            for key, item in (<dict>whole).items():
                check(item, snapshot, declared_new, record_of, left)
        elif isinstance(whole, (list, tuple, set, frozenset)):
            for item in whole:
                check(item, snapshot, declared_new, record_of, left)
                index += 1
        elif (record := record_of(type(whole))) is not None:
            for key, field in record.fields.items():
                item = getattr(whole, field.member.attribute, None)
                check(item, snapshot, declared_new, record_of, left)
        elif is_mapping(whole):
            for key, item in whole.items():
                check(item, snapshot, declared_new, record_of, left)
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


cdef bint is_noted(object part) except -1:
    entry = entries.get(id(part))
    if (entry() if type(entry) is ref else entry) is part:
        return type(part) is not str
    if isinstance(part, dict):
        for key in part:
            if type(key) is str and entries.get(id(key)) is key:
                return True
    return False


cdef int note(object part, Snapshot snapshot) except -1:
    if part is None or isinstance(part, (str, bytes, int, float)):
        return 0
    count_towards_sweep()
    if snapshot.marked and isinstance(part, dict) and part:
        for key in part if snapshot.every_key else (next(reversed(part)),):
            if id(key) in snapshot.sources:
                entries[id(key)] = key
    else:
        entries[id(part)] = ref(part) if type(part).__weakrefoffset__ else part
    return 0


cdef int count_towards_sweep() except -1:
    global until_sweep
    until_sweep -= 1
    if until_sweep < 0:
        until_sweep = MOST_ENTRIES  # so that no other thread starts one meanwhile
        sweep()
        until_sweep = max(len(entries), FEWEST_BETWEEN_SWEEPS)
    return 0


cdef int sweep() except -1:
    """Newest first, since a record is noted after those that it holds."""
    cdef list addresses = list(entries)
    cdef Py_ssize_t index, surplus = len(addresses) - MOST_ENTRIES
    cdef PyObject* entry
    for index in range(len(addresses) - 1, -1, -1):
        entry = PyDict_GetItem(entries, addresses[index])
        if entry == NULL:
            continue
        if type(<object>entry) is ref:
            is_unused = (<object>entry)() is None
        else:
            is_unused = Py_REFCNT(entry) == 1
        if is_unused or index < surplus:
            entries.pop(addresses[index], None)
    return 0
