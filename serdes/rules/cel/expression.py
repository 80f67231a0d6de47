"""Compiles a rule's expression and its guard, and runs them."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from wiretag.serdes.errors import RuleError
from wiretag.serdes.rules.cel.engine import cel, ext_math, ext_strings
from wiretag.serdes.rules.cel.functions import functions
from wiretag.serdes.rules.cel.static_types import StaticTypes, cel_type
from wiretag.serdes.rules.cel.values import CannotEvaluate, to_cel

_BOOL, _ERROR = cel.Type.BOOL, cel.Type.ERROR
# The engine's own words may quote a value, so only these are passed on.
_ERRORS = {
    "NOT_FOUND": "it needs a field or a key that is not there; test for that with has() or in",
    "OUT_OF_RANGE": "a number or a time in it is out of range",
    "UNKNOWN: No matching overloads": "a value is null, or has another type than it expects",
}


class Expression:
    """`text` is a condition, or a guard, a semicolon and a condition.

    `pool` has the types of the messages that its variables, which are `names`, will be given.
    """

    def __init__(self, text: str, names: Iterable[str], pool: Any) -> None:
        self._text = text
        self._words = frozenset(re.findall(r"\w+", text))
        # The first semicolon counts even in a string, as it does for Confluent's clients.
        guard, _, self._source = text.partition(";") if ";" in text else ("", "", text)
        self._guard_source = guard.strip()
        variables = dict.fromkeys(names, cel.Type.DYN)
        self._guard, self._condition = self._compiled(pool, variables, for_checking=False)

    @property
    def is_guarded(self) -> bool:
        return self._guard is not None

    def may_use(self, name: str) -> bool:
        return name in self._words

    def fields_used(self, name: str) -> list[str] | None:
        """At least those of this variable's fields that it needs; None if it needs them all."""
        fields = re.findall(rf"\b{name}\b(?:\.(\w++)(?!\s*+[(/]))?", self._text)
        return sorted(set(fields)) if all(fields) else None

    def check(self, types: StaticTypes, variables: Mapping[str, str | cel.Type | None]) -> None:
        """Raise `RuleError` unless it fits these types. A variable with None must not be used."""
        declared = {
            name: cel_type(kind) if isinstance(kind, str) else kind
            for name, kind in variables.items()
            if kind is not None
        }
        try:
            self._compiled(types.pool, declared | types.constants, for_checking=True)
        except RuleError as error:
            unusable = types.unusable | (variables.keys() - declared.keys())
            raise RuleError(f"{error}{_advice(str(error), unusable)}") from None

    def applies(self, variables: dict[str, Any]) -> bool | str:
        """What the guard says, or why it says nothing. Call it first, as it sets `now`."""
        if "now" in self._words:
            variables["now"] = to_cel(datetime.now(UTC))
        return True if self._guard is None else _run(self._guard, variables)

    def why_not(self, variables: dict[str, Any]) -> str | None:
        result = _run(self._condition, variables)
        return None if result is True else result or "its condition is false"

    def _compiled(
        self, pool: Any, variables: Mapping[str, cel.Type], *, for_checking: bool
    ) -> tuple[cel.Expression | None, cel.Expression]:
        environment = cel.NewEnv(
            descriptor_pool=pool,
            variables={"now": cel.Type.TIMESTAMP, **variables},
            extensions=[ext_math.ExtMath(), ext_strings.ExtStrings()],
            functions=functions(for_checking=for_checking),
        )
        guard = self._compile(environment, self._guard_source) if self._guard_source else None
        return guard, self._compile(environment, self._source)

    def _compile(self, environment: cel.Env, source: str) -> cel.Expression:
        if not source.replace("\t", " ").replace("\r", " ").replace("\n", " ").isprintable():
            raise RuleError("its expression has a character that is not printable; escape it")
        try:
            compiled = environment.compile(source)
        except RuntimeError as error:
            reason = re.sub(r"^.*?<input>:|record\d+_| \[[A-Z_]+\]$", "", str(error).split("\n")[0])
            if "Syntax" in reason and self._guard_source:
                reason += r" (the first ; ends a guard, so in a string write \x3b)"
            raise RuleError(f"its expression is wrong at {reason:.300}") from None
        if compiled.return_type() not in (
            _BOOL,
            cel.Type.DYN,
            cel.Type("google.protobuf.BoolValue"),
        ):
            raise RuleError("its expression is not one that is true or false")
        return compiled


def _run(program: cel.Expression, variables: dict[str, Any]) -> bool | str:
    try:
        result = program.eval(data=variables)
    except RuntimeError as error:
        too_long = "budget" in str(error)
        problem = "it takes over 10,000 loop steps" if too_long else "the CEL engine failed on it"
    else:
        kind = result.type()
        if kind == _BOOL:
            return bool(result.value())
        if kind != _ERROR:
            return "its result is neither true nor false"
        status = str(result.value())
        known = (reason for start, reason in _ERRORS.items() if status.startswith(start))
        return f"it has no result, since {next(known, 'a function or an operator failed')}"
    raise CannotEvaluate(problem)


def _advice(problem: str, unusable: set[str]) -> str:
    if any(f"'{name}'" in problem for name in unusable):
        return (
            ". A condition cannot use a time of day or an Avro duration, nor a decimal in a union "
            "of several types or in a nested or nullable list or map"
        )
    if "Decimal" in problem:
        return ". Compare decimals as in decimals.gt(message.price, decimal('0.5'))"
    return ""
