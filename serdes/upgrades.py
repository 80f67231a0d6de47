"""Implements `upgrades=`: reads an old message in its own schema, and then converts it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from wiretag.serdes.codec.nodes import Converted, Failing
from wiretag.serdes.errors import DecodeError, EncodeError, guarded
from wiretag.serdes.schema import Resolution, Schema
from wiretag.serdes.schema_arguments import as_schemas, classes_in
from wiretag.serdes.typed.binding import Binding
from wiretag.serdes.typed.exact_numbers import ExactNumbers, has_decimal, with_digits
from wiretag.serdes.typed.flattening import flatten
from wiretag.serdes.typed.writing import encoder_as_held
from wiretag.serdes.values.field_paths import types_at, undeclared

_ADVICE = "Fix the reader's upgrades=, and read it again."
_FLOAT_ADVICE = "Have the upgrade compute with Decimal(str(number)), which has every digit."


class _Upgrade(NamedTuple):
    function: Callable[[Any], Any]
    current: Schema | None
    """The schema that the function's result must fit, if it can be told."""
    binding: Binding | None
    """Builds the function's argument, if the old schema was given as a class."""


class Refusal(NamedTuple):
    """Why a writer's messages cannot be upgraded."""

    reason: str
    path: str = ""


class _Fit(NamedTuple):
    """How one schema would read a writer."""

    schema: Schema
    breaks: set[tuple[str, str]]
    unseen: set[str]
    defaulted: set[str]


class Upgrades:
    """Chooses the upgrade for each writer's schema.

    `functions` has None for a version that needs no upgrade. `bindings` are the reader's.
    """

    def __init__(
        self,
        functions: Mapping[Any, Callable[[Any], Any] | None],
        schemas: Sequence[Schema],
        bindings: Mapping[Schema | None, Binding],
    ) -> None:
        self._bindings = bindings
        self._by_schema = {
            old: function
            and _Upgrade(function, _successor(old, schemas), cls and Binding(old, [cls]))
            for given, function in functions.items()
            for old, cls in zip(as_schemas(given), classes_in(given), strict=True)
        }

    def resolve(
        self, writer: Schema, reader: Schema | None, *, listed: bool
    ) -> tuple[Resolution, Schema | None] | None:
        """How to read `writer`, and as which schema; or None if no upgrade concerns it."""
        old = self.choose(writer, reader, listed=listed)
        if isinstance(old, Refusal):
            return Resolution(Failing(old.reason, old.path, _fault)), None
        return None if old is None else self._upgraded(writer, old)

    def choose(
        self, writer: Schema, reader: Schema | None, *, listed: bool
    ) -> Schema | Refusal | None:
        """The old schema whose upgrade `writer` needs, if it needs any."""
        if not self._by_schema:
            return None
        able = [each for each in (*self._by_schema, reader) if each and each.reads(writer)]
        sides = [each for each in able if not each.is_namesake(writer)] or ([] if listed else able)
        olds = [each for each in sides if self._by_schema.get(each)]
        if not olds:
            return None
        possible = [writer] if writer in sides else self._possible(writer, sides)
        if possible and not any(each in olds for each in possible):
            return None
        if len(possible) == 1:
            return self._loss(writer, possible[0]) or possible[0]
        for old in () if possible else olds:
            if refusal := self._loss(writer, old):
                return refusal
        return Refusal(
            "its schema does not show which upgrade it needs, if any. Add that schema to "
            "upgrades=, with its function or with None"
        )

    def _possible(self, writer: Schema, sides: Sequence[Schema]) -> list[Schema]:
        """Those that the writer's fields do not rule out. Being nearer to one proves nothing."""
        fits = [_fit(writer, each) for each in sides]

        def rules_out(other: _Fit, fit: _Fit) -> bool:
            # Without an upgrade, a field may have been removed in a compatible way.
            needs_all = self._by_schema.get(fit.schema) or fit.defaulted - other.defaulted
            return other.breaks < fit.breaks or bool(needs_all and fit.unseen - other.unseen)

        return [fit.schema for fit in fits if not any(rules_out(other, fit) for other in fits)]

    def _loss(self, writer: Schema, old: Schema) -> Refusal | None:
        upgrade = self._by_schema[old]
        for path in gap(writer, old).unseen:
            if upgrade and upgrade.current and types_at(upgrade.current.value_type(), path):
                reason = "its upgrade would lose this field; add the writer's schema to upgrades="
                return Refusal(reason, path)
        return None

    def _upgraded(self, writer: Schema, old: Schema) -> tuple[Resolution, Schema | None]:
        upgrade = self._by_schema[old]
        assert upgrade
        function, current, argument = upgrade
        result = self._bindings.get(current) if current else None
        needs_digits = _needs_digits(result)
        if argument:
            resolution = argument.resolve(old, writer)
        elif needs_digits and old.self_describing:
            resolution = old.resolve_for_class(writer, needs_digits=True)
        else:
            resolution = old.resolve(writer)
        reader = Converted(resolution.reader, with_digits) if needs_digits else resolution.reader
        reader = Converted(reader, argument.build) if argument else reader
        reader = Converted(reader, guarded(function, "its upgrade", _ADVICE))
        if current is None:
            return replace(resolution, reader=Converted(reader, _not_none)), None
        if result and needs_digits:
            reader = Converted(reader, _keeping_digits(current, result))
        resolution = replace(resolution, reader=Converted(reader, _conforming(current, result)))
        return result.narrowed(resolution, current) if result else resolution, current


