"""Implements `fallback=`: the user's function reads the messages that have no schema id."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from wiretag.serdes import framing
from wiretag.serdes.codec.nodes import Converted, Rest
from wiretag.serdes.errors import DecodeError, UnknownType, guarded, join_path
from wiretag.serdes.event import Plan
from wiretag.serdes.schema import Resolution, Schema
from wiretag.serdes.schema_arguments import binding_for
from wiretag.serdes.subjects import MessageContext, SerializationContext
from wiretag.serdes.typed.binding import Binding
from wiretag.serdes.typed.class_fields import is_record_class
from wiretag.serdes.typed.exact_numbers import ExactNumbers
from wiretag.serdes.typed.origins import Origins
from wiretag.serdes.typed.scalar_builders import PlainFloats
from wiretag.serdes.typed.scalars import lookup_of
from wiretag.serdes.typed.shapes import ClassShape, EnumShape, class_name
from wiretag.serdes.typed.type_hints import shape_of
from wiretag.serdes.values.json_scalars import float_with_digits

_ADVICE = "Dead-letter or skip it, and check its producer and the reader's fallback."
_FLOAT_ADVICE = "Have the fallback keep the digits, as json.loads(data, parse_float=Decimal) does."


class _EventType(NamedTuple):
    name: str
    schema: Schema
    record: ClassShape | None = None
    binding: Binding | None = None
    numbers: ExactNumbers | None = None
    own_json: Any = None
    """In place of those two, the binding of a class that its own library reads."""

    @property
    def cls(self) -> type | None:
        return self.record.cls if self.record else None

    @property
    def needs_digits(self) -> bool:
        return self.binding is not None and self.binding.needs_digits


class Fallback:
    """Calls the user's function, and turns its result into an event of one of the reader's types.

    `classes` has, for each of the reader's schemas, the classes to build.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        schemas: Sequence[Schema],
        classes: Sequence[Sequence[Any]],
        *,
        with_context: bool,
    ) -> None:
        self._function, self._with_context = function, with_context
        self._types = [
            each for pair in zip(schemas, classes, strict=True) for each in _event_types(*pair)
        ]
        self._is_json = function is json.loads
        # The usual fallback would round an amount to a float before its Decimal is built.
        self._has_digits = self._is_json and any(t.needs_digits for t in self._types)
        if self._has_digits:
            self._function = partial(json.loads, parse_float=float_with_digits)

    def plan(self, message: bytes, ctx: SerializationContext | None) -> Plan:
        """For this message alone, since no schema says what its type and its fields are."""
        what = f"{framing.unframed(message)}; the fallback"
        call = guarded(partial(self._call, MessageContext.of(ctx)), what, _ADVICE)
        try:
            planner = Converted(Rest(), lambda data: self._plan_of(call(data), data))
            plan: Plan = planner.decode(message)
        except DecodeError as error:
            error.__context__ = None
            raise
        return plan

    def _call(self, ctx: MessageContext, data: bytes) -> Any:
        return self._function(data, ctx) if self._with_context else self._function(data)

    def _plan_of(self, result: Any, message: bytes) -> Plan:
        label, value = result if self._types and _is_labelled(result) else (None, result)
        is_final = value is None or is_record_class(type(value))
        if is_final:
            kind = next((each for each in self._types if each.cls is type(value)), None)
        else:
            kind = self._implied(value) if label is None else self._named(label)
        if kind and kind.own_json and not is_final:
            body = message if self._is_json else kind.own_json.json_of(value)
            return _plan_of_json(kind, body)
        if self._has_digits and not (kind and kind.needs_digits):
            value = PlainFloats().build(value, None)
        unseen: tuple[str, ...] = ()
        if kind and kind.binding and kind.binding.builder and not is_final:
            plain = kind.numbers.convert(value) if kind.numbers and not self._has_digits else value
            origins = Origins(plain)
            try:
                value = kind.binding.builder.build(plain, origins)
            except DecodeError as error:
                error.advising(_ADVICE)
                raise
            unseen = tuple(dict.fromkeys(_left_out(plain, origins, "")))
        reader = Converted(Rest(), lambda _: value)
        return Plan(Resolution(reader, unseen), None, None, kind.schema if kind else None)

    def _named(self, label: str | type) -> _EventType:
        found = [each for each in self._types if label in (each.name, each.cls)]
        if not found and isinstance(label, str):
            found = [each for each in self._types if _is_short_for(label, each.name)]
        if len(found) == 1:
            return found[0]
        # Not quoted, since it may have come from the payload.
        known = " or ".join(each.name for each in found or self._types)
        if found:
            reason = f"the name in the fallback's (name, value) could be {known}"
            raise DecodeError(reason).advising("Have the fallback give the full name.")
        raise UnknownType(f"the name in the fallback's (name, value) is not {known}").advising(
            "Fix the name, or give the reader a schema for that type."
        )

    def _implied(self, value: Any) -> _EventType | None:
        """The only type, or the one that a `Literal` field names. A dict can do without."""
        if len(self._types) == 1:
            return self._types[0]
        if not any(each.record for each in self._types):
            return None
        for name, item in value.items() if isinstance(value, dict) else ():
            tags = [_tags(each.record, name, type(item)) for each in self._types]
            if all(tags) and sum(item in each for each in tags) == 1:
                return next(k for k, each in zip(self._types, tags, strict=True) if item in each)
        known = " or ".join(each.name for each in self._types)
        raise DecodeError(f"it has no schema id, and nothing says whether it is {known}").advising(
            "Have the fallback return (name, value); fallback_with_context= is given the topic, "
            "routing key and type."
        )


