"""Compares and hashes plain values as data, more strictly than `==` does."""

from libc.math cimport copysign


cpdef bint same(object one, object other) except -1:
    """Equal as data: unlike with `==`, True is not 1, -0.0 is not 0.0, and NaN is NaN."""
    if one is other:
        return True
    if isinstance(one, str):
        return one == other and (type(one) is str or same_branch(one, other))
    if isinstance(one, bool) or isinstance(other, bool):
        return False
    if isinstance(one, float) and isinstance(other, float):
        if one != one:
            return other != other
        return one == other and copysign(1, one) == copysign(1, other)
    if isinstance(one, (list, tuple)) and isinstance(other, (list, tuple)):
        return len(one) == len(other) and all(map(same, one, other))
    if isinstance(one, dict) and isinstance(other, dict):
        return (
            same_branch(one, other)
            and one.keys() == other.keys()
            and all(map(same, one.values(), map(other.get, one)))
        )
    return one == other


cdef bint same_branch(object one, object other) except -1:
    """A value that does not say which branch it is could be either."""
    branch = getattr(one, "branch", None)
    return branch is None or branch == getattr(other, "branch", branch)


cpdef object fingerprint(object value):
    """A key that is equal for values that are the `same`, and seldom for others."""
    if isinstance(value, dict):
        return frozenset([(key, fingerprint(item)) for key, item in value.items()])
    if isinstance(value, (list, tuple)):
        return tuple([fingerprint(item) for item in value])
    if isinstance(value, (bytearray, memoryview)):
        return bytes(value)
    try:
        hash(value)
    except TypeError:
        return None
    return value if value == value else None
