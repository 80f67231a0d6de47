"""What other libraries misread. They have only their own schema, and go by tag or position."""

from collections.abc import Iterator

from wiretag.serdes.formats.asn1.layout import root_and_additions
from wiretag.serdes.formats.asn1.packed import PackedRules
from wiretag.serdes.formats.asn1.uper import Uper
from wiretag.serdes.formats.by_name.compatibility import Violation, changed_defaults, setting
from wiretag.serdes.formats.by_name.match import Match
from wiretag.serdes.formats.by_name.model import Enumeration, Field, Group, Record, Type
from wiretag.serdes.mismatches import DEFAULT_CHANGED, SYMBOL_RENUMBERED, TYPE_CHANGED, Rule

ENCODING_CHANGED = Rule(
    "encoding-changed",
    "Keep tags, constraints and all before `...` as they are, and add only at the end, after it.",
)
_WIDE_TEXT = ("BMPString", "UniversalString")


def violations(match: Match, rules: PackedRules | None) -> Iterator[Violation]:
    """`rules` is None for DER."""
    writer, reader = match.writer, match.reader
    if _builtin(writer) != _builtin(reader):
        detail = (
            f"other readers cannot read the writer's {writer.wire.builtin} as {reader.wire.builtin}"
        )
        yield Violation(TYPE_CHANGED, detail)
    elif isinstance(writer, Enumeration) and isinstance(reader, Enumeration):
        yield from _of_symbols(writer, reader, rules)
    elif isinstance(writer, Record) and isinstance(reader, Record):
        yield from changed_defaults(match, DEFAULT_CHANGED)
        if isinstance(rules, Uper) and writer.is_choice:
            yield from _of_indexes(writer, reader, rules)
        elif rules and not writer.is_choice:
            yield from _of_positions(writer, reader, rules.name)
        else:
            yield from _of_tags(match, writer, reader, is_der=rules is None)
    elif rules and rules.form(writer) != rules.form(reader):
        yield Violation(
            ENCODING_CHANGED, f"its constraints differ, and with them its bits in {rules.name}"
        )
    elif not rules and match.item and writer.wire.item_tags != reader.wire.item_tags:
        is_alike = _builtin(match.item.writer) == _builtin(match.item.reader)
        yield from [Violation(ENCODING_CHANGED, "its items have another tag")] * is_alike


def _builtin(kind: Type) -> object:
    """The types of text in ASCII or UTF-8 count as one. Their tags and forms are compared apart."""
    name = kind.wire.builtin
    return "text" if name.endswith("String") and name not in _WIDE_TEXT else name


def _of_symbols(
    writer: Enumeration, reader: Enumeration, rules: PackedRules | None
) -> Iterator[Violation]:
    if isinstance(rules, Uper):
        yield from _of_indexes(writer, reader, rules)
    elif moved := [n for n, at in writer.symbols.items() if reader.symbols.get(n, at) != at]:
        numbers = writer.symbols[moved[0]], reader.symbols[moved[0]]
        detail = f"{moved[0]} is written as {numbers[0]}, and is {numbers[1]} to other readers"
        yield Violation(SYMBOL_RENUMBERED, detail, lambda samples: moved[0])


def _of_indexes(
    writer: Enumeration | Record, reader: Enumeration | Record, rules: Uper
) -> Iterator[Violation]:
    (width, written), (read_width, read) = rules.positions(writer), rules.positions(reader)
    is_shifted = (width, writer.extensible) != (read_width, reader.extensible)
    for name, index in written.items():
        # They pass over an addition that they lack, if they have no other in its place.
        is_new = isinstance(index, tuple) and name not in read and index not in read.values()
        if is_shifted or (
            read.get(name) != index and not is_new and (name in read or reader.extensible)
        ):
            make = setting(writer, name) if isinstance(writer, Record) else None
            yield Violation(
                ENCODING_CHANGED, f"in UPER, other readers have another index for {name}", make
            )
            return


def _of_positions(writer: Record, reader: Record, encoding: str) -> Iterator[Violation]:
    (root, additions), (read_root, read_additions) = map(root_and_additions, (writer, reader))
    if writer.extensible != reader.extensible:
        yield Violation(
            ENCODING_CHANGED, f"only one version has `...`, which takes a bit in {encoding}"
        )
    elif list(map(_shape, root)) != list(map(_shape, read_root)):
        detail = f"its components before `...` differ, and {encoding} knows them only by position"
        yield Violation(ENCODING_CHANGED, detail)
    for one, other in zip(additions, read_additions, strict=False):
        if _shape(one) != _shape(other):
            detail = f"other readers take the addition {min(one.names)} for {min(other.names)}"
            yield Violation(ENCODING_CHANGED, detail, setting(writer, *one.names))
            return


def _shape(part: Field | Group) -> object:
    return (part.name, part.optional) if isinstance(part, Field) else list(map(_shape, part.parts))


def _of_tags(match: Match, writer: Record, reader: Record, *, is_der: bool) -> Iterator[Violation]:
    for written, read, inner in match.shared:
        one, other = written.wire, read.wire
        is_alike = not inner.fault and _builtin(written.type) == _builtin(read.type)
        if is_alike and (one.tags != other.tags if is_der else _header(written) != _header(read)):
            yield Violation(
                ENCODING_CHANGED, "its tag differs", setting(writer, written.name), read.name
            )
    if writer.is_choice:
        return
    names = [each.written.name for each in match.shared]
    if writer.wire.builtin == "SEQUENCE" and names != [n for n in writer.fields if n in names]:
        yield Violation(
            ENCODING_CHANGED, "its components are in another order", setting(writer, *names)
        )
    order = list(writer.fields)
    for each in match.unseen:
        # They pass over what they lack only at the place of their `...`.
        later = (reader.fields.get(name) for name in order[order.index(each.name) :])
        is_last = writer.wire.builtin == "SET" or not any(
            f and (f.wire.is_addition or not each.wire.is_addition) for f in later
        )
        if not (reader.extensible and is_last):
            detail = "the reader lacks it, and other readers pass over only additions after `...`"
            yield Violation(ENCODING_CHANGED, detail, setting(writer, each.name), each.name)


def _header(field: Field) -> object:
    """What OER's bytes for an alternative depend on."""
    return field.wire.tags[0], field.wire.is_addition
