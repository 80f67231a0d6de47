"""Protobuf's compatibility rules. They judge as Google's runtimes read, since other consumers on
the stream use those. Any message in a file can be an event, so all of them are judged."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from wiretag.serdes.errors import join_path
from wiretag.serdes.formats.protobuf.files import File
from wiretag.serdes.formats.protobuf.match import FieldPair, Match, Matcher, numbers_of
from wiretag.serdes.formats.protobuf.mismatch_examples import MatchLocation, unknown_type
from wiretag.serdes.formats.protobuf.model import Enum, Field, Message
from wiretag.serdes.mismatches import (
    DEFAULT_CHANGED,
    MAY_NOT_FIT,
    MEMBER_UNSEEN,
    NAME_CHANGED,
    NUMBER_NARROWED,
    REQUIRED_MISSING,
    SYMBOL_MISSING,
    SYMBOL_RENAMED,
    SYMBOL_RENUMBERED,
    TAG_CHANGED,
    TAG_REUSED,
    TYPE_CHANGED,
    Mismatch,
    Rule,
)

_NEW_FIELD = "Keep the field as it is, and add another with a new name and number."

ENCODING_CHANGED = Rule("encoding-changed", _NEW_FIELD)
LABEL_CHANGED = Rule("label-changed", _NEW_FIELD)
ONEOF_MERGED = Rule("oneof-merged", "Move at most one existing field into a new oneof.")
ELEMENTS_UNSEEN = Rule("elements-unseen", "Make it repeated for readers before anyone writes two.")
MESSAGE_MISSING = Rule(
    "message-missing", "Give readers the message before anyone writes it.", breaking=False
)

Violations = Iterator[tuple[Rule, str, list[Any]]]
"""A rule, its detail, and values of the writer's field that show it."""


def mismatches(
    writer: File, reader: File, first: str | None, between: Sequence[File]
) -> Iterator[Mismatch]:
    """Paths start at the message named `first`, or else with another's name."""
    matcher, judged = Matcher(), set[Match]()
    outermost = _outermost(writer)
    yield from _of_missing(outermost, writer, reader)
    for name in dict.fromkeys([first, *outermost, *writer.positions.values()]):
        if name not in writer.messages or name not in reader.messages:
            continue
        root = matcher.match(writer.messages[name], reader.messages[name])
        places = [MatchLocation(root, "" if name == first else root.writer.descriptor.name)]
        for place in places:
            if place.match not in judged:
                judged.add(place.match)
                places += [place.within(p, p.inner) for p in place.match.pairs if p.inner]
                yield from _of_message(place, between)


def _outermost(file: File) -> list[str]:
    """The messages that no other contains, which must be there to be sent."""
    used = {
        field.message.name
        for message in file.messages.values()
        for field in message.fields
        if field.message and field.message is not message
    }
    return [name for name in file.positions.values() if name not in used]


def _of_missing(outermost: list[str], writer: File, reader: File) -> Iterator[Mismatch]:
    missing = [name for name in outermost if name not in reader.messages]
    if writer.messages.keys().isdisjoint(reader.positions.values()):
        missing, renamed = missing or list(writer.positions.values())[:1], True
    else:
        renamed = bool(missing) and any(n not in writer.messages for n in _outermost(reader))
    for name in missing:
        show = partial(unknown_type, writer.messages[name])
        rule = NAME_CHANGED if renamed else MESSAGE_MISSING
        yield Mismatch(rule, "", f"the reader's file has no message {name}", show)


def _of_message(place: MatchLocation, between: Sequence[File]) -> Iterator[Mismatch]:
    match = place.match

    def at(field: Field, rule: Rule, detail: str, values: dict[Field, list[Any]]) -> Mismatch:
        show = place.refused if rule in (NAME_CHANGED, MAY_NOT_FIT) else place.misread
        path = join_path(place.path, match.step(field))
        return Mismatch(rule, path, detail, partial(show, values))

    for pair in match.pairs:
        if pair.writer.signature != pair.reader.signature:
            for rule, detail, values in (*_of_pair(pair), *_reuses(pair, match.writer, between)):
                yield at(pair.reader, rule, detail, {pair.writer: values} if values else {})
    for field in match.reader.required:
        if not ((written := match.writer.by_number.get(field.number)) and written.required):
            path, show = join_path(place.path, field.name), partial(place.incomplete, field)
            yield Mismatch(REQUIRED_MISSING, path, "the writer may leave it out", show)
    for field in match.writer.fields:
        if (moved := match.reader.by_name.get(field.name)) and moved.number != field.number:
            detail = f"it is written as number {field.number}, and read as number {moved.number}"
            yield at(field, TAG_CHANGED, detail, {field: [None]})
    for one, other, *_ in match.rivals():
        detail = f"the writer can set both it and {other.reader.name}, and the reader keeps one"
        yield at(one.reader, ONEOF_MERGED, detail, {one.writer: [None], other.writer: [None]})
    oneofs = {pair.writer.oneof for pair in match.pairs}
    for field in match.unseen:
        if field.oneof and field.oneof in oneofs:
            detail = f"the reader sees nothing set in {field.oneof}"
            yield at(field, MEMBER_UNSEEN, detail, {field: [None]})


