"""Reads and writes every property that the broker accepts, where pamqp would fail or alter it."""

from collections.abc import Callable
from functools import cache
from typing import Any

from pamqp import decode, encode
from pamqp.commands import Basic

_Decoder = Callable[[bytes], tuple[int, Any]]

_HEADER_FRAME_OVERHEAD = 12


class RawTimestamp(int):
    """A timestamp that no `datetime` can hold, such as a count of microseconds."""


@cache
def decode_leniently() -> None:
    """For the whole process, since the connection is the user's.

    pamqp's error would drop the connection at every delivery of the message, until a quorum queue
    had discarded it and all its neighbours. What pamqp could decode before stays as it was.
    """
    timestamp = _falling_back(decode.timestamp, lambda data: (8, RawTimestamp.from_bytes(data[:8])))
    table = _falling_back(decode.field_table, _read_table)
    short_string = _falling_back(decode.short_str, _read_short_string)
    decode.METHODS.update(shortstr=short_string, timestamp=timestamp, table=table)
    decode.TABLE_MAPPING.update({b"T": timestamp, b"F": table})


def _falling_back(usual: _Decoder, fallback: _Decoder) -> _Decoder:
    def read(data: bytes) -> tuple[int, Any]:
        try:
            return usual(data)
        except (ValueError, OverflowError, OSError):
            return fallback(data)

    return read


def _read_short_string(data: bytes) -> tuple[int, str]:
    return data[0] + 1, data[1 : data[0] + 1].decode(errors="surrogateescape")


def _read_table(data: bytes) -> tuple[int, dict[str, Any]]:
    table, offset, end = {}, 4, 4 + int.from_bytes(data[:4])
    while offset < end:
        name_size, name = _read_short_string(data[offset : offset + 256])
        value_size, table[name] = decode.embedded_value(data[offset + name_size : end])
        offset += name_size + value_size
    return end, table


class ExactProperties(Basic.Properties):
    """Written as given, where pamqp would narrow a double or refuse text that is not UTF-8."""

    frame_size = 2**17

    def encode_property(self, name: str, value: Any) -> bytes:
        if name == "headers":
            return _table(value)
        if type(value) is str:
            return _short_string(value)
        if isinstance(value, RawTimestamp):
            return value.to_bytes(8)
        return super().encode_property(name, value)

    def marshal(self) -> bytes:
        data = super().marshal()
        if len(data) > (room := self.frame_size - _HEADER_FRAME_OVERHEAD):
            # The broker would drop the connection.
            raise ValueError(f"the headers take {len(data)} bytes, and the broker allows {room}")
        return data


def exact(properties: Basic.Properties) -> ExactProperties:
    copy = ExactProperties.__new__(ExactProperties)
    for name, value in properties:
        setattr(copy, name, value)
    return copy


def _short_string(text: str) -> bytes:
    if len(data := text.encode(errors="surrogateescape")) > 255:
        raise ValueError("a name or a property is longer than 255 bytes")
    return len(data).to_bytes() + data


def _table(table: dict[str, Any]) -> bytes:
    if not all(isinstance(name, str) for name in table):
        raise TypeError("a header's name must be text")
    return _sized(b"".join([_short_string(name) + _field(v) for name, v in table.items()]))


def _field(value: Any) -> bytes:
    match value:
        case str():
            return b"S" + _sized(value.encode(errors="surrogateescape"))
        case float():
            return b"d" + encode.double(value)
        case bytes():
            return b"S" + _sized(value)
        case dict():
            return b"F" + _table(value)
        case list():
            return b"A" + _sized(b"".join(map(_field, value)))
        case RawTimestamp():
            return b"T" + value.to_bytes(8)
    try:
        return encode.encode_table_value(value)
    except TypeError:
        raise TypeError(f"no field can hold this {type(value).__name__}") from None  # Or quote it.


def _sized(data: bytes) -> bytes:
    return len(data).to_bytes(4, "big") + data
