"""Chooses the compiled node for each type that contains no other."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from wiretag.serdes.codec import uuids
from wiretag.serdes.codec.nodes import Converted, Reader, Writer
from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.formats.avro import decimals, scalars, times
from wiretag.serdes.formats.avro.logical_types import Logical
from wiretag.serdes.formats.avro.model import Enum, Fixed, Type
from wiretag.serdes.forwarding.snapshot import twin_of

_PLAIN: dict[str, tuple[Reader, Writer]] = {
    "null": (scalars.NullReader(), scalars.NullWriter()),
    "boolean": (scalars.BooleanReader(), scalars.BooleanWriter()),
    "int": (scalars.IntReader(), scalars.IntWriter()),
    "long": (scalars.LongReader(), scalars.LongWriter()),
    "float": (scalars.FloatReader(), scalars.FloatWriter()),
    "double": (scalars.DoubleReader(), scalars.DoubleWriter()),
    "bytes": (scalars.BytesReader(), scalars.BytesWriter()),
    "string": (scalars.StringReader(), scalars.StringWriter()),
}
_LOGICAL: dict[tuple[str, str], tuple[Reader, Writer]] = {
    ("uuid", "string"): (scalars.TextUuidReader(), scalars.TextUuidWriter()),
    ("uuid", "fixed"): (uuids.UuidReader(), uuids.UuidWriter()),
    ("duration", "fixed"): (times.DurationReader(), times.DurationWriter()),
    ("big-decimal", "bytes"): (decimals.BigDecimalReader(), decimals.BigDecimalWriter()),
}
_TICKS: dict[str, tuple[type[times.TicksReader], Callable[[times.Unit], Writer]]] = {
    "date": (times.DateReader, times.DateWriter),
    "time": (times.TimeReader, times.TimeWriter),
    "timestamp": (times.TimestampReader, times.TimestampWriter),
    "local-timestamp": (times.TimestampReader, times.TimestampWriter),
}


def leaf_writer(kind: Type, *, underlying: bool = False) -> Writer:
    if (logical := kind.logical) and not underlying:
        if logical.per_second:
            return _TICKS[logical.meaning][1](times.Unit(logical.name, logical.per_second))
        if logical.name == "decimal":
            return decimals.DecimalWriter(_size(kind), logical.precision, logical.scale)
        return _LOGICAL[logical.name, kind.kind][1]
    if isinstance(kind, Enum):
        return scalars.EnumWriter(kind.name, kind.symbols)
    if isinstance(kind, Fixed):
        return scalars.FixedWriter(kind.size)
    return _PLAIN[kind.kind][1]


def leaf_reader(writer: Type, reader: Type) -> Reader:
    """For two types that resolve."""
    if isinstance(writer, Enum) and isinstance(reader, Enum):
        known, default = set(reader.symbols), reader.default
        # Each unknown symbol gets its own copy of the default, by which a rewrite can follow it.
        symbols = [s if s in known else default and twin_of(default) for s in writer.symbols]
        return scalars.EnumReader(writer.symbols, symbols)
    if reader.logical:
        return _logical_reader(writer, reader, reader.logical)
    if writer.kind in ("int", "long") and reader.kind in ("float", "double"):
        return scalars.PromotedReader(_PLAIN[writer.kind][0], single=reader.kind == "float")
    if isinstance(reader, Fixed):
        return scalars.FixedReader(reader.size)
    return _PLAIN[writer.kind if writer.kind in ("int", "float") else reader.kind][0]


def leaf_skipper(kind: Type) -> Reader:
    """Passes over a value that the reader does not want, whatever it means."""
    if kind.kind in ("bytes", "string"):
        return scalars.BytesSkipper()
    if isinstance(kind, Fixed):
        return scalars.FixedReader(kind.size)
    return leaf_reader(kind, kind) if isinstance(kind, Enum) else _PLAIN[kind.kind][0]


def _logical_reader(writer: Type, reader: Type, logical: Logical) -> Reader:
    if logical.per_second:
        node = times.TicksReader if "nanos" in logical.name else _TICKS[logical.meaning][0]
        unit = writer.unit or logical
        return node(times.Unit(logical.name, logical.per_second), unit.per_second)
    written = writer.logical or logical
    if (written.name, written.scale) != (logical.name, logical.scale):
        return Converted(leaf_reader(writer, writer), _same_amount_as(reader))
    if logical.name == "decimal":
        return decimals.DecimalReader(_size(reader), logical.precision, logical.scale)
    return _LOGICAL[logical.name, reader.kind][0]


def _same_amount_as(reader: Type) -> Callable[[Decimal], Any]:
    encode, decode = leaf_writer(reader).encode, leaf_reader(reader, reader).decode

    def convert(amount: Decimal) -> Any:
        try:
            return decode(encode(amount))
        except EncodeError as error:
            raise DecodeError(f"the reader's {reader} cannot hold it: {error.reason}") from None

    return convert


def _size(kind: Type) -> int:
    return kind.size if isinstance(kind, Fixed) else -1
