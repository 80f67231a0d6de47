"""Decides whether a schema may become the next version of a subject."""

from collections.abc import Iterable, Mapping

from wiretag.serdes.compatibility import Finding, Level, check
from wiretag.serdes.errors import IncompatibleSchema
from wiretag.serdes.schema import Schema

_FINDINGS_SHOWN = 20


def admit(subject: str, new: Schema, history: Mapping[int, Schema], level: Level) -> list[str]:
    """Raise `IncompatibleSchema`, or return warnings. `history` is by number, oldest first."""
    numbers = list(history)
    findings = check(new, list(history.values()), level=level).findings
    if breaking := [finding for finding in findings if finding.rule.breaking]:
        raise IncompatibleSchema(_refusal(subject, level, breaking, numbers), findings)
    return [f"new version of {subject!r}, {line}" for line in _described(findings, numbers)]


def key_warning(subject: str) -> str:
    return (
        f"new version of {subject!r}: the schema id is part of a key's bytes, so equal keys may "
        "now go to other partitions, and will not compact with the older ones"
    )


def _refusal(subject: str, level: Level, breaking: list[Finding], numbers: list[int]) -> str:
    broken = sorted({numbers[finding.against] for finding in breaking})
    versions = f"version{'s' if len(broken) > 1 else ''} {', '.join(map(str, broken))}"
    lines = _described(breaking[:_FINDINGS_SHOWN], numbers)
    if len(breaking) > len(lines):
        lines.append(f"and {len(breaking) - len(lines)} more, in this error's findings")
    return (
        f"the schema is not compatible with {versions} of {subject!r} at level {level}:\n"
        + "".join(f"  {line}\n" for line in lines)
        + "A deliberate break takes a new subject, or a lower level on this one: "
        f"registry.set_compatibility(level, {subject!r})."
    )


def _described(findings: Iterable[Finding], numbers: list[int]) -> list[str]:
    return [f"against version {numbers[finding.against]}: {finding}" for finding in findings]
