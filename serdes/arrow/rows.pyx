"""The loop over a batch of messages. It gives each to a compiled filler, or else to a plain read."""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc

from wiretag.serdes.arrow.appenders cimport Appender, require
from wiretag.serdes.arrow.columns cimport Column, Columns, Filler, close_union, truncate
from wiretag.serdes.codec.cursor cimport Cursor, cursor_over
from wiretag.serdes.limits cimport LIMITS

from wiretag.serdes.arrow.appenders import BatchFull
from wiretag.serdes.arrow.conversions import BeyondNanoseconds, unfit
from wiretag.serdes.errors import DecodeError, SchemaError

cdef enum:
    QUEUE_LENGTH = 16_384
    # Getting the GIL back from a busy thread takes 5 ms, so it is kept for a short run of messages.
    SHORT_RUN = 64
    MOST_KNOWN_PREFIXES = 32


@cython.final
cdef class Route:
    """How the messages of one plan get into columns without a dict.

    `child` is the column that they fill, or -1 if their fields are the columns.
    """

    cdef Filler filler
    cdef Py_ssize_t child, start
    cdef object plan

    def __init__(self, Filler filler not None, Py_ssize_t child, plan):
        self.filler, self.child, self.plan, self.start = filler, child, plan, plan.start


cdef struct Job:
    PyObject* route  # NULL for a tombstone
    PyObject* message
    const unsigned char* start
    const unsigned char* end


cdef struct Prefix:
    PyObject* route
    const unsigned char* start
    Py_ssize_t size


@cython.final
cdef class Rows:
    """A table's rows so far, cut into record batches where a column's offsets would overflow."""

    cdef Columns columns
    cdef Appender appender
    cdef list batches
    cdef Py_ssize_t batched
    cdef readonly list tombstones

    def __init__(self, column_type, Appender appender not None, int64_t last_offset):
        self.columns, self.appender = Columns(column_type, last_offset), appender
        self.batches, self.tombstones = [], []

    def __len__(self):
        return self.batched + self.columns.root.length

    cpdef append(self, object value, Py_ssize_t child=-1):
        """Adds the whole row, or nothing."""
        try:
            return self.append_to_batch(value, child)
        except BeyondNanoseconds as error:
            raise SchemaError(
                f"a column of nanoseconds cannot hold {error.path or 'the value'}, since "
                f"{error.reason}. For microseconds, pass truncate_timestamps=True, or give export "
                "--truncate-timestamps"
            ) from None
        except BatchFull:
            if not self.columns.root.length:
                raise unfit("it has more in one column than Arrow's 2 GiB") from None
        self.batched += self.columns.root.length
        self.batches.append(self.columns.take())
        return self.append(value, child)

    cdef append_to_batch(self, object value, Py_ssize_t child):
        cdef Column* root = &self.columns.root
        cdef int64_t length = root.length
        cdef Cursor cursor = cursor_over(b"")
        try:
            if child < 0:
                self.appender.append(root, value, &cursor)
            else:
                (<Appender>self.appender.children[child]).append(&root.children[child], value, &cursor)
                require(close_union(root), root)
        except BaseException:
            truncate(root, length)
            raise

    def take(self):
        """Gives up its record batches, of which there is at least one."""
        batches, self.batches, self.batched = [*self.batches, self.columns.take()], [], 0
        self.tombstones = []
        return batches

    def extend(self, tuple messages not None, Py_ssize_t start, source, ctx):
        """Adds a row for each message from `start` on, as far as the first that raises."""
        cdef Queue queue = Queue(self, source, len(messages) - start)
        cdef Py_ssize_t before = len(self)
        try:
            try:
                queue.add_all(messages, start, ctx)
            finally:
                queue.drain()  # An earlier message's error comes first.
        except DecodeError as error:
            error.index, error.__context__ = start + len(self) - before, None
            raise


