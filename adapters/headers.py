"""What a dead letter's headers say, and which headers a forwarded event takes along."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from wiretag.serdes.errors import Undelivered, ValueFault

DEAD = "wiretag-dead-"
"""How the name of each header that a dead letter gains begins."""
REQUEUED = "wiretag-requeued-"
"""The same, for a message that was moved to the back of its quorum queue."""

Pairs = list[tuple[str, Any]]

# These tell of one delivery, or would have RabbitMQ route more copies.
_ONE_HOP = re.compile(
    rf"({DEAD}|{REQUEUED}).*|B?CC"
    r"|x-(death|(first|last)-death-.*|(delivery|acquired)-count|stream-offset)"
)
_FOR_REDRIVE = {DEAD + name for name in ("topic", "partition", "queue", "routing-key")}
_REASON_LENGTH = 1000


def pairs(headers: Mapping[str, Any] | Iterable[tuple[str, Any]] | None) -> Pairs:
    """A copy, since serializers edit it."""
    return list(headers.items() if isinstance(headers, Mapping) else headers or ())


def of_message(message: Any) -> Pairs:
    """From either client's message."""
    headers = getattr(message, "headers", None)
    return pairs(headers() if callable(headers) else headers)


def carried(message: Any, replaced: Iterable[tuple[str, Any]] = ()) -> Pairs:
    """The headers that go on with a message's event, unless they are replaced."""
    names = {name for name, _ in replaced}
    own = of_message(message)
    return [each for each in own if each[0] not in names and not _ONE_HOP.fullmatch(each[0])]


def dead_letter_choices(message: Any, facts: Mapping[str, object]) -> list[Pairs]:
    """All of a dead letter's headers, and then ever fewer, for a message near the size limit."""
    own = [each for each in of_message(message) if not each[0].startswith(DEAD)]
    facts = {**facts, "time": datetime.now(UTC).isoformat(timespec="milliseconds")}
    added = [(DEAD + name, str(fact)) for name, fact in facts.items() if fact is not None]
    return [own + added, own + [each for each in added if each[0] in _FOR_REDRIVE], own]


def reason_for(cause: str | BaseException) -> str:
    """One printable line. Of an error, it has nothing that could be a value from the payload."""
    if isinstance(cause, ValueFault):
        cause = cause.located
    elif isinstance(cause, BaseException) and not isinstance(cause, Undelivered):
        cause = type(cause).__name__
    return "".join(c if c.isprintable() else " " for c in str(cause)[:_REASON_LENGTH])
