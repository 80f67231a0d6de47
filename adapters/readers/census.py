"""Decides which of the instances that have announced themselves still count. No I/O."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from math import inf
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

from wiretag.adapters.readers import announcement
from wiretag.adapters.readers.announcement import Announcement, Source, UnreadableAnnouncement
from wiretag.adapters.tools.broker import RawMessage
from wiretag.serdes.compatibility.reader_profile import ReaderProfile
from wiretag.serdes.errors import EncodeError, SchemaError

NO_SCHEMA = "it has no schema of its own, so it may use any field"

_MISSED = 3
"""An instance that has not closed is taken to be running until it misses so many announcements."""

State = Literal["running", "stopped", "silent"]


class Unknown(NamedTuple):
    """Something that may read the topic, and has not said what it reads."""

    kind: Literal["group", "queue", "service", "broker"]
    name: str
    reason: str


@dataclass(frozen=True)
class Instance:
    """One consumer."""

    name: str
    state: State
    """`"stopped"` if it has closed, and `"silent"` if it has only ceased to announce itself."""
    started: datetime
    last_seen: datetime


@dataclass(frozen=True)
class Reader:
    """The instances of one service that read in the same way."""

    service: str
    group: str | None
    """Their consumer group or queue. None for temporary queues."""
    version: str
    """A hash of their schemas and upgrades."""
    instances: tuple[Instance, ...]
    skips_unknown_types: bool
    _source: Source = field(repr=False)

    @property
    def last_seen(self) -> datetime:
        return max(each.last_seen for each in self.instances)

    @property
    def types(self) -> list[str | None]:
        """The full names of those that it knows."""
        return [each.contract.schema.name for each in self.profile.types]

    @cached_property
    def profile(self) -> ReaderProfile:
        return ReaderProfile.from_json(self._source.value)

    @cached_property
    def key_profile(self) -> ReaderProfile | None:
        return None if (key := self._source.key) is None else ReaderProfile.from_json(key)


@dataclass(frozen=True)
class Census:
    """Who reads one topic, exchange or queue."""

    readers: tuple[Reader, ...]
    """By service, and then oldest first."""
    unknown: tuple[Unknown, ...]
    not_seen: tuple[str, ...] = ()
    """What could not be looked at, for a person."""
    may_include_others: bool = False
    """Whether `readers` has those of other exchanges too."""


class Sighting(NamedTuple):
    """An instance's latest announcement."""

    said: Announcement
    until: float
    """It has announced nothing after this time. A broker that lets some expire may not know."""

    def is_running(self, now: float) -> bool:
        return not self.said.closed and now < self.until + _MISSED * announcement.INTERVAL

    def is_within_a_week(self, now: float) -> bool:
        return now < self.until + announcement.COUNTS_FOR


@runtime_checkable
class KnowsReaders(Protocol):
    """A `Broker` whose consumers can announce themselves."""

    def census(self, name: str, options: Mapping[str, Any]) -> Census:
        """`options` are those that `catalog.BROKERS` declares for `readers`."""

    def held(self, name: str) -> Iterator[RawMessage]:
        """Every message that it still holds. Raises `UsageError` where that cannot be read."""


def decoded(latest: Mapping[str, bytes]) -> tuple[list[Announcement], list[Unknown]]:
    """From the last body under each key. What cannot be read may be about any topic."""
    found, unknown = [], {}
    for key, body in latest.items():
        try:
            found.append(Announcement.decode(body))
        except UnreadableAnnouncement as error:
            service = key.partition("/")[0]
            unknown[service] = Unknown("service", service, str(error))
    return found, list(unknown.values())


def counted(
    sightings: Iterable[Sighting], chooses: Callable[[Source], bool], now: float
) -> tuple[list[Reader], list[Unknown]]:
    """Those that read a chosen source, and are running, or stopped lately and were not replaced."""
    by_role = defaultdict[tuple[str, str | None], list[tuple[Sighting, Source]]](list)
    for each in sightings:
        if each.is_within_a_week(now):
            for source in filter(chooses, each.said.sources):
                by_role[each.said.service, each.said.group].append((each, source))
    readers, unknown = [], []
    for role in sorted(by_role, key=lambda each: (each[0], each[1] or "")):
        for reader in _not_replaced(by_role[role], now):
            if reason := _why_unknown(reader):
                unknown.append(Unknown("service", reader.service, reason))
            else:
                readers.append(reader)
    return readers, list(dict.fromkeys(unknown))


def _not_replaced(found: Sequence[tuple[Sighting, Source]], now: float) -> Iterable[Reader]:
    """An instance is replaced by one that outlasted it, and began no earlier than its version.

    So a rollback replaces too, and the instances that a canary ran beside do not replace that.
    """
    versions = defaultdict[tuple[str, bool], list[tuple[Sighting, Source]]](list)
    for each, source in sorted(found, key=lambda pair: pair[0].said.started):
        versions[source.version, each.said.skips_unknown_types].append((each, source))
    for (version, skips), members in versions.items():
        first = members[0][0].said
        later = [each for each, _ in found if each.said.started >= first.started]
        heard = max(each.said.time for each in later)
        has_running = any(each.is_running(now) for each in later)
        left = [pair for pair in members if heard <= _surely_over(pair[0], has_running)]
        if left:
            instances = tuple(_instance(each, now) for each, _ in left)
            yield Reader(first.service, first.group, version, instances, skips, left[0][1])


def _surely_over(sighting: Sighting, has_running_successor: bool) -> float:
    """A successor that is heard after this time has outlasted it."""
    if not sighting.said.closed:
        # By the successor's announcements, and not by this machine's clock, which may be wrong.
        return sighting.until + _MISSED * announcement.INTERVAL
    return -inf if has_running_successor else sighting.said.time


def _instance(sighting: Sighting, now: float) -> Instance:
    said = sighting.said
    state: State = "stopped" if said.closed else "running" if sighting.is_running(now) else "silent"
    started, seen = (datetime.fromtimestamp(each, UTC) for each in (said.started, said.time))
    return Instance(said.instance, state, started, seen)


def _why_unknown(reader: Reader) -> str | None:
    try:
        types, _ = reader.profile.types, reader.key_profile
    except SchemaError as error:
        return f"its schema cannot be read here: {error}"
    except (ValueError, LookupError, TypeError, AttributeError, EncodeError):
        return "its announcement is damaged"
    return None if types else NO_SCHEMA
