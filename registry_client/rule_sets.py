"""Fetches the rule sets, such as field encryption, that apply to a producer."""

from uuid import UUID

from wiretag.registry_client.store import IgnoreUnknown, SchemaDocument, Store
from wiretag.serdes.errors import RegistryUnavailable


def rule_sets_for_writing(store: Store, schema_id: int | UUID | None, subject: str) -> list[str]:
    """The rule set of the subject's latest version, and that of the id.

    A rule is added with a new version. A producer of an earlier version still gets the earlier id,
    so with that id's rules alone it would go on writing plaintext.
    """
    latest = None
    with IgnoreUnknown():
        latest = store.entry(subject, "latest")
    documents = [latest.document] if latest else []
    if schema_id is not None and not (latest and latest.id == schema_id):
        documents.append(_document(store, schema_id, subject))
    return [each.rule_set for each in documents if each.rule_set]


def _document(store: Store, schema_id: int | UUID, subject: str) -> SchemaDocument:
    with IgnoreUnknown():
        return store.document(schema_id, [subject])
    raise RegistryUnavailable(
        f"the registry returned the id {schema_id} for {subject!r}, but cannot find that id yet, "
        "so its rules are unknown. A replica may be lagging. Retry."
    )
