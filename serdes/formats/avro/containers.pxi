"""Avro's records, arrays, maps and unions. Each adds its step to an error's path as it passes."""

cimport cython
from cpython.dict cimport PyDict_Next
from cpython.object cimport PyObject
from libc.stdint cimport INT64_MIN, int64_t

from wiretag.serdes.codec.buffer cimport (
    Buffer, enter, leave, put, put_byte, put_bytes, put_zigzag, spend_for_reader,
)
from wiretag.serdes.codec.choice cimport Choice
from wiretag.serdes.codec.cursor cimport (
    ENTRY_BYTES, SCALAR_BYTES, TABLE_BYTES, Cursor, ascend, count_zero_width,
    descend, dict_bytes, expect, read_zigzag, spend, spend_on_item, take_text,
)
from wiretag.serdes.codec.nodes cimport FITS, FITS_MAP, FITS_RECORD, NEAR_MISS, UNFIT, Reader, Writer
from wiretag.serdes.codec.values cimport as_dict, as_utf8, is_mapping, is_numpys, unfit, unknown_key

from sys import intern

from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.values.numpy_scalars import python_scalar


@cython.final
cdef class FieldReader:
    """One field of the writer's record, which is either kept or skipped."""

    cdef str name
    cdef Reader reader
    cdef bint kept

    def __init__(self, str name, Reader reader not None, bint kept):
        self.name = intern(name)
        self.reader = reader
        self.kept = kept


cdef class RecordReader(Reader):
    """Reads a record as a dict, with defaults for the fields that the writer lacks."""

    cdef tuple fields
    cdef dict template
    cdef Py_ssize_t zero_width_fields, size

    def define(self, fields, dict template, Py_ssize_t zero_width_fields):
        """Apart from construction, since a field may lead back to this record.

        `template` has the reader's keys in its order: immutable defaults, else None.
        """
        self.fields = tuple([<FieldReader?>field for field in fields])
        self.template = {intern(name): value for name, value in template.items()}
        kept = sum([(<FieldReader>field).kept for field in self.fields])
        self.size = dict_bytes(template) + kept * SCALAR_BYTES
        self.zero_width_fields = zero_width_fields

    cdef object read(self, Cursor* cursor):
        cdef FieldReader field = None
        cdef dict record = self.template.copy()
        descend(cursor, self.zero_width_fields)
        spend(cursor, self.size)
        try:
            for each in self.fields:
                field = <FieldReader>each
                value = field.reader.read(cursor)
                if field.kept and value is not None:
                    record[field.name] = value
        except Exception as error:
            raise DecodeError.of(error).in_field(field.name)
        ascend(cursor)
        return record


@cython.final
cdef class FieldWriter:
    """One field of a record, with its encoded default."""

    cdef str name
    cdef Writer writer
    cdef bytes default

    def __init__(self, str name, Writer writer not None, bytes default):
        self.name = intern(name)
        self.writer = writer
        self.default = default


cdef object ABSENT = object()


