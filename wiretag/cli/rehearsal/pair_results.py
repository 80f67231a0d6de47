"""Compares what one version's producer wrote with what another version's consumer read."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from re import sub
from typing import Any

from wiretag.serdes.errors import DecodeError, join_path
from wiretag.serdes.event import Event


@dataclass
class PairResult:
    """The counts of each outcome, for one writer's version and one reader's."""

    writer: str
    reader: str
    risks: list[str]
    """What `check` fails, whether or not an event shows it."""
    sent: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    """An event that was not read whole may have several outcomes."""
    paths: dict[str, dict[str, None]] = field(default_factory=dict)
    """For each outcome, the paths concerned, in order."""
    reasons: dict[str, str] = field(default_factory=dict)
    """For each path that failed, the first error."""
    sample: Any = field(default=None, compare=False)
    """The first event's value as it was read, or its error."""

    @property
    def failed(self) -> int:
        return self.outcomes["failed"]

    @property
    def verdict(self) -> str:
        if self.failed or self.risks:
            return "failed" if self.failed else "incompatible"
        return "passed" if self.sent else "not rehearsed"

    def count(self, written: Any, event: Event | None) -> None:
        value = DecodeError("the message never arrived") if event is None else event.value
        if not self.sent:
            self.sample = value
        self.sent += 1
        if event is None or isinstance(value, DecodeError):
            self.outcomes["failed"] += 1
            self.reasons.setdefault(sub(r"\[.*?\]", "[]", value.path), value.reason)
            return
        changed = tuple(_changes(written, value, ""))
        found = {"defaulted": event.defaulted, "unseen": event.unseen, "changed": changed}
        for outcome in [name for name, paths in found.items() if paths] or ["whole"]:
            self.outcomes[outcome] += 1
            self.paths.setdefault(outcome, {}).update(dict.fromkeys(found.get(outcome, ())))


def _changes(written: Any, read: Any, path: str) -> Iterator[str]:
    """Where both have a value and the two differ, as when an enum falls back on its default."""
    if isinstance(written, dict) and isinstance(read, dict):
        for key in filter(read.__contains__, written):
            yield from _changes(written[key], read[key], join_path(path, str(key)))
    elif isinstance(written, list) and isinstance(read, list):
        for items in zip(written, read, strict=False):
            yield from _changes(*items, f"{path}[]")
    elif written != read and written == written:  # NaN differs even from itself.
        yield path
