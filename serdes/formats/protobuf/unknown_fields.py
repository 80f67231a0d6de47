"""Keeps the unknown fields of generated messages that a handler moved, copied or rebuilt.

The rule is that of forwarding/provenance.py. The runtime keeps unknown fields with a message and
its copies. A message that has none is recognised if it is the object that was read, or equals
exactly one removed message.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from google.protobuf.message import Message as Generated
from google.protobuf.unknown_fields import UnknownFieldSet

from wiretag.serdes.errors import join_path
from wiretag.serdes.formats.protobuf.translation import EMPTY_STASH
from wiretag.serdes.formats.protobuf.wire import join, split
from wiretag.serdes.forwarding.errors import possibly_rebuilt
from wiretag.serdes.forwarding.snapshot import Snapshot

# `carry` leaves these in a message, where they survive the copy that a parent makes of it.
_CARRIED = EMPTY_STASH
_DECLARED_NEW = EMPTY_STASH * 2


class MessagesRead(Snapshot):
    """Holds every nested message that was read, so that the runtime gives the same objects."""

    def __init__(self, root: Generated) -> None:
        super().__init__(None)
        self.messages = [each.message for each in _parts(root)]


@dataclass(eq=False)
class _Part:
    message: Generated
    parent: "_Part | None" = None
    name: str = ""
    key: Any = None
    """Its index or key, if the field is repeated."""
    original: "_Part | None" = None
    siblings: list["_Part"] = field(default_factory=list)
    """The parts in its list."""

    @cached_property
    def unknown(self) -> bytes:
        return _unknown(self.message)

    @property
    def unseen(self) -> tuple[object, bytes]:
        return self.message.DESCRIPTOR, self.unknown.removeprefix(_CARRIED)

    @cached_property
    def known(self) -> tuple[object, bytes]:
        copy = type(self.message)()
        copy.CopyFrom(self.message)
        copy.DiscardUnknownFields()
        return copy.DESCRIPTOR, copy.SerializePartialToString(deterministic=True)

    @property
    def is_declared_new(self) -> bool:
        within_new = self.parent is not None and self.parent.is_declared_new
        return self.unknown == _DECLARED_NEW or (within_new and not self.unknown)

    @property
    def path(self) -> str:
        if self.parent is None:
            return ""
        item = f"[{self.key}]" if self.siblings else "" if self.key is None else "[]"
        return join_path(self.parent.path, self.name + item)


def carry(old: Generated | None, new: Generated) -> None:
    """Replaces the unknown fields of `new` itself, and leaves those of its parts."""
    unknown = _DECLARED_NEW if old is None else _unknown(old)
    if not unknown.startswith(_CARRIED):
        unknown = _CARRIED + unknown
    if UnknownFieldSet(new):
        new.ParseFromString(_spans(new, declared=True))
    new.MergeFromString(unknown)


def restore(copy: Generated, edited: Generated, old: Generated, read: MessagesRead | None) -> None:
    """Gives `copy`, which is that of `edited`, the unknown fields that its parts have lost."""
    if not UnknownFieldSet(copy):
        copy.MergeFromString(_unknown(old))
    if read is None:
        return
    olds, parts = _parts(old), _parts(edited)
    by_object = {id(message): each for message, each in zip(read.messages, olds, strict=True)}
    parts[0].original = olds[0]
    for part in parts[1:]:
        found = by_object.get(id(part.message))
        if found is not None and found.unknown == part.unknown:
            part.original = found
    unmarked = [p for p in parts if not (p.original or p.unknown or p.is_declared_new)]
    if unmarked:
        _recognise(unmarked, _removed(olds, parts))
        for part, twin in zip(parts, _parts(copy), strict=True):
            if part.parent and part.original and not part.unknown:
                twin.message.MergeFromString(part.original.unknown)


def _removed(olds: list[_Part], parts: list[_Part]) -> list[_Part]:
    """Those of which there is neither the object nor a certain copy."""
    kept = {part.original for part in parts}
    copies = [p for p in parts if p.unknown not in (b"", _DECLARED_NEW) and not p.original]
    unchanged = Counter((part.unseen, part.known) for part in copies)
    carried = Counter(part.unseen for part in copies if part.unknown.startswith(_CARRIED))
    copied, owners = {part.unseen for part in copies}, Counter(old.unseen for old in olds)
    removed = []
    for old in olds:
        if old in kept or (old.unknown and owners[old.unseen] == 1 and old.unseen in copied):
            continue
        if old.unknown and unchanged[old.unseen, old.known]:
            unchanged[old.unseen, old.known] -= 1
        elif carried[old.unseen]:
            carried[old.unseen] -= 1
        else:
            removed.append(old)
    return removed


def _recognise(unmarked: list[_Part], removed: list[_Part]) -> None:
    by_value = defaultdict[object, deque[_Part]](deque)
    for old in removed:
        by_value[old.known].append(old)
    ambiguous = {known for known, olds in by_value.items() if len({o.unknown for o in olds}) > 1}
    by_place = {(old.parent, old.name, old.key): old for old in removed}
    unchanged: dict[tuple[_Part, str], bool] = {}
    for part in unmarked:
        if part.known in ambiguous and part.parent is not None:
            # Look-alikes are told apart by their positions, within a whole that did not change.
            there = by_place.get((part.parent.original, part.name, part.key))
            if there is not None and (part.parent, part.name) not in unchanged:
                unchanged[part.parent, part.name] = _whole(part) == _whole(there)
            part.original = there if there and unchanged[part.parent, part.name] else None
        elif equal := by_value.get(part.known):
            part.original = equal[0]
            equal.rotate(-1)
    claimed = {part.original for part in unmarked}
    dropped = [old for old in removed if old not in claimed]
    lossy = {old.message.DESCRIPTOR for old in removed if old.unknown}
    lossy &= {old.message.DESCRIPTOR for old in dropped}
    dropped.sort(key=lambda old: not old.unknown)
    for part in unmarked:
        if part.original is None and part.message.DESCRIPTOR in lossy:
            for old in dropped:
                if old.message.DESCRIPTOR is part.message.DESCRIPTOR:
                    raise possibly_rebuilt(old.path).in_field(part.path)


def _whole(part: _Part) -> object:
    """What is known of its list, or else of its parent."""
    return [each.known for each in part.siblings] or (part.parent and part.parent.known)


def _parts(root: Generated) -> list[_Part]:
    """Parents first, in an order that is the same for equal messages."""
    parts = [_Part(root)]
    for parent in parts:
        for descriptor, value in parent.message.ListFields():
            if descriptor.message_type is not None:
                parts += _in_field(parent, descriptor, value)
    return parts


def _in_field(parent: _Part, descriptor: Any, value: Any) -> Iterator[_Part]:
    if not descriptor.is_repeated:
        yield _Part(value, parent, descriptor.name)
    elif not descriptor.message_type.GetOptions().map_entry:
        items: list[_Part] = []
        items += [_Part(m, parent, descriptor.name, i, siblings=items) for i, m in enumerate(value)]
        yield from items
    elif descriptor.message_type.fields_by_name["value"].message_type is not None:
        yield from (_Part(value[key], parent, descriptor.name, key) for key in sorted(value))


def _unknown(message: Generated) -> bytes:
    return _spans(message, declared=False) if UnknownFieldSet(message) else b""


def _spans(message: Generated, *, declared: bool) -> bytes:
    numbers = {field.number for field, _ in message.ListFields()}
    spans = split(message.SerializePartialToString())
    return join(span for span in spans if (span[0] in numbers) == declared)
