"""The compiled path of a message whose schema is cached: one lookup and one call.

On a cache miss it calls the Python subclasses, Serializer and Deserializer. A copy of either shares
its caches.
"""

cimport cython
from libc.time cimport time, time_t

from wiretag.serdes.codec.vectorcall cimport Called
from wiretag.serdes.codec.choice cimport Choice
from wiretag.serdes.codec.nodes cimport Writer
from wiretag.serdes.codec.values cimport is_mapping
from wiretag.serdes.event cimport Event, Plan
from wiretag.serdes.plan_cache cimport PlanCache, is_for, is_from
from wiretag.serdes.forwarding.other_events cimport (
    Source, count_towards_sweep, note_instances, note_parts, note_root, note_symbols,
    refuse_noted_parts,
)

from types import GenericAlias

from wiretag.serdes import framing
from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.forwarding.other_events import lossy_records
from wiretag.serdes.error_redaction import hide_payload_keys
from wiretag.serdes.typed.origins import Origins
from wiretag.serdes.typed.type_hints import nesting_attributes, record_of

cdef tuple HEADERS = framing.HEADERS


@cython.final
cdef class Timer:
    """Says when to look for new rules. Reading whole seconds costs a write almost nothing."""

    cdef time_t started
    cdef public size_t interval

    def __init__(self):
        self.interval = 60
        self.reset()

    @property
    def age(self):
        return self.seconds()

    def reset(self):
        self.started = time(NULL)

    cdef inline size_t seconds(self) noexcept:
        """Huge, if the clock was set back."""
        return <size_t>(time(NULL) - self.started)


@cython.final
cdef class SubjectWriter:
    """Writes the messages of one schema to one subject, with the id that it has there."""

    cdef bytes prefix
    # How much of the prefix would go into a header.
    cdef Py_ssize_t id_length
    cdef object writer_for, name
    cdef readonly object changes
    # For the class of the last value.
    cdef object cls
    cdef Writer writer

    def __init__(self, bytes prefix not None, Py_ssize_t id_length, writer_for, name, changes):
        self.changes = changes
        self.prefix = prefix
        self.id_length = id_length
        self.writer_for = writer_for
        self.name = name

    cdef bytes encode(self, object value):
        cdef Writer writer = self.writer
        try:
            if type(value) is not self.cls:
                writer = <Writer?>self.writer_for(type(value))
                self.cls, self.writer = type(value), writer
            return writer.encode(value, self.prefix)
        except EncodeError as error:
            error.schema_name, error.__context__ = self.name, None
            raise


cdef class EventChoice(Choice):
    """Picks a value's event type. `index_for` gives the one for an instance's class, else None."""

    cdef object index_for

    def __init__(self, writers, names, index_for):
        super().__init__(writers, names)
        self.index_for = index_for

    cdef object labelled(self, object value):
        index = None if type(value) is dict else self.index_for(type(value))
        return Choice.labelled(self, value) if index is None else (index, value)


