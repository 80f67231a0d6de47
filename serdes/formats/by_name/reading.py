"""Turns a value as its writer wrote it into the reader's. Nothing is rounded or guessed."""

from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any

from wiretag.serdes.errors import DecodeError, ValueFault
from wiretag.serdes.formats.by_name.checks import Budget, record_bytes
from wiretag.serdes.formats.by_name.match import Match, class_of
from wiretag.serdes.formats.by_name.model import (
    OMITTED,
    Enumeration,
    Nillable,
    Record,
    Type,
    UnknownNumber,
)
from wiretag.serdes.formats.by_name.validation import bounds_check, presence_check
from wiretag.serdes.values.graphs import leading_to, once_each
from wiretag.serdes.values.json_scalars import exact_decimal

Convert = Callable[[Any, Budget], Any]

_NEW_BRANCH_ADVICE = "Give this consumer a version of the schema that has it."


def converter(root: Match) -> Convert | None:
    """None if the value is the reader's as it stands. It may change a value in place."""
    needed = leading_to(
        root, Match.parts, lambda it: bool(it.is_reshaped or it.unmet_bounds or it.unmet_groups)
    )

    @once_each
    def of(match: Match) -> Convert | None:
        if match not in needed:
            return None
        if match.fault:
            return partial(_refuse, match.fault)
        if match.item:
            return _checked(match, _around(match, of(match.item) or (lambda value, budget: value)))
        if isinstance(match.reader, Record):
            return _unless_misread(match, _record(match, of))
        convert = scalar_converter(match.writer, match.reader)
        return _unless_misread(match, _checked(match, lambda value, budget: convert(value)))

    return of(root)


def check_meaning(match: Match, value: Any) -> None:
    for each in match.misreadings:
        if each.applies(value):
            raise ValueFault(each.reason, each.name)


def _unless_misread(match: Match, convert: Convert) -> Convert:
    def checked(value: Any, budget: Budget) -> Any:
        check_meaning(match, value)
        return convert(value, budget)

    return checked if match.misreadings else convert


def scalar_converter(writer: Type, reader: Type) -> Callable[[Any], Any]:
    if isinstance(reader, Enumeration):
        return partial(_symbol, writer, reader)
    cls = class_of(reader)
    return (lambda value: value) if cls is class_of(writer) else partial(_number, cls, reader.name)


def _refuse(reason: str, value: Any, budget: Budget) -> None:
    raise ValueFault(reason)


def _symbol(writer: Type, reader: Enumeration, value: str) -> str | int:
    if value in reader.symbols:
        return value
    if reader.extensible and isinstance(writer, Enumeration):
        number = writer.symbols[value]
        if number not in reader.by_number:
            return UnknownNumber(number)
    raise ValueFault(f"it is not a symbol of the reader's {reader.name}")


def _number(cls: Any, name: str, value: Any) -> Any:
    with suppress(ArithmeticError, ValueError):
        exact = exact_decimal(value)
        number = exact if cls is Decimal else cls(value)
        # A float stands for the digits that it prints as, but beside an int for its exact value.
        is_same = number == value if int in (cls, type(value)) else exact_decimal(number) == exact
        if is_same and exact.is_finite():
            return number
    raise ValueFault(f"{name} cannot hold this number exactly")


def _checked(match: Match, convert: Convert) -> Convert:
    if (check := bounds_check(match.unmet_bounds)) is None:
        return convert

    def checked(value: Any, budget: Budget) -> Any:
        check(value := convert(value, budget))
        return value

    return checked


def _around(match: Match, inner: Convert) -> Convert:
    from_list, to_list = match.from_list, match.to_list

    def each(value: Any, budget: Budget) -> Any:
        items = value if from_list else [value]
        if not to_list and len(items) > 1:
            raise ValueFault("it is repeated, and the reader takes only one")
        try:
            for index, item in enumerate(items):
                items[index] = inner(item, budget)
        except ValueFault as error:
            raise error.in_item(index) if to_list else error from None
        return items if to_list else items[0]

    def unless_nil(value: Any, budget: Budget) -> Any:
        if value is None and not isinstance(match.reader, Nillable):
            raise ValueFault("it is nil, and not nillable for the reader")
        return None if value is None else inner(value, budget)

    return each if from_list or to_list else unless_nil


def _record(match: Match, of: Callable[[Match], Convert | None]) -> Convert:
    writer, reader = match.writer, match.reader
    assert isinstance(writer, Record)
    assert isinstance(reader, Record)
    sources = {each.read: (each.written, of(each.match)) for each in match.shared}
    fields: list[Any] = [(n, f, *sources.get(f, (None, None))) for n, f in reader.fields.items()]
    growth = 0 if reader.is_choice else record_bytes(reader.fields) - record_bytes(writer.fields)
    is_open_choice = reader.is_choice and reader.extensible
    check = presence_check(reader) if match.unmet_groups and not is_open_choice else None
    branches = [each for each in match.unseen if each not in writer.unconditional]

    def convert(value: dict[str, Any], budget: Budget) -> dict[str, Any]:
        budget.spend(max(growth, 0))
        record = {}
        try:
            for name, field, written, inner in fields:
                if written is not None and written.is_set(value):
                    item = value[written.name]
                    record[name] = inner(item, budget) if inner else item
                elif (item := (reader.unset if written else reader.missing)(field)) is not OMITTED:
                    record[name] = item
        except ValueFault as error:
            raise error.in_field(name) from None
        try:
            if check:
                check(record)
        except ValueFault as error:
            # Only a choice with no branch has no path.
            if not error.path and (new := [each for each in branches if each.is_set(value)]):
                reason = f"it has the branch {new[0].name}, which the reader's schema lacks"
                raise DecodeError(reason).advising(_NEW_BRANCH_ADVICE) from None
            raise
        return record

    return convert
