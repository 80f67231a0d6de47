"""The part of a copy that takes the encryption keys along. Without them, messages are lost."""

from collections.abc import Iterable, Iterator
from typing import get_args

from wiretag.registry_client.declaring.declaration import RulesAndTags
from wiretag.registry_client.declaring.rules import KEK_NAME
from wiretag.registry_client.store import Code, Refused, SchemaDocument, StoredKeys
from wiretag.serdes.errors import RegistryError
from wiretag.serdes.key_store import Algorithm, Dek, Kek


class KeyCopy:
    """The source's keys for one context, wrapped as they are. `documents` are its versions."""

    def __init__(self, source: StoredKeys, documents: Iterable[SchemaDocument]) -> None:
        self.keks: list[tuple[Kek, bool]] = []
        self.deks: list[tuple[Dek, bool]] = []
        """Like `keks`, each with whether it is soft-deleted."""
        # A registry with no encryption rule is not asked, since it may lack or forbid the routes.
        if named := {name for each in documents for name in _kek_names(each)}:
            for name in sorted(named.union(source.kek_names(deleted=True))):
                self._read(source, name, is_named=name in named)

    def conflicts(self, target: StoredKeys, *, complete: bool = False) -> Iterator[str]:
        """Where the target contradicts the source. With `complete`, also what it lacks."""
        for kek, deleted in self.keks:
            held = target.kek(kek.name, "", deleted=True)
            if held and (held.uri, held.shared) != (kek.uri, kek.shared):
                yield f"the KEK {kek.name!r} is another key"
            elif (held or complete) and not (held if deleted else target.kek(kek.name, "")):
                yield f"the KEK {kek.name!r} is missing or soft-deleted"
        for dek, _ in self.deks:
            place = dek.kek_name, dek.subject, dek.algorithm, dek.version
            found = target.dek(*place, deleted=True)
            named = f"version {dek.version} of the data key of {dek.subject!r}"
            if found and found.wrapped != dek.wrapped:
                yield f"{named} is another key"
            elif complete and not found:
                yield f"{named} is missing"

    def add_to(self, target: StoredKeys) -> None:
        try:
            for kek, deleted in self.keks:
                if not target.kek(kek.name, "", deleted=True):
                    target.add_kek(kek, "", deleted=deleted)
            for dek, deleted in self.deks:
                place = dek.kek_name, dek.subject, dek.algorithm, dek.version
                if not target.dek(*place, deleted=True):  # A second addition can undelete one.
                    target.add_dek(dek, deleted=deleted)
        except Refused as refusal:
            message = f"no version was copied, since the target refused a key: {refusal}"
            raise Refused(Code.NOT_PERMITTED, message) from None

    def _read(self, source: StoredKeys, name: str, *, is_named: bool) -> None:
        kek = source.kek(name, "", deleted=True)
        if kek is None:  # A rule's first producer adds it.
            return
        subjects = [s for s in source.dek_subjects(name, deleted=True) if not s.startswith(":.")]
        if subjects or is_named:
            self.keks.append((kek, not source.kek(name, "")))
        for owner in ((name, s, algorithm) for s in subjects for algorithm in get_args(Algorithm)):
            live = source.dek_versions(*owner)
            for version in source.dek_versions(*owner, deleted=True):
                if not (dek := source.dek(*owner, version, deleted=True)):
                    raise RegistryError(f"nothing was copied, since a key of {owner[1]!r} is gone")
                self.deks.append((dek, version not in live))


def _kek_names(document: SchemaDocument) -> Iterator[str]:
    held = RulesAndTags.parse(document.rule_set, document.metadata)
    for rule in held.rules.values():
        if name := (held.metadata.get("properties", {}) | rule.get("params", {})).get(KEK_NAME):
            yield name
