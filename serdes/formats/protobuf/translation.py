"""Rewrites a writer's body as the reader's, and back, where the same bytes would be misread.

Only the fields that need it are touched. What the reader cannot hold of one of its own fields goes
into the message as an unknown field, the stash, and so moves with it until the way back.
"""

from abc import ABC, abstractmethod
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any

from wiretag.serdes.errors import DecodeError, EncodeError, ValueFault, join_path
from wiretag.serdes.formats.protobuf.match import FieldPair, Match, values_of
from wiretag.serdes.formats.protobuf.model import Field, Message
from wiretag.serdes.formats.protobuf.transcoding import Transcoder
from wiretag.serdes.formats.protobuf.wire import SIZED, STASH, join, pack, split, unpack
from wiretag.serdes.limits import limits
from wiretag.serdes.values.graphs import leading_to

Span = tuple[int, int, bytes]
"""A number, a wire type and a payload."""
Spans = dict[int, list[Span]]
FieldValues = list[Any]
"""A field's values: numbers, or the bytes of strings and messages."""

EMPTY_STASH = join([(STASH, SIZED, b"")])
_CASTS = {"bool": bool, "float": float, "double": float}


class Translation(ABC):
    """Rewrites a body from the match's writer schema to its reader schema."""

    def __init__(self, root: Match, *, everywhere: bool = False) -> None:
        self.root = root
        matches = leading_to(root, Match.parts, lambda each: everywhere or self._needs_care(each))
        self.careful = {
            match: [pair for pair in match.pairs if pair.inner in matches or self._differs(pair)]
            for match in matches
        }
        self._watched = {match: _watched(match, pairs) for match, pairs in self.careful.items()}
        self.needed = bool(matches)

    @abstractmethod
    def _differs(self, pair: FieldPair) -> bool: ...

    @abstractmethod
    def _needs_care(self, match: Match) -> bool: ...

    @abstractmethod
    def _edit(self, match: Match, spans: Spans, depth: int, passed: set[str]) -> None:
        """Adds to `passed` the paths at which a value was passed over."""

    def _message(self, match: Match, body: bytes, depth: int, passed: set[str]) -> bytes:
        if match not in self.careful:
            return body
        if depth >= limits.depth:
            raise DecodeError(f"it is nested more than {limits.depth} deep (limits.depth)")
        spans = _by_number(match.writer, split(body, self._watched[match]))
        self._edit(match, spans, depth, passed)
        return join(chain.from_iterable(spans.values()))

    def _converted(
        self, pair: FieldPair, items: FieldValues, depth: int, passed: set[str]
    ) -> FieldValues:
        converted: FieldValues = []
        size = 0
        try:
            for item in items:
                if pair.inner:
                    converted.append(self._message(pair.inner, item, depth + 1, passed))
                    # Defaults can make each empty message a long one.
                    if (size := size + len(converted[-1])) > limits.message_bytes:
                        most = limits.message_bytes
                        raise DecodeError(f"it grows to over {most} bytes (limits.message_bytes)")
                else:
                    converted.append(_exactly(item, pair))
        except ValueFault as error:
            step = "[]" if pair.reader.is_map else f"[{len(converted)}]"
            raise error.in_field(step * pair.reader.repeated) from None
        return converted


