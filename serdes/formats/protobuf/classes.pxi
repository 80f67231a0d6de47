"""Reads and writes generated classes, with Google's runtime."""

from cpython.object cimport PyObject
from libc.stdint cimport uint32_t

from wiretag.serdes.codec.buffer cimport Buffer, put_bytes
from wiretag.serdes.codec.cursor cimport Cursor, cursor_over, descend, spend, take, take_bytes
from wiretag.serdes.codec.nodes cimport FITS, UNFIT, Reader, Writer
from wiretag.serdes.codec.values cimport unfit
from wiretag.serdes.formats.protobuf.model cimport Field, Message, accepts, field_numbered
from wiretag.serdes.formats.protobuf.skipping cimport is_all_declared, skip_plain
from wiretag.serdes.formats.protobuf.spans cimport Slice
from wiretag.serdes.formats.protobuf.wire cimport (
    BOOL, ENUM, INT32, SINT32, UINT32, read_scalar, read_tag, take_payload,
)

from google.protobuf import message as runtime

from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.formats.protobuf.model import reachable


cdef class ClassReader(Reader):
    """Reads a body as an instance of a generated class."""

    cdef Message root
    cdef object parse
    cdef bint has_required

    def __init__(self, Message root not None, cls):
        self.root = root
        self.parse = cls.FromString
        self.has_required = any([each.required for each in reachable(root)])

    cdef object read(self, Cursor* cursor):
        cdef Cursor whole = cursor[0]
        body = take_bytes(cursor, cursor.end - cursor.at)
        try:
            if is_sound(&whole, self.root):
                value = self.parse(body)
                if not self.has_required or value.IsInitialized():
                    return value
        except (DecodeError, runtime.DecodeError):
            pass
        DictReader(self.root).decode(body)  # Its error has a reason and a path.
        raise DecodeError(f"it is not a valid {self.root.name}")


cdef inline bint has_more(Cursor* cursor, Message message) noexcept:
    skip_plain(cursor, message.plain_spans)
    return cursor.at < cursor.end


cdef bint is_sound(Cursor* cursor, Message message) except -1:
    """False, or a `DecodeError`, for a value that the runtime would quietly drop or cut to fit."""
    cdef Cursor payload
    cdef PyObject* field
    cdef uint32_t tag
    descend(cursor, 0)
    spend(cursor, message.generated_size)
    while has_more(cursor, message):
        tag = read_tag(cursor)
        take_payload(cursor, tag, &payload)
        field = field_numbered(message, tag >> 3)
        if field == <PyObject*>None:
            if message.is_entry:
                return False
        elif not accepts(<Field>field, tag & 7):
            return False
        elif (<Field>field).message is not None:
            if not is_sound(&payload, (<Field>field).message):
                return False
            cursor.memory_left = payload.memory_left
        elif (<Field>field).kind in (BOOL, ENUM, INT32, SINT32, UINT32):
            if not numbers_fit(&payload, <Field>field):
                return False
    return True


cdef inline bint numbers_fit(Cursor* payload, Field field) except -1:
    cdef bint closed = field.enum is not None and field.enum.closed
    if payload.end - payload.at < 5 and field.kind != BOOL and not closed:
        return True  # Four bytes hold only 28 bits.
    while payload.at < payload.end:
        number = read_scalar(payload, field.kind)
        if closed and number not in field.enum.symbols:
            return False
    return True


cdef class ClassWriter(Writer):
    """Writes a generated class's instance. Its unknown fields are written only `with_unknown`."""

    cdef Message root
    cdef object cls, serialize
    cdef bint with_unknown

    def __init__(self, Message root not None, cls, bint with_unknown=False):
        self.root = root
        self.cls = cls
        self.serialize = cls.SerializeToString
        self.with_unknown = with_unknown

    cdef int write(self, Buffer* out, object value) except -1:
        if type(value) is not self.cls:
            raise unfit(f"the generated class of {self.root.name}", value)
        cdef bytes body
        try:
            body = self.serialize(value)
            if unknown_depth(self.root, body) and not self.with_unknown:
                known = self.cls.FromString(body)
                known.DiscardUnknownFields()
                body = self.serialize(known)
        except DecodeError as error:
            raise EncodeError(error.reason) from None
        except runtime.EncodeError:
            if value.IsInitialized():
                raise
            raise self.incomplete(value) from None
        return put_bytes(out, body)

    cdef object incomplete(self, object value):
        """The runtime's own path to the missing field would show map keys."""
        path = ""
        try:
            DictReader(self.root).decode(value.SerializePartialToString())
        except DecodeError as error:
            path = error.path
        return EncodeError("the field is required, and not set", path)

    cdef int rank(self, object value) except? -1:
        return FITS if type(value) is self.cls else UNFIT


cpdef int unknown_depth(Message message, bytes data, Py_ssize_t start=0) except -1:
    """How deep the deepest span is that `message` does not declare: 1 at the top, 0 for none."""
    cdef Cursor cursor = cursor_over(data)
    take(&cursor, start)
    if is_all_declared(Slice(cursor.at, cursor.end), &message.declared, cursor.levels_left):
        return 0
    return scan(&cursor, message)


cdef int scan(Cursor* cursor, Message message) except -1:
    cdef Cursor payload
    cdef PyObject* field
    cdef uint32_t tag
    cdef int inner, deepest = 0
    descend(cursor, 0)
    while has_more(cursor, message):
        tag = read_tag(cursor)
        take_payload(cursor, tag, &payload)
        field = field_numbered(message, tag >> 3)
        if field == <PyObject*>None or not accepts(<Field>field, tag & 7):
            deepest = max(deepest, 1)
        elif (<Field>field).message is not None:
            inner = scan(&payload, (<Field>field).message)
            deepest = max(deepest, inner + 1 if inner else 0)
    return deepest