def _successor(old: Schema, schemas: Sequence[Schema]) -> Schema | None:
    """The only schema, or else the one with the same full name, or else the same short name."""
    named = [each for each in schemas if each.name == old.name]
    named = named or [each for each in schemas if _short_name(each) == _short_name(old)]
    able = schemas if len(schemas) == 1 else named
    return able[0] if len(able) == 1 else None


def gap(writer: Schema, reader: Schema) -> Resolution:
    """By the declared fields where messages name their own, since an open object takes any."""
    resolution = reader.resolve(writer)
    if not writer.self_describing:
        return resolution
    written, read = writer.value_type(), reader.value_type()
    return replace(
        resolution, unseen=undeclared(written, read), defaulted=undeclared(read, written)
    )


def _fit(writer: Schema, reader: Schema) -> _Fit:
    apart = gap(writer, reader)
    breaks = {(each.rule.id, each.path) for each in reader.mismatches(writer) if each.rule.breaking}
    return _Fit(reader, breaks, set(apart.unseen), set(apart.defaulted))


def _fault(reason: str, path: str = "") -> DecodeError:
    return DecodeError(reason, path).advising(_ADVICE)


def _needs_digits(binding: Binding | None) -> bool:
    return binding is not None and (binding.needs_digits or has_decimal(binding.shape))


def _keeping_digits(schema: Schema, binding: Binding) -> Callable[[Any], Any]:
    convert, value_type = (
        ExactNumbers(binding.shape, "its upgrade", _FLOAT_ADVICE).convert,
        schema.value_type(),
    )

    def keep(value: Any) -> Any:
        exact = convert(value)
        if exact is value or schema.self_describing:
            return exact
        try:  # The schema may hold a class's Decimal as a double, or as text.
            return flatten(exact, value_type, as_held=True)
        except EncodeError as error:
            raise _misfit(schema, error) from error

    return keep


def _misfit(schema: Schema, error: EncodeError) -> DecodeError:
    reason = f"its upgrade's result does not fit {schema.described}: {error.reason}"
    return _fault(reason, error.path)


def _not_none(value: Any) -> Any:
    if value is None:
        raise _fault("its upgrade returned None, which would be taken for a tombstone")
    return value


def _conforming(schema: Schema, binding: Binding | None) -> Callable[[Any], Any]:
    """Checks a value and fills its defaults, so that handlers cannot tell that it was upgraded."""
    resolution = binding.resolve(schema, schema) if binding else schema.resolve(schema)
    encode, decode = encoder_as_held(schema), resolution.reader.decode

    def conform(value: Any) -> Any:
        try:
            return decode(encode(value))
        except EncodeError as error:
            raise _misfit(schema, error) from error

    return conform


def _short_name(schema: Schema) -> str:
    return (schema.name or "").rpartition(".")[2]
