"""A consumed message, and the properties to give a copy of it."""

from datetime import datetime

from aio_pika import DeliveryMode, IncomingMessage
from aiormq.abc import DeliveredMessage
from pamqp.commands import Basic

from wiretag.adapters.headers import DEAD, REQUEUED, Pairs
from wiretag.adapters.rabbitmq.properties import RawTimestamp, exact


class ReceivedMessage(IncomingMessage):
    """An `IncomingMessage` that also has its properties as they were sent, with no defaults."""

    __slots__ = ("_sent",)

    def __init__(self, delivery: DeliveredMessage) -> None:
        self._sent = sent = delivery.header.properties
        if sent.delivery_mode != DeliveryMode.PERSISTENT:
            # The broker takes any other number to mean this, and the client would raise.
            sent.delivery_mode = DeliveryMode.NOT_PERSISTENT.value
        if isinstance(timestamp := sent.timestamp, RawTimestamp):
            sent.timestamp = None
            super().__init__(delivery)
            self.timestamp = sent.timestamp = timestamp
        else:
            super().__init__(delivery)
        if REQUEUED + "routing-key" in self.headers and not self.exchange:
            self.exchange = str(self.headers.get(REQUEUED + "exchange"))
            self.routing_key = str(self.headers[REQUEUED + "routing-key"])

    @property
    def returns(self) -> int:
        """How often a quorum queue has had it back. A publisher may have copied the header."""
        count = self.headers.get("x-delivery-count")
        return count if self.redelivered and isinstance(count, int) else 0

    @property
    def sent_at(self) -> int | None:
        """Its timestamp in milliseconds, if it has one that is a time."""
        sent = self.timestamp
        return round(sent.timestamp() * 1000) if isinstance(sent, datetime) else None

    def requeued_properties(self) -> Basic.Properties:
        """For a copy at the back of the same queue, which only the default exchange can reach."""
        properties = exact(self._sent)
        properties.headers = {
            **{k: v for k, v in self.headers.items() if k not in ("x-delivery-count", "CC")},
            REQUEUED + "exchange": self.exchange,
            REQUEUED + "routing-key": self.routing_key,
        }
        properties.user_id = None  # The broker takes only the publisher's own.
        return properties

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
        properties.headers = {
            k: v for k, v in properties.headers.items() if not k.startswith(REQUEUED)
        }
        properties.delivery_mode = DeliveryMode.PERSISTENT.value
        properties.expiration = properties.user_id = None
        return properties
