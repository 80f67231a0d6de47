"""Finds what a class does not see of a message, by having it write that message again."""

from collections.abc import Iterator
from datetime import datetime, time
from typing import Any, NamedTuple

from wiretag.serdes.errors import join_path
from wiretag.serdes.formats.json_schema import JsonSchema
from wiretag.serdes.formats.json_schema.forwarding import Filled
from wiretag.serdes.formats.json_schema.match import Branches, CasePair, Match
from wiretag.serdes.formats.json_schema.model import Case
from wiretag.serdes.forwarding.container_pairings import Unseen
from wiretag.serdes.forwarding.errors import UnrecognisedPart
from wiretag.serdes.forwarding.raw import Raw
from wiretag.serdes.typed.json_schema.deriving import class_json
from wiretag.serdes.typed.json_schema.instance_parts import beside, is_record, names_of
from wiretag.serdes.values import graphs
from wiretag.serdes.values.value_type import ValueType

_MOVED = (
    "it has unseen fields, and the class's validators or serializers change it, so forward cannot "
    "tell where those belong. Add the fields to the class, or forward with a class that lacks "
    "that code"
)
_COMPUTED = (
    "the class computes another value than the one that came in. Make it an ordinary field, and "
    "set it in the handler"
)
_RENAMED = (
    "the class reads this property under an alias, and would write it under another name. Set "
    "serialize_by_alias=True, or publish event.value"
)


class Differences(NamedTuple):
    """Between the properties that two versions declare."""

    unseen: tuple[str, ...] = ()
    defaulted: tuple[str, ...] = ()
    are_nested: bool = False
    """Whether any is below the root. In a recursive type, the paths do not show that."""


def differences(writer: JsonSchema, reader: JsonSchema) -> Differences:

    def parts(site: Match | CasePair) -> Iterator[tuple[str, Match | CasePair]]:
        if isinstance(site, CasePair):
            yield from ((site.step(key), site.part(key)) for key in site.keys)
        elif not site.reader.is_anything:
            for kind in ("object", "array"):
                yield from (("", pair) for pair in Branches(site, kind).pairs.values())

    def unseen(site: Match | CasePair) -> list[str]:
        if isinstance(site, Match) or site.kind != "object" or _keeps_all(site.reader):
            return []
        return [name for name in site.writer.declared if name not in site.reader.declared]

    def defaulted(site: Match | CasePair) -> list[str]:
        if isinstance(site, Match) or site.kind != "object":
            return []
        known = site.writer.declared.keys() | site.reader.needed
        return [name for name in site.reader.declared if name not in known]

    root: Match | CasePair = Match(writer._root, reader._root)
    leading = graphs.leading_to(root, parts, lambda site: bool(unseen(site) or defaulted(site)))
    return Differences(
        graphs.paths(root, parts, unseen),
        graphs.paths(root, parts, defaulted),
        any(part in leading for _, pair in parts(root) for _, part in parts(pair)),
    )


def _keeps_all(case: Case) -> bool:
    """As a dict does, and a model with `extra="allow"`."""
    return any(case.said("additionalProperties")) or not case.said("properties")


def undeclared_in(plain: Any, types: list[ValueType], path: str) -> Iterator[str]:
    """The paths of the properties for which no record among `types` has a field."""
    if isinstance(plain, list):
        for item in plain:
            yield from undeclared_in(item, [each.item for each in types if each.item], f"{path}[]")
    elif isinstance(plain, dict):
        records = [record.types for each in types for record in each.records if record.types]
        entries = [each.entry for each in types if each.entry]
        for key, item in plain.items():
            if fields := [each[key] for each in records if key in each]:
                yield from undeclared_in(item, fields, join_path(path, key))
            elif records:
                yield join_path(path, key)
            else:
                yield from undeclared_in(item, entries, f"{path}[]")


