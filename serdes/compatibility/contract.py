"""Compares and samples versions of an event type together with their classes' own constraints."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from random import Random
from typing import Any, Literal, NamedTuple, cast

from wiretag.serdes.errors import DecodeError, SchemaError, ValueFault
from wiretag.serdes.formats.avro import Avro, compatibility
from wiretag.serdes.formats.avro.match import Matcher
from wiretag.serdes.formats.avro.mismatch_examples import Examples, MatchPath
from wiretag.serdes.forwarding.equality import same
from wiretag.serdes.mismatches import (
    CLASS_REFUSES,
    CLASS_UNTRIED,
    CONSTRAINTS_UNKNOWN,
    FORMAT_CHANGED,
    OWN_OUTPUT_REFUSED,
    Example,
    Mismatch,
)
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_arguments import as_schema, binding_for, has_fields
from wiretag.serdes.schema_files import nesting_checked
from wiretag.serdes.typed.avro.compatibility import ClassRules
from wiretag.serdes.typed.avro.constrained_samples import ConstrainedSampler
from wiretag.serdes.typed.avro.constraints import Constraints, constraints_of
from wiretag.serdes.typed.binding import Binding
from wiretag.serdes.typed.flattening import flatten
from wiretag.serdes.typed.refused_fields import (
    field_examples,
    refused_name,
    with_common_text,
    with_field,
)
from wiretag.serdes.typed.type_hints import shape_of
from wiretag.serdes.values.samples import COST_OF_A_REFUSED_OVERRIDE, no_sample

StagedOrder = Literal["consumers first", "producers first"]

_REDRAWS_FOR_A_SAMPLE = 20_000
_REDRAWS_FOR_AN_EXAMPLE = 300
_EXAMPLES_TRIED = 12
_SAMPLES_FOR_VALIDATORS = 100
_FAILED_SAMPLES = 5


class _Trials(NamedTuple):
    events: list[tuple[Any, Any]]
    """Random events of a class, each as it is held and as it is written."""
    obstacle: Exception | None
    """Why there are too few."""


@dataclass(frozen=True, eq=False)
class Contract:
    """One version of an event type: its schema, and its class's bounds, literals and validators."""

    schema: Schema
    constraints: Constraints | None = None
    """None if only the schema is known."""
    cls: Any = None
    accepted: StagedOrder | None = None
    """The order in which it was rolled out, if it broke the versions before it."""

    @staticmethod
    def of(given: object) -> Contract:
        if isinstance(given, Contract):
            return given
        schema = as_schema(given)
        if not has_fields(given):
            return Contract(schema, None, schema.source_class)
        return Contract(schema, constraints_of(shape_of(given)), given)

    def __reduce__(self) -> tuple[Any, ...]:
        # Without the compiled nodes that it has cached.
        return Contract, (self.schema, self.constraints, self.cls, self.accepted)

    def sample(
        self,
        random: Random,
        redraws: int = _REDRAWS_FOR_A_SAMPLE,
        fixed: Mapping[str, Any] | None = None,
        *,
        extremes: bool = False,
    ) -> Any:
        """A plain value that the class, if there is one, takes. `fixed` gives some fields.

        `extremes` is for a class's own JSON, whose constraints are tried instead of compared.
        """
        if self._own_json is not None:
            return self._own_json.sample(random, redraws, fixed or {}, extremes)
        if fixed and self.cls is not None:
            fixed = flatten(fixed, self.schema.value_type(), as_held=True)
        return self._valid(self.schema.sample(random), random, redraws, fixed)

    def as_sent(self, value: Any) -> Any:
        """What the class writes, once it was made from a plain value."""
        if self._binding is None or self._own_json is not None:  # whose samples are as written
            return value
        return self._binding.as_plain(self._binding.build(self._read(value)))

    def could_send(self, value: Any) -> bool:
        """Whether the class takes a value that was made from its JSON Schema alone."""
        return self._own_json is None or self._refusal(value) is None

    def mismatches(self, writer: Contract, between: Sequence[Contract] = ()) -> list[Mismatch]:
        """All that can go wrong when this version reads `writer`."""
        kind = type(self.schema)
        if type(writer.schema) is not kind:
            detail = f"{kind.__name__} cannot read {type(writer.schema).__name__}"
            return [Mismatch(FORMAT_CHANGED, "", detail)]
        if writer.constraints is None:
            schemas = [each.schema for each in between if type(each.schema) is kind]
            found = [*self.schema.mismatches(writer.schema, schemas), *self._unknown()]
        else:
            found = self._with_constraints(writer)
        is_broken = any(each.rule.breaking for each in found)
        return found if is_broken else [*found, *self._refused_as_sent(writer)]

    def _with_constraints(self, writer: Contract) -> list[Mismatch]:
        with nesting_checked():
            match = Matcher().match(writer._root, self._root)
            examples = Examples(writer._root, self._root, writer._valid_example)
            show = partial(self._refused_example, writer, examples)
            rules = ClassRules(match, writer.constraints or {}, self.constraints or {}, show)
            return [*compatibility.mismatches(match, examples), *rules.mismatches()]

    def _unknown(self) -> Iterator[Mismatch]:
        places = (re.split(r"[ \[{]", key.rpartition(".")[2])[0] for key in self.constraints or ())
        if fields := ", ".join(dict.fromkeys(places)):
            detail = f"the class constrains {fields:.200}, and the other version is only a schema"
            yield Mismatch(CONSTRAINTS_UNKNOWN, "", detail)

    def own_mismatches(self) -> Iterator[Mismatch]:
        """A class's serializers can write what the class itself does not take."""
        for _, sent in self._trials.events:
            with suppress(ValueFault):
                if refusal := self._refusal(self._read(sent)):
                    detail = "the class cannot read what its own serializers write"
                    example = partial(Example, sent, refusal.located)
                    yield Mismatch(OWN_OUTPUT_REFUSED, _general(refusal.path), detail, example)
                    return

    def _refused_as_sent(self, writer: Contract) -> Iterator[Mismatch]:
        """Validators and serializers cannot be compared, so they are run."""
        if self.cls is writer.cls or not (self._binding or self.constraints):
            return
        decode = self.schema.resolve(writer.schema).reader.decode
        for held, sent in writer._trials.events:
            try:
                read = decode(writer._encode(sent))
                refusal = self._refusal(read)
                if self._binding is None and not self._unmet(decode(writer._encode(held))):
                    refusal = self._unmet(read)
            except (SchemaError, ValueFault):
                continue
            if refusal:
                detail = "the reader's class refuses an event that the writer's class can write"
                example = partial(Example, sent, refusal.located)
                yield Mismatch(CLASS_REFUSES, _general(refusal.path), detail, example)
                return
        if obstacle := writer._trials.obstacle:
            fault = obstacle if isinstance(obstacle, ValueFault) else obstacle.__cause__
            detail = (
                f"the reader's class was tried on {len(writer._trials.events)} of "
                f"{_SAMPLES_FOR_VALIDATORS} events, since the writer's class refuses random ones"
            )
            yield Mismatch(CLASS_UNTRIED, _general(getattr(fault, "path", "")), detail)

    def _unmet(self, plain: Any) -> DecodeError | None:
        """By the constraints alone, which are all that a history has of a class."""
        met = self._sampler.conformed(plain, Random(0))
        if same(met, plain):
            return None
        names = [n for n in plain if not same(met[n], plain[n])] if isinstance(plain, dict) else []
        return DecodeError("it breaks a constraint of the reader's class", "".join(names[:1]))

    @cached_property
    def _trials(self) -> _Trials:
        random, events, failures = Random(0), [], []
        for _ in range(_SAMPLES_FOR_VALIDATORS if self._binding else 0):
            try:
                held = self.sample(random, _REDRAWS_FOR_AN_EXAMPLE, extremes=True)
                events.append((held, self.as_sent(held)))
            except (SchemaError, ValueFault) as error:
                failures.append(error)
                if sum(isinstance(each, SchemaError) for each in failures) == _FAILED_SAMPLES:
                    return _Trials(events, error)
        return _Trials(events, failures[0] if failures and not events else None)

    def _refused_example(
        self,
        writer: Contract,
        examples: Examples,
        way: MatchPath,
        make: Callable[[Random], Any],
        path: str,
        reason: str,
    ) -> Example | None:
        """Where a history has kept a class's constraints and not the class, they stand for it."""
        random, decode, elsewhere = (
            Random(0),
            self.schema.resolve(writer.schema).reader.decode,
            None,
        )
        for _ in range(_EXAMPLES_TRIED):
            with suppress(SchemaError, ValueFault, RecursionError):
                event = writer._valid_example(examples.around(make(random), way, random), random)
                read = decode(writer._encode(event))
                if self._binding is None and not same(self._sampler.conformed(read, random), read):
                    return Example(event, DecodeError(reason, path).located)
                if refusal := self._refusal(read):
                    if path.startswith(_general(refusal.path)):
                        return Example(event, refusal.located)
                    elsewhere = elsewhere or Example(event, refusal.located)
        return elsewhere

    def _valid_example(self, event: Any, random: Random) -> Any:
        return self._valid(event, random, _REDRAWS_FOR_AN_EXAMPLE)

    def _valid(
        self, value: Any, random: Random, redraws: int, fixed: Mapping[str, Any] | None = None
    ) -> Any:
        """Draws only the refused field again, since several would seldom be right at once."""
        if self.constraints is None:
            return {**value, **fixed} if fixed else value
        while True:
            value = self._sampler.conformed(value, random)
            whole = {**value, **fixed} if fixed else value
            if (refusal := self._refusal(self._read(whole))) is None:
                return whole
            name = re.split(r"[.\[]", refusal.path)[0]
            is_fixed = name in (fixed or ())
            if (redraws := redraws - (COST_OF_A_REFUSED_OVERRIDE if is_fixed else 1)) < 0:
                raise no_sample(refusal, is_fixed) from refusal
            if random.random() < 0.5 and (mended := self._mended(value, refusal, random)):
                value = mended
                continue
            other = self.schema.sample(random)
            name = "" if is_fixed else name or random.choice([*other, ""])
            value = value | {name: other[name]} if name else other

    def _mended(self, value: Any, refusal: DecodeError, random: Random) -> Any:
        """With one of the refused field's examples, or a common text. None if that does not fit."""
        name = refused_name(refusal)
        examples = field_examples(cast(Binding, self._binding).shape, name)
        with suppress(ValueFault):
            read = self._read(value)
            if not examples:
                return self._read(with_common_text(read, refusal, random))
            changed = with_field(read, name, lambda _: random.choice(examples))
            return self._read(flatten(changed, self.schema.value_type(), as_held=True))
        return None

    def _refusal(self, plain: Any) -> DecodeError | None:
        try:
            if self._binding is not None:
                self._binding.build(plain)
        except DecodeError as refusal:
            return refusal
        return None

    def _read(self, value: Any) -> Any:
        return self._decode(self._encode(value))

    @cached_property
    def _encode(self) -> Callable[[Any], bytes]:
        return self.schema.writer().encode

    @cached_property
    def _decode(self) -> Callable[[bytes], Any]:
        return self.schema.resolve(self.schema).reader.decode

    @cached_property
    def _binding(self) -> Binding | None:
        """None too for a class that can only be written, as with a required `InitVar`."""
        with suppress(SchemaError):
            return self.cls and binding_for(self.schema, [self.cls])
        return None

    @property
    def _own_json(self) -> Any:
        """The binding, if the class's own library writes and reads it."""
        return self._binding if self.schema.source_class else None

    @cached_property
    def _sampler(self) -> ConstrainedSampler:
        if self._binding is None:
            return ConstrainedSampler(self._root, self.constraints or {})
        return ConstrainedSampler(self._root, constraints_of(self._binding.shape, for_samples=True))

    @property
    def _root(self) -> Any:
        return cast(Avro, self.schema)._root


def _general(path: str) -> str:
    return re.sub(r"\[\d+\]", "[]", path)
