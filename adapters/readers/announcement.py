"""The message in which a consumer says what it reads. docs/live-readers.md has its format."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from wiretag.serdes.errors import BrokerError

NAME = "wiretag.readers"
"""Of the topic or the stream that holds them."""
INTERVAL = 60.0
COUNTS_FOR = 7 * 24 * 3600.0
"""How long an instance counts after it has stopped."""

_FORMAT = 1
_FIELDS: dict[str, Any] = {
    "service": str,
    "instance": str,
    "started": int | float,
    "time": int | float,
    "closed": bool,
    "group": str | None,
    "member": str | None,
    "skips_unknown_types": bool,
}


class UnreadableAnnouncement(BrokerError):
    """It is damaged, or in a later format."""


@dataclass(frozen=True)
class Source:
    """A topic, a pattern of topics or a queue, and how it is read."""

    name: str
    value: dict[str, Any]
    """A `ReaderProfile`, as JSON data."""
    key: dict[str, Any] | None

    @cached_property
    def version(self) -> str:
        """Equal for the instances that read in the same way."""
        text = json.dumps([self.value, self.key], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:8]


@dataclass(frozen=True, kw_only=True)
class Announcement:
    """What one consumer reads. Times are seconds since 1970."""

    service: str
    instance: str
    started: float
    time: float
    closed: bool
    group: str | None
    """Its consumer group, or its queue. None for a queue that ends with its consumer."""
    member: str | None
    """Its id in a Kafka group, once it has joined."""
    skips_unknown_types: bool
    sources: tuple[Source, ...]

    @property
    def key(self) -> str:
        return f"{self.service}/{self.instance}"

    def encode(self) -> bytes:
        sources = [
            {"name": each.name, "value": each.value, "key": each.key} for each in self.sources
        ]
        data = {"format": _FORMAT, **vars(self), "sources": sources}
        return json.dumps(data, separators=(",", ":")).encode()

    @classmethod
    def decode(cls, body: bytes) -> "Announcement":
        try:
            data = json.loads(body)
            if data["format"] > _FORMAT:
                raise UnreadableAnnouncement("its announcement needs a newer wiretag to read it")
            if not all(isinstance(data[name], kind) for name, kind in _FIELDS.items()):
                raise TypeError
            sources = tuple(
                Source(str(each["name"]), each["value"], each["key"]) for each in data["sources"]
            )
            return cls(sources=sources, **{name: data[name] for name in _FIELDS})
        except (ValueError, LookupError, TypeError, RecursionError):
            raise UnreadableAnnouncement("its announcement is damaged") from None