cdef class FastSerializer(Called):
    """The compiled base class of `Serializer`."""

    cdef Choice choice
    cdef readonly bint _id_in_header
    # For each of the schemas, its routes by topic.
    cdef readonly tuple _value_routes, _key_routes
    cdef readonly dict _target_schemas
    cdef readonly Timer _timer

    def __cinit__(self):
        self.skip_tuples(FastSerializer)

    def __init__(self, Py_ssize_t schemas, Choice choice, bint id_in_header):
        self.choice, self._id_in_header = choice, id_in_header
        self._value_routes = tuple([{} for _ in range(schemas)])
        self._key_routes = tuple([{} for _ in range(schemas)])
        self._target_schemas = {}
        self._timer = Timer()

    @classmethod
    def __class_getitem__(cls, value_type):
        return GenericAlias(cls, value_type)

    def __copy__(self):
        cdef FastSerializer twin = type(self).__new__(type(self))
        twin.choice, twin._target_schemas = self.choice, self._target_schemas
        twin._id_in_header, twin._timer = self._id_in_header, self._timer
        twin._value_routes, twin._key_routes = self._value_routes, self._key_routes
        vars(twin).update(vars(self))
        return twin

    def __call__(self, value, ctx=None):
        return self.call(value, ctx)

    cdef object call(self, object value, object ctx):
        cdef bint is_key = False
        cdef Py_ssize_t index = 0
        topic = None if ctx is None else destination(ctx, &is_key)
        if value is None:
            return None
        if type(value) is Event:
            raise EncodeError(
                "got an Event. Call forward(event) to keep its unseen fields, "
                "or pass event.value to drop them"
            )
        if self._timer.seconds() >= self._timer.interval:
            self._recheck()
        if self.choice is not None:
            index, value = self.choice.choose(value)
        route = (<dict>(self._key_routes if is_key else self._value_routes)[index]).get(topic)
        if route is None:
            route = self._route(index, topic, is_key)
        message = (<SubjectWriter?>route).encode(value)
        if self._id_in_header:
            headers = None if ctx is None else ctx.headers
            return framing.move_to_header(message, (<SubjectWriter>route).id_length, headers, is_key)
        return message

    def forward(self, event, ctx=None):
        """Write an `Event` with the changes to its value, and all that its reader could not see."""
        if type(event) is not Event:
            raise EncodeError(f"forward takes an Event, not {type(event).__name__}")
        return self.forward_event(<Event>event, ctx)

    cdef object forward_event(self, Event event, object ctx):
        cdef Plan plan = event.plan
        cdef bint is_key = False
        try:
            refuse_noted_parts(
                event.value, event._source, event.snapshot, event.declared_new, record_of
            )
        except EncodeError as error:
            hide_payload_keys(error, self.schemas)
            error.schema_name = event.name
            raise
        if plan is None or plan.rewrite is None or event.value is None:
            return self._forward_afresh(event, plan, ctx)
        if self.choice is not None and plan.builder is not None:
            if (cls := type(event.value)) not in plan.binding.hints and record_of(cls) is not None:
                self._require_same_type(plan, event.value)
        topic = None if ctx is None else destination(ctx, &is_key)
        message = self.rewritten(event, plan, topic, is_key)
        return self._move_id_to_header(message, ctx, topic, is_key) if self._id_in_header else message

    cdef object rewritten(self, Event event, Plan plan, object topic, bint is_key):
        if self._timer.seconds() >= self._timer.interval:
            self._recheck()
        target_schema = self._target_schemas.get((plan, topic, is_key)) or self._target_schema(plan, topic, is_key)
        prefix = target_schema.prefix
        value = event.value if plan.builder is None else plain_value(event)
        if prefix is not None:
            try:
                return plan.rewrite.encode(value, event.data, plan.start, event.snapshot, prefix)
            except EncodeError:
                pass
        return self._forward_elsewhere(event, value, target_schema, topic, is_key)


cdef object plain_value(Event event):
    try:
        return event.plan.binding.plain(event, event.snapshot)
    except EncodeError as error:
        error.schema_name = event.plan.name
        raise


cdef inline object destination(object ctx, bint* is_key):
    """The topic. An id forwarded in another message's header would win over our prefix."""
    is_key[0] = ctx.field == "key"
    headers = ctx.headers
    if headers and id_header(headers, is_key[0]) is not None:
        framing.remove_header(headers, is_key[0])
    return ctx.topic


