"""Checks the classes in a value that is to be written, and gives it in the form that is read."""

from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from functools import partial
from typing import Any

from wiretag.serdes.errors import EncodeError, ValueFault
from wiretag.serdes.formats.by_name import checks
from wiretag.serdes.formats.by_name.checks import Budget
from wiretag.serdes.formats.by_name.model import (
    OMITTED,
    Enumeration,
    Items,
    Nillable,
    Record,
    Scalar,
    Type,
)
from wiretag.serdes.limits import limits
from wiretag.serdes.values.graphs import once_each
from wiretag.serdes.values.json_scalars import check_not_missing
from wiretag.serdes.values.numpy_scalars import python_scalar

Clean = Callable[[Any, Budget], Any]

ITEM_BYTES = 56
"""What a list's item takes in memory, roughly."""


def cleaner(root: Type) -> Clean:
    @once_each
    def of(kind: Type) -> Clean:
        match kind:
            case Record():
                return _record(kind, of)
            case Items():
                return partial(_items, of(kind.item))
            case Nillable():
                item = of(kind.item)
                return lambda value, budget: None if value is None else item(value, budget)
        check = scalar_check(kind)
        return lambda value, budget: check(value)

    return of(root)


def scalar_check(kind: Type) -> Callable[[Any], Any]:
    if isinstance(kind, Enumeration):
        return partial(checks.symbol, {each: each for each in kind.symbols}, kind.name)
    assert isinstance(kind, Scalar)
    if kind.value.cls is float and kind.value.bits == 32:
        return checks.single
    return _SCALARS.get(kind.value.cls) or partial(_moment, kind.value.cls)


def check_digits(count: int) -> None:
    if count > limits.decimal_digits:
        raise ValueFault(f"it has over {limits.decimal_digits} digits (limits.decimal_digits)")


def _record(kind: Record, of: Callable[[Type], Clean]) -> Clean:
    fields = [(n, f, of(f.type), kind.left_out(f), kind.unset(f)) for n, f in kind.fields.items()]
    size = checks.record_bytes([""] if kind.is_choice else kind.fields)

    def clean(value: Any, budget: Budget) -> dict[str, Any]:
        given, record = checks.mapping(value, kind.fields), {}
        budget.enter(size)
        try:
            for name, field, inner, left_out, unset in fields:
                if (item := given.get(name)) is not None:
                    record[name] = inner(item, budget)
                elif name in given and (field.is_nillable or field.implied):
                    record[name] = inner(None, budget)
                elif (item := unset if name in given else left_out) is not OMITTED:
                    record[name] = item
        except Exception as error:
            raise ValueFault.of(error).in_field(name) from None
        budget.leave()
        return record

    return clean


def _items(inner: Clean, value: Any, budget: Budget) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise checks.expected("a list", value)
    budget.enter(ITEM_BYTES * (len(value) + 1))
    items: list[Any] = []
    try:
        for item in value:
            items.append(inner(item, budget))
    except Exception as error:
        raise ValueFault.of(error).in_item(len(items)) from None
    budget.leave()
    return items


def _integer(value: Any) -> int:
    number = value if type(value) is int else checks.integer(value)
    if number.bit_length() > 64:
        check_digits(number.bit_length() * 31 // 100 + 1)
    return number


def _decimal(value: object) -> Decimal:
    if not isinstance(value, Decimal):
        if isinstance(value, bool) or not hasattr(value, "__index__"):
            raise checks.expected("a Decimal", value)
        value = Decimal(_integer(value))
    if not value.is_finite():
        raise EncodeError("a decimal must be finite")
    check_digits(max(value.adjusted(), 0) + 1 + max(-int(value.as_tuple().exponent), 0))
    return value


def _moment(cls: type, value: Any) -> Any:
    value = value if type(value) is cls else python_scalar(value)
    if not isinstance(value, cls) or (cls is date and isinstance(value, datetime)):
        raise checks.expected(f"a {cls.__name__}", value)
    assert isinstance(value, date | time)
    check_not_missing(value)
    return value


_SCALARS: dict[type, Callable[[Any], Any]] = {
    bool: checks.boolean,
    int: _integer,
    float: checks.double,
    Decimal: _decimal,
    str: checks.text,
    bytes: checks.binary,
}
