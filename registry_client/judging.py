"""Decides whether a schema may become the next version of a subject."""

from collections.abc import Iterable, Mapping

from wiretag.registry_client.references import Describer, all_imports, resolver_for
from wiretag.registry_client.store import IgnoreUnknown, Store, Verdict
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


def verdict(store: Store, subject: str, schema: Schema) -> Verdict:
    """Of the schema and of each import, since a registration would add those too."""
    describer = Describer(store.lookup)
    verdicts = [
        _verdict(store, describer, *each) for each in [*all_imports(schema), (subject, schema)]
    ]
    messages = tuple(message for each in verdicts for message in each.messages)
    return Verdict(all(each.compatible for each in verdicts), messages)


def judge(store: Store, subject: str, new: Schema) -> list[str]:
    """Raise `IncompatibleSchema`, or return warnings."""
    level, resolver = store.level(subject), resolver_for(store)
    history = {
        number: resolver.schema(store.entry(subject, number, deleted=True).document)
        for number in judged_versions(store, subject, level)
    }
    return admit(subject, new, history, level)


def judged_versions(store: Store, subject: str, level: Level) -> list[int]:
    """The versions that a new one must agree with."""
    if level != "NONE":
        with IgnoreUnknown():
            live = store.versions(subject)
            return live if level.endswith("TRANSITIVE") else live[-1:]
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
