"""Reading, sending and redriving raw messages, alike on every broker."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from wiretag.adapters.headers import Pairs
from wiretag.adapters.tools.redrive import Outcome, Redrive

TIMEOUT = 30
"""Seconds to wait for a broker."""


class Message(NamedTuple):
    value: bytes | None
    key: bytes | None
    """On RabbitMQ, the routing key."""
    headers: Pairs | None
    """None if the client cannot read them."""
    facts: dict[str, Any]
    """Where it was, and what else only its kind of broker knows."""

    @property
    def position(self) -> dict[str, int]:
        names = "partition", "offset", "number"
        return {name: self.facts[name] for name in names if name in self.facts}

    @property
    def place(self) -> str:
        return "message at " + ", ".join(f"{name} {n}" for name, n in self.position.items())


@dataclass(frozen=True, kw_only=True)
class Span:
    """Which messages to read. Each field is the command-line option of that name."""

    count: int | None = None
    from_beginning: bool = False
    last: int | None = None
    since: datetime | None = None
    stop_at_end: bool = False
    bind: bool = False
    routing_keys: list[str] | None = None
    peek: int | None = None
    move_to_back: bool = False


class Broker(Protocol):
    """`name` is a topic, an exchange or a queue. All but `check` raise `BrokerError`."""

    has_topics: bool

    def read(self, name: str, span: Span) -> Generator[list[Message]]:
        """In batches. Raises `UsageError` if others would notice, unless `span` allows that."""

    def check(self, message: Message) -> None:
        """Raises `EncodeError` if it could not be sent. Does no I/O."""

    def find(self, name: str) -> None:
        """Makes sure that there is such a place to send to."""

    def send(self, name: str, messages: Sequence[Message]) -> None:
        """Returns once the broker has confirmed them all."""

    def redrive(self, name: str, request: Redrive) -> Generator[list[Outcome]]:
        """Goes through the dead letters that are there now, and yields what became of them."""

    def close(self) -> None: ...
