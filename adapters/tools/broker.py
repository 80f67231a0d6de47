"""`Broker`: the interface through which commands read, send and redrive raw messages."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from wiretag.adapters.headers import Pairs
from wiretag.adapters.tools.redrive import RedriveRequest, RedriveResult
from wiretag.adapters.tools.rehearsal import Rehearser
from wiretag.serdes.schema import Schema

TIMEOUT = 30
"""Seconds to wait for a broker."""


class RawMessage(NamedTuple):
    """A message as the broker holds it, not yet deserialized."""

    value: bytes | None
    key: bytes | None
    """On RabbitMQ, the routing key."""
    headers: Pairs | None
    """None if the client cannot read them."""
    metadata: dict[str, Any]
    """What is particular to its broker, such as its partition and offset, or its properties."""

    @property
    def position(self) -> dict[str, int]:
        names = "partition", "offset", "number"
        return {name: self.metadata[name] for name in names if name in self.metadata}

    @property
    def place(self) -> str:
        return "message at " + ", ".join(f"{name} {n}" for name, n in self.position.items())


@dataclass(frozen=True, kw_only=True)
class ReadRequest:
    """Which messages to read."""

    count: int | None = None
    """The most to read."""
    stop_at_end: bool = False
    """Whether to read only the messages that are there now."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """Those of the broker's own options that were given. `catalog.BROKERS` declares them."""


class Broker(Rehearser, Protocol):
    """What the commands do on a broker. `name` is a topic, an exchange or a queue.

    The methods that do I/O raise `BrokerError`.
    """

    has_topics: bool
    """Whether a name is a log of messages, after which their subject is named."""

    def read(self, name: str, request: ReadRequest) -> Generator[list[RawMessage]]:
        """In batches. Raises `UsageError` where reading would affect other clients unasked."""

    def with_schema(self, message: RawMessage, schema: Schema, *, is_new: bool) -> RawMessage:
        """Adds what a producer says of its schema in the broker's own metadata, if anything.

        `is_new` says that metadata which the message already has tells of another schema.
        """

    def check(self, message: RawMessage) -> None:
        """Raises `EncodeError` if it could not be sent. Does no I/O."""

    def find(self, name: str) -> None:
        """Raises unless the topic or exchange exists."""

    def send(self, name: str, messages: Sequence[RawMessage]) -> None:
        """Returns once the broker has confirmed them all."""

    def redrive(self, name: str, request: RedriveRequest) -> Generator[list[RedriveResult]]:
        """Goes through the dead letters that are there now, and yields what became of them."""

    def close(self) -> None: ...