def _of_pair(pair: FieldPair) -> Violations:
    writer, reader, _ = pair
    change = f"the writer's {writer} is read as {reader}"
    if not pair.readable:
        named = writer.message and reader.message and writer.is_map == reader.is_map
        yield NAME_CHANGED if named else TYPE_CHANGED, change, [None]
        return
    if pair.reencoded:
        yield ENCODING_CHANGED, f"{change}, which readers other than wiretag misread", [None]
    elif pair.narrowed and writer.numeric:
        _, lowest, highest = numbers_of(writer)
        extreme = highest if highest > numbers_of(reader).highest else lowest
        yield NUMBER_NARROWED, f"{change}, which cannot hold every value", [extreme]
    elif pair.narrowed:
        yield MAY_NOT_FIT, f"{change}, and what is not UTF-8 fails", [b"\xff"]
    elif pair.lacks_symbols and reader.enum:
        yield from _of_closed(writer, reader.enum)
    if writer.repeated and not reader.repeated:
        if writer.packed or writer.message:
            outcome = "nothing" if writer.packed else "all elements merged into one"
            yield LABEL_CHANGED, f"{change}: readers other than wiretag see {outcome}", [None] * 2
        else:
            outcome = "wiretag refuses several elements, and other readers see only the last"
            yield ELEMENTS_UNSEEN, f"{change}: {outcome}", [None] * 2
    if _defaults_differ(pair):
        yield DEFAULT_CHANGED, "when it is left out, the two sides assume different values", []
    if writer.enum and reader.enum:
        for symbol, number in writer.enum.numbers.items():
            if reader.enum.numbers.get(symbol, number) != number:
                detail = f"{symbol} is {number} in the writer's enum, and not in the reader's"
                yield SYMBOL_RENUMBERED, detail, [symbol]


def _of_closed(writer: Field, enum: Enum) -> Violations:
    written = writer.enum.symbols if writer.enum else {}
    lacking = sorted(symbol for number, symbol in written.items() if number not in enum.symbols)
    unnamed = next(n for n in range(len(enum.symbols) + 1) if n not in enum.symbols)
    if lacking:
        detail = f"the reader's closed {enum.name} lacks {', '.join(lacking)}"
        yield SYMBOL_MISSING, detail, lacking[:1]
    elif unnamed <= numbers_of(writer).highest:
        value = bool(unnamed) if writer.type_name == "bool" else unnamed
        yield SYMBOL_MISSING, f"the reader's closed {enum.name} lacks {unnamed}", [value]


def _defaults_differ(pair: FieldPair) -> bool:
    writer, reader, _ = pair
    if writer.required or writer.oneof or reader.oneof or None in (writer.default, reader.default):
        return False
    return pair.defaults_differ


def _reuses(pair: FieldPair, message: Message, between: Sequence[File]) -> Violations:
    """A number with a new name was reused if some version had no use for it, and else renamed."""
    writer, reader, _ = pair
    versions = (file.messages[message.name] for file in between if message.name in file.messages)
    fields = [each.by_number.get(writer.number) for each in versions]
    if writer.name != reader.name and None in fields:
        yield TAG_REUSED, f"number {writer.number} is the writer's {writer.name}", [None]
    elif writer.enum and reader.enum:
        written, read = writer.enum.symbols, reader.enum.symbols
        renamed = [n for n, symbol in written.items() if read.get(n, symbol) != symbol]
        enums = [each.enum for each in fields if each and each.enum] if renamed else []
        for n in renamed:
            detail = f"the writer's {written[n]} is read as {read[n]}"
            if any(n not in each.symbols for each in enums):
                yield TAG_REUSED, detail, [written[n]]
            elif written[n] not in reader.enum.numbers:  # Else it is an alias, or renumbered.
                yield SYMBOL_RENAMED, detail, [written[n]]
