"""Checks a dict and writes it, with the bytes that Google's runtime would write."""

from libc.stdint cimport uint32_t
from libc.string cimport memmove

from wiretag.serdes.codec.buffer cimport (
    Buffer, enter, leave, put_bytes, put_varint, reserve, spend_for_reader,
)
from wiretag.serdes.codec.nodes cimport FITS_RECORD, NEAR_MISS, UNFIT, Writer
from wiretag.serdes.codec.values cimport (
    as_dict, is_integer, is_mapping, symbol_of, unfit, unknown_key, unknown_symbol,
)
from wiretag.serdes.formats.protobuf.model cimport Enum, Field, Message
from wiretag.serdes.formats.protobuf.wire cimport GROUP_END, GROUP_START, SIZED, write_scalar
from wiretag.serdes.forwarding.raw cimport Raw

from wiretag.serdes.errors import EncodeError

cdef object ABSENT = object()


cdef class DictWriter(Writer):
    """Writes a dict as one message type."""

    cdef Message root

    def __init__(self, Message root not None):
        self.root = root

    cdef int write(self, Buffer* out, object value) except -1:
        return write_message(out, self.root, value)

    cdef int rank(self, object value) except? -1:
        """Any field may be left out, so that is no sign of which message was meant."""
        if not is_mapping(value):
            return UNFIT
        cdef int found = sum([key in self.root.by_name for key in value])
        if found < len(value):
            return NEAR_MISS - found
        return FITS_RECORD - (found < len(self.root.fields))


cdef int write_message(Buffer* out, Message message, object value) except -1:
    if type(value) is not dict:
        value = as_dict(value, f"a dict for {message.name}")
    cdef dict record = value
    cdef Py_ssize_t found = 0
    cdef Field field = None
    cdef dict chosen = None
    enter(out, 0)
    try:
        for each in message.fields:
            field = <Field>each
            item = record.get(field.name, ABSENT)
            found += item is not ABSENT
            if item is ABSENT or (item is None and not field.implicit and not field.repeated):
                write_unset(out, field)
                continue
            if field.oneof is not None:
                chosen = choose(chosen, field)
            write_field(out, field, item)
    except Exception as error:
        misspelt = unknown_key(record, message.by_name) if field.name not in record else None
        raise misspelt or EncodeError.of(error).in_field(field.name)
    if found != len(record):
        unknown = record.get(UNKNOWN)
        if type(unknown) is not Raw or found + 1 != len(record):
            raise unknown_key(record, message.by_name) or EncodeError(
                "the dict changed while it was being written"
            )
        put_bytes(out, (<Raw>unknown).data)
    leave(out)
    return spend_for_reader(out, message.dict_size)


cdef inline int write_unset(Buffer* out, Field field) except -1:
    if field.required and not field.has_default:
        raise EncodeError("the field is required, and has no default")
    return write_item(out, field, field.absent) if field.required else 0


cdef dict choose(dict chosen, Field field):
    if chosen is None:
        chosen = {}
    if field.oneof in chosen:
        raise EncodeError(f"{chosen[field.oneof]} is set too, and {field.oneof} holds only one")
    chosen[field.oneof] = field.name
    return chosen


cdef inline int write_field(Buffer* out, Field field, object value) except -1:
    cdef Py_ssize_t start = out.at - out.start
    if field.is_map:
        write_map(out, field, as_dict(value, "a dict"))
    elif field.repeated:
        write_list(out, field, value)
    elif type(value) is Raw:
        put_bytes(out, (<Raw>value).data)
    elif not write_item(out, field, value) and field.implicit:
        out.at = out.start + start
    return 0


cdef int write_list(Buffer* out, Field field, object value) except -1:
    if not isinstance(value, (list, tuple)):
        raise unfit("a list", value)
    cdef list items = value if type(value) is list else list(value)
    cdef bint packed = field.packed and items
    cdef Py_ssize_t index = 0, start = open_sized(out, field.number) if packed else 0
    try:
        for index in range(len(items)):
            if packed:
                write_bare(out, field, items[index])
            else:
                write_item(out, field, items[index])
    except Exception as error:
        raise EncodeError.of(error).in_item(index)
    return close_sized(out, start) if packed else 0


cdef int write_map(Buffer* out, Field field, dict items) except -1:
    cdef Field keys = field.message.fields[0], values = field.message.fields[1]
    cdef Py_ssize_t start
    for key, item in items.items():
        try:
            enter(out, 0)
            start = open_sized(out, field.number)
            write_item(out, keys, key)
            write_item(out, values, item)
            close_sized(out, start)
            leave(out)
        except Exception as error:
            raise EncodeError.of(error).in_entry()
    return 0


cdef bint write_item(Buffer* out, Field field, object value) except -1:
    """With its tag. Returns whether it is other than zero."""
    cdef Py_ssize_t start
    if field.message is None:
        put_tag(out, field.number, field.wire_type)
        return write_bare(out, field, value)
    if field.form is not None and type(value) is not dict:
        value = field.form.to_fields(value)
    if field.wire_type == GROUP_START:
        put_tag(out, field.number, GROUP_START)
        write_message(out, field.message, value)
        put_tag(out, field.number, GROUP_END)
    else:
        start = open_sized(out, field.number)
        write_message(out, field.message, value)
        close_sized(out, start)
    return True


cdef inline bint write_bare(Buffer* out, Field field, object value) except -1:
    if field.enum is not None:
        value = number_of(field.enum, value)
    return write_scalar(out, field.kind, value)


cdef object number_of(Enum enum, object value):
    number = symbol_of(enum.numbers, value)
    if number is not None:
        return number
    if is_integer(value) and (not enum.closed or value in enum.symbols):
        return value
    raise unknown_symbol(enum.numbers, "" if is_integer(value) else value, enum.name)


cdef inline int put_tag(Buffer* out, uint32_t number, uint32_t wire_type) except -1:
    return put_varint(out, number << 3 | wire_type)


cdef inline Py_ssize_t open_sized(Buffer* out, uint32_t number) except -1:
    """Leaves one byte for the length, which is enough for most, and returns what follows it."""
    put_tag(out, number, SIZED)
    reserve(out, 1)
    return out.at - out.start


cdef int close_sized(Buffer* out, Py_ssize_t start) except -1:
    cdef Py_ssize_t size = out.at - out.start - start, more = 0
    while size >> (7 * (more + 1)):
        more += 1
    if more:
        reserve(out, more)
        memmove(out.start + start + more, out.start + start, size)
    cdef unsigned char* length = out.start + start - 1
    while size >= 0x80:
        length[0] = <unsigned char>(size | 0x80)
        length += 1
        size >>= 7
    length[0] = <unsigned char>size
    return 0
