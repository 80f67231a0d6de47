"""Gives a schema back the id that old messages carry, after the registry has lost it."""

from collections.abc import Iterator
from contextlib import contextmanager

from wiretag.registry_client import deadline
from wiretag.registry_client.store import (
    Code,
    IgnoreUnknown,
    Refused,
    SchemaDocument,
    Store,
    VersionEntry,
)
from wiretag.serdes.errors import RegistryError


def restore_id(
    store: Store, subject: str, document: SchemaDocument, schema_id: int, timeout: float
) -> None:
    """Beside live versions the new one is soft-deleted, and so is readable but not the latest.

    As the latest, an old schema would replace the subject's rules, and decide what is compatible.
    """
    with deadline.within(timeout):
        live = _versions(store, subject, deleted=False)
        every = _versions(store, subject, deleted=True)
        entries = (store.entry(subject, each, deleted=True) for each in every)
        restored = next((each.version for each in entries if each.id == schema_id), None)
    number = restored or max(every, default=0) + 1
    with _importing(store, subject, timeout), deadline.within(timeout):
        # Also if the subject has the id, so that the registry says whether it is this schema's.
        store.restore(VersionEntry(subject, number, schema_id, document))
        if live and number not in live and number in _versions(store, subject, deleted=False):
            store.delete_version(subject, number, permanent=False)


def _versions(store: Store, subject: str, *, deleted: bool) -> list[int]:
    with IgnoreUnknown():
        return store.versions(subject, deleted=deleted)
    return []


@contextmanager
def _importing(store: Store, subject: str, timeout: float) -> Iterator[None]:
    with deadline.within(timeout):
        mode = store.mode(subject)
        if mode not in ("READWRITE", "IMPORT"):
            raise Refused(Code.NOT_PERMITTED, f"{subject!r} is in the {mode} mode")
        inherits = store.inherits_mode(subject)
    try:
        with deadline.within(timeout):
            # Without force, Confluent enters IMPORT by deleting soft-deleted versions for good.
            store.set_mode(subject, "IMPORT", force=True)
        yield
    finally:
        try:
            with deadline.within(timeout):
                if inherits and not store.inherits_mode(subject):
                    store.inherit_mode(subject)
                if store.mode(subject) != mode:
                    store.set_mode(subject, mode)
        except RegistryError as error:
            raise RegistryError(
                f"{subject!r} may still be in the IMPORT mode, in which producers cannot register: "
                f"{error}. Call set_mode({mode!r}, {subject!r})."
            ) from error
