"""The path of a message whose schema is known: one lookup and one call.

Whatever is not known yet is asked of the Python subclasses, Serializer and Deserializer.
"""

cimport cython
from libc.string cimport memcmp

from wiretag.serdes.codec.choice cimport Choice
from wiretag.serdes.codec.nodes cimport Writer
from wiretag.serdes.event cimport Event, Plan

from wiretag.serdes.errors import DecodeError, EncodeError

cdef Py_ssize_t PREFIX_LENGTH = 5


@cython.final
cdef class Route:
    """How one schema is written to one subject."""

    cdef bytes prefix
    cdef Writer writer
    cdef object name

    def __init__(self, bytes prefix not None, Writer writer not None, name):
        self.prefix = prefix
        self.writer = writer
        self.name = name

    cdef bytes encode(self, object value):
        try:
            return self.writer.encode(value, self.prefix)
        except EncodeError as error:
            error.schema_name = self.name
            raise


cdef class WarmSerializer:
    cdef Choice choice
    # For each of the schemas, its routes by topic.
    cdef readonly tuple _value_routes, _key_routes

    def __init__(self, Py_ssize_t schemas, Choice choice):
        self.choice = choice
        self._value_routes = tuple([{} for _ in range(schemas)])
        self._key_routes = tuple([{} for _ in range(schemas)])

    def __call__(self, value, ctx=None):
        cdef bint is_key = False
        cdef Py_ssize_t index = 0
        topic = None
        if ctx is not None:
            topic = ctx.topic
            is_key = ctx.field == "key"
            if headers := ctx.headers:
                remove_header(headers, "__key_schema_id" if is_key else "__value_schema_id")
        if value is None:
            return None
        if type(value) is Event:
            raise EncodeError(
                "this is an Event: forward(event) keeps what this service cannot see, "
                "and passing event.value drops it"
            )
        if self.choice is not None:
            index, value = self.choice.choose(value)
        route = (<dict>(self._key_routes if is_key else self._value_routes)[index]).get(topic)
        if route is None:
            route = self._route(index, topic, is_key)
        return (<Route?>route).encode(value)


cdef int remove_header(object headers, str name) except -1:
    """An id forwarded from another message would win over this one's prefix."""
    if isinstance(headers, dict):
        headers.pop(name, None)
        return 0
    for header in headers:
        if header[0] == name:
            headers[:] = [each for each in headers if each[0] != name]
            break
    return 0


cdef class WarmDeserializer:
    cdef readonly dict _plans

    def __cinit__(self):
        self._plans = {}

    def __call__(self, data, ctx=None):
        if data is None:
            return None
        cdef bytes message = as_message(data)
        return decode(self.plan_for(message), message)

    def read(self, data, ctx=None):
        """The value, and what is known of its writer."""
        cdef Event event = Event.__new__(Event)
        cdef bytes message
        if data is not None:
            message = as_message(data)
            event.plan = self.plan_for(message)
            event.value = decode(event.plan, message)
        return event

    cdef Plan plan_for(self, bytes message):
        cdef const unsigned char* data = message
        cdef Py_ssize_t rest = len(message) - PREFIX_LENGTH
        cdef Plan plan = None
        if rest >= 0 and data[0] == 0:
            plan = self._plans.get(
                <unsigned int>data[1] << 24 | data[2] << 16 | data[3] << 8 | data[4]
            )
        while plan is not None:
            if len(plan.marker) <= rest and not memcmp(
                data + PREFIX_LENGTH, <const char*>plan.marker, len(plan.marker)
            ):
                return plan
            plan = plan.sibling
        return <Plan?>self._plan(message)


cdef inline bytes as_message(object data):
    if type(data) is bytes:
        return data
    if not isinstance(data, (bytes, bytearray, memoryview)):
        raise DecodeError(f"expected bytes, got {type(data).__name__}")
    return memoryview(data).tobytes()


cdef inline object decode(Plan plan, bytes message):
    try:
        return plan.reader.decode(message, PREFIX_LENGTH + len(plan.marker))
    except DecodeError as error:
        error.schema_id = plan.schema_id
        raise
