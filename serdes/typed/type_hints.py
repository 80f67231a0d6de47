"""Reads type annotations, and gives their `Shape`."""

import inspect
import sys
import typing
from collections import abc
from collections.abc import Iterable, Iterator
from dataclasses import MISSING, replace
from datetime import date, datetime
from enum import Enum, Flag
from functools import lru_cache
from types import NoneType, UnionType
from typing import Annotated, Any, Final, Literal, NewType, TypeVar, get_args, get_origin

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.schema_files import nesting_checked
from wiretag.serdes.typed import annotated
from wiretag.serdes.typed.class_fields import (
    Member,
    computed_members,
    is_named_tuple,
    is_record_class,
    is_typed_dict,
    members,
)
from wiretag.serdes.typed.constraints import Condition, applies, conditions_in, conditions_of_attrs
from wiretag.serdes.typed.shapes import (
    ANY,
    NONE,
    ClassField,
    ClassShape,
    DictShape,
    EnumShape,
    ListShape,
    ScalarShape,
    Shape,
    ShapeOption,
    TupleShape,
    UnusableShape,
    options_within,
)

Marks = tuple[object, ...]
Variables = dict[Any, Any]
"""The type that each type variable stands for."""

_COLLECTIONS: dict[Any, type] = {
    **dict.fromkeys([list, abc.Sequence, abc.MutableSequence, abc.Collection], list),
    **dict.fromkeys([set, abc.Set, abc.MutableSet], set),
    frozenset: frozenset,
}
_EMAIL = object()
# To a type checker these are aliases; at run time they are classes with no instances.
_PYDANTIC_ALIASES = {
    **dict.fromkeys(["AwareDatetime", "PastDatetime", "FutureDatetime"], datetime),
    **dict.fromkeys(["PastDate", "FutureDate"], date),
    "NaiveDatetime": Annotated[datetime, annotated.AvroType("local-timestamp-micros")],
    "EmailStr": Annotated[str, _EMAIL],
}
# By name, since typing_extensions may have its own.
_KEY_QUALIFIERS = ("Required", "NotRequired", "ReadOnly")
_PYDANTIC_DECODERS = ("EncodedBytes", "EncodedStr", "Json")


def shape_of(hint: Any) -> Shape:
    with nesting_checked():
        return _Hints().shape(hint, {})


@lru_cache(maxsize=1000)
def record_of(cls: type) -> ClassShape | None:
    """None unless its instances have fields as attributes."""
    [found] = shape_of(cls) if is_record_class(cls) or is_named_tuple(cls) else [None]
    return found if isinstance(found, ClassShape) else None


@lru_cache(maxsize=1000)
def nesting_attributes(cls: type) -> tuple[str, ...] | None:
    """Those of a record's attributes that could hold another record. None for any other class."""
    try:
        record = record_of(cls)
    except SchemaError:  # Its own library can read it all the same, though `forward` refuses it.
        return None
    if record is None:
        return None
    return tuple(each.member.attribute for each in record.fields.values() if _nests(each.shape))


def _nests(shape: Shape) -> bool:
    return not all(isinstance(each, ScalarShape | EnumShape) for each in shape)


