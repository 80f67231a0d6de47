"""Finds what can go wrong between two versions, and a small event that shows each thing."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial, reduce
from random import Random
from typing import Any, NamedTuple

from wiretag.serdes.errors import DecodeError, EncodeError, SchemaError, join_path
from wiretag.serdes.formats.by_name.bounds import Bound, at_least, at_most, longest, most_decimals
from wiretag.serdes.formats.by_name.match import NUMBERS, Match, Unmet, class_of
from wiretag.serdes.formats.by_name.model import (
    Enumeration,
    Field,
    Nillable,
    Record,
    Type,
)
from wiretag.serdes.formats.by_name.samples import Samples
from wiretag.serdes.forwarding.equality import same
from wiretag.serdes.mismatches import (
    BRANCH_MISSING,
    CONSTRAINT_ADDED,
    MAY_NOT_FIT,
    MEMBER_UNSEEN,
    NAME_CHANGED,
    NUMBER_NARROWED,
    REQUIRED_DEFAULTED,
    REQUIRED_MISSING,
    SYMBOL_MISSING,
    SYMBOL_UNKNOWN,
    TYPE_CHANGED,
    Example,
    Mismatch,
    Rule,
)

Make = Callable[[Samples], Any]
_TRIES = 30
_EXACT_IN_A_FLOAT = (at_least(-(2**53)), at_most(2**53))


class Violation(NamedTuple):
    """A rule that applies to one match, or to its field `name`."""

    rule: Rule
    detail: str
    make: Make | None = None
    """Makes a value of the writer's type that shows it. By default, any value may."""
    name: str = ""


class Trial(NamedTuple):
    """How an example is tried."""

    write: Callable[[Any], bytes]
    read: Callable[[bytes], Any]
    read_unaware: Callable[[bytes], Any]
    """As other libraries do, which have only the reader's schema."""


_Way = tuple[tuple[Match, Field | None, str], ...]
"""Each match that is passed through, with the writer's field and the path's step."""


def mismatches(
    root: Match, on_the_wire: Callable[[Match], Iterable[Violation]], trial: Trial
) -> Iterator[Mismatch]:
    """`on_the_wire` gives the format's own. A type that is used twice is judged at the first."""
    found: list[tuple[Match, _Way]] = [(root, ())]
    seen = {root}
    for match, way in found:
        own = list(_violations(match))
        if not (match.fault or any(each.rule.breaking and not each.name for each in own)):
            own += on_the_wire(match)
        for each in own:
            path = reduce(join_path, [*(step for *_, step in way), each.name], "")
            yield Mismatch(each.rule, path, each.detail, partial(_example, match, way, each, trial))
        steps = [(f.match, f.written, f.read.name) for f in match.shared]
        inner = [(part, None, step) for step, part in match.parts()] if match.item else steps
        for part, field, step in inner:
            if part not in seen:
                seen.add(part)
                found.append((part, (*way, (match, field, step))))


def setting(kind: Type, *names: str) -> Make:
    """Makes the least record in which these fields are set."""
    assert isinstance(kind, Record)
    return lambda samples: samples.record(kind, {}, set(names))


def changed_defaults(match: Match, rule: Rule) -> Iterator[Violation]:
    for written, read, inner in match.shared:
        if written.implied and not inner.fault and not same(written.default, read.default):
            detail = "if it is left out, other readers do not get the writer's default"
            yield Violation(rule, detail, setting(match.writer), read.name)


def _violations(match: Match) -> Iterator[Violation]:
    writer, reader = match.writer, match.reader
    if match.fault:
        yield Violation(NAME_CHANGED if match.is_renamed else TYPE_CHANGED, match.fault)
        return
    yield from (
        Violation(each.rule, each.reason, each.make, each.name) for each in match.misreadings
    )
    if isinstance(writer, Nillable) and not isinstance(reader, Nillable):
        yield Violation(CONSTRAINT_ADDED, "the writer allows nil", lambda samples: None)
    elif match.from_list and not match.to_list:
        detail = "the writer repeats it, and the reader takes only one"
        yield Violation(TYPE_CHANGED, detail, _breaking(writer, longest(1)))
    elif isinstance(writer, Record) and isinstance(reader, Record):
        yield from (_of_group(match, reader, each) for each in match.unmet_groups)
    elif match.item is None and match.is_reshaped:
        yield from _of_scalar(writer, reader)
    for bound in match.unmet_bounds[:1]:
        is_range = bound.kind in ("least", "most", "digits", "decimals", "bits")
        detail = f"for the reader it must {bound.demand}, and for the writer it need not"
        rule = NUMBER_NARROWED if is_range else CONSTRAINT_ADDED
        yield Violation(rule, detail, _breaking(writer, bound))


