"""What UPER and OER share: they have no tags, so a record starts by saying which fields it has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from wiretag.serdes.errors import SchemaError, ValueFault
from wiretag.serdes.formats.asn1.bits import Input, Output
from wiretag.serdes.formats.asn1.layout import (
    blank,
    check_whole,
    contents_of,
    padded_size,
    root_and_additions,
    to_write,
)
from wiretag.serdes.formats.by_name.checks import Budget, record_bytes
from wiretag.serdes.formats.by_name.model import Enumeration, Field, Group, Items, Record, Type
from wiretag.serdes.formats.by_name.schema import Decode, Encode
from wiretag.serdes.formats.by_name.writing import ITEM_BYTES
from wiretag.serdes.limits import limits


class Codec(NamedTuple):
    """Writes and reads one type."""

    write: Callable[[Output, Any], None]
    read: Callable[[Input], Any]


class Counted(NamedTuple):
    """Writes a length, and reads one. Each yields the size of each fragment that is to follow."""

    write: Callable[[Output, int], Iterable[int]]
    read: Callable[[Input], Iterable[int]]


def converted(inner: Codec, encode: Callable[[Any], Any], decode: Callable[[Any], Any]) -> Codec:
    write, read = inner
    return Codec(lambda out, value: write(out, encode(value)), lambda source: decode(read(source)))


class PackedRules(ABC):
    """Builds the codecs of one schema."""

    name: str
    octets: Codec
    """Bytes after their length."""
    bitmap: Codec
    """Says which extension additions are present, as a string of bits."""
    alignment: int
    """The bits that say which fields a record has are padded to a multiple of this."""
    if_empty: bytes
    """The encoding of a value that takes no bits."""

    def __init__(self) -> None:
        self._made: dict[Type, Codec] = {}

    @abstractmethod
    def scalar(self, kind: Type) -> Codec | None:
        """None for one that is its contents in DER, after their length."""

    @abstractmethod
    def enumeration(self, kind: Enumeration) -> Codec: ...

    @abstractmethod
    def count(self, kind: Items) -> Counted: ...

    @abstractmethod
    def member_name(self, kind: Record) -> Codec:
        """Says which alternative of a CHOICE follows."""

    @abstractmethod
    def form(self, kind: Type) -> object:
        """Equal for two scalars or lists of one built-in type whose values are encoded alike."""

    def whole(self, codec: Codec) -> tuple[Encode, Decode]:
        def encode(value: Any) -> bytes:
            codec.write(out := Output(), value)
            return out.finish() or self.if_empty

        def decode(data: bytes, budget: Budget) -> Any:
            value = codec.read(source := Input(data, budget))
            if (source.at or data != self.if_empty) and source.end - source.at > 7:
                raise ValueFault(f"{(source.end - source.at) // 8} bytes are left after the value")
            if source.take(source.end - source.at) or len(data) < len(self.if_empty):
                raise ValueFault("the padding after the value is missing, or is not zeros")
            return value

        return encode, decode

    def of(self, kind: Type) -> Codec:
        made = self._made
        if kind not in made:
            # A stand-in, for a type that leads back to itself.
            made[kind] = Codec(lambda *a: made[kind].write(*a), lambda it: made[kind].read(it))
            made[kind] = self._build(kind)
        return made[kind]

    def _build(self, kind: Type) -> Codec:
        if kind.wire.builtin == "ANY":
            raise SchemaError(f"ANY is not supported in {self.name}, only in DER")
        if isinstance(kind, Record):
            return self._choice(kind) if kind.is_choice else self._record(kind)
        if isinstance(kind, Items):
            return _items(self.count(kind), self.of(kind.item))
        if isinstance(kind, Enumeration):
            return self.enumeration(kind)
        codec = self.scalar(kind) or converted(self.octets, *contents_of(kind))
        return _spending(size, codec) if (size := padded_size(kind)) else codec

    def _open(self, codec: Codec) -> Codec:
        """An extension addition has a length, so that other readers can pass over it."""
        (encode, decode), (write, read) = self.whole(codec), self.octets
        return Codec(lambda out, it: write(out, encode(it)), lambda it: decode(read(it), it.budget))

    def _choice(self, kind: Record) -> Codec:
        write_name, read_name = self.member_name(kind)
        members, size = {}, record_bytes([""])
        for name, each in kind.fields.items():
            codec = self.of(each.type)
            members[name] = self._open(codec) if each.wire.is_addition else codec

        def write(out: Output, value: dict[str, Any]) -> None:
            [(name, item)] = value.items()
            write_name(out, name)
            try:
                members[name].write(out, item)
            except ValueFault as error:
                raise error.in_field(name) from None

        def read(source: Input) -> dict[str, Any]:
            name = read_name(source)
            source.budget.enter(size)
            try:
                value = {name: members[name].read(source)}
            except ValueFault as error:
                raise error.in_field(name) from None
            source.budget.leave()
            return value

        return Codec(write, read)

    def _record(self, kind: Record) -> Codec:
        root, parts = root_and_additions(kind)
        write_root, read_root = self._fields(root, kind.extensible)
        additions = [self._addition(each) for each in parts]
        new, size, bitmap = blank(kind), record_bytes(kind.fields), self.bitmap

        def write(out: Output, record: dict[str, Any]) -> None:
            present = [any(to_write(f, record) is not None for f in of) for of, _ in additions]
            write_root(out, record, is_extended := True in present)
            if is_extended:
                bitmap.write(out, "".join("01"[each] for each in present))
                for is_present, (_, codec) in zip(present, additions, strict=True):
                    if is_present:
                        codec.write(out, record)

        def read(source: Input) -> dict[str, Any]:
            source.budget.enter(size)
            if read_root(source, record := new()):
                present = bitmap.read(source)
                if "1" in present[len(additions) :]:
                    raise ValueFault("it has an extension addition that its writer's schema lacks")
                for bit, (_, codec) in zip(present, additions, strict=False):
                    if bit == "1":
                        record.update(codec.read(source))
            source.budget.leave()
            return record

        return Codec(write, read)

    def _addition(self, part: Field | Group) -> tuple[list[Field], Codec]:
        """Its fields, and the codec that writes them from a record and reads them as a dict."""
        fields = list(part.fields()) if isinstance(part, Group) else [part]
        write, read = self._fields(fields, False, all_present=isinstance(part, Field))

        def write_some(out: Output, record: dict[str, Any]) -> None:
            check_whole(fields, record)
            write(out, record, False)

        def read_some(source: Input) -> dict[str, Any]:
            found: dict[str, Any] = {}
            read(source, found)
            return found

        return fields, self._open(Codec(write_some, read_some))

    def _fields(
        self, fields: list[Field], extensible: bool, *, all_present: bool = False
    ) -> tuple[Callable[[Output, dict[str, Any], bool], None], Callable[[Input, Any], int]]:
        """Both also have the bit that says whether any additions follow."""
        optional = [each for each in fields if each.optional and not all_present]
        width = extensible + len(optional)
        width += -width % self.alignment
        masks = {each: 1 << width - extensible - place for place, each in enumerate(optional, 1)}
        marker = extensible << width >> 1
        padding = ~(marker | sum(masks.values()))
        plan = [(each.name, masks.get(each), *self.of(each.type)) for each in fields]

        def write(out: Output, record: dict[str, Any], is_extended: bool) -> None:
            present = marker if is_extended else 0
            for field, bit in masks.items():
                if to_write(field, record) is not None:
                    present |= bit
            out.put(present, width)
            try:
                for name, mask, write_field, _ in plan:
                    if not mask or present & mask:
                        write_field(out, record[name])
            except ValueFault as error:
                raise error.in_field(name) from None

        def read(source: Input, record: dict[str, Any]) -> int:
            if (present := source.take(width) if width else 0) & padding:
                raise ValueFault("it marks a field that its writer's schema lacks")
            try:
                for name, mask, _, read_field in plan:
                    if not mask or present & mask:
                        record[name] = read_field(source)
            except ValueFault as error:
                raise error.in_field(name) from None
            return present & marker

        return write, read


def _spending(size: int, codec: Codec) -> Codec:
    def read(source: Input) -> Any:
        source.budget.spend(size)
        return codec.read(source)

    return Codec(codec.write, read)


def _items(count: Counted, item: Codec) -> Codec:
    write_item, read_item = item

    def write(out: Output, items: list[Any]) -> None:
        index, start = 0, len(out)
        for size in count.write(out, len(items)):
            try:
                for each in items[index : index + size]:
                    write_item(out, each)
                    index += 1
            except ValueFault as error:
                raise error.in_item(index) from None
        if len(items) - (len(out) - start) > limits.zero_width_items // 2:
            Budget().zero_width(len(items))

    def read(source: Input) -> list[Any]:
        items: list[Any] = []
        source.budget.enter(ITEM_BYTES)
        for size in count.read(source):
            source.budget.spend(size * ITEM_BYTES)
            try:
                for place in range(size):
                    start = source.at
                    items.append(read_item(source))
                    if not place and source.at == start:
                        source.budget.zero_width(size)
            except ValueFault as error:
                raise error.in_item(len(items)) from None
        source.budget.leave()
        return items

    return Codec(write, read)
