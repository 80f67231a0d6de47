"""Copies one registry into another and keeps the ids, so that old messages stay readable."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise

from wiretag.registry_client.copying_keys import KeyCopy
from wiretag.registry_client.declaring.declaration import RulesAndTags
from wiretag.registry_client.store import (
    Code,
    IgnoreUnknown,
    Mode,
    Refused,
    SchemaDocument,
    Store,
    VersionEntry,
)
from wiretag.serdes.errors import RegistryError, SchemaError, WiretagError

SubjectVersion = tuple[str, int]
"""A subject and a version number."""

_CONFLICTS_SHOWN = 10


@dataclass(frozen=True)
class CopyReport:
    """The result of a verified copy. Printing it gives a summary for the operator."""

    subjects: int
    versions: int
    added: int
    """How many of the versions this run wrote."""
    highest_id: int | None
    mode: Mode
    """The target's mode, before and after."""
    data_keys: int = 0

    def __str__(self) -> str:
        lines = [
            f"The target has all {self.versions} versions of {self.subjects} subjects with their "
            f"ids, and each id is verified. This run added {self.added}."
        ]
        if self.data_keys:
            lines.append(f"It also has all {self.data_keys} data keys, and each is verified.")
        if self.highest_id is not None:
            lines.append(
                f"If the target has sequential ids, its new ids are above {self.highest_id}. "
                "Deleting the copy does not undo that."
            )
        if self.mode != "READWRITE":
            lines.append(
                f"The target was in the {self.mode} mode, and still is. Producers cannot register "
                'until you call set_mode("READWRITE") on it.'
            )
        return "\n".join(lines)


def copy_store(source: Store, target: Store) -> CopyReport:
    entries, live = _read(source)
    subjects = list(dict.fromkeys(subject for subject, _ in entries))
    present = _subject_versions(target, subjects, deleted=True)
    documents = [entry.document for entry in entries.values()]
    keys = KeyCopy(source.keys, documents)
    _require(
        "nothing was copied, since the target conflicts with the source",
        chain(_conflicts(target, entries, live), keys.conflicts(target.keys)),
    )
    missing = [entry for place, entry in entries.items() if place not in present]
    with _importing(target) as mode:
        keys.add_to(target.keys)  # First, or a producer that found a rule would make its own.
        for entry in missing:
            target.restore(entry)
        _copy_deletions(target, subjects, entries, live)
        _copy_levels(source, target, subjects)
    keys = KeyCopy(source.keys, documents)  # A producer may have made one since.
    faults = _conflicts(target, entries, live, complete=True)
    _require(
        "the copy failed its verification",
        chain(faults, keys.conflicts(target.keys, complete=True)),
    )
    highest = max((entry.id for entry in entries.values()), default=None)
    return CopyReport(len(subjects), len(entries), len(missing), highest, mode, len(keys.deks))


def _read(source: Store) -> tuple[dict[SubjectVersion, VersionEntry], set[SubjectVersion]]:
    """All versions in dependency order, and the set of those that are not soft-deleted."""
    subjects = source.subjects(deleted=True)
    live = _subject_versions(source, subjects, deleted=False)
    places = sorted(_subject_versions(source, subjects, deleted=True))
    entries = {place: source.entry(*place, deleted=True) for place in places}
    order = TopologicalSorter[SubjectVersion]()
    for place, entry in entries.items():
        needs = _referenced(entry)
        if outside := [each for each in needs if each not in entries]:
            raise RegistryError(
                f"nothing was copied, since {_named(place)} refers to {_named(outside[0])}, "
                "which is in another context or is gone"
            )
        order.add(place, *needs)
    for earlier, later in pairwise(places):
        if earlier[0] == later[0]:
            order.add(later, earlier)
    try:
        return {place: entries[place] for place in order.static_order()}, live
    except CycleError as cycle:
        names = ", ".join(map(_named, cycle.args[1]))
        raise RegistryError(
            f"nothing was copied, since these versions depend on each other: {names}"
        ) from None


def _referenced(entry: VersionEntry) -> list[SubjectVersion]:
    return [(each.subject, each.version) for each in entry.document.references]


def _subject_versions(store: Store, subjects: list[str], *, deleted: bool) -> set[SubjectVersion]:
    places: set[SubjectVersion] = set()
    for subject in subjects:
        with IgnoreUnknown():
            places.update((subject, number) for number in store.versions(subject, deleted=deleted))
    return places


