"""What `forward` needs for two Avro schemas: how to read the unseen data, and merge it back."""

from contextlib import suppress
from functools import partial
from typing import Any

from wiretag.serdes.codec.nodes import Converted, Reader, Writer
from wiretag.serdes.errors import EncodeError, ValueFault
from wiretag.serdes.formats.avro import codec, connect
from wiretag.serdes.formats.avro.match import (
    FieldMatch,
    FromUnion,
    IntoUnion,
    ItemsMatch,
    Match,
    Matcher,
    NoMatch,
    RecordMatch,
    is_parsed,
    parts,
)
from wiretag.serdes.formats.avro.model import (
    PRIMITIVES,
    Collection,
    Enum,
    Field,
    Record,
    Type,
    Union,
)
from wiretag.serdes.formats.avro.reading import Readers, collection_reader
from wiretag.serdes.formats.avro.scalar_nodes import leaf_reader, leaf_writer
from wiretag.serdes.formats.avro.writing import Writers
from wiretag.serdes.forwarding import pairing
from wiretag.serdes.forwarding.container_pairings import (
    BranchPairing,
    ListPairing,
    MapPairing,
    UnionPairing,
)
from wiretag.serdes.forwarding.equality import same
from wiretag.serdes.forwarding.pairing import NO_DEFAULT, Pairing, ScalarPairing
from wiretag.serdes.forwarding.raw import OrRaw, Raw, RawReader
from wiretag.serdes.values.graphs import leading_to

_index = leaf_writer(PRIMITIVES["long"]).encode
_read_long = leaf_reader(PRIMITIVES["long"], PRIMITIVES["long"]).decode


class SplicingWriters(Writers):
    """Writers that take a `Raw` in place of any value."""

    def writer(self, kind: Type) -> Writer:
        return OrRaw(super().writer(kind))


class Pairings:
    """Builds the `Pairing` of each match that loses or changes something, and its reader."""

    def __init__(self, root: Match, matcher: Matcher, reader_writers: Writers) -> None:
        self._readers = Readers(matcher)
        self._writers = reader_writers
        self._lossy = leading_to(root, parts, self._is_lossy)
        self._made: dict[Match, tuple[Pairing, Reader]] = {}
        self.watches = False

    def of(self, match: Match) -> tuple[Pairing | None, Reader]:
        """The pairing, if it needs one, and the reader of what it hides."""
        if match not in self._lossy:
            return None, self._readers.skipper(match.writer)
        if match not in self._made:
            self._made[match] = self._pair(match)
        return self._made[match]

    def _pair(self, match: Match) -> tuple[Pairing, Reader]:
        if isinstance(match, RecordMatch):
            return self._record(match)
        if isinstance(match, ItemsMatch):
            self.watches = True
            item, hidden = self.of(match.item)
            assert item is not None
            node = MapPairing if match.writer.kind == "map" else ListPairing
            return node(item), collection_reader(match.writer, match.item.writer, hidden)
        sees = self._readers.reader(match)
        leaf = ScalarPairing(sees, partial(self._convert, match, sees))
        if any(isinstance(each, RecordMatch | ItemsMatch) for each in _branch_matches(match)):
            return self._union(match, leaf)
        return leaf, RawReader(self._readers.skipper(match.writer))

    def _record(self, match: RecordMatch) -> tuple[Pairing, Reader]:
        node, hidden = self._made[match] = pairing.RecordPairing(), codec.RecordReader()
        fields, readers = [], []
        for written in match.writer.fields:
            if shared := match.shared.get(written):
                inner, reader = self.of(shared.match)
                self.watches |= isinstance(inner, pairing.RecordPairing)
                if inner or self._differs(shared):
                    default = self._default(shared.reader)
                    fields.append(
                        pairing.FieldPairing(shared.reader.name, written.name, inner, default)
                    )
                readers.append(codec.FieldReader(written.name, reader, inner is not None))
            else:
                reader = RawReader(self._readers.skipper(written.type))
                readers.append(codec.FieldReader(written.name, reader, True))
        own = {each.name: self._default(each) for each in match.added}
        defaults = {f.name: Raw(f.default) for f in match.unseen if f.default is not None}
        node.define(fields, [each.name for each in match.unseen], own, defaults)
        hidden.define(readers, {}, match.writer.zero_width_fields)
        return node, hidden

    def _union(self, match: Match, scalars: ScalarPairing) -> tuple[Pairing, Reader]:
        self.watches = True
        tagged = isinstance(match.writer, Union)
        options: list[BranchPairing] = []
        readers: list[Reader] = []
        for index, branch in enumerate(_branch_matches(match)):
            if isinstance(branch, RecordMatch | ItemsMatch):
                inner, hidden = self.of(branch)
                readers.append(Converted(hidden, partial(_numbered, len(options))))
                read_as = _branches(match.reader).index(branch.reader)
                options.append(
                    BranchPairing(branch.writer.label if tagged else None, read_as, inner)
                )
            else:
                readers.append(RawReader(self._readers.skipper(branch.writer), _index(index)))
        choice = self._writers.choice(match.reader) if isinstance(match.reader, Union) else None
        hidden = codec.UnionReader(readers) if tagged else readers[0]
        return UnionPairing(choice, scalars, options), hidden

    def _convert(self, match: Match, sees: Reader, value: Any) -> Raw:
        """An edited scalar in the writer's encoding, if the reader would get that same value."""
        read = match.reader
        if isinstance(read, Union):
            index, value = self._writers.choice(read).choose(value)
            read = read.branches[index]
        given = self._writers.writer(read).encode(value)
        branches = enumerate(_branches(match.writer)) if _is_scalar(read) else ()
        for index, written in sorted(branches, key=lambda each: each[1].label != read.label):
            if _is_scalar(written) or is_parsed(written, read):
                with suppress(ValueFault):
                    data = _index(index) if isinstance(match.writer, Union) else b""
                    data += Writers().writer(written).encode(_as_written(given, read, written))
                    if same(sees.decode(data), leaf_reader(read, read).decode(given)):
                        return Raw(data)
        raise EncodeError(f"its {match.writer} cannot hold the new value")

    def _is_lossy(self, match: Match) -> bool:
        """Whether the match itself loses or changes something."""
        if isinstance(match, RecordMatch):
            return bool(match.unseen or match.added) or any(
                map(self._differs, match.shared.values())
            )
        if isinstance(match, FromUnion | IntoUnion):
            return _is_ambiguous(match.writer, match.reader)
        if isinstance(match, NoMatch):
            return match.writer.kind != "null"
        return not isinstance(match, ItemsMatch) and not _is_verbatim(match.writer, match.reader)

    def _differs(self, shared: FieldMatch) -> bool:
        """Whether the field has another name, or another meaning when it is left out."""
        written, read = shared.writer, shared.reader
        if written.name != read.name:
            return True
        return read.default is not None and not same(self._default(written), self._default(read))

    def _default(self, field: Field) -> Any:
        if field.default is None:
            return NO_DEFAULT
        return self._readers.as_written(field.type).decode(field.default)


