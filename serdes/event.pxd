from wiretag.serdes.codec.nodes cimport Reader


cdef class Plan:
    cdef Reader reader
    cdef bytes marker
    cdef Plan sibling
    cdef readonly object schema_id, writer, name, unseen, defaulted


cdef class Event:
    cdef public object value, key, message
    cdef Plan plan
