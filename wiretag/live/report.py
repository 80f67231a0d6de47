"""The results of `readers` and of a live check, as JSON data and as text."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from wiretag.adapters.readers.census import Census, Reader, Unknown
from wiretag.compatibility_report import example_data, finding_lines
from wiretag.serdes.mismatches import Finding
from wiretag.serdes.schema import Schema

_FIXES = {
    "group": "Give its consumers service=, or excuse it with --ignore {}",
    "queue": "Give its consumers service=, or excuse it with --ignore {}",
    "service": "Excuse it with --ignore {} once you know that it can bear the change",
}
_FIXES_OF_BROKERS = {
    "hidden-groups": "Allow Describe on the cluster, or excuse that with --ignore {}",
    "hidden-queues": "Give --management URL, check each queue, or excuse that with --ignore {}",
}


@dataclass(frozen=True, kw_only=True)
class LiveFinding(Finding):
    """A mismatch with a running service, or with messages that the topic holds."""

    service: str | None
    """None where a new consumer is judged."""
    subject: str
    """The service's instances, or the messages, for a person."""
    _schemas: tuple[Schema | None, Schema | None] = field(repr=False, compare=False)
    """The writer's and the reader's."""

    def __str__(self) -> str:
        return f"{self._heading()}: {self.detail}. {self.rule.fix}"

    def to_json(self) -> dict[str, Any]:
        writer, reader = self._schemas
        return {
            "rule": self.rule.id,
            "breaking": self.rule.breaking,
            "path": self.path,
            "service": self.service,
            "subject": self.subject,
            "detail": self.detail,
            "fix": self.rule.fix,
            "example": example_data(self.example, writer, reader) if writer and reader else None,
        }

    def _heading(self) -> str:
        place = f" at {self.path}" if self.path else ""
        return f"{self.rule.id}{place} {'hurts' if self.service else 'against'} {self.subject}"


@dataclass(frozen=True, kw_only=True)
class LiveReport:
    """Whether a new version can be deployed now. As text, it is what the command prints."""

    topic: str
    role: Literal["producer", "consumer"]
    """What the new version is."""
    judged: tuple[str, ...]
    """The readers, or the writers, that it was compared with."""
    findings: tuple[LiveFinding, ...]
    unknown: tuple[Unknown, ...] = ()
    ignored: tuple[str, ...] = ()
    not_seen: tuple[str, ...] = ()

    @property
    def compatible(self) -> bool:
        return not (self.unknown or any(each.rule.breaking for each in self.findings))

    def __bool__(self) -> bool:
        """So that `assert report` cannot pass by mistake."""
        return self.compatible

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def to_json(self) -> dict[str, Any]:
        return {
            "compatible": self.compatible,
            "topic": self.topic,
            "role": self.role,
            "judged": self.judged,
            "findings": [each.to_json() for each in self.findings],
            "unknown": [each._asdict() for each in self.unknown],
            "ignored": self.ignored,
            "not_seen": self.not_seen,
        }

    def lines(self) -> Iterator[str]:
        for each in self.findings:
            severity = "error" if each.rule.breaking else "warning"
            yield from finding_lines(f"{severity}: {each._heading()}", each.to_json())
        for kind, name, reason in self.unknown:
            yield f"error: unknown reader, {kind} {name}"
            fix = _FIXES_OF_BROKERS[name] if kind == "broker" else _FIXES[kind]
            yield from (f"  {reason}", f"  fix      {fix.format(name)}.", "")
        yield from (f"Not seen: {each}" for each in self.not_seen)
        if self.ignored:
            yield f"Ignored: {', '.join(self.ignored)}."
        yield from (f"Checked against {each}." for each in self.judged if self.compatible)
        yield self._verdict()

    def _verdict(self) -> str:
        if self.role == "consumer":
            others = f"the messages that {self.topic} holds"
        else:
            others = f"the readers of {self.topic}"
        if self.compatible:
            return f"Compatible with {others}{'.' if self.judged else ': none was found.'}"
        hurt = [each.service for each in self.findings if each.rule.breaking and each.service]
        names = ", ".join(dict.fromkeys([*hurt, *(each.name for each in self.unknown)]))
        return f"Not compatible with {others}{names and ': '}{names}."


def described(reader: Reader) -> str:
    return f"{reader.service} (version {reader.version}: {states(reader)})"


def states(reader: Reader) -> str:
    """Such as "2 running, 1 silent"."""
    counts = Counter(each.state for each in reader.instances)
    return ", ".join(f"{counts[state]:,} {state}" for state in sorted(counts))


def census_to_json(topic: str, census: Census) -> dict[str, Any]:
    return {
        "topic": topic,
        "readers": list(map(_reader_to_json, census.readers)),
        "unknown": [each._asdict() for each in census.unknown],
        "not_seen": census.not_seen,
    }


def _reader_to_json(reader: Reader) -> dict[str, Any]:
    profile = reader.profile
    return {
        "service": reader.service,
        "group": reader.group,
        "version": reader.version,
        "types": [
            {"name": each.contract.schema.name, "fields": each.fields} for each in profile.types
        ],
        "upgrades": [each.contract.schema.name for each in profile.upgraded],
        "last_seen": reader.last_seen.isoformat(timespec="seconds"),
        "instances": [
            {
                "name": each.name,
                "state": each.state,
                "started": each.started.isoformat(timespec="seconds"),
                "last_seen": each.last_seen.isoformat(timespec="seconds"),
            }
            for each in reader.instances
        ],
    }