def _is_verbatim(writer: Type, reader: Type) -> bool:
    """Whether the reader's value can go to the writer as it is, to be taken or refused."""
    if isinstance(writer, Enum) and isinstance(reader, Enum):
        return set(writer.symbols) <= set(reader.symbols)
    if writer.logical and reader.logical:
        return writer.logical._replace(precision=0) == reader.logical._replace(precision=0)
    alike = writer.kind == reader.kind or {writer.kind, reader.kind} == {"int", "long"}
    return alike and writer.logical == reader.logical


def _is_ambiguous(writer: Type, reader: Type) -> bool:
    """Whether the writer could take a value for another branch than the one that it was."""
    written, read = ([b for b in _branches(kind) if b.kind != "null"] for kind in (writer, reader))
    if len(written) <= 1 and len(read) <= 1:
        return False
    relabelled = {each.label for each in written} != {each.label for each in read}
    return relabelled or sum(map(_is_scalar, written)) > 1


def _as_written(given: bytes, read: Type, written: Type) -> Any:
    if is_parsed(written, read):
        return connect.as_written(leaf_reader(read, read).decode(given), read)
    if written.connect and read.logical and read.logical.per_second:
        ticks = _read_long(given) * written.connect.per_second
        return ticks // read.logical.per_second  # The caller sees whether that was exact.
    if not isinstance(read, Enum) and not isinstance(Matcher().match(read, written), NoMatch):
        return leaf_reader(read, written).decode(given)
    value = leaf_reader(read, read).decode(given)
    whole = written.kind in ("int", "long") and isinstance(value, float) and value.is_integer()
    return int(value) if whole else value


def _branch_matches(match: Match) -> list[Match]:
    """For each branch of the writer's, its match with one branch of the reader's."""
    branches = match.branches if isinstance(match, FromUnion) else [match]
    return [each.branch if isinstance(each, IntoUnion) else each for each in branches]


def _branches(kind: Type) -> tuple[Type, ...]:
    return kind.branches if isinstance(kind, Union) else (kind,)


def _is_scalar(kind: Type) -> bool:
    return not isinstance(kind, Record | Collection)


def _numbered(option: int, hidden: Any) -> tuple[int, Any]:
    return option, hidden
