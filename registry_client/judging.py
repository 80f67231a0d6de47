"""Judges a new version on the client's side, where a registry cannot be asked to."""

from wiretag.registry_client.admission import admit
from wiretag.registry_client.references import Describer, all_imports, resolver_for
from wiretag.registry_client.store import IgnoreUnknown, Store, Verdict
from wiretag.serdes.compatibility import Level
from wiretag.serdes.errors import IncompatibleSchema
from wiretag.serdes.schema import Schema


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
