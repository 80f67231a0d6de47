"""The values that one version would read as something else than another wrote."""

from collections.abc import Iterator

from wiretag.serdes.formats.by_name.match import Misreading
from wiretag.serdes.formats.by_name.model import Type
from wiretag.serdes.mismatches import SYMBOL_RENUMBERED, TYPE_CHANGED

# Python has no class for these, so they borrow that of another type.
_BORROWING = {"NULL", "BIT STRING", "OBJECT IDENTIFIER", "ANY"}


def misreadings(writer: Type, reader: Type) -> Iterator[Misreading]:
    one, other = writer.wire.builtin, reader.wire.builtin
    if one != other and not _BORROWING.isdisjoint([one, other]):
        reason = f"the writer's {one} cannot be read as {other}"
        yield Misreading(TYPE_CHANGED, reason, lambda value: True)
    elif one == other and one in ("INTEGER", "BIT STRING"):
        yield from _of_names(writer, reader)


def _of_names(writer: Type, reader: Type) -> Iterator[Misreading]:
    """Named numbers and bits are read as plain ones, so they cannot follow their names."""
    written, read = writer.wire.named, reader.wire.named
    moved = [name for name, number in written.items() if read.get(name, number) != number]
    if not moved:
        return
    numbers = {each[name] for name in moved for each in (written, read)}
    first = moved[0]
    reason = f"{first} is {written[first]} to the writer, and {read[first]} to the reader"
    if writer.wire.builtin == "INTEGER":
        yield Misreading(SYMBOL_RENUMBERED, reason, numbers.__contains__, lambda _: written[first])
    else:
        yield Misreading(
            SYMBOL_RENUMBERED, reason, lambda bits: any(bits[n : n + 1] == "1" for n in numbers)
        )
