"""Properties that the broker accepts and the client cannot decode, such as text that is not UTF-8.

The client would drop the connection, which returns the message. A quorum queue may then drop that.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pamqp import decode
from pamqp.commands import Basic

from wiretag.adapters.rabbitmq.messages import exact


@dataclass(frozen=True)
class Undecoded:
    encoded: bytes
    """As it came, and as a copy has it."""
    shown: bytes | int | None


@contextmanager
def tolerating_undecodable() -> Iterator[None]:
    """The client has no hook for this, so it holds for the whole process."""
    properties: Any = Basic.Properties
    strict, properties.unmarshal = properties.unmarshal, _unmarshal
    try:
        yield
    finally:
        properties.unmarshal = strict


def copy_of(properties: Basic.Properties) -> Basic.Properties:
    copy = _Copy.__new__(_Copy)
    for name, value in properties:
        setattr(copy, name, value)
    return copy


class _Copy(Basic.Properties):
    def encode_property(self, name: str, value: Any) -> bytes:
        if isinstance(value, Undecoded):
            return value.encoded
        return exact(self).encode_property(name, value)


def _unmarshal(properties: Basic.Properties, flags: int, data: bytes) -> None:
    for name in properties.attributes():
        if flags & properties.flags[name]:
            value: object
            try:
                size, value = decode.by_type(data, properties.amqp_type(name))
            except (ValueError, OverflowError, OSError):
                value = _undecoded(data, properties.amqp_type(name))
                size = len(value.encoded)
            setattr(properties, name, value)
            data = data[size:]


def _undecoded(data: bytes, amqp_type: str) -> Undecoded:
    if amqp_type == "timestamp":
        return Undecoded(data[:8], int.from_bytes(data[:8]))
    if amqp_type == "table":
        return Undecoded(data[: 4 + int.from_bytes(data[:4])], None)
    return Undecoded(data[: 1 + data[0]], data[1 : 1 + data[0]])
