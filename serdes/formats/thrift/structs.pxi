"""Thrift's structs and unions. A `code` is what the protocol writes for a type."""

cimport cython
from cpython.dict cimport PyDict_Next
from cpython.object cimport PyObject
from libc.stdint cimport int64_t
from libc.string cimport memset

from wiretag.serdes.codec.buffer cimport Buffer, enter, leave, put_byte, spend_for_reader
from wiretag.serdes.codec.cursor cimport (
    SCALAR_BYTES, Cursor, ascend, descend, dict_bytes, spend, take,
)
from wiretag.serdes.codec.nodes cimport FITS_RECORD, NEAR_MISS, UNFIT, Reader, Writer
from wiretag.serdes.codec.values cimport as_dict, is_mapping, unknown_key
from wiretag.serdes.formats.thrift.wire cimport COMPACT_TRUE, put_integer, read_integer, usual_code

from sys import intern

from wiretag.serdes.errors import DecodeError, EncodeError


cdef enum:
    STOP = 0
    LONGEST_STEP = 15  # from one field's id to the next, in a compact header


@cython.final
cdef class FieldReader:
    """One field of the writer's struct, which is either kept or skipped."""

    cdef int id, code
    cdef str name
    cdef Reader reader
    cdef bint kept

    def __init__(self, int id, int code, str name, Reader reader not None, bint kept):
        self.id = id
        self.code = code
        self.name = intern(name)
        self.reader = reader
        self.kept = kept


@cython.final
cdef class Awaited:
    """A field that needs attention if unset: its `reader` then fails, or makes its default."""

    cdef int id
    cdef str name
    cdef Reader reader
    cdef Py_ssize_t index

    def __init__(self, int id, str name, Reader reader not None):
        self.id = id
        self.name = intern(name)
        self.reader = reader


