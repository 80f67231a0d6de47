"""The errors that only a broker's client can meet."""

from collections.abc import Sequence
from typing import Any

from wiretag.serdes.errors import DeliveryError, WiretagError


class BrokerError(WiretagError):
    """A client cannot go on: its settings, its rights or its connection. The messages stay."""


class Undelivered(DeliveryError):
    """Deliveries that failed after `publish` had returned. `messages` are the client's own."""

    def __init__(self, reason: str, messages: Sequence[Any] = ()) -> None:
        super().__init__(reason)
        self.messages = messages