cdef class RecordWriter(Writer):
    """Writes a dict as a record, and refuses keys that the record lacks."""

    cdef str expected
    cdef tuple fields
    cdef dict by_name
    cdef Py_ssize_t zero_width_fields, size

    def define(self, str name, fields, Py_ssize_t zero_width_fields):
        self.expected = f"a dict for {name}"
        self.fields = tuple([<FieldWriter?>field for field in fields])
        self.by_name = {(<FieldWriter>field).name: field for field in self.fields}
        self.size = dict_bytes(self.by_name) + len(self.fields) * SCALAR_BYTES
        self.zero_width_fields = zero_width_fields

    cdef int write(self, Buffer* out, object value) except -1:
        cdef dict record = as_dict(value, self.expected)
        cdef FieldWriter field = None
        cdef Py_ssize_t position = 0, found = 0
        cdef PyObject* key
        cdef PyObject* next_value
        enter(out, self.zero_width_fields)
        spend_for_reader(out, self.size)
        try:
            for each in self.fields:
                field = <FieldWriter>each
                # Keys mostly come in the schema's order, which saves looking them up.
                if PyDict_Next(record, &position, &key, &next_value) and <object>key is field.name:
                    item = <object>next_value
                else:
                    item = record.get(field.name, ABSENT)
                if item is not ABSENT:
                    found += 1
                    field.writer.write(out, item)
                elif field.default is not None:
                    put_bytes(out, field.default)
                else:
                    raise EncodeError("the field is missing, and has no default")
        except Exception as error:
            misspelt = unknown_key(record, self.by_name) if field.name not in record else None
            raise misspelt or EncodeError.of(error).in_field(field.name)
        if found != len(record):
            raise unknown_key(record, self.by_name) or EncodeError(
                "the dict changed while it was being written"
            )
        leave(out)
        return 0

    cdef int rank(self, object value) except? -1:
        if not is_mapping(value):
            return UNFIT
        cdef dict record = as_dict(value, self.expected)
        cdef int found = 0
        cdef bint complete = True
        for field in self.fields:
            if (<FieldWriter>field).name in record:
                found += 1
            elif (<FieldWriter>field).default is None:
                complete = False
        if complete and found == len(record):
            return FITS_RECORD - (len(self.fields) - found)
        return NEAR_MISS - found


cdef inline int64_t open_block(Cursor* cursor, const unsigned char** end) except -1:
    """The number of items in the next block, having checked that the last had its stated size."""
    if end[0] != NULL and end[0] != cursor.at:
        raise DecodeError("an array's or a map's block is not of the size that it states")
    end[0] = NULL
    cdef int64_t count = read_zigzag(cursor)
    if count >= 0:
        return count
    if count == INT64_MIN:
        raise DecodeError("an array's or a map's block has an invalid count")
    cdef int64_t size = read_zigzag(cursor)
    expect(cursor, size)
    end[0] = cursor.at + size
    return -count


cdef class ArrayReader(Reader):
    """Reads an array's blocks as one list."""

    cdef Reader item
    cdef bint zero_width

    def __init__(self, Reader item not None, bint zero_width):
        self.item = item
        self.zero_width = zero_width

    cdef object read(self, Cursor* cursor):
        cdef list items = None
        cdef const unsigned char* end = NULL
        cdef int64_t count
        descend(cursor, 0)
        while count := open_block(cursor, &end):
            if self.zero_width:
                count_zero_width(cursor, count)
            else:
                expect(cursor, count)
            items = self.read_block(cursor, count, items)
        ascend(cursor)
        return [] if items is None else items

    cdef list read_block(self, Cursor* cursor, int64_t count, list items):
        cdef Py_ssize_t index = 0, before = 0 if items is None else len(items)
        if items is None:
            # Room for only a few, since nested arrays could each declare the whole message.
            items = [None] * min(count, 64)
        try:
            for index in range(before, before + count):
                item = self.item.read(cursor)
                spend_on_item(cursor, item)
                if index < len(items):
                    items[index] = item
                else:
                    items.append(item)
        except Exception as error:
            raise DecodeError.of(error).in_item(index)
        return items


cdef class ArrayWriter(Writer):
    """Writes a list or a tuple as an array of one block."""

    cdef Writer item
    cdef bint zero_width

    def __init__(self, Writer item not None, bint zero_width):
        self.item = item
        self.zero_width = zero_width

    cdef int write(self, Buffer* out, object value) except -1:
        if not isinstance(value, (list, tuple)):
            raise unfit("a list", value)
        cdef list items = value if type(value) is list else list(value)
        cdef Py_ssize_t index = 0, count = len(items)
        enter(out, count if self.zero_width else 0)
        if count:
            put_zigzag(out, count)
        try:
            for index in range(count):
                self.item.write(out, items[index])
        except Exception as error:
            raise EncodeError.of(error).in_item(index)
        leave(out)
        return put_byte(out, 0)

    cdef int rank(self, object value) except? -1:
        if isinstance(value, list) or type(value) is tuple:
            return FITS
        return FITS - 1 if isinstance(value, tuple) else UNFIT


