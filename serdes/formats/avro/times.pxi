"""Avro's dates, times, timestamps and durations."""

from cpython cimport datetime as dt
from libc.stdint cimport INT64_MAX, INT64_MIN, UINT32_MAX, int64_t

from wiretag.serdes.codec.buffer cimport Buffer, put_little_endian, put_zigzag
from wiretag.serdes.codec.cursor cimport Cursor, read_little_endian, read_zigzag
from wiretag.serdes.codec.nodes cimport CONVERTS, FITS, NEAR_MISS, STANDS_FOR, UNFIT, Reader, Writer
from wiretag.serdes.codec.values cimport as_integer, integer_rank, is_integer, is_numpys, unfit

from datetime import UTC as _UTC

from wiretag.serdes.values.times import Duration
from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.values.json_scalars import check_not_missing
from wiretag.serdes.values.numpy_scalars import python_scalar

dt.import_datetime()

cdef object UTC = _UTC
cdef int64_t MICROS = 1_000_000
cdef int64_t NANOS = 1_000_000_000
cdef int64_t DAY = 86_400
# 0001-01-01 and 9999-12-31, the ends of Python's calendar, in days from 1970.
cdef int64_t FIRST_DAY = -719_162
cdef int64_t LAST_DAY = 2_932_896


cdef struct Date:
    int year, month, day


