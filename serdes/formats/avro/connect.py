"""Reads Debezium's textual times and variable-scale decimals as a reader's logical types."""

from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from typing import Any

from wiretag.serdes.errors import DecodeError, EncodeError
from wiretag.serdes.formats.avro.model import Type
from wiretag.serdes.formats.avro.scalar_nodes import leaf_reader, leaf_writer
from wiretag.serdes.values import variable_scale
from wiretag.serdes.values.json_scalars import iso_text, scalar_from_json
from wiretag.serdes.values.times import nanos_in, timestamp_from_text, with_nanosecond

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NANOS = 10**9


def converter(writer: Type, reader: Type) -> Callable[[Any], Any]:
    """From the writer's text or record to the reader's value, if that is exactly the same."""
    encode, decode = leaf_writer(reader).encode, leaf_reader(reader, reader).decode

    def convert(written: Any) -> Any:
        try:
            if writer.kind == "record":
                return decode(encode(variable_scale.decimal_of(written)))
            return decode(encode(_ticks(written, reader)))
        except EncodeError as error:
            advice = "To read such values, as PostgreSQL's infinity, give the reader a string here"
            reason = f"the reader's {reader} cannot hold it: {error.reason}"
            raise DecodeError(reason + f". {advice}" * (writer.kind == "string")) from None

    return convert


def as_written(value: Any, reader: Type) -> Any:
    """Undoes `converter`, for `forward`."""
    assert reader.logical is not None
    if reader.logical.meaning == "amount":
        return variable_scale.fields_of(value)
    if isinstance(value, int):
        value = with_nanosecond(_EPOCH + timedelta(microseconds=value // 1000), value % 1000)
    return iso_text(value).removesuffix("+00:00") + "Z"


def _ticks(text: str, reader: Type) -> date | int:
    assert reader.logical is not None
    if reader.logical.meaning == "date":
        day: date = scalar_from_json(text.removesuffix("Z"), date)
        return day
    if (moment := timestamp_from_text(text)).tzinfo is None:
        raise EncodeError("the text has no time zone")
    nanos = nanos_in(moment - _EPOCH) + getattr(moment, "nanosecond", 0)
    ticks, finer = divmod(nanos * reader.logical.per_second, _NANOS)
    if finer:
        raise EncodeError("the time is finer than its unit")
    return int(ticks)
