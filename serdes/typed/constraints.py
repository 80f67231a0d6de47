"""What a class asks of its values beyond their types: `Literal` values, bounds and patterns."""

import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from wiretag.serdes.errors import EncodeError
from wiretag.serdes.typed.text_types import integer_from_text
from wiretag.serdes.values.json_scalars import scalar_from_json, scalar_to_json


class Condition(NamedTuple):
    """One constraint, such as `ge` with the operand 0."""

    name: str
    """A key of `_TESTS`. History files hold it, so it must never change."""
    operand: Any

    def holds(self, value: Any) -> bool:
        try:
            return bool(_TESTS[self.name][1](value, self.operand))
        except (TypeError, ArithmeticError, EncodeError):
            return False
        except re.error:  # pydantic's patterns are Rust's, which knows more than `re`.
            return True

    def __str__(self) -> str:
        if self.name == "one_of":
            return " or ".join(map(repr, self.operand))
        return _TESTS[self.name][0].format(self.operand)


Conditions = tuple[Condition, ...]
"""All of them must hold."""
Constraint = tuple[Conditions, ...]
"""One of them must hold. There are several for a union of differently bounded types."""

UNCONSTRAINED: Constraint = ((),)
BOUNDS = ("gt", "ge", "lt", "le")
LENGTHS = ("min_length", "max_length")

_TAGGED = {each.__name__: each for each in (bytes, date, datetime, Decimal, float, time, UUID)}
_TESTS: dict[str, tuple[str, Callable[[Any, Any], object]]] = {
    "one_of": ("", lambda value, values: value in values),
    "gt": ("values over {}", operator.gt),
    "ge": ("values of at least {}", operator.ge),
    "lt": ("values under {}", operator.lt),
    "le": ("values of at most {}", operator.le),
    "multiple_of": ("multiples of {}", lambda value, step: not exact(value) % exact(step)),
    "finite": ("finite values", lambda value, _: math.isfinite(value)),
    "max_digits": ("up to {} digits", lambda value, most: _digits(value) <= most),
    "min_length": ("a length of at least {}", lambda value, least: len(value) >= least),
    "max_length": ("a length of at most {}", lambda value, most: len(value) <= most),
    "pattern": ("text that matches {}", lambda value, pattern: re.search(pattern, value)),
    "text_of": ("the text of a {}", lambda value, name: _parsed(value, name) is not None),
}


def allows(constraint: Constraint, value: Any) -> bool:
    return any(all(each.holds(value) for each in conditions) for conditions in constraint)


def operands(constraint: Constraint, *names: str) -> list[Any]:
    return [each.operand for conditions in constraint for each in conditions if each.name in names]


def exact(number: Any) -> Decimal:
    return Decimal(repr(number) if isinstance(number, float) else number)


def conditions_in(metadata: Iterable[Any]) -> Iterator[Condition]:
    """annotated-types, pydantic and msgspec have the same names for them."""
    for each in metadata:
        if type(each).__name__ == "FieldInfo":
            yield from conditions_in(each.metadata)
        elif type(each).__module__.partition(".")[0] in ("annotated_types", "pydantic", "msgspec"):
            for name in (*BOUNDS, *LENGTHS, "multiple_of", "max_digits"):
                if (operand := getattr(each, name, None)) is not None:
                    yield Condition(name, operand)
            if pattern := getattr(each, "pattern", None):
                yield Condition("pattern", _pattern_text(pattern))
            if getattr(each, "allow_inf_nan", None) is False:
                yield Condition("finite", True)


def conditions_of_attrs(validator: Any) -> Iterator[Condition]:
    match type(validator).__name__:
        case "_AndValidator":
            for each in validator._validators:
                yield from conditions_of_attrs(each)
        case "_OptionalValidator":
            yield from conditions_of_attrs(validator.validator)
        case "_NumberValidator":
            yield Condition(validator.compare_func.__name__, validator.bound)
        case "_MinLengthValidator":
            yield Condition("min_length", validator.min_length)
        case "_MaxLengthValidator":
            yield Condition("max_length", validator.max_length)
        case "_InValidator" if isinstance(validator.options, list | tuple):
            values = [each for each in validator.options if type(each) in (str, int, float)]
            yield from [Condition("one_of", tuple(sorted(values, key=repr)))] if values else ()
        case "_MatchesReValidator":
            anchored = {"fullmatch": r"^(?:{})\Z", "match": "^(?:{})"}
            form = anchored.get(validator.match_func.__name__, "{}")
            yield Condition("pattern", _pattern_text(validator.pattern, form))


def applies(condition: Condition, cls: type) -> bool:
    """A union's constraints are given once, for all of its types."""
    if condition.name in LENGTHS:
        return hasattr(cls, "__len__")
    if condition.name == "one_of":
        return cls in (str, int, float)
    if condition.name == "pattern":
        return cls is str
    return cls in (int, float, Decimal, date, datetime, time)


def constraint_to_json(constraint: Constraint) -> Any:
    return [[[name, _to_json(operand)] for name, operand in each] for each in constraint]


def constraint_from_json(data: Any) -> Constraint:
    return tuple(tuple(Condition(n, _from_json(operand)) for n, operand in each) for each in data)


def _to_json(operand: Any) -> Any:
    if isinstance(operand, tuple):
        return list(map(_to_json, operand))
    text = scalar_to_json(operand)
    return operand if text is operand else {type(operand).__name__: text}


def _from_json(data: Any) -> Any:
    if isinstance(data, dict):
        [(name, text)] = data.items()
        return scalar_from_json(text, _TAGGED[name])
    return tuple(map(_from_json, data)) if isinstance(data, list) else data


def _pattern_text(pattern: str | re.Pattern[str], form: str = "{}") -> str:
    if isinstance(pattern, str):
        return pattern
    letters = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}
    flags = "".join(letter for letter, flag in letters.items() if pattern.flags & flag)
    return (f"(?{flags})" if flags else "") + form.format(pattern.pattern)


def _parsed(text: str, name: str) -> Any:
    return integer_from_text(text) if name == "int" else scalar_from_json(text, _TAGGED[name])


def _digits(value: Any) -> int:
    whole, _, fraction = f"{abs(exact(value)):f}".partition(".")
    return len(whole.lstrip("0") + fraction.rstrip("0"))