class Comparison:
    """A body beside what the class writes for the instance that it read from that body.

    `hidden` is the difference, in the shape that JSON's pairing takes.
    """

    def __init__(
        self, schema: JsonSchema, body: bytes, instance: Any, unseen: tuple[str, ...] = ()
    ) -> None:
        """`unseen` are the paths that the two schemas show to be so."""
        self._library = class_json(schema.source_class)
        self._encoding = encoding = schema._encoding
        self._declared_unseen = unseen
        self.seen = encoding.loads(self._library.dump(instance))
        self.pairs = list(beside(instance, self.seen))
        self._parts = {id(plain): part for part, plain in self.pairs}
        self.unseen: dict[str, None] = {}
        self.refusals: list[UnrecognisedPart] = []
        """Why `forward` could not be sure to keep the message whole."""
        self.spellings: dict[bytes, Any] = {}
        """What the class writes for each scalar that the body spells another way."""
        self.hidden = self._difference(encoding.loads_exactly(body), self.seen, "")

    def _difference(self, written: Any, seen: Any, path: str) -> Any:
        if written == seen:
            return None
        if isinstance(written, dict) and isinstance(seen, dict):
            return self._of_object(written, seen, path)
        if isinstance(written, list) and isinstance(seen, list):
            return self._of_array(written, seen, path)
        if isinstance(written, dict | list):
            self._doubt(path)
        elif _is_respelled(written, seen):
            raw = self._encoding.dumps(written)
            self.spellings[raw] = seen
            return Raw(raw)
        return None

    def _of_object(self, written: dict[str, Any], seen: dict[str, Any], path: str) -> Any:
        part = self._parts.get(id(seen))
        cls: Any = type(part)
        names = names_of(cls) if is_record(cls) else None
        hidden = {}
        for key, item in written.items():
            own = join_path(path, key)
            if key in seen:
                is_field = (names and key in names.written) or self._leads_to_unseen(own)
                step = own if is_field else f"{path}[]"
                hidden[key] = self._difference(item, seen[key], step)
                if names and key in names.computed and not _agree(item, seen[key]):
                    self.refusals.append(UnrecognisedPart(_COMPUTED, own))
            elif names and key in names.aliases:
                self.refusals.append(UnrecognisedPart(_RENAMED, own))
            elif not self._is_left_out(key, part, own):
                hidden[key], self.unseen[own] = Unseen(item), None
                if part is None and self._library.has_serializers:
                    self.refusals.append(UnrecognisedPart(_MOVED, path))
        return hidden | {key: Filled(seen[key]) for key in seen if key not in written}

    def _is_left_out(self, key: str, part: Any, path: str) -> bool:
        """Whether the class saw the property, and chose not to write it."""
        if is_record(cls := type(part)):
            return key in names_of(cls).written or key in (getattr(part, "model_extra", None) or ())
        if path in self._declared_unseen or part is None:
            return False
        # A dict lacks a key that a validator removed, or that a `TypedDict` does not declare.
        is_text = all(type(each) is str for each in part)
        return key in part or self._library.validators_reshape or not is_text

    def _of_array(self, written: list[Any], seen: list[Any], path: str) -> Any:
        part, items = self._parts.get(id(seen)), f"{path}[]"
        hidden = [self._difference(*pair, items) for pair in zip(written, seen, strict=False)]
        if len(written) > len(seen) and is_record(type(part)):
            self.unseen[items] = None
        may_move = isinstance(part, set | frozenset) or self._library.validators_reshape
        if len(written) != len(seen) or (
            len(seen) > 1
            and (self._library.serializers_reshape or (may_move and not _agree(written, seen)))
        ):
            self._doubt(path)
            return None
        return hidden

    def _doubt(self, path: str) -> None:
        if self._leads_to_unseen(path):
            self.refusals.append(UnrecognisedPart(_MOVED, path))

    def _leads_to_unseen(self, path: str) -> bool:
        within = (f"{path}.", f"{path}[") if path else ""
        return any(each.startswith(within) for each in (*self._declared_unseen, *self.unseen))


def _agree(written: Any, seen: Any) -> bool:
    """Whether all that both have is the same."""
    if isinstance(written, dict) and isinstance(seen, dict):
        return all(_agree(item, seen[key]) for key, item in written.items() if key in seen)
    if isinstance(written, list) and isinstance(seen, list):
        return len(written) == len(seen) and all(map(_agree, written, seen))
    return written == seen or _is_respelled(written, seen)


def _is_respelled(written: Any, seen: Any) -> bool:
    """Whether it is the same number or time, with digits that Python may have no room for."""
    if type(seen) is float and type(written) in (Raw, int):
        return float(written.data if isinstance(written, Raw) else str(written)) == seen
    if type(written) is int:
        return bool(seen == str(written))  # as a Decimal is written
    if isinstance(written, str) and isinstance(seen, str) and ":" in written:
        for kind in (datetime, time):
            try:
                one, other = kind.fromisoformat(written), kind.fromisoformat(seen)
            except ValueError:
                continue
            return one.isoformat() == other.isoformat()
    return False
