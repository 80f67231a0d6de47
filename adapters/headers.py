"""What a dead letter's headers say, and which headers a forwarded event takes along."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from wiretag.serdes.errors import ValueFault

DEAD = "wiretag-dead-"
"""How the name of each header that a dead letter gains begins."""

Pairs = list[tuple[str, Any]]

# These tell of one delivery, or would have RabbitMQ route more copies.
_ONE_HOP = re.compile(rf"{DEAD}.*|x-(death|(first|last)-death-.*|(delivery|acquired)-count)|B?CC")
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


def of_dead_letter(message: Any, facts: Mapping[str, object]) -> Pairs:
    own = [each for each in of_message(message) if not each[0].startswith(DEAD)]
    facts = {**facts, "time": datetime.now(UTC).isoformat(timespec="milliseconds")}
    return own + [(DEAD + name, str(fact)) for name, fact in facts.items() if fact is not None]


def reason_for(cause: str | BaseException) -> str:
    """One printable line. Of an error, it has nothing that could be a value from the payload."""
    if isinstance(cause, ValueFault):
        cause = _without_values(cause)
    elif isinstance(cause, BaseException):
        cause = type(cause).__name__
    return "".join(c if c.isprintable() else " " for c in str(cause)[:_REASON_LENGTH])


def _without_values(fault: ValueFault) -> str:
    # An index may be a map's key, and nothing says where a key of text ends.
    path = re.sub(r"(?s)\[(?!\]).*", "[]...", re.sub(r"\[-?\d+\]", "[]", fault.path))
    quoted = type(fault.__cause__).__name__
    reason = quoted if fault.reason.startswith(f"{quoted}: ") else fault.reason
    return f"{path}: {reason}" if path else reason
