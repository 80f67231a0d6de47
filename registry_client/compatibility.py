"""Checks a new schema against the registered versions of its subject."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from wiretag.registry_client.references import (
    DocumentBuilder,
    ImportSubjects,
    all_imports,
    resolver_for,
)
from wiretag.registry_client.store import IgnoreUnknown, Store, Verdict
from wiretag.serdes.compatibility.checker import KEY_DETAIL, Level, check
from wiretag.serdes.errors import IncompatibleSchema
from wiretag.serdes.mismatches import KEY_CHANGED, Finding
from wiretag.serdes.schema import Schema

T = TypeVar("T")

_FINDINGS_SHOWN = 20


def require_compatible(
    subject: str, new: Schema, history: Mapping[int, Schema], level: Level
) -> list[str]:
    """Raise `IncompatibleSchema`, or return warnings. `history` is by version, oldest first."""
    numbers = list(history)
    findings = check(new, list(history.values()), level=level).findings
    if breaking := [finding for finding in findings if finding.rule.breaking]:
        raise IncompatibleSchema(_refusal(subject, level, breaking, numbers), findings)
    return [f"new version of {subject!r}, {line}" for line in _described(findings, numbers)]


def versions_to_check(level: Level, live: list[T]) -> list[T]:
    """The live versions that `level` compares a new one with. `live` is oldest first."""
    if level == "NONE":
        return []
    return live if level.endswith("TRANSITIVE") else live[-1:]


def key_warning(subject: str) -> str:
    return f"new version of {subject!r}, {KEY_CHANGED.id}: {KEY_DETAIL}. {KEY_CHANGED.fix}"


def verdict(store: Store, subject: str, schema: Schema, subjects: ImportSubjects) -> Verdict:
    """Covers the schema's imports too, since registering it would also register them."""
    builder = DocumentBuilder(store.lookup, subjects)
    verdicts = [
        _verdict(store, builder, *each)
        for each in [*all_imports(schema, subjects), (subject, schema)]
    ]
    messages = tuple(message for each in verdicts for message in each.messages)
    return Verdict(all(each.compatible for each in verdicts), messages)


def judge(store: Store, subject: str, new: Schema) -> list[str]:
    """Check compatibility in the client, for a schema that the registry cannot check itself."""
    level, resolver = store.level(subject), resolver_for(store)
    history = {
        number: resolver.schema(store.entry(subject, number, deleted=True).document)
        for number in stored_versions_to_check(store, subject, level)
    }
    return require_compatible(subject, new, history, level)


def stored_versions_to_check(store: Store, subject: str, level: Level) -> list[int]:
    if level != "NONE":
        with IgnoreUnknown():
            return versions_to_check(level, store.versions(subject))
    return []


def _verdict(store: Store, builder: DocumentBuilder, subject: str, schema: Schema) -> Verdict:
    with IgnoreUnknown():  # A registry cannot be asked of a schema whose imports it lacks.
        document = builder.document(schema)
        if schema.registry_can_judge:
            return store.verdict(subject, document)
        store.lookup(subject, document)
        return Verdict(True)
    try:
        judge(store, subject, schema)
    except IncompatibleSchema as refusal:
        return Verdict(False, (str(refusal),))
    return Verdict(True)


def _refusal(subject: str, level: Level, breaking: list[Finding], numbers: list[int]) -> str:
    broken = sorted({_number(finding, numbers) for finding in breaking})
    versions = f"version{'s' if len(broken) > 1 else ''} {', '.join(map(str, broken))}"
    lines = _described(breaking[:_FINDINGS_SHOWN], numbers)
    if len(breaking) > len(lines):
        lines.append(f"and {len(breaking) - len(lines)} more, in this error's findings")
    return (
        f"the schema is not compatible with {versions} of {subject!r} at level {level}:\n"
        + "".join(f"  {line}\n" for line in lines)
        + "`wiretag check --subject` says whether a deploy order makes the change safe, and how to "
        "register it then. Otherwise use a new subject, or lower this one's compatibility level: "
        f"registry.set_compatibility(level, {subject!r})."
    )


def _described(findings: Iterable[Finding], numbers: list[int]) -> list[str]:
    return [f"against version {_number(finding, numbers)}: {finding}" for finding in findings]


def _number(finding: Finding, numbers: list[int]) -> int:
    assert finding.against is not None  # Only a class can be at odds with itself.
    return numbers[finding.against]
