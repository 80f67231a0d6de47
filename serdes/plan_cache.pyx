"""A deserializer's cache of plans."""

cimport cython

from wiretag.serdes.bounded_cache import remember


@cython.final
cdef class PlanCache:
    """Finds a message's plan by its schema id.

    Where an id can mean another schema on another topic, the key also has the message's `origin`:
    (topic, is_key).
    """

    def __init__(self):
        self.by_id = {}

    def __len__(self):
        return len(self.by_id)

    cpdef Plan find(self, bytes message, object ctx):
        """The next message is likely to have the same plan, so it is also kept as `last`."""
        cdef tuple seen = None
        cdef Plan plan = self.by_id.get(key_of(message, None))
        if plan is None:
            seen = (None, None) if ctx is None else (ctx.topic, ctx.field)
            plan = self.by_id.get(key_of(message, origin_of(ctx)))
        while plan is not None and not is_for(plan, message):
            plan = plan.sibling
        if plan is not None:
            self.last, self.last_seen = plan, seen
        return plan

    def add(self, Plan plan not None, bytes prefix not None, tuple origin, Py_ssize_t generation):
        """`generation` is what that count was before the plan's schema was fetched."""
        key = key_of(prefix, origin)
        plan.prefix, plan.start = prefix, len(prefix)
        plan.sibling = self.by_id.get(key)  # Another type of the same document.
        remember(self.by_id, key, plan)
        if generation != self.generation:
            self.by_id.pop(key, None)
            self.last = None

    def forget(self):
        """A registry that was reset can give an old id to a new schema."""
        self.generation += 1
        self.by_id.clear()
        self.last = None


cpdef tuple origin_of(object ctx):
    return (None, False) if ctx is None else (ctx.topic, bool(ctx.field == "key"))


cdef inline object key_of(bytes message, tuple origin):
    schema_id = message[:17 if message.startswith(b"\1") else 5]
    return schema_id if origin is None else (schema_id, origin)