def _plan_of_json(kind: _EventType, body: bytes) -> Plan:
    try:
        instance, unseen = kind.own_json.read_bare(body)
    except DecodeError as error:
        error.advising(_ADVICE)
        raise
    reader = Converted(Rest(), lambda _: instance)
    return Plan(Resolution(reader, passed_over=unseen), None, None, kind.schema)


def _event_types(schema: Schema, classes: Sequence[Any]) -> Iterator[_EventType]:
    if not classes:
        yield _EventType(schema.name or "", schema)
    for cls in classes:
        shape = shape_of(cls)
        record = shape[0] if len(shape) == 1 and isinstance(shape[0], ClassShape) else None
        own_name = class_name(record.cls) if record else ""
        name = schema.name if schema.name and len(classes) == 1 else own_name
        if cls == schema.source_class:
            yield _EventType(name, schema, record, own_json=binding_for(schema, [cls]))
            continue
        numbers = ExactNumbers(shape, "the fallback", _FLOAT_ADVICE)
        yield _EventType(name, schema, record, Binding(None, [cls]), numbers)


def _is_labelled(result: Any) -> bool:
    return type(result) is tuple and len(result) == 2 and isinstance(result[0], str | type | None)


def _is_short_for(one: str, other: str) -> bool:
    """Whether one is the other without its namespace."""
    return one == other.rpartition(".")[2] or other == one.rpartition(".")[2]


def _tags(record: ClassShape | None, name: str, cls: type) -> dict[Any, Any]:
    """The plain values of a field that takes only listed ones."""
    shape = record.fields[name].shape if record and name in record.fields else ()
    listed = [each for each in shape if isinstance(each, EnumShape)]
    return lookup_of(listed, cls, by_name=True) if len(listed) == len(shape) else {}


def _left_out(plain: Any, origins: Origins, path: str) -> Iterator[str]:
    """The paths of the keys for which the classes had no field."""
    if isinstance(plain, list | tuple):
        for item in plain:
            yield from _left_out(item, origins, f"{path}[]")
    elif isinstance(plain, dict):
        record = origins.records.get(id(plain))
        for key, item in plain.items():
            if record is None:
                yield from _left_out(item, origins, f"{path}[]")
            elif key in record.written:
                yield from _left_out(item, origins, join_path(path, key))
            else:
                yield join_path(path, str(key))
