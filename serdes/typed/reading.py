"""Makes the builders that turn a schema's values into a class, or says where the two disagree."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from enum import Enum
from types import NoneType
from typing import Any, TypeVar

from wiretag.serdes.errors import ValueFault
from wiretag.serdes.typed.builders import (
    Builder,
    ByClass,
    EntriesBuilder,
    FieldBuilder,
    ItemsBuilder,
    Lookup,
)
from wiretag.serdes.typed.constructors import why_not_callable
from wiretag.serdes.typed.record_builders import record_builder
from wiretag.serdes.typed.scalar_builders import (
    Converting,
    CountedTime,
    IntegerKey,
    PlainFloats,
    VariableScale,
)
from wiretag.serdes.typed.scalars import lookup_of, plain_classes, symbol_among
from wiretag.serdes.typed.shapes import (
    ANY,
    NONE,
    ClassShape,
    DictShape,
    EnumShape,
    ListShape,
    ScalarShape,
    Shape,
    TupleShape,
    UnusableShape,
    has_integer_keys,
    spelled,
)
from wiretag.serdes.typed.type_lookup import named_after
from wiretag.serdes.typed.union_builders import (
    ByBranch,
    ByFields,
    ByKeys,
    FailingBuilder,
    TupleBuilder,
)
from wiretag.serdes.values.value_type import ANYTHING, EnumType, RecordType, ValueType

N = TypeVar("N", ClassShape, EnumShape)

_ANY_FIELDS = RecordType("", closed=False)


class ClassMismatch(ValueFault):
    """The class cannot hold what the schema gives. It becomes a `SchemaError`, with its path."""


class Builders:
    """Makes the tree of builders for one annotation and one `ValueType`."""

    def __init__(self, shape: Shape, value_type: ValueType) -> None:
        self.hides = False
        """Whether the instances alone may be too little to write the same message again."""
        self._records: dict[tuple[ClassShape, RecordType], Builder] = {}
        self.needs_digits = False
        """Whether a number that is text in the body becomes a `Decimal` or an `int`."""
        self._floats: Builder | None = None
        self.builder = self._builder(shape, value_type)
        if self.needs_digits:  # Then every number may come with them, wherever it is going.
            self._floats = PlainFloats()
            self._records.clear()
            self.builder = self._builder(shape, value_type)

    def _builder(self, shape: Shape, value_type: ValueType) -> Builder | None:
        if ANY in shape:
            return self._floats
        for option in _of_kind(shape, UnusableShape):
            raise ClassMismatch(option.reason)
        builders = {
            cls: self._scalar(shape, cls, value_type) for cls in plain_classes(shape, value_type)
        }
        for cls in sorted(value_type.classes, key=str):
            if isinstance(builders[cls], FailingBuilder):
                raise _unfit(shape, "None" if cls is NoneType else cls.__name__)
        builders = {
            cls: each for cls, each in builders.items() if not isinstance(each, FailingBuilder)
        }
        if value_type.enums:
            builders[str] = _enums(shape, value_type, builders.get(str, FailingBuilder(shape)))
        if value_type.item or (value_type.open and _of_kind(shape, ListShape | TupleShape)):
            builders[value_type.listed_in] = self._list(shape, value_type)
        if (
            value_type.records
            or value_type.entry
            or (value_type.open and _of_kind(shape, ClassShape | DictShape))
        ):
            builders[dict] = self._dict(shape, value_type)
        if value_type.open or value_type.rare or len(set(builders.values())) > 1:
            return ByClass(builders, spelled(shape))
        return next(iter(builders.values()), None)

    def _scalar(self, shape: Shape, cls: type, value_type: ValueType) -> Builder | None:
        """For the plain values of one class."""
        wanted = [each.cls for each in _of_kind(shape, ScalarShape)]
        builder: Builder | None = self._floats if cls is float else None
        if cls not in wanted:
            counted = CountedTime.of(_of_kind(shape, ScalarShape), value_type)
            builder = counted if cls is int else None
            builder = builder or Converting.of(cls, wanted, value_type) or FailingBuilder(shape)
        self.hides |= isinstance(builder, Converting)
        if cls is float and isinstance(builder, Converting):
            # Where the schema itself says integer, its reader sees to the digits.
            self.needs_digits |= value_type.open or (
                value_type.numbers_are_text and cls in value_type.classes
            )
        known = lookup_of(_of_kind(shape, EnumShape), cls, by_name=cls not in wanted)
        return Lookup(known, builder) if known else builder

    def _list(self, shape: Shape, value_type: ValueType) -> Builder | None:
        option = _only(shape, ListShape | TupleShape, "a list")
        with _inside("[]"):
            if isinstance(option, TupleShape):
                return TupleBuilder([self._builder(part, ANYTHING) for part in option.parts])
            item = self._builder(option.item, value_type.item or ANYTHING)
        self.hides |= option.cls in (set, frozenset)
        as_it_is = item is None and option.cls is value_type.listed_in
        return None if as_it_is else ItemsBuilder(option.cls, item)

    def _dict(self, shape: Shape, value_type: ValueType) -> Builder | None:
        if value_type.open or (len(value_type.records) > 1 and not value_type.labelled):
            rivals = {each: self._record(each, _ANY_FIELDS) for each in _of_kind(shape, ClassShape)}
            if _of_kind(shape, DictShape) or not rivals:
                return ByFields(rivals, self._map(shape, ANYTHING))
            return (
                ByFields(rivals, FailingBuilder(shape)) if len(rivals) > 1 else rivals.popitem()[1]
            )
        builders = {
            each.name: self._for_fields(shape, each, value_type) for each in value_type.records
        }
        if value_type.entry:
            builders["map"] = self._map(shape, value_type)
        if len(builders) == 1:
            return builders.popitem()[1]
        by_keys = {frozenset(each.types): builders[each.name] for each in value_type.records}
        return ByBranch(builders, ByKeys(by_keys))

    def _for_fields(
        self, shape: Shape, fields: RecordType, value_type: ValueType
    ) -> Builder | None:
        if record := _answering(_of_kind(shape, ClassShape), fields, value_type.records):
            return self._record(record, fields)
        takes_decimal = any(each.cls is Decimal for each in shape)
        if fields.is_decimal and takes_decimal and not _of_kind(shape, DictShape):
            return VariableScale()
        if _of_kind(shape, ClassShape):
            raise ClassMismatch(
                f"no class is named {fields.name}; name one so with wiretag.typed.Name"
            )
        return self._map(shape, ANYTHING, fields.name or "an object")

    def _map(self, shape: Shape, value_type: ValueType, what: str = "a map") -> Builder | None:
        option = _only(shape, DictShape, what)
        with _inside("[]"):
            key_type = value_type.key or ANYTHING
            as_text = has_integer_keys(option) and int not in key_type.classes
            key = IntegerKey() if as_text else self._builder(option.key, key_type)
            item = self._builder(option.item, value_type.entry or ANYTHING)
        as_it_is = key is None and item is None and not value_type.records
        return None if as_it_is else EntriesBuilder(key, item)

    def _record(self, record: ClassShape, fields: RecordType) -> Builder:
        record = record.named_as(fields.types)
        if (record, fields) not in self._records:
            if reason := why_not_callable(record):
                raise ClassMismatch(reason)
            node = self._records[record, fields] = record_builder(record, fields)
            node.define(self._parts(record, fields))
            lacks_some = not fields.closed or len(record.fields) < len(fields.types)
            self.hides |= lacks_some or bool(fields.optional)
        return self._records[record, fields]

    def _parts(self, record: ClassShape, fields: RecordType) -> Iterator[FieldBuilder]:
        for name, each in record.fields.items():
            if name not in fields.types and (fields.closed or fields.types):
                raise ClassMismatch("the schema has no such field", name)
            value_type = fields.types.get(name, ANYTHING)
            none_is_unset = name in fields.optional and not value_type.takes_none
            if none_is_unset and (NONE in each.shape or ANY in each.shape):
                value_type, none_is_unset = value_type.or_none(), False
            none_is_unset |= each.none_is_absent
            with _inside(name):
                builder = self._builder(each.shape, value_type)
            if builder is not None or none_is_unset:
                yield FieldBuilder(name, builder, none_is_unset)


@contextmanager
def _inside(step: str) -> Iterator[None]:
    try:
        yield
    except ClassMismatch as misfit:
        raise misfit.in_field(step) from None


def _enums(shape: Shape, value_type: ValueType, text: Builder | None) -> Builder | None:
    """`text` is for a string that is no symbol."""
    lookups = {each.name: _symbols(shape, each, value_type) for each in value_type.enums}
    known = {symbol: each for lookup in lookups.values() for symbol, each in lookup.items()}
    if len(known) < sum(map(len, lookups.values())):
        return ByBranch(
            {name: Lookup(each, text) for name, each in lookups.items()}, Lookup(known, text)
        )
    needed = str in value_type.classes or any(isinstance(each, Enum) for each in known.values())
    return Lookup(known, text) if needed else None


def _symbols(shape: Shape, enum: EnumType, value_type: ValueType) -> dict[str, Any]:
    """What stands for each of the enum's symbols."""
    options: list[EnumShape] = _of_kind(shape, EnumShape)
    takes_text = any(each.cls is str for each in _of_kind(shape, ScalarShape))
    texts = enum.symbols if takes_text else [v for o in options if o.cls is str for v in o.values]
    known = {text: text for text in texts}
    classes = [each for each in options if issubclass(each.cls, Enum)]
    if named := _answering(classes, enum, value_type.enums):
        members = {symbol_among(each, enum.symbols): each for each in named.values}
        by_name = [symbol for symbol, each in members.items() if symbol != each.value]
        if by_name and takes_text and str in value_type.classes:
            raise ClassMismatch(
                f"the text {by_name[0]!r} would be taken for the member of that name"
            )
        known |= members
    if lacking := sorted(enum.symbols.keys() - known.keys()):
        raise _unfit(shape, f"the symbol {lacking[0]}")
    return {symbol: known[symbol] for symbol in enum.symbols}


def _answering(options: list[N], branch: Any, branches: Sequence[Any]) -> N | None:
    """The class for one of the branches. Only where there is no choice does its name not count."""
    if len(options) == len(branches) == 1:
        return options[0]
    named = [each for each in options if named_after(each.cls, branches) is branch]
    return min(named, key=lambda each: len(each.cls.__mro__), default=None)


def _of_kind(shape: Shape, kind: Any) -> list[Any]:
    return [each for each in shape if isinstance(each, kind)]


def _only(shape: Shape, kind: Any, what: str) -> Any:
    found = _of_kind(shape, kind)
    if len(found) > 1:
        raise ClassMismatch(
            f"the schema gives {what}, which could be any of {spelled(shape)}; keep one"
        )
    if not found:
        raise _unfit(shape, what)
    return found[0]


def _unfit(shape: Shape, what: str) -> ClassMismatch:
    return ClassMismatch(f"the schema can give {what}, and the class takes only {spelled(shape)}")