class _Hints:
    def __init__(self) -> None:
        self._records: dict[tuple[type, tuple[Shape, ...]], ClassShape] = {}
        self._open_aliases: list[Any] = []
        self._field_marks: list[object] = []

    def shape(self, hint: Any, variables: Variables, given: Marks = ()) -> Shape:
        """`given` are the marks of an `Annotated` further out."""
        origin, arguments = get_origin(hint) or hint, get_args(hint)
        if origin is Annotated:
            return self._annotated(arguments[0], arguments[1:], variables, given)
        if origin is UnionType or origin is typing.Union:
            return _union(self.shape(each, variables, given) for each in arguments)
        if origin is Literal:
            return _union([_literal(each, given)] for each in arguments)
        if getattr(origin, "_name", None) in _KEY_QUALIFIERS:
            self._field_marks.append(origin._name)
            return self.shape(arguments[0], variables, given)
        if origin is Final:
            return self.shape(arguments[0] if arguments else Any, variables, given)
        if isinstance(origin, NewType):
            return self.shape(origin.__supertype__, variables, given)
        if isinstance(origin, TypeVar):
            argument, outer = variables.get(origin, (Any, {}))
            return self.shape(argument, outer, given)
        if type(origin).__name__ == "TypeAliasType":
            return self._alias(origin, arguments, variables, given)
        if getattr(origin, "__module__", "").startswith("pydantic.") and (
            alias := _PYDANTIC_ALIASES.get(getattr(origin, "__name__", ""))
        ):
            return self.shape(alias, variables, given)
        return (self._option(NoneType if hint is None else origin, arguments, variables, given),)

    def _option(
        self, cls: Any, arguments: Marks, variables: Variables, given: Marks
    ) -> ShapeOption:
        if cls is Any or cls is object or cls is NoneType:
            return NONE if cls is NoneType else ANY
        if not isinstance(cls, type):
            return UnusableShape(
                f"{getattr(cls, '__forward_arg__', cls)!r:.80} is not a known type"
            )
        if issubclass(cls, Enum) and not issubclass(cls, Flag):
            return EnumShape(cls, tuple(cls), given)
        if is_record_class(cls) or is_named_tuple(cls) or is_typed_dict(cls):
            return self._record(cls, arguments, variables)
        is_mapping = cls in (dict, abc.Mapping, abc.MutableMapping)
        if is_mapping and arguments:
            self._refuse_tags_on_key(arguments[0], variables)
        parts = [self.shape(each, variables, given) for each in arguments if each is not ...]
        if cls is tuple:
            open_ended = not arguments or arguments[-1] is ...
            return (
                ListShape(tuple, parts[0] if parts else (ANY,))
                if open_ended
                else TupleShape(tuple(parts))
            )
        if cls in _COLLECTIONS:
            return ListShape(_COLLECTIONS[cls], parts[0] if parts else (ANY,))
        if is_mapping:
            key, item = parts or [(ANY,), (ANY,)]
            return DictShape(key, item)
        return ScalarShape(cls, tuple(each for each in given if annotated.suits(each, cls)))

    def _refuse_tags_on_key(self, key: Any, variables: Variables) -> None:
        outer, self._field_marks = self._field_marks, []
        self.shape(key, variables)
        if annotated.tags_in(self._field_marks):
            raise SchemaError("a dict's key cannot have Tags, since transforms change only values")
        self._field_marks = outer

    def _annotated(self, hint: Any, extras: Marks, variables: Variables, given: Marks) -> Shape:
        self._field_marks += extras
        if any(map(_decodes, extras)):
            return (UnusableShape("pydantic would decode the value twice; use plain bytes or str"),)
        own = tuple(_marks_among(extras))
        of_type = tuple(each for each in own if not isinstance(each, annotated.OF_A_FIELD))
        shape = self.shape(hint, variables, given + of_type)
        for mark in of_type:
            if not any(annotated.suits(mark, each.cls) for each in options_within(shape)):
                return (UnusableShape(f"{mark} does not apply to its type"),)
        if any(each is _EMAIL for each in extras):
            return (ScalarShape(str, is_email=True),)
        return _constrained(shape, list(conditions_in(extras)))

    def _alias(self, alias: Any, arguments: Marks, variables: Variables, given: Marks) -> Shape:
        if (alias, arguments) in self._open_aliases:
            return (ANY,)  # Only a record can contain itself.
        self._open_aliases.append((alias, arguments))
        inner = _bound(alias.__type_params__, arguments, variables)
        shape = self.shape(alias.__value__, inner, given)
        self._open_aliases.pop()
        return shape

    def _record(self, cls: type, arguments: Marks, variables: Variables) -> ClassShape:
        key = cls, tuple(self.shape(each, variables) for each in arguments)
        if key not in self._records:
            record = self._records[key] = ClassShape(cls)
            outer = self._field_marks, self._open_aliases
            by_class = dict(_variables_by_class(cls, arguments, variables))
            for member in members(cls):
                field = self._field(cls, member, by_class)
                if record.fields.setdefault(field.name, field) is not field:
                    raise SchemaError(f"{cls.__name__} has the field {field.name} twice")
            for member in computed_members(cls):
                field = self._field(cls, member, by_class)
                if field.name in record.written:
                    raise SchemaError(f"{cls.__name__} has the field {field.name} twice")
                record.computed[field.name] = replace(field, shape=_union([[NONE], field.shape]))
            self._field_marks, self._open_aliases = outer
        return self._records[key]

    def _field(self, cls: type, member: Member, by_class: dict[type, Variables]) -> ClassField:
        self._field_marks, self._open_aliases = [], []
        try:
            owner, hint = (cls, member.hint) if member.hint is not MISSING else _hint(cls, member)
        except Exception as error:
            shape: Shape = (UnusableShape(f"its annotation cannot be resolved: {error}"),)
        else:
            shape = self.shape(hint, by_class.get(owner, {}))
            shape = _constrained(shape, list(conditions_of_attrs(member.validator)))
        found = tuple(_marks_among(self._field_marks))
        name = named.name if (named := annotated.last(annotated.Name, found)) else member.name
        field = ClassField(
            name, annotated.aliases_in(found), shape, member, tuple(self._field_marks)
        )
        return _as_key(cls, field) if is_typed_dict(cls) else field


