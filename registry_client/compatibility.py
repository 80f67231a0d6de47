"""Decides whether a schema may become the next version of a subject."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from wiretag.registry_client.references import Describer, all_imports, resolver_for
from wiretag.registry_client.store import IgnoreUnknown, Store, Verdict
from wiretag.serdes.compatibility.checker import KEY_DETAIL, Level, check
from wiretag.serdes.errors import IncompatibleSchema
from wiretag.serdes.mismatches import KEY_CHANGED, Finding
from wiretag.serdes.schema import Schema

T = TypeVar("T")

_FINDINGS_SHOWN = 20


def admit(subject: str, new: Schema, history: Mapping[int, Schema], level: Level) -> list[str]:
    """Raise `IncompatibleSchema`, or return warnings. `history` is by number, oldest first."""
    numbers = list(history)
    findings = check(new, list(history.values()), level=level).findings
    if breaking := [finding for finding in findings if finding.rule.breaking]:
        raise IncompatibleSchema(_refusal(subject, level, breaking, numbers), findings)
    return [f"new version of {subject!r}, {line}" for line in _described(findings, numbers)]


def judged_at(level: Level, live: list[T]) -> list[T]:
    """Of a subject's live versions, oldest first, those that a new one must agree with."""
    if level == "NONE":
        return []
    return live if level.endswith("TRANSITIVE") else live[-1:]


def key_warning(subject: str) -> str:
    return f"new version of {subject!r}, {KEY_CHANGED.id}: {KEY_DETAIL}. {KEY_CHANGED.fix}"


def verdict(store: Store, subject: str, schema: Schema) -> Verdict:
    """Of the schema and of each import, since a registration would add those too."""
    describer = Describer(store.lookup)
    verdicts = [
        _verdict(store, describer, *each) for each in [*all_imports(schema), (subject, schema)]
    ]
    messages = tuple(message for each in verdicts for message in each.messages)
    return Verdict(all(each.compatible for each in verdicts), messages)


def judge(store: Store, subject: str, new: Schema) -> list[str]:
    """`admit` on the client's side, where a registry cannot be asked to judge."""
    level, resolver = store.level(subject), resolver_for(store)
    history = {
        number: resolver.schema(store.entry(subject, number, deleted=True).document)
        for number in judged_versions(store, subject, level)
    }
    return admit(subject, new, history, level)


def judged_versions(store: Store, subject: str, level: Level) -> list[int]:
    if level != "NONE":
        with IgnoreUnknown():
            return judged_at(level, store.versions(subject))
    return []


def _verdict(store: Store, describer: Describer, subject: str, schema: Schema) -> Verdict:
    with IgnoreUnknown():  # A registry cannot be asked of a schema whose imports it lacks.
        document = describer.document(schema)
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
        + "`wiretag check --subject` says whether a deploy order gets past this, and how to accept "
        "it. Otherwise it takes a new subject, or a lower level on this one: "
        f"registry.set_compatibility(level, {subject!r})."
    )


def _described(findings: Iterable[Finding], numbers: list[int]) -> list[str]:
    return [f"against version {_number(finding, numbers)}: {finding}" for finding in findings]


def _number(finding: Finding, numbers: list[int]) -> int:
    assert finding.against is not None  # Only a class can be at odds with itself.
    return numbers[finding.against]