def _of_group(match: Match, reader: Record, unmet: Unmet) -> Violation:
    part, make = unmet.part, setting(match.writer, *unmet.names)
    if isinstance(part, Field):
        is_added = part in match.added
        is_implied = any(each.written.implied for each in match.shared if each.read is part)
        is_filled = is_implied or (is_added and reader.fills(part))
        rule = REQUIRED_DEFAULTED if is_filled else REQUIRED_MISSING
        fault = "has no such field" if is_added else "may leave it unset"
        return Violation(rule, f"it is required, and the writer {fault}", make, part.name)
    names = f"{', '.join(each.name for each in part.fields()):.200}"
    if unmet.is_overfull:
        return Violation(CONSTRAINT_ADDED, f"the reader takes only one of {names}", make)
    if unseen := next((each.name for each in match.unseen if each.name in unmet.names), None):
        if reader.extensible:
            return Violation(MEMBER_UNSEEN, "it is read as a choice with no member", make, unseen)
        return Violation(BRANCH_MISSING, f"the reader's choice has only {names}", make, unseen)
    return Violation(REQUIRED_MISSING, f"the writer may set none of {names}", make)


def _of_scalar(writer: Type, reader: Type) -> Iterator[Violation]:
    one, other = class_of(writer), class_of(reader)
    if isinstance(reader, Enumeration):
        if not isinstance(writer, Enumeration):
            yield Violation(SYMBOL_MISSING, f"the writer's {writer.name} need not be a symbol")
            return
        lacking = [each for each in writer.symbols if each not in reader.symbols]
        taken = [each for each in lacking if writer.symbols[each] in reader.by_number]
        rule = SYMBOL_UNKNOWN if reader.extensible and not taken else SYMBOL_MISSING
        detail = f"the reader's {reader.name} lacks {', '.join(lacking):.500}"
        yield Violation(rule, detail, lambda samples: (taken or lacking)[0])
    elif one is not other and NUMBERS.index(one) > NUMBERS.index(other):
        detail = f"the writer's {writer.name} is read as {reader.name}"
        yield Violation(NUMBER_NARROWED, detail, _breaking(writer, most_decimals(0)))
    elif other is float and not (
        one is int and all(each.follows_from(writer.bounds) for each in _EXACT_IN_A_FLOAT)
    ):
        detail = f"the writer's {writer.name} can have more digits than a float"
        yield Violation(MAY_NOT_FIT, detail, lambda samples: 2**53 + 1)


def _breaking(writer: Type, bound: Bound) -> Make:
    return lambda samples: samples.value(writer, 0, bound)


def _example(match: Match, way: _Way, violation: Violation, trial: Trial) -> Example | None:
    """An event that wiretag cannot read, or else one that other libraries refuse or misread."""
    root, random, found = way[0][0].writer if way else match.writer, Random(0), None
    place = reduce(join_path, (step for *_, step in way), "").replace("[]", "[0]")
    for attempt in range(_TRIES):
        with suppress(SchemaError, EncodeError, RecursionError):
            samples = Samples(root, random)
            value = (violation.make or partial(_any, match.writer, attempt))(samples)
            event = reduce(partial(_around, samples), reversed(way), value)
            example, path = _outcome(event, trial)
            if example and path.startswith(place):
                return example
            found = found or example
    return found


def _any(kind: Type, attempt: int, samples: Samples) -> Any:
    return samples.value(kind, min(attempt, 3))


def _around(samples: Samples, value: Any, step: tuple[Match, Field | None, str]) -> Any:
    match, field, _ = step
    writer = match.writer
    if isinstance(writer, Record) and field:
        return samples.record(writer, {field.name: value}, set())
    if match.from_list:
        return [value, *samples.value(writer)[1:]]
    return value


def _outcome(event: Any, trial: Trial) -> tuple[Example | None, str]:
    body = trial.write(event)
    try:
        ours, theirs = trial.read(body), trial.read_unaware(body)
    except DecodeError as error:
        return Example(event, error.located), error.path
    return None if same(ours, theirs) else Example(event, read=theirs), ""
