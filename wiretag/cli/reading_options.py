"""The options that say which messages to read."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import typer

from wiretag.adapters.tools.broker import Span
from wiretag.cli.errors import UsageError
from wiretag.cli.option_groups import Group

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def _number(name: str, help: str, most: int | None = None) -> Any:
    return typer.Option(name, metavar="N", min=1, max=most, help=help, rich_help_panel="Reading")


def _option(name: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel="Reading")


_BEGINNING = _option("--from-beginning", "Kafka: start at the oldest message, not at the end.")
_LAST = _number("--last", "Kafka: start this many messages before the end of each partition.")
_SINCE = _option("--since", "Kafka: start at 2026-01-31T09:00Z, or 15m, 2h or 7d ago.", "TIME")
_STOP = _option("--stop-at-end", "Kafka: read what is there now, by default from the beginning.")
_BIND = _option(
    "--bind", "RabbitMQ: follow the exchange. Meanwhile its unroutable messages count as delivered."
)
_ROUTING_KEY = _option("--routing-key", "RabbitMQ: bind with this, not #. May be repeated.", "KEY")
Count = Annotated[int | None, _number("--count", "Stop after this many messages.")]
Peek = Annotated[
    int | None,
    _number("--peek", "RabbitMQ: NAME is a queue. Read its first N, and leave them in it.", 10_000),
]
MoveToBack = Annotated[
    bool,
    _option("--move-to-back", "Lets --peek read a quorum queue. What it reads goes to the back."),
]


@dataclass(frozen=True)
class SpanOptions(Group):
    count: Count = None
    from_beginning: Annotated[bool, _BEGINNING] = False
    last: Annotated[int | None, _LAST] = None
    since: Annotated[str | None, _SINCE] = None
    stop_at_end: Annotated[bool, _STOP] = False
    bind: Annotated[bool, _BIND] = False
    routing_keys: Annotated[list[str] | None, _ROUTING_KEY] = None
    peek: Peek = None
    move_to_back: MoveToBack = False

    def parsed(self) -> Span:
        given = {name: value for name, value in vars(self).items() if name != "typed"}
        given["since"] = parse_time("--since", self.since)
        return Span(**given)


def parse_time(option: str, text: str | None) -> datetime | None:
    """A time with its zone, or how long ago."""
    if text is None:
        return None
    with suppress(ValueError, OverflowError):
        if ago := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd])", text.strip()):
            return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: float(ago[1])})
        if (time := datetime.fromisoformat(text.strip())).tzinfo:
            return time
    raise UsageError(
        f"{option} takes a time with its zone, such as 2026-01-31T09:00Z or "
        "2026-01-31T10:00+01:00, or how long ago, such as 90s, 15m, 2h or 7d"
    )
