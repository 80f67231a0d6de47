"""Schema resolution: pairs each part of a writer's type with the reader's part that reads it.

Readers, compatibility findings and the lists of unseen paths are all made from this one tree.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from wiretag.serdes.formats.avro.model import Collection, Field, Fixed, Named, Record, Type, Union
from wiretag.serdes.values.graphs import paths

# In order of preference, where a reader's union offers several. The last of a long's goes past
# the specification: it is read as an int when it fits.
_READABLE_AS = {
    "int": ("long", "double", "float"),
    "long": ("double", "float", "int"),
    "float": ("double",),
    "string": ("bytes",),
    "bytes": ("string",),
}
_FURTHEST = 4


@dataclass(eq=False, repr=False)
class Match:
    """A writer's type and the reader's type that reads it. This base class is for two scalars."""

    writer: Type
    reader: Type


class NoMatch(Match):
    """A writer's type that the reader's type cannot read."""

    @property
    def reason(self) -> str:
        sizes = ""
        if isinstance(self.writer, Fixed) and isinstance(self.reader, Fixed):
            sizes = f" ({self.writer.size} and {self.reader.size} bytes)"
        return f"the writer's {self.writer} cannot be read as {self.reader}{sizes}"


@dataclass(eq=False, repr=False)
class ItemsMatch(Match):
    """Two arrays or two maps, and the match of their items."""

    item: Match


@dataclass(eq=False, repr=False)
class FromUnion(Match):
    """A writer's union, and the match of each of its branches."""

    branches: list[Match]


@dataclass(eq=False, repr=False)
class IntoUnion(Match):
    """A writer's type that is read as one branch of the reader's union."""

    reader: Union
    branch: Match


@dataclass(eq=False, repr=False, slots=True)
class FieldMatch:
    """A writer's field, and the reader's field that gets its value."""

    writer: Field
    reader: Field
    match: Match


@dataclass(eq=False, repr=False)
class RecordMatch(Match):
    """Two records: the fields that they share, and those that only one of them has."""

    writer: Record
    reader: Record
    shared: dict[Field, FieldMatch] = field(default_factory=dict)
    """By the writer's field."""
    unseen: list[Field] = field(default_factory=list)
    added: list[Field] = field(default_factory=list)


class Matcher:
    """Makes one `Match` for each pair of types, so that recursive types end."""

    def __init__(self, *, spec_only: bool = False) -> None:
        """`spec_only` leaves out the steps that go past the specification."""
        self._spec_only = spec_only
        self._made: dict[tuple[Type, Type], Match] = {}

    def match(self, writer: Type, reader: Type) -> Match:
        if (writer, reader) not in self._made:
            self._made[writer, reader] = self._match(writer, reader)
        return self._made[writer, reader]

    def _match(self, writer: Type, reader: Type) -> Match:
        if isinstance(writer, Union):
            branches = [self._branch(each, writer, reader) for each in writer.branches]
            return FromUnion(writer, reader, branches)
        if isinstance(reader, Union):
            if (branch := _best_branch(writer, reader)) is None:
                return NoMatch(writer, reader)
            return IntoUnion(writer, reader, self.match(writer, branch))
        is_past_spec = (writer.kind, reader.kind) == ("long", "int") or is_parsed(writer, reader)
        if (self._spec_only and is_past_spec) or _distance(writer, reader) is None:
            return NoMatch(writer, reader)
        if isinstance(writer, Record) and isinstance(reader, Record):
            return self._records(writer, reader)
        if isinstance(writer, Collection) and isinstance(reader, Collection):
            return ItemsMatch(writer, reader, self.match(writer.item, reader.item))
        return Match(writer, reader)

    def _branch(self, written: Type, union: Union, reader: Type) -> Match:
        """Two types that the writer tells apart by namespace are not read as one of them."""
        match = self.match(written, reader)
        read = match.branch.reader if isinstance(match, IntoUnion) else match.reader
        if isinstance(written, Named) and isinstance(read, Named):
            is_anothers = union.by_label.get(read.name, written) is not written
            if is_anothers and written.name not in read.aliases:
                return NoMatch(written, reader)
        return match

    def _records(self, writer: Record, reader: Record) -> RecordMatch:
        # Known before its fields are matched, since they may lead back to it.
        records = self._made[writer, reader] = RecordMatch(writer, reader)
        pairs = _pair_fields(writer, reader, self._spec_only)
        for written in writer.fields:
            if read := pairs.get(written):
                match = self.match(written.type, read.type)
                records.shared[written] = FieldMatch(written, read, match)
            else:
                records.unseen.append(written)
        filled = set(pairs.values())
        records.added = [each for each in reader.fields if each not in filled]
        return records


