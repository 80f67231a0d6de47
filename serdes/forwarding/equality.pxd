cpdef bint same(object one, object other) except -1
cpdef object fingerprint(object value)