cdef class MapReader(Reader):
    """Reads a map's blocks as one dict."""

    cdef Reader item

    def __init__(self, Reader item not None):
        self.item = item

    cdef object read(self, Cursor* cursor):
        cdef dict items = {}
        cdef const unsigned char* end = NULL
        cdef int64_t count
        descend(cursor, 0)
        while count := open_block(cursor, &end):
            expect(cursor, count)
            spend(cursor, TABLE_BYTES + count * (ENTRY_BYTES + 2 * SCALAR_BYTES))
            for _ in range(count):
                key = take_text(cursor, read_zigzag(cursor))
                try:
                    items[key] = self.item.read(cursor)
                except Exception as error:
                    raise DecodeError.of(error).in_entry()
        ascend(cursor)
        return items


cdef class MapWriter(Writer):
    """Writes a dict as a map of one block."""

    cdef Writer item

    def __init__(self, Writer item not None):
        self.item = item

    cdef int write(self, Buffer* out, object value) except -1:
        cdef dict items = as_dict(value, "a dict")
        cdef const char* text
        cdef Py_ssize_t size
        enter(out, 0)
        if items:
            put_zigzag(out, len(items))
        for key, item in items.items():
            try:
                text = as_utf8(key, &size)
                put_zigzag(out, size)
                put(out, text, size)
                self.item.write(out, item)
            except Exception as error:
                raise EncodeError.of(error).in_entry()
        leave(out)
        return put_byte(out, 0)

    cdef int rank(self, object value) except? -1:
        return FITS_MAP if is_mapping(value) else UNFIT


cdef class UnionReader(Reader):
    """Reads a branch's index, and then that branch."""

    cdef tuple branches

    def __init__(self, branches):
        self.branches = tuple([<Reader?>branch for branch in branches])

    cdef object read(self, Cursor* cursor):
        cdef int64_t index = read_zigzag(cursor)
        if not 0 <= index < len(self.branches):
            raise DecodeError(f"the union has no branch {index}")
        return (<Reader>self.branches[<Py_ssize_t>index]).read(cursor)


cdef class OptionalReader(Reader):
    """The usual union: null and one other."""

    cdef Reader present
    cdef int64_t null_index

    def __init__(self, Reader present not None, int null_index):
        self.present = present
        self.null_index = null_index

    cdef object read(self, Cursor* cursor):
        cdef int64_t index = read_zigzag(cursor)
        if index == self.null_index:
            return None
        if index != 1 - self.null_index:
            raise DecodeError(f"the union has no branch {index}")
        return self.present.read(cursor)


cdef class UnionWriter(Choice):
    """Chooses a value's branch, and writes its index and the value."""

    cdef int write(self, Buffer* out, object value) except -1:
        cdef Py_ssize_t index
        labelled = self.labelled(value)
        if labelled is None:
            if is_numpys(value):
                value = python_scalar(value)
            index = self.pick(out, value)
        else:
            index, value = labelled
        put_zigzag(out, index)
        return (<Writer>self.branches[index]).write(out, value)

    cdef int rank(self, object value) except? -1:
        return max([(<Writer>branch).rank(value) for branch in self.branches], default=UNFIT)


cdef class OptionalWriter(UnionWriter):
    """The usual union: null and one other."""

    cdef Writer present
    cdef int null_index

    def __init__(self, branches, names, aliases=()):
        super().__init__(branches, names, aliases)
        self.null_index = self.names.index("null")
        self.present = self.branches[1 - self.null_index]

    cdef int write(self, Buffer* out, object value) except -1:
        if value is None:
            return put_byte(out, 2 * self.null_index)
        if type(value) is tuple:
            return UnionWriter.write(self, out, value)
        put_byte(out, 2 - 2 * self.null_index)
        return self.present.write(out, value)
