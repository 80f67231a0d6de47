"""What the commands need of a broker. Its client is slow to import, so only the one in use is."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Protocol

import typer

from wiretag.adapters.headers import Pairs
from wiretag.cli.errors import UsageError
from wiretag.cli.groups import Group

PATIENCE = 30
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
    def place(self) -> str:
        names = [name for name in ("partition", "offset", "number") if name in self.facts]
        return "message at " + ", ".join(f"{name} {self.facts[name]}" for name in names)


def _number(name: str, help: str, most: int | None = None) -> Any:
    return typer.Option(name, metavar="N", min=1, max=most, help=help, rich_help_panel="Reading")


def _option(name: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel="Reading")


_BEGINNING = _option("--from-beginning", "Kafka: start at the oldest message, not at the end.")
_LAST = _number("--last", "Kafka: start this far before the end of each partition.")
_STOP = _option("--stop-at-end", "Kafka: read what is there now, from the beginning or --last.")
_ROUTING_KEY = _option("--routing-key", "RabbitMQ: bind with this, not #. May be repeated.", "KEY")
Count = Annotated[int | None, _number("--count", "Stop after this many messages.")]
Peek = Annotated[
    int | None,
    _number("--peek", "RabbitMQ: NAME is a queue. Read its first N, and put them back.", 10_000),
]


@dataclass(frozen=True)
class Span(Group):
    """Which messages to read."""

    count: Count = None
    from_beginning: Annotated[bool, _BEGINNING] = False
    last: Annotated[int | None, _LAST] = None
    stop_at_end: Annotated[bool, _STOP] = False
    routing_keys: Annotated[list[str] | None, _ROUTING_KEY] = None
    peek: Peek = None


class Broker(Protocol):
    """`name` is a topic, an exchange or a queue. All but `check` raise `BrokerError`."""

    has_topics: bool

    def read(self, name: str, span: Span) -> Generator[list[Message]]:
        """In batches, and unnoticed by any consumer."""

    def check(self, message: Message) -> None:
        """Raises `EncodeError` if it could not be sent. Does no I/O."""

    def find(self, name: str) -> None:
        """Makes sure that there is such a place to send to."""

    def send(self, name: str, messages: Sequence[Message]) -> None:
        """Returns once the broker has confirmed them all."""

    def redrive(self, name: str, to: str | None, count: int | None, group: str) -> Generator[int]:
        """Sends back the dead letters that are there now. Yields how many more are done."""

    def close(self) -> None: ...


def no_origin(letter: str) -> UsageError:
    return UsageError(
        f"{letter} does not say where it came from, and stays. "
        "Send it on with --count 1 --to NAME, and run this again."
    )
