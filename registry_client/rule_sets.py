"""Finds the rule sets that govern what a producer writes."""

from uuid import UUID

from wiretag.registry_client.store import Document, IgnoreUnknown, Store
from wiretag.serdes.errors import RegistryUnavailable


def rule_sets_for_writing(store: Store, schema_id: int | UUID | None, subject: str) -> list[str]:
    """That of the subject's latest version, and the id's own.

    A rule arrives with a new version. A producer of an earlier one is still given the earlier id,
    and would go on writing plaintext.
    """
    latest = None
    with IgnoreUnknown():
        latest = store.entry(subject, "latest")
    documents = [latest.document] if latest else []
    if schema_id is not None and not (latest and latest.id == schema_id):
        documents.append(_document(store, schema_id, subject))
    return [each.rule_set for each in documents if each.rule_set]


def _document(store: Store, schema_id: int | UUID, subject: str) -> Document:
    with IgnoreUnknown():
        return store.document(schema_id, [subject])
    raise RegistryUnavailable(
        f"the registry gave the id {schema_id} for {subject!r}, and does not yet say which rules "
        "it has. Retry."
    )
