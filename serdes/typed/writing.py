"""Finds the schema and the node that write an instance, from its class."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, get_origin

from wiretag.serdes.codec.nodes import Writer
from wiretag.serdes.errors import EncodeError, SchemaError
from wiretag.serdes.schema import Schema
from wiretag.serdes.typed.binding import Binding
from wiretag.serdes.typed.class_fields import is_record_class
from wiretag.serdes.typed.flattening import Flattening, flatten
from wiretag.serdes.typed.forwarding.serializers import require_repeatable_within
from wiretag.serdes.typed.masked_fields import InstancesOnly, Masks, hides_data
from wiretag.serdes.typed.own_serializers import own_serializers
from wiretag.serdes.typed.shapes import ClassShape, records_within, unparametrized
from wiretag.serdes.typed.tags import refuse_tags_in_own_json, require_tags_declared
from wiretag.serdes.typed.type_hints import shape_of
from wiretag.serdes.typed.type_lookup import named_after, plain_type


def writers_for(schema: Schema, given: Any = None) -> Callable[[type], Writer]:
    """The node for each class of value. `given` is the class that the schema came from, if any."""
    if schema.source_class is not None:
        # Here, since JSON Schema's libraries are an extra.
        from wiretag.serdes.typed.json_schema.writing import InstanceDumper

        own = InstanceDumper(schema).writer_for

        @lru_cache
        def own_writer_for(cls: type) -> Writer:
            refuse_tags_in_own_json(shape_of(cls))  # A subclass may have added some.
            return _guarded(own(cls), schema.source_class)

        return own_writer_for
    plain = schema.writer()
    try:
        for each in records_within(shape_of(given) if given else ()):
            own_serializers(each)
    except EncodeError as refusal:
        raise SchemaError(refusal.reason) from None

    @lru_cache
    def writer_for(cls: type) -> Writer:
        if given is None and not is_record_class(cls):
            return plain
        # Here, so that those who write only dicts of another format never load Avro.
        from wiretag.serdes.typed.avro.instance_writing import dict_writer, instance_writer

        if not is_record_class(cls):
            return _guarded(dict_writer(schema, given), given)
        if given is not None and not issubclass(cls, _bare(given)):
            is_namesake = given.__name__ == cls.__name__
            names = (f"{c.__module__}." * is_namesake + c.__name__ for c in (given, cls))
            raise EncodeError("expected {}, got {}".format(*names))
        hint = given if cls is get_origin(given) else cls
        [record] = shape_of(hint)
        require_tags_declared((record,), plain_type(schema))
        source = given or hint
        direct = instance_writer(schema, record, source) if isinstance(record, ClassShape) else None
        return _guarded(direct or Flattening(plain, plain_type(schema)), hint)

    return writer_for


def require_read_as(given: Any, binding: Binding | None) -> None:
    """`forward` runs the serializers of the class that read the event, and no other's."""
    if binding is not None and given in binding.hints:
        return
    for record in filter(hides_data, records_within(shape_of(given))):
        raise EncodeError(
            f"{record.cls.__name__} has serializers or excluded fields, which forward would "
            f"bypass, since the event was not read as this serializer's {given.__name__}. Read it "
            "with that class, or publish an instance of it"
        )


def require_repeatable(value: Any, schema: Schema) -> None:
    """Of the serializers of a value that a fallback or an upgrade made, before it is forwarded."""
    if schema.source_class is None or not is_record_class(type(value)):
        return require_repeatable_within(value, schema)
    from wiretag.serdes.typed.json_schema import forwarding

    return forwarding.require_repeatable(schema, value)


def _guarded(writer: Writer, hint: Any) -> Writer:
    masks = Masks(shape_of(hint))
    return InstancesOnly(writer, masks) if masks else writer


def encoder_as_held(schema: Schema) -> Callable[[Any], bytes]:
    """For values that do not leave the process, so that no class's serializer may change them."""
    plain, value_type = schema.writer(), plain_type(schema)

    def encode(value: Any) -> bytes:
        is_instance = is_record_class(type(value))
        return plain.encode(flatten(value, value_type, as_held=True) if is_instance else value)

    return encode


def index_for(schemas: Sequence[Schema], given: Sequence[Any], cls: type) -> int | None:
    """Which of several event types the instances of `cls` are. None for plain values."""
    if not is_record_class(cls):
        return None
    classes = [each and _bare(each) for each in given]
    for base in cls.__mro__:
        if base in classes:
            return classes.index(base)
    if named := named_after(cls, schemas):
        return schemas.index(named)
    expected = " or ".join(each.name or "" for each in schemas)
    raise EncodeError(f"expected {expected}, got {cls.__name__}; a class's name chooses its schema")


def _bare(given: Any) -> type:
    return unparametrized(get_origin(given) or given)
