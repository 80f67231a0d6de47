"""Fetches the rule sets, such as field encryption, that apply to a producer."""

from collections.abc import Callable
from uuid import UUID

from wiretag.registry_client.store import IgnoreUnknown, SchemaDocument, Store, VersionEntry
from wiretag.serdes.errors import RegistryUnavailable
from wiretag.serdes.schema_source import NO_RULES, Declared, RuleSets, Version


def rule_sets_for_writing(
    store: Store,
    schema_id: int | UUID | None,
    subject: str,
    parsed: Callable[[VersionEntry], Version],
) -> RuleSets:
    """The rules of the id, and those of the subject's latest version.

    A rule is added with a new version. A producer of an earlier version still gets the earlier id,
    so with that id's rules alone it would go on writing plaintext.
    """
    latest, own = None, NO_RULES
    with IgnoreUnknown():
        latest = store.entry(subject, "latest")
    if schema_id is not None:
        is_latest = latest is not None and latest.id == schema_id
        document = latest.document if latest and is_latest else _document(store, schema_id, subject)
        own = Declared(document.rule_set, document.metadata)
    return RuleSets(own, parsed(latest) if latest and latest.document.rule_set else None)


def _document(store: Store, schema_id: int | UUID, subject: str) -> SchemaDocument:
    with IgnoreUnknown():
        return store.document(schema_id, [subject])
    raise RegistryUnavailable(
        f"the registry returned the id {schema_id} for {subject!r}, but cannot find that id yet, "
        "so its rules are unknown. A replica may be lagging. Retry."
    )
