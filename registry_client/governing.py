"""Finds the rule sets that govern what a producer writes."""

from uuid import UUID

from wiretag.registry_client.references import resolver_for
from wiretag.registry_client.store import Document, Entry, IgnoreUnknown, Store
from wiretag.serdes.errors import RegistryUnavailable


def rule_sets_for_writing(store: Store, schema_id: int | UUID, subject: str) -> list[str]:
    """The id's own, and that of the subject's newest version of the same schema.

    A rule is added by registering the schema again with it. A producer that sends the bare schema
    is still given the earlier id, and would go on writing plaintext.
    """
    latest = None
    with IgnoreUnknown():
        latest = store.entry(subject, "latest")
    if latest is not None and latest.id == schema_id:
        documents = [latest.document]
    else:
        documents = [_document(store, schema_id, subject)]
        if latest is not None and latest.document.rule_set:
            documents += _newest_alike(store, latest, documents[0])
    return [each.rule_set for each in documents if each.rule_set]


def _document(store: Store, schema_id: int | UUID, subject: str) -> Document:
    with IgnoreUnknown():
        return store.document(schema_id, [subject])
    raise RegistryUnavailable(
        f"the registry gave the id {schema_id} for {subject!r}, and does not yet say which rules "
        "it has. Retry."
    )


def _newest_alike(store: Store, latest: Entry, document: Document) -> list[Document]:
    resolver = resolver_for(store)
    schema = resolver.schema(document)
    for number in reversed(store.versions(latest.subject)):
        other = store.entry(latest.subject, number, deleted=True).document
        if resolver.schema(other) == schema:
            return [other]
    return []