def _conflicts(
    target: Store,
    entries: dict[SubjectVersion, VersionEntry],
    live: set[SubjectVersion],
    *,
    complete: bool = False,
) -> Iterator[str]:
    """Where the target contradicts the source. With `complete`, also what it lacks."""
    subjects = list({subject for subject, _ in entries})
    present = _subject_versions(target, subjects, deleted=True)
    undeleted = _subject_versions(target, subjects, deleted=False)
    for place, entry in entries.items():
        held = _held(target, entry.id)
        if held is not None and not _is_same(target, held, entry):
            yield f"id {entry.id} belongs to another schema"
        elif held is not None and not _rules(held).agrees_with(_rules(entry.document)):
            yield f"id {entry.id} has other rules or tags, or the target does not keep them"
        elif place in present and (other := target.entry(*place, deleted=True).id) != entry.id:
            yield f"{_named(place)} has the id {other}, not {entry.id}"
        elif place in present and place in live and place not in undeleted:
            yield f"{_named(place)} is soft-deleted"
        elif complete and (held is None or place not in present):
            yield f"id {entry.id}, {_named(place)}, is missing"


def _held(target: Store, schema_id: int) -> SchemaDocument | None:
    with IgnoreUnknown():
        return target.document(schema_id)
    return None


def _rules(document: SchemaDocument) -> RulesAndTags:
    return RulesAndTags.parse(document.rule_set, document.metadata)


def _is_same(target: Store, held: SchemaDocument, entry: VersionEntry) -> bool:
    ours = entry.document
    if (held.schema_type, set(held.references)) != (ours.schema_type, set(ours.references)):
        return False
    if held.text == ours.text:
        return True
    # Registries reprint schemas, each in its own way, so ask for this one's printing of ours.
    with IgnoreUnknown(), suppress(SchemaError):
        return target.lookup(entry.subject, ours, deleted=True).document.text == held.text
    return False


def _copy_deletions(
    target: Store,
    subjects: list[str],
    entries: dict[SubjectVersion, VersionEntry],
    live: set[SubjectVersion],
) -> None:
    """A version that a live one refers to stays live, since no registry would delete it."""
    undeleted, needed = _subject_versions(target, subjects, deleted=False), set(live)
    for place in reversed(entries):  # Those that refer to a version come before it.
        if place in needed:
            needed.update(_referenced(entries[place]))
        elif place in undeleted:
            target.delete_version(*place, permanent=False)


def _copy_levels(source: Store, target: Store, subjects: list[str]) -> None:
    """The default is left alone if other subjects or contexts of the target rely on it."""
    inherited = target.context == "." and target.contexts() != ["."]
    if subjects and not inherited and set(target.subjects(deleted=True)) <= set(subjects):
        target.set_level(None, source.level(None))
    for subject in subjects:
        if (level := source.level(subject)) != target.level(subject):
            target.set_level(subject, level)


@contextmanager
def _importing(target: Store) -> Iterator[Mode]:
    before = target.mode(None)
    try:
        _enter_import(target)
        yield before
    finally:
        try:
            if target.mode(None) != before:
                target.set_mode(None, before)
        except WiretagError as error:
            raise RegistryError(
                f"the target may still be in the IMPORT mode, in which producers cannot register. "
                f"Call set_mode({before!r}) on it, and copy again. Cause: {error}"
            ) from error


def _enter_import(target: Store) -> None:
    reason = "it did not enter the IMPORT mode"
    try:
        # Without force, Confluent would first delete all soft-deleted versions for good.
        target.set_mode(None, "IMPORT", force=True)
        if target.mode(None) == "IMPORT":
            return
    except Refused as refusal:
        reason = refusal.message
    message = f"nothing was copied, since the target cannot import ids: {reason}"
    raise Refused(Code.NOT_PERMITTED, message)


def _require(problem: str, conflicts: Iterator[str]) -> None:
    if found := list(dict.fromkeys(conflicts)):
        more = (
            f"; and {len(found) - _CONFLICTS_SHOWN} more" if len(found) > _CONFLICTS_SHOWN else ""
        )
        raise Refused(Code.ID_MISMATCH, f"{problem}: {'; '.join(found[:_CONFLICTS_SHOWN])}{more}")


def _named(place: SubjectVersion) -> str:
    return f"version {place[1]} of {place[0]!r}"