# Both conversions count from 1 March of year 0, so that a leap day ends its year.
cdef inline Date date_of(int64_t days_from_1970) noexcept:
    cdef unsigned int quarter_days = 4 * (days_from_1970 + 719_468) + 3
    cdef unsigned int in_century = quarter_days % 146_097 | 3
    cdef unsigned int in_year = 5 * (in_century % 1461 // 4) + 2
    cdef Date date
    date.year = quarter_days // 146_097 * 100 + in_century // 1461
    date.month = in_year // 153 + 3
    date.day = in_year % 153 // 5 + 1
    if date.month > 12:
        date.year += 1
        date.month -= 12
    return date


cdef inline int64_t days_of(object date) noexcept:
    cdef int month = dt.date_month(date)
    cdef int year = dt.date_year(date) - (month < 3)
    cdef int in_year = (153 * ((month + 9) % 12) + 2) // 5 + dt.date_day(date) - 1
    return 365 * year + year // 4 - year // 100 + year // 400 + in_year - 719_468


cdef class Unit:
    """A logical type that counts ticks, and the counts that Python can hold."""

    cdef str name
    cdef int64_t per_second
    cdef readonly int64_t lowest, highest

    def __init__(self, str name, int64_t per_second):
        self.name = name
        self.per_second = per_second
        if name == "date":
            self.lowest, self.highest = FIRST_DAY, LAST_DAY
        elif "timestamp" not in name:
            self.lowest, self.highest = 0, DAY * per_second - 1
        elif per_second == NANOS:
            self.lowest, self.highest = INT64_MIN, INT64_MAX
        else:
            self.lowest = FIRST_DAY * DAY * per_second
            self.highest = (LAST_DAY + 1) * DAY * per_second - 1


cdef class TicksReader(Reader):
    """Gives the count itself, which suits nanoseconds: a datetime cannot hold them."""

    cdef Unit unit
    cdef int64_t written_per_second

    def __init__(self, Unit unit not None, int64_t written_per_second):
        self.unit = unit
        self.written_per_second = written_per_second

    cdef object read(self, Cursor* cursor):
        cdef int64_t ticks = read_zigzag(cursor)
        if self.written_per_second != self.unit.per_second:
            ticks = self.rescaled(ticks)
        if not self.unit.lowest <= ticks <= self.unit.highest:
            raise self.out_of_range()
        return self.value_of(ticks)

    cdef int64_t rescaled(self, int64_t ticks) except? -1:
        cdef int64_t ratio
        if self.written_per_second > self.unit.per_second:
            ratio = self.written_per_second // self.unit.per_second
            if ticks % ratio:
                raise DecodeError(f"the time is finer than the reader's {self.unit.name}")
            return ticks // ratio
        ratio = self.unit.per_second // self.written_per_second
        if not INT64_MIN // ratio <= ticks <= INT64_MAX // ratio:
            raise self.out_of_range()
        return ticks * ratio

    cdef object out_of_range(self):
        return DecodeError(
            f"the number is outside the range of {self.unit.name}. To read such values, as "
            "PostgreSQL's infinity, give the reader a plain integer here"
        )

    cdef object value_of(self, int64_t ticks):
        return ticks


cdef class DateReader(TicksReader):
    """Reads days since 1970 as a `date`."""

    cdef object value_of(self, int64_t ticks):
        cdef Date date = date_of(ticks)
        return dt.date_new(date.year, date.month, date.day)


cdef class TimeReader(TicksReader):
    """Reads ticks since midnight as a `time`."""

    cdef object value_of(self, int64_t ticks):
        cdef int64_t micros = ticks * (MICROS // self.unit.per_second)
        cdef int seconds = micros // 1_000_000
        return dt.time_new(seconds // 3600, seconds // 60 % 60, seconds % 60, micros % MICROS, None)


cdef class TimestampReader(TicksReader):
    """Reads ticks since 1970 as a `datetime`, in UTC unless the type is local."""

    cdef object zone
    cdef int64_t micros_per_tick

    def __init__(self, Unit unit not None, int64_t written_per_second):
        super().__init__(unit, written_per_second)
        self.zone = None if unit.name.startswith("local") else UTC
        self.micros_per_tick = MICROS // unit.per_second

    cdef object value_of(self, int64_t ticks):
        # Counted from the first day, so that no division is of a negative number.
        cdef int64_t micros = (ticks - self.unit.lowest) * self.micros_per_tick
        cdef int seconds = micros // 1_000_000 % 86_400
        cdef Date date = date_of(micros // 1_000_000 // 86_400 + FIRST_DAY)
        return dt.datetime_new(
            date.year, date.month, date.day,
            seconds // 3600, seconds // 60 % 60, seconds % 60, micros % 1_000_000, self.zone,
        )


cdef class TicksWriter(Writer):
    """Takes a value of the right class, floored to the unit, or else the count as an int."""

    cdef Unit unit
    cdef str expected

    def __init__(self, Unit unit not None, str expected):
        self.unit = unit
        self.expected = expected

    cdef int write(self, Buffer* out, object value) except -1:
        cdef Unit unit = self.unit
        if is_numpys(value):
            value = python_scalar(value)
        if self.takes(value):
            return put_zigzag(out, self.ticks_of(value))
        if is_integer(value):
            return put_zigzag(out, as_integer(value, unit.lowest, unit.highest, unit.name))
        if dt.PyDateTime_Check(value) or dt.PyTime_Check(value):
            check_not_missing(value)
            zoned = "a naive" if value.utcoffset() is None else "an aware"
            raise EncodeError(f"expected {self.expected}, got {zoned} {type(value).__name__}")
        raise unfit(self.expected, value)

    cdef int rank(self, object value) except? -1:
        if self.takes(value):
            return FITS
        if integer_rank(value, self.unit.lowest, self.unit.highest) == FITS:
            return FITS if self.unit.per_second == NANOS else STANDS_FOR
        return NEAR_MISS if dt.PyDate_Check(value) or dt.PyTime_Check(value) else UNFIT

    cdef bint takes(self, object value) except -1:
        raise NotImplementedError

    cdef int64_t ticks_of(self, object value) except? -1:
        raise NotImplementedError


cdef class DateWriter(TicksWriter):
    """Writes a `date` as days since 1970."""

    def __init__(self, Unit unit):
        super().__init__(unit, "a date")

    cdef bint takes(self, object value) except -1:
        return dt.PyDate_Check(value) and not dt.PyDateTime_Check(value)

    cdef int64_t ticks_of(self, object value) except? -1:
        return days_of(value)


cdef class TimeWriter(TicksWriter):
    """Writes a `time` as ticks since midnight."""

    def __init__(self, Unit unit):
        super().__init__(unit, "a naive time")

    cdef bint takes(self, object value) except -1:
        return dt.PyTime_Check(value) and dt.time_tzinfo(value) is None

    cdef int rank(self, object value) except? -1:
        # One union can have both units, and the finer one must get what the other would floor.
        if self.takes(value) and dt.time_microsecond(value) % (MICROS // self.unit.per_second):
            return CONVERTS
        return TicksWriter.rank(self, value)

    cdef int64_t ticks_of(self, object value) except? -1:
        cdef int64_t minutes = dt.time_hour(value) * 60 + dt.time_minute(value)
        cdef int64_t micros = (minutes * 60 + dt.time_second(value)) * MICROS
        return (micros + dt.time_microsecond(value)) // (MICROS // self.unit.per_second)


cdef class TimestampWriter(TicksWriter):
    """Writes a `datetime` as ticks since 1970."""

    cdef bint local

    def __init__(self, Unit unit not None):
        self.local = unit.name.startswith("local")
        super().__init__(unit, "a naive datetime" if self.local else "a datetime with a time zone")

    cdef bint takes(self, object value) except -1:
        if not dt.PyDateTime_Check(value):
            return False
        if dt.datetime_tzinfo(value) is UTC:
            return not self.local
        if not dt.PyDateTime_CheckExact(value) and value != value:
            return False
        return (value.utcoffset() is None) == self.local

    cdef int64_t ticks_of(self, object value) except? -1:
        cdef int64_t hours = days_of(value) * 24 + dt.datetime_hour(value)
        cdef int64_t seconds = (hours * 60 + dt.datetime_minute(value)) * 60
        cdef int64_t micros = (seconds + dt.datetime_second(value)) * MICROS
        micros += dt.datetime_microsecond(value)
        if not self.local and dt.datetime_tzinfo(value) is not UTC:
            offset = value.utcoffset()
            micros -= (dt.timedelta_days(offset) * DAY + dt.timedelta_seconds(offset)) * MICROS
            micros -= dt.timedelta_microseconds(offset)
        if self.unit.per_second == NANOS:
            # A pandas Timestamp is a datetime that does have nanoseconds.
            nanos = <object>micros * 1000 + getattr(value, "nanosecond", 0)
            return as_integer(nanos, INT64_MIN, INT64_MAX, self.unit.name)
        if not FIRST_DAY * DAY * MICROS <= micros < (LAST_DAY + 1) * DAY * MICROS:
            raise EncodeError("in UTC, this time is outside the years 1 to 9999")
        if self.unit.per_second == MICROS:
            return micros
        return micros // 1000 - (micros % 1000 < 0)


cdef class DurationReader(Reader):
    """Reads months, days and milliseconds as a `Duration`."""

    cdef object read(self, Cursor* cursor):
        return Duration._make([read_little_endian(cursor, 4) for _ in range(3)])


cdef class DurationWriter(Writer):
    """Writes a `Duration`."""

    cdef int write(self, Buffer* out, object value) except -1:
        if self.rank(value) == UNFIT:
            raise unfit("a Duration", value)
        for part in value:
            put_little_endian(out, as_integer(part, 0, UINT32_MAX, "a duration's part"), 4)
        return 0

    cdef int rank(self, object value) except? -1:
        if isinstance(value, Duration):
            return FITS
        return STANDS_FOR if type(value) is tuple and len(value) == 3 else UNFIT
