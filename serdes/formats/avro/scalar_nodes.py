"""Chooses the compiled node for each type that contains no other."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from wiretag.serdes.codec import uuids
from wiretag.serdes.codec.nodes import Converted, Reader, Writer
from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.formats.avro import codec
from wiretag.serdes.formats.avro.logical_types import Logical
from wiretag.serdes.formats.avro.model import Enum, Fixed, Type
from wiretag.serdes.forwarding.snapshot import twin_of

_PLAIN: dict[str, tuple[Reader, Writer]] = {
    "null": (codec.NullReader(), codec.NullWriter()),
    "boolean": (codec.BooleanReader(), codec.BooleanWriter()),
    "int": (codec.IntReader(), codec.IntWriter()),
    "long": (codec.LongReader(), codec.LongWriter()),
    "float": (codec.FloatReader(), codec.FloatWriter()),
    "double": (codec.DoubleReader(), codec.DoubleWriter()),
    "bytes": (codec.BytesReader(), codec.BytesWriter()),
    "string": (codec.StringReader(), codec.StringWriter()),
}
_LOGICAL: dict[tuple[str, str], tuple[Reader, Writer]] = {
    ("uuid", "string"): (codec.TextUuidReader(), codec.TextUuidWriter()),
    ("uuid", "fixed"): (uuids.UuidReader(), uuids.UuidWriter()),
    ("duration", "fixed"): (codec.DurationReader(), codec.DurationWriter()),
    ("big-decimal", "bytes"): (codec.BigDecimalReader(), codec.BigDecimalWriter()),
}
_TICKS: dict[str, tuple[type[codec.TicksReader], Callable[[codec.Unit], Writer]]] = {
    "date": (codec.DateReader, codec.DateWriter),
    "time": (codec.TimeReader, codec.TimeWriter),
    "timestamp": (codec.TimestampReader, codec.TimestampWriter),
    "local-timestamp": (codec.TimestampReader, codec.TimestampWriter),
}


def leaf_writer(kind: Type, *, underlying: bool = False) -> Writer:
    if (logical := kind.logical) and not underlying:
        if logical.per_second:
            return _TICKS[logical.meaning][1](codec.Unit(logical.name, logical.per_second))
        if logical.name == "decimal":
            return codec.DecimalWriter(_size(kind), logical.precision, logical.scale)
        return _LOGICAL[logical.name, kind.kind][1]
    if isinstance(kind, Enum):
        return codec.EnumWriter(kind.name, kind.symbols)
    if isinstance(kind, Fixed):
        return codec.FixedWriter(kind.size)
    return _PLAIN[kind.kind][1]


def leaf_reader(writer: Type, reader: Type, stand_ins: list[str] | None = None) -> Reader:
    """For two types that resolve. `stand_ins` gets what it gives for symbols that it lacks."""
    if isinstance(writer, Enum) and isinstance(reader, Enum):
        known, default = set(reader.symbols), reader.default
        # Each unknown symbol gets its own copy of the default, by which a rewrite can follow it.
        symbols = [s if s in known else default and twin_of(default) for s in writer.symbols]
        if stand_ins is not None:
            stand_ins += [
                s for s, was in zip(symbols, writer.symbols, strict=True) if s and s != was
            ]
        return codec.EnumReader(writer.symbols, symbols)
    if reader.logical:
        return _logical_reader(writer, reader, reader.logical)
    if writer.kind in ("int", "long") and reader.kind in ("float", "double"):
        return codec.PromotedReader(_PLAIN[writer.kind][0], single=reader.kind == "float")
    if isinstance(reader, Fixed):
        return codec.FixedReader(reader.size)
    return _PLAIN[writer.kind if writer.kind in ("int", "float") else reader.kind][0]


def leaf_skipper(kind: Type) -> Reader:
    """Passes over a value that the reader does not want, whatever it means."""
    if kind.kind in ("bytes", "string"):
        return codec.BytesSkipper()
    if isinstance(kind, Fixed):
        return codec.FixedReader(kind.size)
    return leaf_reader(kind, kind) if isinstance(kind, Enum) else _PLAIN[kind.kind][0]


def _logical_reader(writer: Type, reader: Type, logical: Logical) -> Reader:
    if logical.per_second:
        node = codec.TicksReader if "nanos" in logical.name else _TICKS[logical.meaning][0]
        unit = writer.unit or logical
        return node(codec.Unit(logical.name, logical.per_second), unit.per_second)
    written = writer.logical or logical
    if (written.name, written.scale) != (logical.name, logical.scale):
        return Converted(leaf_reader(writer, writer), _same_amount_as(reader))
    if logical.name == "decimal":
        return codec.DecimalReader(_size(reader), logical.precision, logical.scale)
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
