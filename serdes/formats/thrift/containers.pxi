"""Thrift's lists, sets and maps. A `code` is what the protocol writes for a type."""

from libc.stdint cimport int64_t

from wiretag.serdes.codec.buffer cimport Buffer, enter, leave, put_byte, put_bytes
from wiretag.serdes.codec.cursor cimport (
    CONTAINER_BYTES, ENTRY_BYTES, SCALAR_BYTES, TABLE_BYTES, Cursor, ascend, descend, spend,
    spend_on_item, take,
)
from wiretag.serdes.codec.nodes cimport Reader, Writer
from wiretag.serdes.codec.values cimport as_dict, unfit
from wiretag.serdes.formats.thrift.wire cimport put_size, read_size, usual_code

from uuid import UUID

from wiretag.serdes.errors import DecodeError, EncodeError


cdef enum:
    LONG_LIST = 15  # From here on, a compact list's size follows its header.
    MOST_ALIKE = 32


cdef inline int check_code(int code, int expected, int64_t count) except -1:
    """An empty container need not give a type."""
    if code != expected and (code or count):
        raise DecodeError("its items are not of the type that the writer's schema declares")
    return 0


cdef class ListReader(Reader):
    """Reads a list; or a set whose items cannot be hashed."""

    cdef bint compact
    cdef int code
    cdef Reader item

    def __init__(self, bint compact, int code, Reader item not None):
        self.compact = compact
        self.code = code
        self.item = item

    cdef object read(self, Cursor* cursor):
        cdef list items = []
        cdef int64_t count = self.read_header(cursor)
        descend(cursor, 0)
        try:
            for _ in range(count):
                item = self.item.read(cursor)
                spend_on_item(cursor, item)
                items.append(item)
        except Exception as error:
            raise DecodeError.of(error).in_item(len(items))
        ascend(cursor)
        return items

    cdef int64_t read_header(self, Cursor* cursor) except -1:
        cdef int code = take(cursor, 1)[0]
        cdef int64_t count = LONG_LIST
        if self.compact:
            count, code = code >> 4, code & 15
        if count == LONG_LIST:
            count = read_size(cursor, self.compact)
        check_code(usual_code(code, self.compact), self.code, count)
        return count


cdef class SetReader(ListReader):
    """Reads a set as a Python set."""

    cdef object read(self, Cursor* cursor):
        cdef list items = ListReader.read(self, cursor)
        cdef dict hashes = {}
        spend(cursor, len(items) * ENTRY_BYTES)
        for item in items if len(items) > MOST_ALIKE else ():
            count_hash(hashes, item)
        return set(items)


cdef int count_hash(dict hashes, object key) except -1:
    """Any number of UUIDs can be given one hash, and would take hours to put in a set or dict."""
    if type(key) is UUID:
        hashed = hash(key)
        hashes[hashed] = count = hashes.get(hashed, 0) + 1
        if count > MOST_ALIKE:
            raise DecodeError(f"over {<int>MOST_ALIKE} of its UUIDs have the same hash")
    return 0


cdef class ListWriter(Writer):
    """Writes a list."""

    cdef bint compact
    cdef int code
    cdef Writer item

    def __init__(self, bint compact, int code, Writer item not None):
        self.compact = compact
        self.code = code
        self.item = item

    cdef int write(self, Buffer* out, object value) except -1:
        if not isinstance(value, (list, tuple)):
            raise unfit("a list", value)
        return self.write_items(out, value if type(value) is list else list(value), None)

    cdef int write_items(self, Buffer* out, list items, set written) except -1:
        """Unless `written` is None, it gathers each item's bytes, and refuses repeats."""
        cdef Py_ssize_t index = 0, count = len(items), start
        enter(out, 0)
        put_byte(out, min(count, LONG_LIST) << 4 | self.code if self.compact else self.code)
        if count >= LONG_LIST or not self.compact:
            put_size(out, self.compact, count)
        try:
            for index in range(count):
                start = out.at - out.start
                self.item.write(out, items[index])
                if written is not None:
                    add_new(written, out, start)
        except Exception as error:
            raise EncodeError.of(error).in_item(index)
        leave(out)
        return 0


cdef class SetWriter(ListWriter):
    """Writes a set, and refuses an item that comes twice."""

    cdef int write(self, Buffer* out, object value) except -1:
        if not isinstance(value, (set, frozenset, list, tuple)):
            raise unfit("a set", value)
        cdef set written = set()
        self.write_items(out, list(value), written)
        if isinstance(value, (set, frozenset)):
            # Python's order differs between processes, and equal keys must have equal bytes.
            in_order = b"".join(sorted(written))
            out.at -= len(in_order)
            put_bytes(out, in_order)
        return 0


cdef int add_new(set written, Buffer* out, Py_ssize_t start) except -1:
    data = (<char*>out.start)[start:out.at - out.start]
    if data in written:
        raise EncodeError("the same item or key comes twice")
    written.add(data)
    return 0


