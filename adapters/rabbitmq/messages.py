"""Messages as they came, and copies of them that the client does not alter."""

from typing import Any

from aio_pika import DeliveryMode, IncomingMessage
from aiormq.abc import DeliveredMessage
from pamqp import encode
from pamqp.commands import Basic

from wiretag.adapters.headers import DEAD, Pairs


class Delivery(IncomingMessage):
    """Also has the properties as they were sent, with no default filled in."""

    __slots__ = ("_sent",)

    def __init__(self, delivery: DeliveredMessage) -> None:
        self._sent = sent = delivery.header.properties
        if sent.delivery_mode != DeliveryMode.PERSISTENT:
            # The broker takes any other number to mean this, and the client would raise.
            sent.delivery_mode = DeliveryMode.NOT_PERSISTENT.value
        super().__init__(delivery)

    def origin(self, queue: str) -> dict[str, object]:
        """Also the properties that a dead letter cannot have."""
        return {
            "exchange": self.exchange,
            "routing-key": self.routing_key,
            "queue": queue,
            "delivery-mode": self._sent.delivery_mode,
            "expiration": self._sent.expiration,
            "user-id": self._sent.user_id,
        }

    def dead_letter_properties(self, headers: Pairs) -> Basic.Properties:
        """The copy must not expire, go with a restart, be refused or be routed elsewhere too."""
        properties = exact(self._sent)
        properties.headers = {DEAD + "cc" if name == "CC" else name: v for name, v in headers}
        properties.delivery_mode = DeliveryMode.PERSISTENT.value
        properties.expiration = properties.user_id = None
        return properties


class _Exact(Basic.Properties):
    """The client would narrow a double to 32 bits, and refuse a string that is not UTF-8."""

    def encode_property(self, name: str, value: Any) -> bytes:
        return _table(value) if name == "headers" else super().encode_property(name, value)


def exact(properties: Basic.Properties) -> Basic.Properties:
    copy = _Exact.__new__(_Exact)
    for name, value in properties:
        setattr(copy, name, value)
    return copy


def _table(table: dict[str, Any]) -> bytes:
    return _sized(b"".join(encode.short_string(name) + _field(v) for name, v in table.items()))


def _field(value: Any) -> bytes:
    match value:
        case float():
            return b"d" + encode.double(value)
        case bytes():
            return b"S" + _sized(value)
        case dict():
            return b"F" + _table(value)
        case list():
            return b"A" + _sized(b"".join(map(_field, value)))
    try:
        return encode.encode_table_value(value)
    except TypeError:
        raise TypeError(f"no field can hold this {type(value).__name__}") from None  # Or quote it.


def _sized(data: bytes) -> bytes:
    return len(data).to_bytes(4, "big") + data