class ToReader(Translation):
    """For reading. With `has_defaults`, the reader takes any unset field for some default."""

    def __init__(self, root: Match, *, has_defaults: bool = False) -> None:
        super().__init__(root)
        self._has_defaults = has_defaults
        # Of fields that moved into one oneof, those at zero are the members that are not set.
        self._rivals = {pair for each in self.careful for pairs in each.rivals() for pair in pairs}

    @property
    def hides(self) -> bool:
        return any(pair.hides for pairs in self.careful.values() for pair in pairs)

    @cached_property
    def transcoder(self) -> Transcoder:
        """Only where translation is `needed`."""
        return Transcoder(self)

    def body(self, written: bytes) -> bytes:
        if self.needed and (transcoded := self.transcoder.body(written)):
            return transcoded[0]
        return self.any_body(written)

    def any_body(self, written: bytes) -> bytes:
        """Slow, but it also takes what the transcoder declines, or says why not."""
        return self._message(self.root, written, 0, set())

    def passed_over(self, written: bytes) -> tuple[str, ...]:
        passed: set[str] = set()
        transcoded = self.transcoder.body(written)
        if transcoded is None or transcoded[1]:
            self._message(self.root, written, 0, passed)
        return tuple(sorted(passed))

    def if_unwritten(self, match: Match, pair: FieldPair) -> bytes | None:
        """The spans that stand for a field that was left out, unless a value is lost or refused."""
        spans: Spans = {STASH: []}
        passed: set[str] = set()
        try:
            self._edit_field(match, pair, spans, 0, passed)
        except ValueFault:
            return None
        return None if passed else join(chain.from_iterable(spans.values()))

    def can_pass_over(self, reader: Field) -> bool:
        """A symbol that a closed enum lacks can be None, but not a default or a gap in a list."""
        return not (self._has_defaults or reader.repeated or reader.absent is not None)

    def _differs(self, pair: FieldPair) -> bool:
        return not pair.verbatim

    def _needs_care(self, match: Match) -> bool:
        return bool(match.moved) or any(map(self._differs, match.pairs)) or any(match.rivals())

    def _edit(self, match: Match, spans: Spans, depth: int, passed: set[str]) -> None:
        if match.moved:
            raise DecodeError(*match.moved)
        spans[STASH] = []
        for pair in self.careful[match]:
            self._edit_field(match, pair, spans, depth, passed)
        _chosen(match.reader, spans)

    def _edit_field(
        self, match: Match, pair: FieldPair, spans: Spans, depth: int, passed: set[str]
    ) -> None:
        writer, reader, _ = pair
        step, within = match.step(reader), set[str]()
        try:
            written = _items(pair, spans.get(writer.number, []))
            is_zero = pair.implies_zero and pair not in self._rivals
            items = written or ([_default(writer)] if is_zero else _filled(pair))
            seen = self._converted(pair, self._held(pair, items), depth, within)
            _require_distinct_keys(pair, seen, DecodeError)
        except ValueFault as error:
            raise error.in_field(step) from None
        spans[reader.number] = _spans(reader, seen)
        passed.update(join_path(step + "[]" * reader.repeated, path) for path in within)
        if len(seen) < len(items):
            passed.add(step)
        zero_was_set = reader.implicit and not writer.implicit and seen and not seen[0]
        if match.reader.is_entry:  # It has no room for a stash, and no presence to restore.
            return
        if items and not written and not writer.implicit:
            spans[STASH].append(_unset_mark(writer))
        elif len(seen) < len(items) or zero_was_set:
            spans[STASH].append((STASH, SIZED, join(_spans(writer, items))))

    def _held(self, pair: FieldPair, items: FieldValues) -> FieldValues:
        reader = pair.reader
        if len(items) > 1 and not reader.repeated:
            raise DecodeError(f"it has {len(items)} elements, and the reader's field holds one")
        if all(_is_held(each, pair) for each in items):
            return items
        if not self.can_pass_over(reader):
            raise DecodeError("the reader's enum is closed, and lacks the symbol")
        return []


class ToWriter(Translation):
    """For `forward`. The match is the reverse one: its `reader` is the message's first writer."""

    def body(self, edited: bytes) -> bytes:
        try:
            return self._message(self.root, edited, 0, set())
        except ValueFault as error:
            raise EncodeError(error.reason, error.path) from None

    def _differs(self, pair: FieldPair) -> bool:
        back = _reversed(pair)
        return not pair.verbatim or back.hides or back.holds_fewer or back.fills

    def _needs_care(self, match: Match) -> bool:
        return (
            any(self._differs(p) or p.reader.required > p.writer.required for p in match.pairs)
            or any(each.required or each.oneof for each in match.added)
            or any(match.unseen)
            or any(match.rivals())
        )

    def _edit(self, match: Match, spans: Spans, depth: int, passed: set[str]) -> None:
        for own in match.unseen:
            _drop_own(own, spans.pop(own.number, []))
        shown = {number: its for number, its in spans.items() if number in match.writer.by_number}
        stash: Spans = {}
        marks = spans.pop(STASH, [])
        for _, _, payload in marks:
            stash |= _by_number(match.reader, split(payload))
        for pair in self.careful[match]:
            number = pair.reader.number
            try:
                items = self._field(pair, shown.get(number, []), stash.get(number, []), depth)
            except ValueFault as error:
                raise error.in_field(match.step(pair.writer)) from None
            is_unwritten = _unset_mark(pair.reader) in marks or _reversed(pair).implies_zero
            if is_unwritten and _spans(pair.reader, items) == _default_spans(pair.reader):
                items = []
            spans[number] = _spans(pair.reader, items)
        # A member that the handler set takes the place of one that it could not see.
        chosen = _chosen(match.reader, shown)
        for each in filter(None, map(match.reader.by_number.get, spans)):
            if each.oneof and chosen.get(each.oneof, each) is not each:
                spans[each.number] = []
        for each in match.reader.required:
            if not spans.get(each.number):
                raise EncodeError("the field is required, and not set", each.name)

    def _field(
        self, pair: FieldPair, shown: list[Span], stashed: list[Span], depth: int
    ) -> FieldValues:
        items = _items(pair, shown)
        if not all(_is_held(item, pair) for item in items):
            raise EncodeError(f"{pair.reader} has no symbol with this number")
        items = self._converted(pair, items, depth, set())
        _require_distinct_keys(pair, items, EncodeError)
        if stashed:
            items = _restored(_reversed(pair), _items(_reversed(pair), stashed), items)
        if len(items) > 1 and not pair.reader.repeated:
            raise EncodeError(f"{pair.reader} holds only one value")
        if items or pair.writer.absent is None:
            return items
        return self._converted(pair, _filled(pair), depth, set())


