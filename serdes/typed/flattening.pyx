"""Turns instances into the plain values that a schema writes, whatever the annotations say."""

cimport cython

from wiretag.serdes.codec.buffer cimport Buffer
from wiretag.serdes.codec.nodes cimport Writer
from wiretag.serdes.codec.values cimport is_mapping
from wiretag.serdes.limits cimport LIMITS

from wiretag.serdes.codec.branch import Branch
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.typed.serializer_output import SerializerOutput
from wiretag.serdes.typed.field_mapping import (
    Flattened, is_tuple_of_fields, mapping_of, refuse_fields_of_a_subclass,
)
from wiretag.serdes.values.value_type import ANYTHING
from wiretag.serdes.typed.scalars import plain_scalar
from wiretag.serdes.typed.tags import tags_refusal

cdef object new_tuple = tuple.__new__  # A NamedTuple's own constructor is Python code.


def flatten(value, value_type, origins=None, list records=None, *, bint as_held=False):
    """With `origins`, each part is linked to what was read. `records` gets `Flattened`s.

    `as_held` passes over the classes' own serializers, for a value that does not leave the process.
    """
    cdef Flattener flattener = Flattener.__new__(Flattener)
    flattener.origins, flattener.records, flattener.as_held = origins, records, as_held
    flattener.integer_keyed = True
    flattener.has_schema = value_type is not ANYTHING and not as_held
    try:
        return flattener.plain(value, value_type, LIMITS.levels)
    except Exception as error:
        raise EncodeError.of(error)


cdef class Flattening(Writer):
    """Flattens an instance, and passes the result to a format's writer."""

    cdef Writer inner
    cdef object value_type

    def __init__(self, Writer inner not None, value_type):
        self.inner = inner
        self.value_type = value_type

    cdef int write(self, Buffer* out, object value) except -1:
        return self.inner.write(out, flatten(value, self.value_type))

    cpdef bytes encode(self, object value, bytes prefix=b""):
        return self.inner.encode(flatten(value, self.value_type), prefix)


@cython.final
cdef class Flattener:
    """Flattens one value."""

    cdef object origins
    cdef list records
    cdef bint as_held, has_schema
    # Of the slot that is being flattened.
    cdef frozenset annotated
    cdef bint integer_keyed

    cdef object plain(self, object value, object value_type, int levels_left):
        cls = type(value)
        if value is None or cls is str or cls is int or cls is bool:
            return value
        if self.origins is not None and id(value) in self.origins.scalars:
            return self.origins.as_read(value, value_type)
        if cls in value_type.classes:
            return value
        if levels_left < 0:
            raise EncodeError(f"it is nested over {LIMITS.levels} deep (limits.depth)")
        if (
            isinstance(value, (list, tuple, set, frozenset))
            and (value_type.item or value_type.open)
            and (cls is list or not is_tuple_of_fields(cls, value_type))
        ):
            flat = self.of_items(value, value_type, levels_left - 1)
        elif cls is not dict and (mapping := mapping_of(cls, value_type, self.as_held)) is not None:
            annotated, integer_keyed = self.annotated, self.integer_keyed
            if annotated and cls not in annotated:
                refuse_fields_of_a_subclass(mapping, annotated)
            if mapping.is_simple:
                flat = self.of_instance(value, mapping, None, levels_left - 1)
            elif self.has_schema and mapping.undeclared_tags:  # Its class was in no annotation.
                raise EncodeError(tags_refusal(mapping.undeclared_tags))
            elif mapping.serializers is None:
                flat = self.of_instance(value, mapping, mapping.integer_keyed, levels_left - 1)
            else:
                flat = self.of_dump(value, mapping, value_type, levels_left - 1)
            self.annotated, self.integer_keyed = annotated, integer_keyed
            if not isinstance(flat, dict):
                return flat
            if self.records is not None:
                self.records.append(new_tuple(Flattened, (flat, mapping, value, value_type)))
        elif is_mapping(value):
            flat = self.of_entries(value, value_type, levels_left - 1)
        else:
            return plain_scalar(value, value_type)
        if self.origins is not None:
            self.origins.link_if_known(flat, value)
        return flat

    cdef object of_items(self, object value, object value_type, int levels_left):
        if not isinstance(value, (set, frozenset)):
            items = self.each_of(value, value_type, levels_left)
        else:
            kept = [] if self.origins is None else self.origins.kept_of(value)
            items = self.each_of(kept, value_type, levels_left)
            items += in_order(self.each_of(value.difference(kept), value_type, levels_left))
        return items if value_type.listed_in is list else value_type.listed_in(items)

    cdef list each_of(self, object values, object value_type, int levels_left):
        cdef list items = []
        inner = value_type.item or ANYTHING
        try:
            for item in values:
                items.append(self.plain(item, inner, levels_left))
        except EncodeError as error:
            raise error.in_item(len(items))
        return items

    cdef object of_instance(
        self, object value, object mapping, frozenset integer_keyed, int levels_left
    ):
        cdef dict fields = {}
        for each in mapping.slots:
            name, attribute, inner, omits, self.annotated = each
            self.integer_keyed = integer_keyed is not None and name in integer_keyed
            try:
                item = getattr(value, attribute)
                if item is not omits:
                    fields[name] = self.plain(item, inner, levels_left)
            except Exception as error:
                raise EncodeError.of(error).in_field(name)
        if mapping.has_extras:
            self.annotated = None
            fields.update(self.of_entries(value.model_extra, ANYTHING, levels_left))
        return fields if mapping.branch is None else Branch(mapping.branch, fields)

    cdef object of_dump(self, object value, object mapping, object value_type, int levels_left):
        def flatten_part(part, inner, annotated=None):
            self.annotated, self.integer_keyed = annotated, bool(mapping.integer_keyed)
            return self.plain(part, inner, levels_left)

        return SerializerOutput(flatten_part).of_instance(value, mapping, value_type)

    cdef object of_entries(self, object value, object value_type, int levels_left):
        cdef dict entries = {}
        key_type, other = value_type.key or ANYTHING, value_type.entry or ANYTHING
        is_record = value_type.entry is None and len(value_type.records) == 1
        cdef dict known = value_type.records[0].types if is_record else {}
        for key, item in value.items():
            try:
                item = self.plain(item, known.get(key, other), levels_left)
                entries[self.key(key, key_type, levels_left)] = item
            except EncodeError as error:
                raise error.in_field(key) if key in known else error.in_entry()
        if len(entries) < len(value):
            raise EncodeError("two of its keys would be written as the same key")
        if isinstance(value, Branch):
            return Branch(value.branch, entries)
        is_rival = value_type.labelled and value_type.entry is not None and value_type.records
        return Branch("map", entries) if is_rival else entries

    cdef object key(self, object key, object key_type, int levels_left):
        plain = self.plain(key, key_type, levels_left)
        if type(plain) is int and self.integer_keyed and str in key_type.classes:
            return str(plain)
        return plain


cdef list in_order(list items):
    """A set's own order differs between runs, and equal keys must give equal bytes."""
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=repr)
