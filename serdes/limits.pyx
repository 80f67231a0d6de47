"""Size limits on what is read, written and cached."""

# Nodes recurse on the C stack, which is as small as 128 KiB in some threads.
cdef int MOST_LEVELS = 250


cdef class Limits:
    """The class of `wiretag.limits`. Setting an attribute changes it for the whole process."""

    def __init__(self):
        self.message_bytes = 64 * 2**20
        self.decoded_bytes = 512 * 2**20
        self.zero_width_items = 1_000_000
        self.decimal_digits = 1_000
        self.lookaround_characters = 2_000
        self.schema_bytes = 2**20
        self.cache_entries = 1_000
        self.levels = 100

    @property
    def depth(self):
        return self.levels

    @depth.setter
    def depth(self, int levels):
        if not 0 < levels <= MOST_LEVELS:
            raise ValueError(f"depth must be from 1 to {MOST_LEVELS}")
        self.levels = levels


LIMITS = Limits()
limits = LIMITS