@cython.final
cdef class Queue:
    """Messages that have a filler, collected so that many are read for one release of the GIL."""

    cdef Rows rows
    cdef object source
    cdef Job* jobs
    cdef Py_ssize_t count, capacity
    cdef Prefix[MOST_KNOWN_PREFIXES] prefixes
    cdef Py_ssize_t prefix_count
    # The objects that `jobs` and `prefixes` point into, unless the caller's tuple has them.
    cdef list held_for_jobs, held_for_prefixes

    def __cinit__(self, Rows rows, source, Py_ssize_t expected):
        self.rows, self.source = rows, source
        self.held_for_jobs, self.held_for_prefixes = [], []
        self.capacity = max(1, min(expected, QUEUE_LENGTH))
        self.jobs = <Job*>malloc(self.capacity * sizeof(Job))
        if self.jobs == NULL:
            raise MemoryError

    def __dealloc__(self):
        free(self.jobs)

    cdef add_all(self, tuple messages, Py_ssize_t start, object ctx):
        cdef bint prefix_decides = ctx is None or not ctx.headers
        cdef PyObject* route
        for index in range(start, len(messages)):
            message = messages[index]
            if self.count == self.capacity:
                self.drain()
            if message is None:
                self.add(NULL, b"")
            elif type(message) is not bytes:
                self.locate(message, ctx, False)
            elif (route := self.route_by_prefix(<bytes>message)) != NULL:
                self.add(route, <bytes>message)
            else:
                self.locate(message, ctx, prefix_decides)

    cdef inline PyObject* route_by_prefix(self, bytes message) noexcept:
        cdef const unsigned char* data = message
        cdef Prefix* known
        cdef Py_ssize_t index, place
        for index in range(self.prefix_count):
            known = &self.prefixes[index]
            place = known.size - 1
            if place < len(message):
                while place >= 0 and data[place] == known.start[place]:  # Ids differ at their end.
                    place -= 1
                if place < 0:
                    return known.route
        return NULL

    cdef locate(self, object given, object ctx, bint prefix_decides):
        cdef Route route
        cdef bytes message
        plan, message, route = self.source.locate(given, ctx)
        if plan is None:
            self.add(NULL, b"")
        elif route is None:
            self.drain()
            self.source.append(self.rows, plan, message)
        else:
            self.held_for_jobs.append((route, message))
            self.add(<PyObject*>route, message)
            if prefix_decides and self.prefix_count < MOST_KNOWN_PREFIXES:
                self.held_for_prefixes.append((route, message))
                self.prefixes[self.prefix_count] = Prefix(<PyObject*>route, message, route.start)
                self.prefix_count += 1

    cdef inline void add(self, PyObject* route, bytes message) noexcept:
        cdef Job* job = &self.jobs[self.count]
        job.route, job.message, job.start = route, <PyObject*>message, message
        job.end = job.start + len(message)
        self.count += 1

    cdef drain(self):
        cdef Py_ssize_t done = 0, count = self.count, stop, most = LIMITS.message_bytes
        cdef Cursor limits = cursor_over(b"")
        cdef Column* root = &self.rows.columns.root
        cdef Job* job
        self.count = 0
        while done < count:
            stop = min(count, done + SHORT_RUN)
            done = fill(root, self.jobs, done, stop, &limits, most)
            if done == stop < count:
                with nogil:
                    done = fill(root, self.jobs, done, count, &limits, most)
            if done < count:
                job = &self.jobs[done]
                if job.route == NULL:
                    self.source.append(self.rows, None, None)
                else:
                    self.source.append(self.rows, (<Route>job.route).plan, <object>job.message)
                done += 1
        self.held_for_jobs.clear()


cdef Py_ssize_t fill(
    Column* root, Job* jobs, Py_ssize_t start, Py_ssize_t stop, Cursor* limits, Py_ssize_t most_bytes
) noexcept nogil:
    """Gives the position of the first job that needs the plain read, or else `stop`."""
    cdef Py_ssize_t index, child
    cdef int64_t length
    cdef Cursor cursor
    cdef Job* job
    for index in range(start, stop):
        job, length, cursor = &jobs[index], root.length, limits[0]
        if job.route == NULL or job.end - job.start > most_bytes:
            return index
        cursor.at, cursor.end = job.start + (<Route>job.route).start, job.end
        child = (<Route>job.route).child
        if not (
            (<Route>job.route).filler.fill(root if child < 0 else &root.children[child], &cursor)
            and (child < 0 or close_union(root))
        ):
            truncate(root, length)
            return index
    return stop
