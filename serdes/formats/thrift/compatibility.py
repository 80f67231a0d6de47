"""Thrift's compatibility rules. They judge as Apache's generated code reads, since other consumers
on the stream use that, and also catch what it reads wrong without failing."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

from wiretag.serdes.errors import join_path
from wiretag.serdes.formats.thrift.match import Match
from wiretag.serdes.formats.thrift.mismatch_examples import Examples, FieldStep, MatchPath, Wanted
from wiretag.serdes.formats.thrift.model import WIDTHS, Field, Type
from wiretag.serdes.forwarding.equality import same
from wiretag.serdes.mismatches import (
    DEFAULT_DIFFERS,
    MAY_NOT_FIT,
    MEMBER_UNSEEN,
    NAME_CHANGED,
    NUMBER_NARROWED,
    REQUIRED_MISSING,
    SYMBOL_MISSING,
    SYMBOL_RENAMED,
    SYMBOL_RENUMBERED,
    SYMBOL_UNKNOWN,
    TAG_CHANGED,
    TAG_REUSED,
    TYPE_CHANGED,
    Mismatch,
    Rule,
)


class Violation(NamedTuple):
    """A rule that applies at one place, and the value that shows it."""

    rule: Rule
    way: MatchPath
    detail: str
    part: Any = Wanted.ANY
    """What to write there to show it."""


class CompatibilityChecker:
    """Walks a match, and reports each rule that applies."""

    def __init__(self, examples: Examples, between: Sequence[Type]) -> None:
        self._examples = examples
        self._between = between
        self._judged: set[Hashable] = set()

    def mismatches(self, root: Match) -> Iterator[Mismatch]:
        """A type that is used in several places is judged at the first."""
        for rule, way, detail, part in self._walk(root, ()):
            path = reduce(join_path, map(_name, way), "")
            yield Mismatch(rule, path, detail, partial(self._examples.find, way, part))

    def _walk(self, match: Match, way: MatchPath) -> Iterator[Violation]:
        if match.is_retyped or not match.readable:
            yield _other_type(match, way)
        elif match.reader.kind == "enum":
            yield from self._of_enum(match, way)
        elif (match.writer.kind, match.reader.kind) == ("binary", "string"):
            yield Violation(
                MAY_NOT_FIT, way, "bytes that are not UTF-8 cannot be a string", b"\xff"
            )
        elif not match.reader.is_scalar and self._is_first(match):
            if match.reader.is_struct:
                yield from self._of_struct(match, way)
            for written, read, inner in match.shared:
                if inner.writer is not inner.reader:
                    yield from self._walk(inner, (*way, FieldStep(match, written, read)))

    def _is_first(self, case: Hashable) -> bool:
        first = case not in self._judged
        self._judged.add(case)
        return first

    def _of_struct(self, match: Match, way: MatchPath) -> Iterator[Violation]:
        writer, reader = match.writer, match.reader

        def into(written: Field | None, read: Field | None) -> MatchPath:
            return (*way, FieldStep(match, written, read))

        if reader.kind == "union" and writer.kind == "struct" and not _has_one_member(writer):
            detail = "a struct need not have just one field set, and a union must"
            yield Violation(TYPE_CHANGED, way, detail, Wanted.NOT_ONE_MEMBER)
        for unseen in match.unseen if reader.kind == "union" else ():
            yield Violation(
                MEMBER_UNSEEN, into(unseen, None), "it is read as a union with no member"
            )
        for read in reader.fields.values():
            written = writer.fields.get(read.id)
            if read.required and not (written and (written.required or _has_one_member(writer))):
                fault = "may leave it unset" if written else "has no such field"
                detail = f"it is required, and the writer {fault}"
                yield Violation(REQUIRED_MISSING, into(written, read), detail, None)
        for written, read, inner in match.shared:
            if self._has_other_default(written, read, inner):
                detail = "if it is left unset, the reader does not get the writer's default"
                yield Violation(DEFAULT_DIFFERS, into(written, read), detail, None)
        for rule, given, taken, detail in self._of_numbers(match, way):
            part = Wanted.LOST if rule is TAG_CHANGED else Wanted.ANY
            yield Violation(rule, into(writer.fields[given], reader.fields[taken]), detail, part)

    def _of_enum(self, match: Match, way: MatchPath) -> Iterator[Violation]:
        writer, reader = match.writer, match.reader
        outer, _, field = way[-1]
        required = outer.reader.is_struct and field is not None and field.required
        if not self._is_first((match, required)):
            return
        rule = SYMBOL_MISSING if required else SYMBOL_UNKNOWN
        outcome = f"Java's readers {'fail' if required else 'give null'}"
        if writer.kind != "enum":
            number = min(set(range(len(reader.names) + 1)) - reader.names.keys())
            yield Violation(rule, way, f"for a number that {reader} lacks, {outcome}", number)
        elif writer.symbols != reader.symbols:
            if lacking := [name for name, n in writer.symbols.items() if n not in reader.names]:
                detail = f"the reader's {reader} lacks {', '.join(lacking):.500}, so {outcome}"
                yield Violation(rule, way, detail, lacking[0])
            for rule, given, _, detail in self._of_numbers(match, way):
                yield Violation(rule, way, detail, writer.names[given])

    def _of_numbers(self, match: Match, way: MatchPath) -> Iterator[tuple[Rule, int, int, str]]:
        """For fields and symbols alike. Each has the writer's number, then the reader's."""
        writer, reader = match.writer, match.reader
        moved = TAG_CHANGED if reader.is_struct else SYMBOL_RENUMBERED
        for name, taken in reader.ids.items():
            if (given := writer.ids.get(name, taken)) != taken:
                yield moved, given, taken, f"{name} is written as {given} and read as {taken}"
        renamed = {n for n, name in writer.names.items() if reader.names.get(n, name) != name}
        dropped: set[int] = set()
        for version in self._between if renamed else ():
            dropped |= renamed.difference(_follow(version, way).names)
        for number in sorted(renamed):
            names = f"the writer's {writer.names[number]} is read as {reader.names[number]}"
            if number in dropped:
                yield TAG_REUSED, number, number, f"{number} was dropped and used again, so {names}"
            elif not reader.is_struct and writer.names[number] not in reader.ids:
                yield SYMBOL_RENAMED, number, number, names

    def _has_other_default(self, written: Field, read: Field, match: Match) -> bool:
        if written.default is None or written.required or read.required:
            return False
        if same(written.default, read.default) or match.is_retyped:
            return False
        carried = self._examples.carried(written.default, match)
        return carried is not None and not same(carried, read.default)


def _other_type(match: Match, way: MatchPath) -> Violation:
    if not way:
        return Violation(NAME_CHANGED, way, match.reason)
    is_field = way[-1].outer.reader.is_struct
    outcome = "skip it" if is_field else "fail or misread it"
    detail = f"the writer's {match.writer} is read as {match.reader}, so Apache's readers {outcome}"
    if match.readable and (width := WIDTHS[match.reader.kind]) < WIDTHS[match.writer.kind]:
        return Violation(NUMBER_NARROWED, way, detail, 2 ** (8 * width - 1))
    return Violation(TYPE_CHANGED, way, detail, Wanted.LOST if is_field else Wanted.ANY)


def _has_one_member(writer: Type) -> bool:
    """Whether it has a single field, and always writes that."""
    if len(writer.fields) != 1:
        return False
    return writer.kind == "union" or all(each.required for each in writer.fields.values())


def _follow(kind: Type, way: MatchPath) -> Type:
    """What another version has at the end of the way; an empty type if it has nothing."""
    for _, written, _ in way:
        field = kind.fields.get(written.id) if written else None
        kind = field.type if field else Type("struct")
    return kind


def _name(step: FieldStep) -> str:
    field = step.read or step.written
    return field.name if field else ""