def parts(match: Match) -> Iterator[tuple[str, Match]]:
    """The matches directly inside this one, each with the step that leads to it."""
    if isinstance(match, RecordMatch):
        yield from ((each.reader.name, each.match) for each in match.shared.values())
    elif isinstance(match, ItemsMatch):
        yield "[]", match.item
    elif isinstance(match, FromUnion):
        yield from (("", branch) for branch in match.branches)
    elif isinstance(match, IntoUnion):
        yield "", match.branch


def field_paths(root: Match, chosen: Callable[[RecordMatch], list[Field]]) -> tuple[str, ...]:
    def names(match: Match) -> list[str]:
        return [each.name for each in chosen(match)] if isinstance(match, RecordMatch) else []

    return paths(root, parts, names)


def names_match(writer: Named, reader: Named) -> bool:
    return writer.short_name == reader.short_name or writer.name in reader.aliases


def is_parsed(writer: Type, reader: Type) -> bool:
    """Whether Debezium's text or record is read as the reader's logical type of that meaning."""
    if writer.connect is None or reader.logical is None or writer.kind not in ("string", "record"):
        return False
    return writer.connect.meaning == reader.logical.meaning.removeprefix("local-")


def _pair_fields(writer: Record, reader: Record, spec_only: bool) -> dict[Field, Field]:
    """The reader's field for each of the writer's that has one."""
    written = {each.name: each for each in writer.fields}
    unfilled = {each.name: each for each in reader.fields}
    pairs: dict[Field, Field] = {}

    def pair(source: Field | None, name: str) -> None:
        if source and source not in pairs and name in unfilled:
            pairs[source] = unfilled.pop(name)

    # A reader's alias renames the writer's field, even if the reader has reused the old name.
    for read in reader.fields:
        for alias in read.aliases if read.name not in written else ():
            pair(written.get(alias), read.name)
    for source in writer.fields:
        pair(source, source.name)
    # Past the specification: without this, an old reader takes a renamed field for a missing one.
    for source in () if spec_only else writer.fields:
        for alias in source.aliases:
            pair(source, alias)
    return pairs


def _best_branch(writer: Type, reader: Union) -> Type | None:
    if (same := reader.by_label.get(writer.label)) and _distance(writer, same) == 0:
        return same
    distances = {branch: _distance(writer, branch) for branch in reader.branches}
    able = {branch: distance for branch, distance in distances.items() if distance is not None}
    nearest = [branch for branch in able if able[branch] == min(able.values())]
    return nearest[0] if len(nearest) == 1 else None


def _distance(writer: Type, reader: Type) -> int | None:
    """0 for the same type, more for a poorer match, None if the two do not resolve."""
    if is_parsed(writer, reader):
        return _FURTHEST
    if not _meanings_match(writer, reader):
        return None
    if writer.kind != reader.kind:
        readable_as = _READABLE_AS.get(writer.kind, ())
        return 1 + readable_as.index(reader.kind) if reader.kind in readable_as else None
    if isinstance(writer, Fixed) and isinstance(reader, Fixed) and writer.size != reader.size:
        return None
    if isinstance(writer, Named) and isinstance(reader, Named) and writer.name != reader.name:
        if not names_match(writer, reader):
            return None
        return 1 if writer.name in reader.aliases else 2
    return 0


def _meanings_match(writer: Type, reader: Type) -> bool:
    written, read = writer.unit, reader.unit
    if writer.logical and reader.logical:
        return writer.logical.meaning == reader.logical.meaning
    if written and read:
        # Connect's timestamps do not say whether they have a zone.
        meanings = {each.meaning.removeprefix("local-") for each in (written, read)}
        converts = bool(reader.logical) or written.per_second == read.per_second
        return len(meanings) == 1 and written.scale == read.scale and converts
    # Text and bytes resolve, but the text "12.5" is not the bytes of that decimal.
    logical = writer.logical or reader.logical
    return not (logical and logical.meaning == "amount" and "string" in (writer.kind, reader.kind))
