"""The Distinguished Encoding Rules (X.690).

It also reads a default that is written out, and a SET in another order, since they mean the same.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from wiretag.serdes.errors import ValueFault
from wiretag.serdes.formats.asn1.contents import base128, from_base128, unsigned
from wiretag.serdes.formats.asn1.layout import (
    Tag,
    Tags,
    blank,
    check_distinct,
    check_whole,
    contents_of,
    padded_size,
    to_write,
)
from wiretag.serdes.formats.by_name.checks import Budget, record_bytes
from wiretag.serdes.formats.by_name.model import Field, Group, Items, Record, Type
from wiretag.serdes.formats.by_name.schema import Decode, Encode
from wiretag.serdes.formats.by_name.writing import ITEM_BYTES
from wiretag.serdes.values.graphs import once_each

_SHORT_LENGTHS = [bytes([size]) for size in range(128)]
_CUT_SHORT = "it is cut short"


class _Contents(NamedTuple):
    """What is inside a tag and a length. `read` takes the data, a start and an end."""

    write: Encode
    read: Callable[[bytes, int, int, Budget], Any]


class _Element(NamedTuple):
    """A whole element. `read` is called at one of its `starts`, and gives its value and its end."""

    write: Encode
    read: Callable[[bytes, int, int, Budget], tuple[Any, int]]
    starts: tuple[bytes, ...]


def codec(root: Type, tags: Tags) -> tuple[Encode, Decode]:
    element = _Builder().element(root, tags)
    read = _alone(element).read
    return element.write, lambda body, budget: read(body, 0, len(body), budget)


class _Builder:
    def __init__(self) -> None:
        self._records: dict[Record, _Contents] = {}
        self._choices = once_each(self._choice)

    def element(self, kind: Type, tags: Tags) -> _Element:
        if kind.wire.builtin == "ANY":
            found = _Element(_checked_element, _read_any, (b"",))
        elif isinstance(kind, Record) and kind.is_choice:
            found = self._lazily(kind)
        else:
            constructed = isinstance(kind, Record | Items)
            found, tags = _wrapped(self._contents(kind), tags[-1], constructed), tags[:-1]
        for tag in reversed(tags):
            found = _wrapped(_alone(found), tag, True)
        return found

    def _lazily(self, choice: Record) -> _Element:
        """It may still be being built, if it leads back to itself."""
        made = self._choices(choice)
        if isinstance(made, _Element):
            return made
        return _Element(
            lambda value: self._choices(choice).write(value),
            lambda *arguments: self._choices(choice).read(*arguments),
            _starts(choice, ()),
        )

    def _contents(self, kind: Type) -> _Contents:
        if isinstance(kind, Items):
            return _items(
                self.element(kind.item, kind.wire.item_tags), kind.wire.builtin == "SET OF"
            )
        if isinstance(kind, Record):
            if kind not in self._records:
                fields: list[tuple[Field, _Element]] = []
                self._records[kind] = _record(kind, fields)
                fields += ((f, self.element(f.type, f.wire.tags)) for f in kind.fields.values())
            return self._records[kind]
        encode, decode = contents_of(kind)
        is_bits, padding = kind.wire.builtin == "BIT STRING", padded_size(kind)

        def read(data: bytes, start: int, end: int, budget: Budget) -> Any:
            if is_bits:  # Each is read as a character.
                budget.spend(max(8 * (end - start), padding))
            return decode(data[start:end])

        return _Contents(encode, read)

    def _choice(self, kind: Record) -> _Element:
        check_distinct(kind, list(kind.fields.values()))
        members = {name: self.element(f.type, f.wire.tags) for name, f in kind.fields.items()}
        size = record_bytes([""])

        def write(value: dict[str, Any]) -> bytes:
            [(name, item)] = value.items()
            try:
                return members[name].write(item)
            except ValueFault as error:
                raise error.in_field(name) from None

        def read(data: bytes, at: int, end: int, budget: Budget) -> tuple[Any, int]:
            name = next(n for n, each in members.items() if data.startswith(each.starts, at, end))
            budget.enter(size)
            try:
                item, at = members[name].read(data, at, end, budget)
            except ValueFault as error:
                raise error.in_field(name) from None
            budget.leave()
            return {name: item}, at

        return _Element(write, read, _starts(kind, ()))


def _starts(kind: Type, tags: Tags) -> tuple[bytes, ...]:
    is_choice = isinstance(kind, Record) and kind.is_choice
    if tags:
        is_explicit = len(tags) > 1 or kind.wire.builtin == "ANY"
        return (_identifier(tags[0], is_explicit or isinstance(kind, Record | Items)),)
    if not (is_choice and isinstance(kind, Record)):
        return (b"",)
    return tuple(each for f in kind.fields.values() for each in _starts(f.type, f.wire.tags))


def _identifier(tag: Tag, constructed: bool) -> bytes:
    first, number = tag[0] << 6 | constructed << 5, tag[1]
    return bytes([first | number]) if number < 31 else bytes([first | 31]) + base128(number)


def _wrapped(contents: _Contents, tag: Tag, constructed: bool) -> _Element:
    identifier, (write_contents, read_contents) = _identifier(tag, constructed), contents
    skipped = len(identifier)

    def write(value: Any) -> bytes:
        if (size := len(data := write_contents(value))) < 128:
            return identifier + _SHORT_LENGTHS[size] + data
        return identifier + bytes([0x80 | len(length := unsigned(size))]) + length + data

    def read(data: bytes, at: int, end: int, budget: Budget) -> tuple[Any, int]:
        start = at + skipped + 1
        if start > end or (size := data[start - 1]) > 127 or (stop := start + size) > end:
            start, stop = _extent(data, start - 1, end)
        return read_contents(data, start, stop, budget), stop

    return _Element(write, read, (identifier,))


def _extent(data: bytes, at: int, end: int) -> tuple[int, int]:
    """Where the contents start and end, from their length at `at`."""
    if at >= end:
        raise ValueFault(_CUT_SHORT)
    start, size = at + 1, data[at]
    if size > 127:
        start += size & 0x7F
        size = int.from_bytes(data[at + 1 : start])
        if start <= end and (size < 128 or data[at + 1] == 0):
            raise ValueFault("a length is indefinite or overlong, as in BER, and this is DER")
    if start + size > end:
        raise ValueFault(_CUT_SHORT)
    return start, start + size


def _alone(element: _Element) -> _Contents:
    def read(data: bytes, start: int, end: int, budget: Budget) -> Any:
        value, at = _required(element, data, start, end, budget)
        if at < end:
            raise ValueFault(f"{end - at} bytes are left after the value")
        return value

    return _Contents(element.write, read)


def _required(element: _Element, data: bytes, at: int, end: int, budget: Budget) -> tuple[Any, int]:
    if at == end or not data.startswith(element.starts, at, end):
        raise ValueFault(_CUT_SHORT if at == end else "it has a tag that its writer's schema lacks")
    return element.read(data, at, end, budget)


def _tag_at(data: bytes, at: int, end: int) -> tuple[Tag, int]:
    number, after = data[at] & 31, at + 1
    if number == 31:
        after = next((each + 1 for each in range(after, end)[:5] if data[each] < 128), end)
        number = from_base128(data[at + 1 : after])
    return (data[at] >> 6, number), after


def _read_any(data: bytes, at: int, end: int, budget: Budget | None) -> tuple[bytes, int]:
    _, stop = _extent(data, _tag_at(data, at, end)[1], end)
    return data[at:stop], stop


def _checked_element(data: bytes) -> bytes:
    if not data or _read_any(data, 0, len(data), None)[1] < len(data):
        raise ValueFault("it must be one DER element")
    return data


def _items(element: _Element, is_set: bool) -> _Contents:
    def write(items: list[Any]) -> bytes:
        parts: list[bytes] = []
        try:
            for item in items:
                parts.append(element.write(item))
        except ValueFault as error:
            raise error.in_item(len(parts)) from None
        return b"".join(sorted(parts) if is_set else parts)

    def read(data: bytes, at: int, end: int, budget: Budget) -> list[Any]:
        items: list[Any] = []
        budget.enter(ITEM_BYTES)
        try:
            while at < end:
                budget.spend(ITEM_BYTES)
                item, at = _required(element, data, at, end, budget)
                items.append(item)
        except ValueFault as error:
            raise error.in_item(len(items)) from None
        budget.leave()
        return items

    return _Contents(write, read)


def _record(kind: Record, fields: list[tuple[Field, _Element]]) -> _Contents:
    is_set, new, size = kind.wire.builtin == "SET", blank(kind), record_bytes(kind.fields)
    rivals: list[Field] = []
    for each in kind.fields.values():
        rivals.append(each)
        if kind.requires(each) and not is_set:
            check_distinct(kind, rivals)
            rivals = []
    check_distinct(kind, rivals)
    groups = [list(each.fields()) for each in kind.content.parts if isinstance(each, Group)]

    def write(record: dict[str, Any]) -> bytes:
        for group in groups:
            check_whole(group, record)
        parts = []
        try:
            for field, element in fields:
                if (item := to_write(field, record)) is not None:
                    parts.append(element.write(item))
        except ValueFault as error:
            raise error.in_field(field.name) from None
        return b"".join(sorted(parts, key=lambda it: _tag_at(it, 0, len(it))) if is_set else parts)

    def read(data: bytes, at: int, end: int, budget: Budget) -> dict[str, Any]:
        record, unread = new(), fields
        budget.enter(size)
        while at < end:  # One pass takes all of a SEQUENCE.
            start, passed = at, []
            try:
                for pair in unread:
                    field, (_, read_element, starts) = pair
                    if at < end and data.startswith(starts, at, end):
                        record[field.name], at = read_element(data, at, end, budget)
                    elif is_set:
                        passed.append(pair)
            except ValueFault as error:
                raise error.in_field(field.name) from None
            if at == start:
                raise ValueFault("it has a tag that its writer's schema lacks in that place")
            unread = passed
        budget.leave()
        return record

    return _Contents(write, read)