cdef class MapReader(Reader):
    """Reads a map as a dict."""

    cdef bint compact
    cdef int key_code, item_code
    cdef Reader key, item

    def __init__(
        self, bint compact, int key_code, Reader key not None, int item_code, Reader item not None
    ):
        self.compact = compact
        self.key_code, self.key = key_code, key
        self.item_code, self.item = item_code, item

    cdef object read(self, Cursor* cursor):
        cdef dict items = {}
        cdef int64_t index, count = self.read_header(cursor)
        cdef dict hashes = {} if count > MOST_ALIKE else None
        descend(cursor, 0)
        spend(cursor, count and TABLE_BYTES + count * (ENTRY_BYTES + 2 * SCALAR_BYTES))
        for index in range(count):
            key = read_part(cursor, self.key, "[key]")
            if hashes is not None:
                count_hash(hashes, key)
            try:
                items[key] = self.item.read(cursor)
                if len(items) == index:
                    raise DecodeError("the map has the same key twice")
            except Exception as error:
                raise DecodeError.of(error).in_entry()
        ascend(cursor)
        return items

    cdef int64_t read_header(self, Cursor* cursor) except -1:
        cdef int key_code, item_code
        cdef int64_t count
        if self.compact:
            count = read_size(cursor, True)
            item_code = take(cursor, 1)[0] if count else 0
            key_code, item_code = usual_code(item_code >> 4, True), usual_code(item_code & 15, True)
        else:
            key_code = take(cursor, 1)[0]
            item_code = take(cursor, 1)[0]
            count = read_size(cursor, False)
        check_code(key_code, self.key_code, count)
        check_code(item_code, self.item_code, count)
        return count


cdef class EntriesReader(MapReader):
    """Reads a map whose keys cannot be hashed, as a list of `{"key": ..., "value": ...}`."""

    cdef object read(self, Cursor* cursor):
        cdef list entries = []
        cdef int64_t count = self.read_header(cursor)
        descend(cursor, 0)
        spend(cursor, count * (CONTAINER_BYTES + TABLE_BYTES + 2 * SCALAR_BYTES))
        try:
            for _ in range(count):
                key = read_part(cursor, self.key, "key")
                entries.append({"key": key, "value": read_part(cursor, self.item, "value")})
        except Exception as error:
            raise DecodeError.of(error).in_item(len(entries))
        ascend(cursor)
        return entries


cdef inline object read_part(Cursor* cursor, Reader reader, str step):
    try:
        return reader.read(cursor)
    except Exception as error:
        raise DecodeError.of(error).in_field(step)


cdef class MapWriter(Writer):
    """Writes a dict as a map."""

    cdef bint compact
    cdef int key_code, item_code
    cdef Writer key, item
    cdef bint may_repeat

    def __init__(
        self, bint compact, int key_code, Writer key not None, int item_code, Writer item not None,
        bint may_repeat=True,
    ):
        """Keys `may_repeat` where they have two forms, such as a symbol and its number."""
        self.compact = compact
        self.key_code, self.key = key_code, key
        self.item_code, self.item = item_code, item
        self.may_repeat = may_repeat

    cdef int write(self, Buffer* out, object value) except -1:
        cdef dict items = as_dict(value, "a dict")
        cdef Py_ssize_t start
        cdef set written = set() if self.may_repeat else None
        enter(out, 0)
        self.put_header(out, len(items))
        for key, item in items.items():
            try:
                start = out.at - out.start
                self.key.write(out, key)
                if written is not None:
                    add_new(written, out, start)
                self.item.write(out, item)
            except Exception as error:
                raise EncodeError.of(error).in_entry()
        leave(out)
        return 0

    cdef int put_header(self, Buffer* out, Py_ssize_t count) except -1:
        if self.compact:
            put_size(out, True, count)
            return put_byte(out, self.key_code << 4 | self.item_code) if count else 0
        put_byte(out, self.key_code)
        put_byte(out, self.item_code)
        return put_size(out, False, count)


cdef class EntriesWriter(MapWriter):
    """Writes a list of `{"key": ..., "value": ...}` as a map."""

    cdef int write(self, Buffer* out, object value) except -1:
        if not isinstance(value, (list, tuple)):
            raise unfit("a list of dicts, each with a key and a value", value)
        cdef tuple entries = tuple(value)
        cdef Py_ssize_t index = 0, start
        cdef set written = set()
        enter(out, 0)
        self.put_header(out, len(entries))
        try:
            for index in range(len(entries)):
                entry = as_dict(entries[index], "a dict with a key and a value")
                if entry.keys() != {"key", "value"}:
                    raise EncodeError("expected a dict with just a key and a value")
                start = out.at - out.start
                write_part(out, self.key, entry, "key")
                add_new(written, out, start)
                write_part(out, self.item, entry, "value")
        except Exception as error:
            raise EncodeError.of(error).in_item(index)
        leave(out)
        return 0


cdef int write_part(Buffer* out, Writer writer, dict entry, str name) except -1:
    try:
        return writer.write(out, entry[name])
    except Exception as error:
        raise EncodeError.of(error).in_field(name)


cdef class FailingWriter(Writer):
    """Raises when it is reached: the writer's type cannot hold a value of the reader's."""

    cdef str reason

    def __init__(self, str reason):
        self.reason = reason

    cdef int write(self, Buffer* out, object value) except -1:
        raise EncodeError(self.reason)