def _require_distinct_keys(pair: FieldPair, entries: FieldValues, fault: type[ValueFault]) -> None:
    """A map would keep only the last entry of a key."""
    if pair.becomes_map and pair.reader.message:
        key = pair.reader.message.fields[0]
        written = ([span for span in split(each) if span[0] == 1] for each in entries)
        keys = {(_items(FieldPair(key, key), spans) or [_default(key)])[0] for spans in written}
        if len(keys) < len(entries):
            raise fault("two of its entries have one key, and a map holds only one of them")


def _unset_mark(field: Field) -> Span:
    """Says that the field's value is only its writer's default."""
    return STASH, SIZED, join([(STASH, SIZED, b"%d" % field.number)])


def _restored(pair: FieldPair, written: FieldValues, edited: FieldValues) -> FieldValues:
    """`edited`, with what the pair's reader did not see of `written`."""
    if edited:
        return edited
    [item] = written
    if not _is_held(item, pair) or (pair.reader.implicit and not item):
        return written
    return []


def _drop_own(field: Field, spans: list[Span]) -> None:
    pair = FieldPair(field, field)
    if spans and not (field.has_default and _items(pair, spans) == [_default(field)]):
        raise EncodeError("it was set, and there is no such field", field.name)


def _chosen(message: Message, spans: Spans) -> dict[str, Field]:
    """The member that is set, of each oneof."""
    chosen: dict[str, Field] = {}
    for number, its in spans.items():
        field = message.by_number.get(number)
        if its and field and field.oneof and chosen.setdefault(field.oneof, field) is not field:
            reason = f"{chosen[field.oneof].name} is set too, and {field.oneof} holds only one"
            raise DecodeError(reason, field.name)
    return chosen


def _watched(match: Match, careful: list[FieldPair]) -> set[int]:
    """The numbers that either way looks at."""
    bound = [f for f in match.writer.fields + match.reader.fields if f.oneof or f.required]
    return {STASH, *(f.number for f in [*bound, *match.unseen, *(p.writer for p in careful)])}


def _by_number(message: Message, in_order: list[Span]) -> Spans:
    """Of a oneof, only the member that was written last."""
    spans: Spans = {}
    latest: dict[str, int] = {}
    for span in in_order:
        field = message.by_number.get(number := span[0])
        if field and field.oneof:
            if latest.get(field.oneof, number) != number:
                del spans[latest[field.oneof]]
            latest[field.oneof] = number
        spans.setdefault(number, []).append(span)
    return spans


def _items(pair: FieldPair, spans: list[Span]) -> FieldValues:
    field, items = pair.writer, list[Any]()
    if spans and not pair.readable:
        raise DecodeError(f"{pair.writer} cannot be read as {pair.reader}")
    for _, wire_type, payload in spans:
        packed = wire_type == SIZED and field.repeated and field.numeric
        if wire_type != field.wire_type and not packed:
            raise DecodeError(f"its wire type is {wire_type}, which is wrong for {field}")
        items += unpack(field.kind, payload) if field.numeric else [payload]
    if field.repeated or not items:
        return items
    return [b"".join(items)] if field.message else items[-1:]


def _spans(field: Field, items: FieldValues) -> list[Span]:
    if field.packed and items:
        return [(field.number, SIZED, pack(field.kind, items))]
    payloads = [pack(field.kind, [each]) for each in items] if field.numeric else items
    return [(field.number, field.wire_type, each) for each in payloads]


def _filled(pair: FieldPair) -> FieldValues:
    return [_default(pair.writer)] if pair.fills and pair.readable else []


def _default(field: Field) -> Any:
    return field.default.encode() if isinstance(field.default, str) else field.default


def _default_spans(field: Field) -> list[Span]:
    """Bytes tell -0.0 from 0.0, as equality does not."""
    return _spans(field, [_default(field)])


def _is_held(item: Any, pair: FieldPair) -> bool:
    """False for a number that the reader's closed enum lacks, or a map's entry that has one."""
    enum = values_of(pair.reader).enum
    if not enum or not enum.closed:
        return True
    if pair.reader.is_map:
        [item] = _items(pair.values, [span for span in split(item) if span[0] == 2]) or [0]
    return item in enum.symbols


def _exactly(item: Any, pair: FieldPair) -> Any:
    """The same value in the reader's type."""
    reader = pair.reader
    with suppress(EncodeError, ValueError, OverflowError):
        if reader.type_name == "string":
            item.decode()
        if not reader.numeric:
            return item
        cast = _CASTS.get(reader.type_name, int)(item)
        [held] = unpack(reader.kind, pack(reader.kind, [cast]))
        if held == item or held != held:  # NaN differs even from itself.
            return held
    raise DecodeError(f"{reader.type_name} cannot hold this {pair.writer.type_name} exactly")


def _reversed(pair: FieldPair) -> FieldPair:
    return FieldPair(pair.reader, pair.writer)