@cython.final
cdef class StructReader(Reader):
    """Reads a struct or a union as a dict."""

    cdef bint compact, is_union
    cdef tuple fields, awaited
    cdef dict indexes, template
    cdef Py_ssize_t size

    def __init__(self, bint compact, bint is_union):
        self.compact = compact
        self.is_union = is_union

    def define(self, fields, dict template, awaited=()):
        """Apart from construction, since a field may lead back to this struct.

        `template` has the reader's keys in its order: immutable defaults, else None.
        """
        self.fields = tuple([<FieldReader?>field for field in fields])
        self.indexes = {(<FieldReader>field).id: index for index, field in enumerate(self.fields)}
        self.template = {intern(name): value for name, value in template.items()}
        self.size = dict_bytes(template)
        self.awaited = tuple([<Awaited?>field for field in awaited])
        for field in self.awaited:
            (<Awaited>field).index = self.indexes.get((<Awaited>field).id, -1)

    cdef object read(self, Cursor* cursor):
        cdef dict record = self.template.copy()
        cdef unsigned char[32] few
        cdef unsigned char* seen = few  # a bit for each field
        cdef bytearray many
        if <size_t>len(self.fields) <= 8 * sizeof(few):
            memset(few, 0, sizeof(few))
        else:
            seen = many = bytearray(len(self.fields) // 8 + 1)
        descend(cursor, 0)
        cdef Py_ssize_t present = self.read_fields(cursor, record, seen)
        if self.is_union and present != 1:
            raise DecodeError(f"a union has one member set, and this has {present}")
        spend(cursor, self.size + (present + len(self.awaited)) * SCALAR_BYTES)
        self.fill(cursor, record, seen)
        ascend(cursor)
        return record

    cdef Py_ssize_t read_fields(self, Cursor* cursor, dict record, unsigned char* seen) except -1:
        """Returns how many there were."""
        cdef Py_ssize_t index = -1, present = 0
        cdef int64_t id = 0
        cdef unsigned char code
        cdef FieldReader field
        while (code := take(cursor, 1)[0]) != STOP:
            if self.compact and code >> 4:
                id, code = id + (code >> 4), code & 15
            else:
                id = read_integer(cursor, self.compact, 2)
            index = self.index_of(id, index + 1)
            field = <FieldReader>self.fields[index]
            try:
                if seen[index >> 3] & 1 << (index & 7):
                    raise DecodeError("the struct has this field twice")
                value = self.read_value(cursor, field, code)
            except Exception as error:
                raise DecodeError.of(error).in_field(field.name)
            if field.kept:
                record[field.name] = value
            seen[index >> 3] |= 1 << (index & 7)
            present += 1
        return present

    cdef inline Py_ssize_t index_of(self, int64_t id, Py_ssize_t likely) except -1:
        if likely < len(self.fields) and (<FieldReader>self.fields[likely]).id == id:
            return likely
        index = self.indexes.get(id)
        if index is None:
            raise DecodeError(f"it has a field with id {id}, which the writer's schema lacks")
        return index

    cdef inline object read_value(self, Cursor* cursor, FieldReader field, unsigned char code):
        cdef Cursor header
        if usual_code(code, self.compact) != field.code:
            raise DecodeError("it is not of the type that the writer's schema declares")
        if not (self.compact and field.code == COMPACT_TRUE):
            return field.reader.read(cursor)
        header = cursor[0]
        header.at, header.end = &code, &code + 1
        return field.reader.read(&header)

    cdef int fill(self, Cursor* cursor, dict record, unsigned char* seen) except -1:
        cdef Awaited field
        for each in self.awaited:
            field = <Awaited>each
            if field.index < 0 or not seen[field.index >> 3] & 1 << (field.index & 7):
                try:
                    record[field.name] = field.reader.read(cursor)
                except Exception as error:
                    raise DecodeError.of(error).in_field(field.name)
        return 0


@cython.final
cdef class FieldWriter:
    """One field of a struct, with its id and its default."""

    cdef int id, code
    cdef str name
    cdef Writer writer
    cdef bint required
    cdef object default

    def __init__(self, int id, int code, str name, Writer writer not None, bint required, default):
        self.id = id
        self.code = code
        self.name = intern(name)
        self.writer = writer
        self.required = required
        self.default = default


cdef object ABSENT = object()


@cython.final
cdef class StructWriter(Writer):
    """Writes a dict as a struct or a union."""

    cdef bint compact, is_union
    cdef str expected
    cdef tuple fields
    cdef dict by_name
    cdef Py_ssize_t size

    def __init__(self, bint compact, bint is_union, str name):
        self.compact = compact
        self.is_union = is_union
        self.expected = f"a dict for {name}"

    def define(self, fields):
        """In the order of their ids."""
        self.fields = tuple([<FieldWriter?>field for field in fields])
        self.by_name = {(<FieldWriter>field).name: field for field in self.fields}
        self.size = dict_bytes(() if self.is_union else self.by_name)

    cdef int write(self, Buffer* out, object value) except -1:
        cdef dict record = as_dict(value, self.expected)
        cdef FieldWriter field = None
        cdef Py_ssize_t position = 0, found = 0, present = 0
        cdef int last_id = 0
        cdef PyObject* key
        cdef PyObject* next_value
        enter(out, 0)
        try:
            for each in self.fields:
                field = <FieldWriter>each
                # Keys mostly come in the schema's order, which saves looking them up.
                if PyDict_Next(record, &position, &key, &next_value) and <object>key is field.name:
                    item = <object>next_value
                else:
                    item = record.get(field.name, ABSENT)
                if item is ABSENT:
                    item = field.default
                else:
                    found += 1
                if item is not None:
                    self.write_field(out, field, last_id, item)
                    last_id = field.id
                    present += 1
                elif field.required:
                    raise EncodeError("the field is required, and is not set")
        except Exception as error:
            misspelt = unknown_key(record, self.by_name) if field.name not in record else None
            raise misspelt or EncodeError.of(error).in_field(field.name)
        if found != len(record):
            raise unknown_key(record, self.by_name) or EncodeError(
                "the dict changed while it was being written"
            )
        if self.is_union and present != 1:
            raise EncodeError(f"a union has one member set, and this has {present}")
        spend_for_reader(out, self.size + present * SCALAR_BYTES)
        leave(out)
        return put_byte(out, STOP)

    cdef inline int write_field(self, Buffer* out, FieldWriter field, int last_id, item) except -1:
        cdef Py_ssize_t header = out.at - out.start
        if self.compact and 0 < field.id - last_id <= LONGEST_STEP:
            put_byte(out, (field.id - last_id) << 4 | field.code)
        else:
            put_byte(out, field.code)
            put_integer(out, self.compact, 2, field.id)
        field.writer.write(out, item)
        if self.compact and field.code == COMPACT_TRUE:  # The bool's byte becomes its code.
            out.at -= 1
            out.start[header] = out.start[header] & 0xF0 | out.at[0]
        return 0

    cdef int rank(self, object value) except? -1:
        if not is_mapping(value):
            return UNFIT
        cdef dict record = as_dict(value, self.expected)
        cdef FieldWriter field
        cdef int found = 0
        cdef bint complete = True
        for field in self.fields:
            if field.name in record:
                found += 1
            elif field.required and field.default is None:
                complete = False
        if not complete or found != len(record):
            return NEAR_MISS - found
        return FITS_RECORD - (0 if self.is_union else len(self.fields) - found)