cdef class FastDeserializer(Called):
    """The compiled base class of `Deserializer`."""

    cdef readonly PlanCache _plans

    def __cinit__(self):
        self._plans = PlanCache()
        self.skip_tuples(FastDeserializer)

    @classmethod
    def __class_getitem__(cls, value_type):
        return GenericAlias(cls, value_type)

    def __copy__(self):
        cdef FastDeserializer twin = type(self).__new__(type(self))
        twin._plans = self._plans
        vars(twin).update(vars(self))
        return twin

    def __call__(self, data, ctx=None):
        return self.call(data, ctx)

    cdef object call(self, object data, object ctx):
        if data is None:
            return None
        cdef bytes message = as_message(data)
        cdef Plan plan
        if ctx is not None and ctx.headers:
            plan, message = self.plan_with_headers(message, ctx)
        else:
            plan = self.plan_for(message, ctx)
        while plan.transformed is not None:
            plan, message = plan.transformed(plan, message, self._wait)
        value = decode(plan, message)
        return value if plan.builder is None else build(plan, value, None)

    def read(self, data, ctx=None):
        """The value, and what is known of its writer."""
        cdef Event event = Event.__new__(Event)
        if data is None:
            return event
        event.data = as_message(data)
        if ctx is not None and ctx.headers:
            event.plan, event.data = self.plan_with_headers(event.data, ctx)
        else:
            event.plan = self.plan_for(event.data, ctx)
        while event.plan.transformed is not None:
            event.plan, event.data = event.plan.transformed(event.plan, event.data, self._wait)
        event.value = decode(event.plan, event.data)
        if event.plan.stand_ins is not None:
            note_symbols(event.value, event.plan.stand_ins, source_of(event))
        if event.plan.builder is not None:
            build_event(event, event.plan)
        elif event.plan.rewrite is not None and event.plan.rewrite.watches:
            event.snapshot = event.plan.rewrite.watch(event.value, event.data, event.plan.start)
        note_event(event, event.plan)
        return event

    def _locate(self, data, ctx):
        """The first half of a call: the plan, and the message with its id as its prefix."""
        cdef bytes message = as_message(data)
        if ctx is not None and ctx.headers:
            return self.plan_with_headers(message, ctx)
        return self.plan_for(message, ctx), message

    def _read_located(self, Plan plan not None, bytes message not None):
        """The second half: the plan and the message once transforms are undone, and the value."""
        while plan.transformed is not None:
            plan, message = plan.transformed(plan, message, self._wait)
        value = decode(plan, message)
        if plan.builder is not None:
            build(plan, value, Origins(value))  # For the class's checks. It leaves `value` as it is.
        return plan, message, value

    def _writer_of(self, data, ctx=None):
        """A message's schema id and writer, without reading its body. None if it has no id."""
        if data is None:
            return None
        cdef bytes message = as_message(data)
        cdef Plan plan
        if ctx is not None and id_header(ctx.headers or (), ctx.field == "key") is not None:
            plan = self.plan_with_headers(message, ctx)[0]
        elif framing.is_framed(message):
            plan = self.plan_for(message, ctx)
        else:
            return None
        return plan.schema_id, plan.writer

    cdef tuple plan_with_headers(self, bytes body, object ctx):
        """The plan, and the message as it would be with the header's id as its prefix."""
        header = id_header(ctx.headers, ctx.field == "key")
        if header is None:
            return self.plan_for(body, ctx), body
        cdef bytes lead = framing.header_prefix(header)
        cdef bytes message = lead + body
        cdef Plan plan = self.plan_for(message, ctx)
        in_body = b"" if plan.writer.marker_is_prefix else plan.writer.marker
        if len(lead) + len(in_body) != plan.start:
            raise framing.bad_header(plan.schema_id)
        return plan, message

    cdef inline Plan plan_for(self, bytes message, object ctx):
        cdef Plan plan = self._plans.last
        cdef tuple seen = self._plans.last_seen
        if plan is not None and is_for(plan, message) and (seen is None or is_from(seen, ctx)):
            return plan
        plan = self._plans.find(message, ctx)
        return plan if plan is not None else <Plan?>self._plan(message, ctx)


cdef object id_header(object headers, bint is_key):
    """The last header of that name counts."""
    name = HEADERS[is_key]
    if is_mapping(headers):
        return headers.get(name)
    found = None
    for key, value in headers:
        if key == name:
            found = value
    return found


cdef inline bytes as_message(object data):
    if type(data) is bytes:
        return data
    if not isinstance(data, (bytes, bytearray, memoryview)):
        raise DecodeError(f"expected bytes, got {type(data).__name__}")
    return memoryview(data).tobytes()


cdef inline object decode(Plan plan, bytes message):
    try:
        return plan.reader.decode(message, plan.start)
    except DecodeError as error:
        error.schema_id, error.__context__ = plan.schema_id, None
        raise


cdef object build(Plan plan, object plain, object origins):
    try:
        return plan.builder.build(plain, origins)
    except Exception as error:
        fault = DecodeError.of(error)
    fault.schema_id, fault.__context__ = plan.schema_id, None
    raise fault


cdef int build_event(Event event, Plan plan) except -1:
    if plan.rewrite is not None and (plan.rewrite.watches or plan.binding.hides):
        event.snapshot = Origins(event.value)
    event.value = build(plan, event.value, event.snapshot)
    return 0


cdef int note_event(Event event, Plan plan) except -1:
    """So that `forward` knows its parts, if they turn up in another event."""
    cdef bint has_instances = plan.builder is not None
    if not (plan.unseen or plan.passed_over is not None or event._source is not None):
        if not has_instances or event.snapshot is None:  # Else a class may lack a JSON property.
            return 0
    cdef Source source = source_of(event)
    if event.snapshot is not None:
        if plan.lossy is None:
            plan.lossy = lossy_records(plan.reader_schema, plan.unseen) if plan.unseen else ()
        note_parts(event.snapshot, plan.lossy, source)
    elif has_instances and plan.passed_over is not None:
        note_instances(event.value, nesting_attributes, source)
    return note_root(event.value, source)


cdef Source source_of(Event event):
    cdef Source source = event._source
    if source is None:
        count_towards_sweep(len(event.data))
        source = event._source = Source.__new__(Source)
        source.name, source.is_lossy = event.plan.name, bool(event.plan.unseen)
        if event.plan.passed_over is not None:
            source.passed_over = event.plan.passed_over
            source.data, source.start = event.data, event.plan.start
    return source
