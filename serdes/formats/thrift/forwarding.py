"""What `forward` needs for two Thrift schemas: how to read the unseen data, and merge it back.

A renamed field, a wider number or a new symbol is converted back as the value is written.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from wiretag.serdes.codec.nodes import Converted, Reader
from wiretag.serdes.errors import DecodeError
from wiretag.serdes.formats.thrift.codec import Awaited, StructReader
from wiretag.serdes.formats.thrift.match import FieldMatch, Match, Matcher
from wiretag.serdes.formats.thrift.model import Protocol, Type
from wiretag.serdes.formats.thrift.reading import Readers
from wiretag.serdes.formats.thrift.writing import Writers
from wiretag.serdes.forwarding import pairing
from wiretag.serdes.forwarding.container_pairings import ListPairing, MapPairing, Parts
from wiretag.serdes.forwarding.equality import same
from wiretag.serdes.forwarding.pairing import Pairing, RecordPairing, Rewrite
from wiretag.serdes.forwarding.provenance import Provenance
from wiretag.serdes.forwarding.raw import Raw, RawReader
from wiretag.serdes.values.graphs import leading_to


class _Unset(NamedTuple):
    hidden: Any = None
    """What the reader cannot see of the writer's default."""


def rewrite(writer: Type, reader: Type, protocol: Protocol) -> Rewrite:
    matcher = Matcher()
    match = matcher.events(writer, reader)
    pairings = Pairings(match, matcher, protocol)
    root, hidden = pairings.of(match)
    return Rewrite(Writers(matcher, protocol).writer(match), root, hidden, pairings.watches)


class Defaulted(Pairing):
    """A field that stays unset, if it was, while it holds the default that the reader gave it."""

    def __init__(self, default: Any, inner: Pairing | None) -> None:
        self._default = default
        self._inner = inner

    def merge(self, value: Any, was: Any, hidden: Any, provenance: Provenance) -> Any:
        if isinstance(hidden, _Unset):
            if same(value, self._default):
                value = None
            hidden = hidden.hidden
        return value if self._inner is None else self._inner.merge(value, was, hidden, provenance)

    def parts(self, was: Any, hidden: Any, provenance: Provenance) -> Parts:
        return [("", self._inner, was, hidden.hidden if isinstance(hidden, _Unset) else hidden)]


class Members(RecordPairing):
    """A union, in which a member that the handler sets takes the place of an unseen one."""

    def merge(self, value: Any, was: Any, hidden: Any, provenance: Provenance) -> Any:
        merged = super().merge(value, was, hidden, provenance)
        if not isinstance(merged, dict):
            return merged
        seen = {name: item for name, item in merged.items() if not isinstance(item, Raw)}
        return seen if any(item is not None for item in seen.values()) else merged

    def hides(self, hidden: Any) -> bool:
        return False  # Whichever union a rebuilt one is, its member replaces the unseen one.


class Pairings:
    """Builds the `Pairing` of each match that loses or changes something, and its reader."""

    def __init__(self, root: Match, matcher: Matcher, protocol: Protocol) -> None:
        self._protocol = protocol
        self._readers = Readers(matcher, protocol)
        self._lossy = leading_to(root, Match.parts, _is_lossy)
        self._made: dict[Match, tuple[Pairing, Reader]] = {}
        self.watches = False

    def of(self, match: Match) -> tuple[Pairing | None, Reader]:
        """The pairing, if it needs one, and the reader of what it hides."""
        if match not in self._lossy:
            return None, self._readers.skipper(match.writer)
        if match not in self._made:
            pair = self._struct if match.reader.is_struct else self._container
            self._made[match] = pair(match)
        return self._made[match]

    def _container(self, match: Match) -> tuple[Pairing, Reader]:
        paired = [self.of(each.match) for each in match.shared]
        inner, hidden = [each[0] for each in paired], [each[1] for each in paired]
        if keyed := match.reader.is_keyed:
            hidden[0] = self._readers.key(match.shared[0].match)
        item = _entry(inner) if match.reader.kind == "map" and not keyed else inner[-1]
        assert item is not None
        node = MapPairing(item) if keyed else ListPairing(item)
        return node, self._readers.container(match.writer, hidden, keyed=keyed)

    def _struct(self, match: Match) -> tuple[Pairing, Reader]:
        node = Members() if match.is_union else RecordPairing()
        hidden = StructReader(self._protocol.compact, False)
        self._made[match] = node, hidden
        fields, readers, awaited, template = [], [], [], dict[str, object]()
        for shared in match.shared:
            read, (inner, reader) = shared.read, self.of(shared.match)
            self.watches |= inner is not None
            if _has_other_default(shared):
                default, template[read.name] = read.default, _Unset()
                if shared.takes_writers_default and not match.is_union:
                    default = self._writers_default(shared)
                    unset = Converted(self._readers.writers_default(shared, reader), _Unset)
                    awaited.append(Awaited(read.id, read.name, unset))
                inner = Defaulted(default, inner)
            if inner is not None:
                fields.append(pairing.FieldPairing(read.name, read.name, inner, read.default))
            readers.append(
                self._readers.field(shared.written, read.name, reader if inner else None)
            )
        unseen = {each.name: each for each in match.unseen}
        for name, each in unseen.items():
            raw = RawReader(self._readers.skipper(each.type))
            readers.append(self._readers.field(each, name, raw))
        node.define(fields, unseen, {each.name: each.default for each in match.added})
        hidden.define(readers, template | dict.fromkeys(unseen), awaited)
        return node, hidden

    def _writers_default(self, shared: FieldMatch) -> Any:
        """As the reader gets it. If it cannot, no message that leaves the field unset is read."""
        with suppress(DecodeError):
            sees = self._readers.reader(shared.match)
            return self._readers.writers_default(shared, sees).decode(b"")
        return None


def _entry(parts: Iterable[Pairing | None]) -> Pairing:
    node, named = RecordPairing(), zip(("key", "value"), parts, strict=True)
    node.define([pairing.FieldPairing(name, name, part) for name, part in named], [], {})
    return node


def _is_lossy(match: Match) -> bool:
    return bool(match.unseen or match.added) or any(map(_has_other_default, match.shared))


def _has_other_default(shared: FieldMatch) -> bool:
    written, read, match = shared
    if (read.default is None and written.default is None) or written.required:
        return False
    return not (match.readable and same(read.default, written.default))
