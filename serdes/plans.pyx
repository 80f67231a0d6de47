"""A deserializer's plans, by the prefix of their messages."""

cimport cython

from wiretag.serdes.bounded import remember


@cython.final
cdef class Plans:
    def __init__(self):
        self.by_id = {}

    def __len__(self):
        return len(self.by_id)

    cpdef Plan find(self, bytes message):
        """The next message is likely to have the same plan, so it is also kept as `last`."""
        cdef Plan plan = self.by_id.get(id_in(message))
        while plan is not None and not is_for(plan, message):
            plan = plan.sibling
        if plan is not None:
            self.last = plan
        return plan

    def add(self, Plan plan not None, bytes prefix not None, Py_ssize_t doubts):
        """`doubts` is what that count was before the plan's schema was fetched."""
        key = id_in(prefix)
        plan.prefix, plan.start = prefix, len(prefix)
        plan.sibling = self.by_id.get(key)  # Another type of the same document.
        remember(self.by_id, key, plan)
        if doubts != self.doubts:
            self.by_id.pop(key, None)
            self.last = None

    def forget(self):
        """A registry that was reset can give an old id to a new schema."""
        self.doubts += 1
        self.by_id.clear()
        self.last = None


cdef inline bytes id_in(bytes message):
    return message[:17 if message.startswith(b"\1") else 5]
