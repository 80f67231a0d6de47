"""Reads a body as a dict. translation.py has already turned the body into the reader's schema."""

from libc.stdint cimport int64_t, uint32_t

from wiretag.serdes.codec.cursor cimport (
    SCALAR_BYTES, Cursor, cursor_over, descend, spend, spend_on_item, take_bytes,
)
from wiretag.serdes.codec.nodes cimport Reader
from wiretag.serdes.formats.protobuf.model cimport Field, Message, accepts, field_numbered
from wiretag.serdes.formats.protobuf.wire cimport read_scalar, read_tag, take_payload
from wiretag.serdes.forwarding.raw cimport Raw

from google.protobuf import message as runtime
from google.protobuf.message_factory import GetMessageClass

from wiretag.serdes.errors import DecodeError

UNKNOWN = "<unknown fields>"
cdef object NOT_WRITTEN = Raw(b"")


cdef class DictReader(Reader):
    """Reads a message as a dict. `for_rewrite` also keeps its unknown fields, for `forward`."""

    cdef Message root
    cdef bint for_rewrite

    def __init__(self, Message root not None, bint for_rewrite=False):
        self.root = root
        self.for_rewrite = for_rewrite

    cdef object read(self, Cursor* cursor):
        cdef Cursor again = cursor[0]
        try:
            return self.message(cursor, self.root)
        except Scattered as scattered:
            spend_on_generated(again, self.root)
            merged = merged_by_runtime(self.root, take_bytes(&again, again.end - again.at))
            if merged is None:
                raise DecodeError(scattered.reason, scattered.path) from None
        cursor.at = cursor.end
        again = cursor_over(merged)
        try:
            return self.message(&again, self.root)
        except Scattered as scattered:
            raise DecodeError(scattered.reason, scattered.path) from None

    cdef dict message(self, Cursor* cursor, Message message):
        cdef dict record = message.template.copy()
        cdef Field field
        cdef Cursor payload
        cdef const unsigned char* start
        cdef uint32_t tag
        cdef set met = None
        descend(cursor, 0)
        spend(cursor, message.dict_size)
        for field in message.repeated:
            record[field.name] = {} if field.is_map else []
        if self.for_rewrite:
            record.update({each.name: NOT_WRITTEN for each in message.fields if each.has_default})
            unknown = []
        while cursor.at < cursor.end:
            start = cursor.at
            tag = read_tag(cursor)
            field = <Field>field_numbered(message, tag >> 3)
            if field is None:
                if message.is_entry:
                    raise DecodeError("a map's entry has more than a key and a value")
                take_payload(cursor, tag, &payload)
                if self.for_rewrite:
                    unknown.append(start[:cursor.at - start])
                continue
            try:
                if field.oneof is not None or field.required:
                    met = meet(met, field)
                self.field(cursor, tag, field, record)
            except Exception as error:
                raise DecodeError.of(error).in_field("" if message.is_entry else field.name)
        for field in message.required:
            if met is None or field not in met:
                raise Scattered("the field is required, and missing", field.name)
        if self.for_rewrite and unknown:
            record[UNKNOWN] = Raw(b"".join(unknown))
        return record

    cdef int field(self, Cursor* cursor, uint32_t tag, Field field, dict record) except -1:
        cdef Cursor payload
        if not accepts(field, tag & 7):
            raise DecodeError(f"its wire type is {tag & 7}, which is wrong for {field}")
        if not field.repeated:
            if field.message is not None and record[field.name] is not None:
                raise Scattered("the field is written in parts")
            record[field.name] = self.item(cursor, tag, field)
            return spend(cursor, SCALAR_BYTES)
        items = record[field.name]
        if field.is_map:
            return self.entry(cursor, tag, field.message, <dict>items)
        try:
            if tag & 7 == field.wire_type:
                append(cursor, <list>items, self.item(cursor, tag, field))
            else:
                take_payload(cursor, tag, &payload)
                while payload.at < payload.end:
                    append(cursor, <list>items, self.item(&payload, tag, field))
        except Exception as error:
            raise DecodeError.of(error).in_item(len(items))
        return 0

    cdef int entry(self, Cursor* cursor, uint32_t tag, Message entry, dict items) except -1:
        cdef Cursor payload
        cdef Field values = entry.fields[1]
        take_payload(cursor, tag, &payload)
        pair = self.message(&payload, entry)
        value = pair[values.name]
        if value is None:  # An entry may leave out an empty message.
            value = self.nested(&payload, values)
        items[pair[(<Field>entry.fields[0]).name]] = value
        cursor.memory_left = payload.memory_left
        return 0

    cdef object item(self, Cursor* cursor, uint32_t tag, Field field):
        cdef Cursor payload
        if field.message is not None:
            take_payload(cursor, tag, &payload)
            value = self.nested(&payload, field)
            cursor.memory_left = payload.memory_left
            return value
        value = read_scalar(cursor, field.kind)
        if field.enum is None:
            return value
        symbol = field.enum.symbols.get(value)
        if symbol is None and field.enum.closed:
            raise DecodeError(f"{field.enum.name} has no symbol with this number")
        return value if symbol is None else symbol

    cdef inline object nested(self, Cursor* payload, Field field):
        record = self.message(payload, field.message)
        return record if field.form is None else field.form.from_fields(record)


cdef inline int append(Cursor* cursor, list items, object item) except -1:
    spend_on_item(cursor, item)
    items.append(item)
    return 0


cdef int64_t spend_on_generated(Cursor cursor, Message message) except -1:
    """Before the runtime parses a body, since it has no limit. Returns the memory that is left."""
    cdef Cursor payload
    cdef Field field
    cdef uint32_t tag
    descend(&cursor, 0)
    spend(&cursor, message.generated_size)
    while cursor.at < cursor.end:
        tag = read_tag(&cursor)
        take_payload(&cursor, tag, &payload)
        field = <Field>field_numbered(message, tag >> 3)
        if field is not None and field.message is not None and accepts(field, tag & 7):
            cursor.memory_left = spend_on_generated(payload, field.message)
    return cursor.memory_left


class Scattered(DecodeError):
    """A field is repeated or missing, which merging messages that stand end to end may mend."""


cdef set meet(set met, Field field):
    if met is None:
        met = set()
    if field.oneof in met:
        raise Scattered("its oneof is written twice")
    met.add(field.oneof or field)
    return met


cdef bytes merged_by_runtime(Message message, bytes body):
    try:
        return GetMessageClass(message.descriptor).FromString(body).SerializePartialToString()
    except runtime.DecodeError:
        return None
