from wiretag.serdes.codec.nodes cimport Reader
from wiretag.serdes.forwarding.other_events cimport Source
from wiretag.serdes.forwarding.pairing cimport Rewrite
from wiretag.serdes.forwarding.snapshot cimport Snapshot
from wiretag.serdes.typed.builders cimport Builder


cdef class Plan:
    cdef Reader reader
    cdef Builder builder
    cdef readonly object binding
    cdef bytes prefix
    cdef public Py_ssize_t start
    cdef Plan sibling
    cdef tuple lossy
    cdef dict stand_ins
    cdef readonly Rewrite rewrite
    # Set if a message must first be decoded by transforms, or its type found. That gives its plan.
    cdef public object transformed
    # The `Changes` that transforms and rules undid before this plan read it.
    cdef public object decoded
    cdef readonly object schema_id, writer, reader_schema, name, unseen, defaulted, passed_over


cdef class Event:
    cdef public object value, key, message
    cdef Plan plan
    cdef bytes data
    cdef Snapshot snapshot
    cdef dict declared_new
    cdef readonly Source _source
