"""Avro's compatibility rules. They judge as the specification does, since other consumers on
the stream follow it, and also catch what it lets through but reads wrong."""

from collections.abc import Iterator
from functools import partial

from wiretag.serdes.errors import join_path
from wiretag.serdes.formats.avro.match import Match, NoMatch, RecordMatch, is_parsed, parts
from wiretag.serdes.formats.avro.mismatch_examples import Examples, MatchPath
from wiretag.serdes.formats.avro.model import Enum, Fixed, Named, Type, Union
from wiretag.serdes.mismatches import (
    BRANCH_MISSING,
    DEFAULT_MISSING,
    MAY_NOT_FIT,
    NAME_CHANGED,
    NEW_FIELD,
    NUMBER_NARROWED,
    SYMBOL_MISSING,
    TYPE_CHANGED,
    Mismatch,
    Rule,
)

SIZE_CHANGED = Rule("size-changed", NEW_FIELD)
SCALE_CHANGED = Rule("scale-changed", NEW_FIELD)
UNIT_CHANGED = Rule("unit-changed", NEW_FIELD)
RENAME_UNSEEN = Rule("rename-unseen", "Keep the name, or give readers the alias first.")

_INEXACT = {("int", "float"), ("long", "float"), ("long", "double")}


def mismatches(root: Match, examples: Examples) -> list[Mismatch]:
    """A record that is used in several places is judged at the first."""
    found: list[Mismatch] = []
    judged: set[Match] = set()

    def walk(way: MatchPath, path: str) -> None:
        match, before = way[-1][0], len(found)
        if isinstance(match, RecordMatch):
            judged.add(match)
        for rule, field, detail in _of(match):
            place = join_path(path, field)
            found.append(Mismatch(rule, place, detail, partial(examples.find, way, place)))
        for step, part in parts(match):
            if part not in judged:
                walk((*way, (part, step)), join_path(path, step))
        if len(found) == before:
            judged.add(match)

    walk(((root, ""),), "")
    return found


def _of(match: Match) -> Iterator[tuple[Rule, str, str]]:
    """Each rule that applies right here, with the field that it concerns, and how."""
    if isinstance(match, RecordMatch):
        yield from _of_record(match)
    elif isinstance(match, NoMatch):
        yield _why_not(match), "", match.reason
    elif type(match) is Match and (found := _of_leaves(match.writer, match.reader)):
        yield found[0], "", found[1]


def _of_record(match: RecordMatch) -> Iterator[tuple[Rule, str, str]]:
    for added in match.added:
        if added.default is None:
            yield DEFAULT_MISSING, added.name, "the writer has no such field, and it has no default"
    for written, shared in match.shared.items():
        read = shared.reader
        if written.name != read.name and written.name not in read.aliases:
            outcome = "fail" if read.default is None else "silently get the default"
            detail = f"the writer calls it {written.name}, so readers other than wiretag {outcome}"
            yield RENAME_UNSEEN, read.name, detail


def _why_not(match: NoMatch) -> Rule:
    writer, reader = match.writer, match.reader
    if isinstance(reader, Union):
        return BRANCH_MISSING
    if isinstance(writer, Fixed) and isinstance(reader, Fixed) and writer.size != reader.size:
        return SIZE_CHANGED
    named_alike = isinstance(writer, Named) and writer.kind == reader.kind
    return NAME_CHANGED if named_alike and writer.logical == reader.logical else TYPE_CHANGED


def _of_leaves(writer: Type, reader: Type) -> tuple[Rule, str] | None:
    if isinstance(writer, Enum) and isinstance(reader, Enum):
        lacking = sorted(set(writer.symbols) - set(reader.symbols))
        if lacking and reader.default is None:
            return SYMBOL_MISSING, f"the reader's {reader} lacks {', '.join(lacking)}"
        return None
    change = f"the writer's {writer} is read as {reader}"
    if is_parsed(writer, reader):
        return TYPE_CHANGED, f"{change}, which readers other than wiretag do not convert"
    if writer.unit and reader.unit and writer.unit.per_second != reader.unit.per_second:
        return UNIT_CHANGED, f"{change}, which readers other than wiretag do not convert"
    written, read = writer.logical, reader.logical
    if written and read and (written.name, written.scale) != (read.name, read.scale):
        return SCALE_CHANGED, f"{change}, which readers other than wiretag do not convert"
    if (writer.kind, reader.kind) == ("long", "int"):
        return NUMBER_NARROWED, f"{change}, which cannot hold every value"
    if written and read:
        narrowed = read.precision < written.precision
        return (NUMBER_NARROWED, f"{change}, which cannot hold every value") if narrowed else None
    if read or (writer.kind, reader.kind) in {*_INEXACT, ("bytes", "string")}:
        return MAY_NOT_FIT, f"{change}, and a value that is not exactly one fails"
    return None
