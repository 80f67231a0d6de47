"""Judges a new version of a schema against the old ones, at a compatibility level."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from wiretag.serdes.errors import SchemaError
from wiretag.serdes.schema import Schema

Level = Literal[
    "NONE",
    "BACKWARD",
    "BACKWARD_TRANSITIVE",
    "FORWARD",
    "FORWARD_TRANSITIVE",
    "FULL",
    "FULL_TRANSITIVE",
]
LEVELS: tuple[Level, ...] = get_args(Level)
Readers = Literal["new readers", "old readers"]


@dataclass(frozen=True)
class Rule:
    """One way in which a reader and a writer can disagree."""

    id: str
    fix: str
    breaking: bool = True


@dataclass(frozen=True)
class Mismatch:
    """A place where a rule applies to one reader and one writer."""

    rule: Rule
    path: str
    detail: str


@dataclass(frozen=True)
class Finding:
    """A mismatch between the new version and an old one, and whom it hurts."""

    rule: Rule
    path: str
    detail: str
    hurts: Readers
    against: int
    """The old version's place in the list that was checked, from 0."""

    def __str__(self) -> str:
        place = f" at {self.path}" if self.path else ""
        return f"{self.rule.id}{place} hurts {self.hurts}: {self.detail}. {self.rule.fix}"


@dataclass(frozen=True)
class Report:
    findings: tuple[Finding, ...]

    @property
    def compatible(self) -> bool:
        return not any(finding.rule.breaking for finding in self.findings)


FORMAT_CHANGED = Rule("format-changed", "Keep the format, or publish under a new subject.")


def check(
    new: Schema, old: Schema | Sequence[Schema], *, level: Level = "FULL_TRANSITIVE"
) -> Report:
    """Compare `new` with `old`, which is one schema or a history, oldest first."""
    if level not in LEVELS:
        raise SchemaError(f"unknown compatibility level {level!r}; use one of {', '.join(LEVELS)}")
    history = list(enumerate([old] if isinstance(old, Schema) else old))
    findings: list[Finding] = []
    for place, earlier in history if level.endswith("TRANSITIVE") else history[-1:]:
        if level.startswith(("BACKWARD", "FULL")):
            findings += _findings(new, earlier, "new readers", place)
        if level.startswith(("FORWARD", "FULL")):
            findings += _findings(earlier, new, "old readers", place)
    return Report(tuple(findings))


def _findings(reader: Schema, writer: Schema, hurts: Readers, against: int) -> list[Finding]:
    mismatches: Iterable[Mismatch]
    if type(reader) is type(writer):
        mismatches = reader.mismatches(writer)
    else:
        detail = f"{type(reader).__name__} cannot read {type(writer).__name__}"
        mismatches = [Mismatch(FORMAT_CHANGED, "", detail)]
    return [Finding(each.rule, each.path, each.detail, hurts, against) for each in mismatches]
