"""`forward` for JSON Schema and MessagePack.

A body can be read with no schema, so what the reader hid is found by comparing the body with what
the reader gave. The result has the shape of the value, with None wherever nothing is hidden.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, partial
from typing import Any

from wiretag.serdes.codec.nodes import Converted, Reader, Rest, Writer
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.formats.json_schema.body_nodes import BodyReader, BodyWriter
from wiretag.serdes.formats.json_schema.encoding import Encoding
from wiretag.serdes.formats.json_schema.match import Match
from wiretag.serdes.formats.json_schema.model import Node
from wiretag.serdes.formats.json_schema.newer_properties import NewerProperties, WithNewer
from wiretag.serdes.formats.json_schema.values import at_key
from wiretag.serdes.forwarding.container_pairings import ListPairing, MapPairing, Parts, Unseen
from wiretag.serdes.forwarding.equality import same
from wiretag.serdes.forwarding.pairing import Pairing, Rewrite, ScalarPairing
from wiretag.serdes.forwarding.provenance import Provenance
from wiretag.serdes.forwarding.raw import Raw
from wiretag.serdes.forwarding.snapshot import Snapshot

_SCALARS = {str, int, float, bool, bytes, type(None)}


@dataclass
class Filled:
    """Marks a property that the message lacked, and that the reader gave its default."""

    default: Any


class AnyValue(Pairing):
    """One pairing for all places, so that unseen properties follow an object wherever it moves."""

    def __init__(self, names: set[str]) -> None:
        self._items, self._entries = (
            ListPairing(self),
            MapPairing(self, partial(at_key, declared=names)),
        )
        self._number = ScalarPairing(Converted(Rest(), float), lambda edited: edited)

    def merge(self, value: Any, was: Any, hidden: Any, provenance: Provenance) -> Any:
        if isinstance(value, list | tuple):
            if type(was) is not list or isinstance(hidden, Filled):
                was = hidden = None
            return self._items.merge(value, was, hidden, provenance)
        if not isinstance(value, Mapping):
            return self._number.merge(value, was, hidden, provenance)
        was, hidden = provenance.record(self, value, was, hidden)
        hidden = hidden if isinstance(hidden, dict) else None
        if isinstance(hidden, WithNewer):
            value = provenance.completed(value, was, hidden.names)
        if _SCALARS.issuperset(map(type, value.values())) and not _has_numbers(hidden):
            merged = dict(value)
        else:
            merged = self._entries.merge_entries(value, was, hidden, provenance)
        return merged if hidden is None else _restored(merged, value, hidden)

    def parts(self, was: Any, hidden: Any, provenance: Provenance) -> Parts:
        if isinstance(hidden, Filled):
            return []
        if isinstance(was, list):
            return [("", self._items, was, hidden)]
        return self._entries.parts(was, hidden, provenance)

    def hides(self, hidden: Any) -> bool:
        if isinstance(hidden, Raw):  # 5.00 is only another spelling of 5.0.
            return Decimal(hidden.data.decode()) != Decimal(repr(float(hidden.data)))
        if isinstance(hidden, WithNewer):
            return True
        return isinstance(hidden, dict) and Unseen in map(type, hidden.values())


class Whole(Pairing):
    """The root's pairing. It skips the merge when nothing is hidden, as in most messages."""

    def __init__(self, inner: Pairing) -> None:
        self._inner = inner

    def merge(self, value: Any, was: Any, hidden: Any, provenance: Provenance) -> Any:
        return value if hidden is None else self._inner.merge(value, was, hidden, provenance)

    def parts(self, was: Any, hidden: Any, provenance: Provenance) -> Parts:
        return [("", self._inner, was, hidden)]


class JsonRewrite(Rewrite):
    """Writes an edited event. An edit must respect `format`, unless the old message did not."""

    def __init__(self, encoding: Encoding, match: Match, writes: Encoding, target: Node) -> None:
        self._encoding, self._match, self._writes, self._target = encoding, match, writes, target
        self._pairing = Whole(AnyValue(match.reader.model.property_names))
        self._hidden = Converted(Rest(), lambda body: hidden_in(encoding, self._sees, body))
        super().__init__(Writer(), watches=True)

    def watch(self, value: Any, data: bytes, start: int) -> Snapshot:
        has_newer = self._newer is not None
        return Snapshot(value, True, has_newer or self._leaves_out, has_newer)

    def encode(
        self, value: Any, data: bytes, start: int, snapshot: Snapshot | None, prefix: bytes
    ) -> bytes:
        hidden = self._hidden
        if self._newer is not None and snapshot is not None and not snapshot.is_in_place(value):
            hidden = Converted(hidden, partial(self._newer.noted, snapshot))

        def through(writer: Writer) -> bytes:
            rewrite = Rewrite(writer, self._pairing, hidden, True)
            return rewrite.encode(value, data, start, snapshot, prefix)

        try:
            return through(self._strict)
        except EncodeError:
            old = self._encoding.loads(data[start:])
            if self._target.accepts(old, formats=True) or not self._target.accepts(old):
                raise
        return through(self._lax)

    # These wait until they are needed, since many readers never forward.

    @cached_property
    def _sees(self) -> BodyReader:
        return BodyReader(self._encoding, self._match)

    @cached_property
    def _leaves_out(self) -> bool:
        return bool(self._sees.steps.unseen) or self._sees.steps.may_leave_out_others

    @cached_property
    def _newer(self) -> NewerProperties | None:
        return NewerProperties.of(self._match)

    @cached_property
    def _strict(self) -> Writer:
        return BodyWriter(self._writes, self._target, formats=True)

    @cached_property
    def _lax(self) -> Writer:
        return BodyWriter(self._writes, self._target, formats=False)


def hidden_in(encoding: Encoding, sees: Reader, body: bytes) -> Any:
    seen = sees.decode(body)  # first, since it guards the library
    return _hidden(encoding.loads_exactly(body), seen)


def unseen_steps(hidden: Any, way: tuple[str | int, ...] = ()) -> Iterator[tuple[str | int, ...]]:
    if isinstance(hidden, Unseen):
        yield way
    elif isinstance(hidden, dict | list):
        for key, part in hidden.items() if isinstance(hidden, dict) else enumerate(hidden):
            yield from unseen_steps(part, (*way, key))


def _hidden(written: Any, seen: Any) -> Any:
    if written == seen:
        return None
    if isinstance(written, Raw):
        return written
    if isinstance(written, list):
        return list(map(_hidden, written, seen))
    kept = {k: _hidden(v, seen[k]) if k in seen else Unseen(v) for k, v in written.items()}
    return kept | {key: Filled(seen[key]) for key in seen if key not in written}


def _has_numbers(hidden: dict[str, Any] | None) -> bool:
    return hidden is not None and Raw in map(type, hidden.values())


def _restored(merged: dict[Any, Any], edited: Mapping[Any, Any], hidden: dict[str, Any]) -> Any:
    """With the unseen properties where they were, and without the defaults that nobody changed."""
    restored = {}
    for key, part in hidden.items():
        if isinstance(part, Unseen):
            if key in merged:
                raise EncodeError("the reader's schema has no such field", key)
            restored[key] = part.value
        elif key in merged:
            item = merged.pop(key)
            if not (isinstance(part, Filled) and same(edited[key], part.default)):
                restored[key] = item
    return restored | merged
