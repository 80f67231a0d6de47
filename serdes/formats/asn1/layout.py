"""What the encodings need to know of a type, beyond its values."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from wiretag.serdes.errors import SchemaError, ValueFault
from wiretag.serdes.formats.asn1.contents import BUILTINS, from_signed, guarded, signed
from wiretag.serdes.formats.by_name.bounds import tightest
from wiretag.serdes.formats.by_name.model import OMITTED, Enumeration, Field, Group, Record, Type
from wiretag.serdes.forwarding.equality import same

Tag = tuple[int, int]
"""Its class and its number."""
Tags = tuple[Tag, ...]
"""From the outermost. The last is a type's own, but a CHOICE and an ANY have none of their own."""
Ranges = tuple[tuple[Any, Any], ...]


class Layout(NamedTuple):
    """A type's `wire`."""

    builtin: str
    allowed: Mapping[str, Ranges] = {}
    """The root of its constraints on `value`, `size` and `alphabet`."""
    extensible: frozenset[str] = frozenset()
    """Those of them that have a `...`."""
    named: Mapping[str, int] = {}
    """Its named numbers or bits; or the symbols of its root."""
    item_tags: Tags = ()

    def hull(self, aspect: str) -> tuple[Any, Any]:
        ranges = self.allowed.get(aspect) or ((0 if aspect == "size" else -math.inf, math.inf),)
        return min(low for low, _ in ranges), max(high for _, high in ranges)


class FieldLayout(NamedTuple):
    """A field's `wire`."""

    tags: Tags
    is_addition: bool = False


def first_tags(kind: Type, tags: Tags) -> set[Tag] | None:
    """Those that an encoding can start with. None for an ANY, which can start with any."""
    found, pending, seen = set[Tag](), [(kind, tags)], set()
    while pending:
        kind, tags = pending.pop()
        if tags:
            found.add(tags[0])
        elif not isinstance(kind, Record):
            return None
        elif kind not in seen:
            seen.add(kind)
            pending += ((each.type, each.wire.tags) for each in kind.fields.values())
    return found


def check_distinct(record: Type, fields: list[Field]) -> None:
    """Fields that can stand in one place must differ in their tags."""
    taken: dict[Tag, Field] = {}
    for each in fields if len(fields) > 1 else ():
        if (tags := first_tags(each.type, each.wire.tags)) is None:
            raise SchemaError(f"in {record.name}, {each.name} is an ANY, and needs a tag")
        for tag in tags:
            if (other := taken.setdefault(tag, each)) is not each:
                raise SchemaError(
                    f"in {record.name}, {other.name} and {each.name} have the same tag. "
                    "Give them tags, or give the module AUTOMATIC TAGS"
                )


def root_and_additions(record: Record) -> tuple[list[Field], list[Field | Group]]:
    """In the order of PER and OER, which is that of the tags unless it is a SEQUENCE."""
    parts = list(record.fields.values()) if record.is_choice else record.content.parts
    root = [each for each in parts if isinstance(each, Field) and not each.wire.is_addition]
    if record.wire.builtin != "SEQUENCE":
        root.sort(key=lambda each: min(first_tags(each.type, each.wire.tags) or [(0, 0)]))
    return root, [each for each in parts if isinstance(each, Group) or each.wire.is_addition]


def to_write(field: Field, record: dict[str, Any]) -> Any:
    """None if it is unset, or is its default."""
    value = record.get(field.name)
    return None if field.implied and same(value, field.default) else value


def check_whole(fields: list[Field], record: dict[str, Any]) -> None:
    """Of an addition group, which is also there if a field only differs from its default."""
    lacking = [each for each in fields if not each.optional and record.get(each.name) is None]
    if lacking and any(to_write(each, record) is not None for each in fields):
        raise ValueFault("the field is required with the rest of its group", lacking[0].name)


def blank(record: Record) -> Callable[[], dict[str, Any]]:
    """Makes the value of a body that has none of its fields."""
    unset = {name: record.unset(each) for name, each in record.fields.items()}
    template = {name: each for name, each in unset.items() if each is not OMITTED}
    mutable = [record.fields[n] for n, each in template.items() if isinstance(each, list | dict)]
    if not mutable:
        return template.copy
    return lambda: template | {each.name: each.fresh_default() for each in mutable}


def contents_of(kind: Type) -> tuple[Callable[[Any], bytes], Callable[[bytes], Any]]:
    """Writes and reads a scalar's contents, as DER has them."""
    if isinstance(kind, Enumeration):
        encoded = {name: signed(number) for name, number in kind.symbols.items()}
        return encoded.__getitem__, lambda data: symbol_of(kind, from_signed(data))
    name, builtin = kind.wire.builtin, BUILTINS[kind.wire.builtin]
    encode, decode = guarded(builtin.encode, name), guarded(builtin.decode, name)
    if name == "BIT STRING" and kind.wire.named:
        return lambda bits: encode(bits.rstrip("0")), lambda data: trimmed(kind, decode(data))
    return encode, decode


def symbol_of(kind: Enumeration, number: int) -> str:
    if (found := kind.by_number.get(number)) is None:
        raise ValueFault(f"it is not a symbol of {kind.name}")
    return found


def trimmed(kind: Type, bits: str) -> str:
    """Where bits have names, trailing zeros mean nothing, so it has as few as its size allows."""
    return bits.rstrip("0").ljust(padded_size(kind), "0") if kind.wire.named else bits


def padded_size(kind: Type) -> int:
    """How many named bits are read, however few a message has."""
    if kind.wire.builtin != "BIT STRING" or not kind.wire.named:
        return 0
    return int(max(kind.wire.hull("size")[0], tightest(kind.bounds, "shortest", 0)))
