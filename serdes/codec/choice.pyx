"""Finds which of several writers a value is meant for: a union's branch, or an event's type."""

from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF

from wiretag.serdes.codec.buffer cimport close_buffer, open_buffer
from wiretag.serdes.codec.nodes cimport FITS_MAP, UNFIT
from wiretag.serdes.codec.values cimport unfit

from wiretag.serdes.codec.branch import Branch, Symbol
from wiretag.serdes.errors import EncodeError


cdef class Choice(Writer):
    """Chooses among writers by the name that a value carries, or else by which one it fits best."""

    def __init__(self, branches, names, aliases=()):
        """`aliases` are (name, index) pairs. A name also answers to its last part, if unique."""
        self.branches = tuple([<Writer?>branch for branch in branches])
        self.names = tuple(names)
        others = {}
        for name, index in [*zip(self.names, range(len(self.names))), *aliases]:
            for label in (name, name.rpartition(".")[2]):
                others.setdefault(label, set()).add(index)
        self.labels = {label: found.pop() for label, found in others.items() if len(found) == 1}
        self.labels.update(zip(self.names, range(len(self.names))))

    cpdef tuple choose(self, object value):
        """The branch's index, and the value without its label."""
        cdef Buffer scratch
        open_buffer(&scratch)
        try:
            return self.labelled(value) or (self.pick(&scratch, value), value)
        except Exception as error:
            raise EncodeError.of(error)
        finally:
            close_buffer(&scratch)

    cdef object labelled(self, object value):
        """(index, value) for a value that names its branch, else None."""
        if type(value) is tuple:
            if len(value) == 2 and type(value[0]) is str and value[0] in self.labels:
                return self.labels[value[0]], value[1]
        elif type(value) is not str and isinstance(value, str):
            if type(value) is Symbol and value.branch in self.labels:
                return self.labels[value.branch], value
        elif isinstance(value, dict) and type(value) is not dict:
            name = value.branch if isinstance(value, Branch) else type(value).__name__
            index = self.labels.get(name, self.labels.get(name.rpartition(".")[2]))
            if index is not None:
                return index, value
            if isinstance(value, Branch):
                raise EncodeError(f"expected {' or '.join(self.names)}, got {name}")
        return None

    cdef Py_ssize_t pick(self, Buffer* out, object value) except -1:
        cdef Py_ssize_t index, best = -1, nearest = -1, rivals = 0
        cdef int rank, highest = UNFIT, lowest = UNFIT
        for index in range(len(self.branches)):
            rank = (<Writer>self.branches[index]).rank(value)
            rivals += rank >= FITS_MAP
            if rank > highest:
                best, highest = index, rank
            elif rank < lowest:
                nearest, lowest = index, rank
        if rivals > 1:
            return self.by_trial(out, value)
        if best < 0 and nearest < 0:
            if type(value) is tuple and len(value) == 2 and type(value[0]) is str:
                raise unknown_name(value[0], self.names)
            raise unfit(" or ".join(self.names) or "no value at all", value)
        return best if best >= 0 else nearest

    cdef Py_ssize_t by_trial(self, Buffer* out, object value) except -1:
        """Outcomes are kept for the message, or nested look-alikes would take exponential time."""
        if out.choices == NULL:
            choices = {}
            Py_INCREF(choices)
            out.choices = <PyObject*>choices
        choices = <dict>out.choices
        key = (self, id(value))
        if key not in choices:
            # Holding the value keeps its id from being reused.
            choices[key] = (self.try_rivals(out, value), value)
        outcome = choices[key][0]
        if isinstance(outcome, EncodeError):
            raise EncodeError(outcome.reason, outcome.path)
        return outcome

    cdef object try_rivals(self, Buffer* out, object value):
        """The index of the one best branch that can write `value`, or an error."""
        cdef Py_ssize_t used = out.at - out.start, zero_width_left = out.zero_width_left
        cdef int levels_left = out.levels_left
        memory_left = out.memory_left
        ranks = [(<Writer>branch).rank(value) for branch in self.branches]
        errors = []
        for level in sorted({rank for rank in ranks if rank >= FITS_MAP}, reverse=True):
            able = []
            for index in [index for index, rank in enumerate(ranks) if rank == level]:
                try:
                    (<Writer>self.branches[index]).write(out, value)
                    able.append(index)
                except EncodeError as error:
                    errors.append(error)
                out.at = out.start + used
                out.levels_left, out.zero_width_left = levels_left, zero_width_left
                out.memory_left = memory_left
            if len(able) == 1:
                return able[0]
            if able:
                names = [self.names[index] for index in able]
                return EncodeError(
                    f"the dict fits {' and '.join(names)} equally; write ({names[0]!r}, value)"
                )
        return max(errors, key=path_length)


def unknown_name(name, names):
    """It is not quoted, since it may have come from the payload."""
    if alike := [each for each in names if each.rpartition(".")[2] == name]:
        problem = f"could be {' or '.join(alike)}; give the full name"
    else:
        problem = f"is not {' or '.join(names)}"
    return EncodeError(f"the name in (name, value) {problem}")


def path_length(error):
    return len(error.path)