def _as_key(cls: Any, field: ClassField) -> ClassField:
    """A TypedDict's own list of required keys overlooks qualifiers in string annotations."""
    if field.name != field.member.name:
        return replace(field, shape=(UnusableShape("a TypedDict's key cannot have a Name"),))
    said = [each for each in field.metadata if isinstance(each, str)]
    if "Required" in said or (field.name in cls.__required_keys__ and "NotRequired" not in said):
        return field
    member = field.member._replace(default=None)
    if NONE in field.shape or ANY in field.shape:
        return replace(field, member=member)
    return replace(field, member=member, shape=(NONE, *field.shape), none_is_absent=True)


def _hint(cls: type, member: Member) -> tuple[type, Any]:
    """The class that annotates it, and the type. Each is resolved alone, so that it fails alone."""
    for owner in cls.__mro__:
        if member.attribute in (annotations := inspect.get_annotations(owner)):
            holder = type("Holder", (), {"__annotations__": {"it": annotations[member.attribute]}})
            nested = {name: each for name, each in vars(owner).items() if name not in annotations}
            scope = {each.__name__: each for each in (owner, *nested.get("__type_params__", ()))}
            scope |= {name: each for name, each in nested.items() if not inspect.isroutine(each)}
            module = getattr(sys.modules.get(owner.__module__), "__dict__", {})
            return owner, typing.get_type_hints(holder, module, scope, include_extras=True)["it"]
    return cls, Any


def _variables_by_class(
    cls: type, arguments: Marks, outer: Variables
) -> Iterator[tuple[type, Variables]]:
    variables = _bound(getattr(cls, "__parameters__", ()), arguments, outer)
    yield cls, variables
    for base in vars(cls).get("__orig_bases__", cls.__bases__):
        if isinstance(origin := get_origin(base) or base, type):
            yield from _variables_by_class(origin, get_args(base), variables)


def _bound(parameters: Iterable[Any], arguments: Marks, outer: Variables) -> Variables:
    return {name: (each, outer) for name, each in zip(parameters, arguments, strict=False)}


def _marks_among(extras: Iterable[Any]) -> Iterator[object]:
    """Ours, and pydantic's way of stating a precision."""
    for extra in extras:
        if isinstance(extra, annotated.MARKS):
            yield extra
        elif type(extra).__name__ == "FieldInfo":
            yield from _marks_among(extra.metadata)
        elif (places := getattr(extra, "decimal_places", None)) is not None:
            yield annotated.Precision(getattr(extra, "max_digits", None) or 38, places)


def _constrained(shape: Shape, conditions: list[Condition]) -> Shape:
    def narrowed(option: ShapeOption) -> ShapeOption:
        own = tuple(each for each in conditions if applies(each, option.cls))
        if own and isinstance(option, ScalarShape | ListShape | DictShape):
            return replace(option, constraint=tuple(each + own for each in option.constraint))
        return option

    return tuple(map(narrowed, shape))


def _decodes(extra: Any) -> bool:
    """Whether it marks a pydantic type, such as `Base64Bytes`, that holds other than it takes."""
    kind = type(extra)
    return kind.__module__ == "pydantic.types" and kind.__name__ in _PYDANTIC_DECODERS


def _literal(value: Any, given: Marks) -> ShapeOption:
    return NONE if value is None else EnumShape(type(value), (value,), given)


def _union(shapes: Iterable[Iterable[ShapeOption]]) -> Shape:
    """With no repeats, and with the literals of one class together."""
    options: dict[object, ShapeOption] = {}
    for option in (each for shape in shapes for each in shape):
        if isinstance(option, ScalarShape | ListShape | DictShape):
            twin = options.get(option)
            earlier = twin.constraint if isinstance(twin, type(option)) else ()
            options[option] = replace(option, constraint=earlier + option.constraint)
        elif not isinstance(option, EnumShape):
            options[option] = option
        elif isinstance(known := options.setdefault(option.cls, option), EnumShape):
            values = tuple(dict.fromkeys(known.values + option.values))
            options[option.cls] = EnumShape(option.cls, values, known.marks)
    return tuple(options.values())
