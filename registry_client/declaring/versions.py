"""Registers the version that carries a declaration, and makes sure that the registry kept it."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace

from wiretag.registry_client.declaring.checks import check_declaration
from wiretag.registry_client.declaring.declaration import Declaration, RulesAndTags
from wiretag.registry_client.declaring.kept_protection import require_protection_kept
from wiretag.registry_client.declaring.rules import KEK_NAME, KMS_KEY_ID, KMS_TYPE
from wiretag.registry_client.references import resolver_for
from wiretag.registry_client.store import (
    VERSION_PROPERTY,
    Code,
    IgnoreUnknown,
    Refused,
    SchemaDocument,
    Store,
    VersionEntry,
)
from wiretag.serdes.errors import RuleError, SchemaError
from wiretag.serdes.key_store import Kek
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_source import Version

_NOTHING = RulesAndTags({}, {})

Register = Callable[[str | None, str | None, int | None], int]
"""Registers the schema with this metadata, rule set and version number, and returns its id."""


def declare(
    store: Store,
    subject: str,
    schema: Schema,
    declaration: Declaration,
    history: Callable[[], Sequence[Version]],
    register: Register,
) -> int:
    """The id of a version of `schema` with the declaration, which the latest one then has too.

    A version holds all of the subject's rules, so it must directly follow the one that they were
    read from. If another client takes that number first, this starts again from its version.
    """
    numbers = _numbers(store, subject)
    while True:
        try:
            return _declare_once(store, subject, schema, declaration, numbers, history(), register)
        except SchemaError:
            before, numbers = numbers, _numbers(store, subject)
            if numbers == before:
                raise


def with_declaration(
    document: SchemaDocument, schema: Schema, declaration: Declaration
) -> SchemaDocument:
    """For a version that inherits nothing."""
    check_declaration(declaration, new := declaration.applied_to(_NOTHING), schema)
    metadata, rule_set = _texts(new, _NOTHING)
    return replace(document, metadata=metadata, rule_set=rule_set)


def _declare_once(
    store: Store,
    subject: str,
    schema: Schema,
    declaration: Declaration,
    numbers: list[int],
    history: Sequence[Version],
    register: Register,
) -> int:
    earlier = [RulesAndTags.parse(*each.declared) for each in history]
    old = earlier[-1] if earlier else _NOTHING
    new = declaration.applied_to(old)
    _check_removals(store, subject, declaration, old, numbers)
    if old.rules:
        require_protection_kept(history, schema, declaration)
    check_declaration(declaration, new, schema)
    _add_keks(store, subject, declaration, new)
    number, stamp = max(numbers, default=0) + 1, None
    if new.agrees_with(old):
        # As when older code starts again. Its schema must not become the latest once more.
        own = _versions_of(store, subject, register(None, None, None))
        earlier = [_held(each.document) for each in own]
        if own and declaration.holds_in(earlier[-1]):  # Its producers use the newest.
            return own[-1].id
    if any(map(new.agrees_with, earlier)):
        stamp = number  # Or two of the subject's versions could have one id.
    schema_id = register(*_texts(new, old, stamp), number)
    _require_kept(store, subject, schema_id, new)
    return schema_id


def _numbers(store: Store, subject: str) -> list[int]:
    with IgnoreUnknown():
        return store.versions(subject, deleted=True)
    return []


def _versions_of(store: Store, subject: str, schema_id: int) -> list[VersionEntry]:
    """Those that have the schema of this id, oldest first."""
    resolver = resolver_for(store)
    schema = resolver.schema(store.document(schema_id, [subject]))
    entries = (store.entry(subject, number, deleted=True) for number in store.versions(subject))
    return [each for each in entries if resolver.schema(each.document) == schema]


def _held(document: SchemaDocument) -> RulesAndTags:
    return RulesAndTags.parse(document.rule_set, document.metadata)


def _texts(
    new: RulesAndTags, old: RulesAndTags, number: int | None = None
) -> tuple[str | None, str | None]:
    """The metadata and the rule set. One that is left out would be inherited, unlike `{}`."""
    properties = dict(new.metadata.get("properties", {}))
    properties.pop(VERSION_PROPERTY, None)
    properties |= {VERSION_PROPERTY: str(number)} if number else {}
    metadata = {k: v for k, v in (new.metadata | {"properties": properties}).items() if v}
    return (
        json.dumps(metadata) if metadata or old.metadata else None,
        json.dumps(new.rule_set) if new.rule_set or old.rule_set else None,
    )


def _check_removals(
    store: Store, subject: str, declaration: Declaration, old: RulesAndTags, numbers: list[int]
) -> None:
    """A rule that is gone already may be removed again, but a misspelt name is no success."""
    unknown = set(declaration.removed) - old.rules.keys()
    for number in reversed(numbers):
        if unknown:
            unknown -= _held(store.entry(subject, number, deleted=True).document).rules.keys()
    if unknown:
        known = ", ".join(map(repr, old.rules)) or "none"
        raise RuleError(f"{subject!r} has no rule {min(unknown)!r:.80}; its rules are: {known}")


def _add_keks(store: Store, subject: str, declaration: Declaration, new: RulesAndTags) -> None:
    """Now, and not with the first message, so that a conflict reaches the one who can mend it."""
    for params in (new.rules[name].get("params") for name in declaration.names):
        if not params:
            continue
        name, held = params[KEK_NAME], store.keys.kek(params[KEK_NAME], subject)
        ours = Kek(name, params[KMS_TYPE], params[KMS_KEY_ID]) if KMS_TYPE in params else None
        if ours and not held:
            added = store.keys.add_kek(ours, subject)
            held = ours if added else store.keys.kek(name, subject)
        if not held:
            advice = "it was deleted, so give another kek_name" if ours else "give its key too"
            raise RuleError(f"the registry has no KEK {name!r}; {advice}")
        if ours and held.uri != ours.uri:
            raise RuleError(
                f"the registry's KEK {name!r} is {held.uri!r:.200}, not {ours.uri!r}. Its data "
                "keys depend on that, so give the new key another kek_name."
            )


def _require_kept(store: Store, subject: str, schema_id: int, new: RulesAndTags) -> None:
    held = _held(store.document(schema_id, [subject]))
    # A registry may add rules and tags of its own.
    rules_kept = all(held.rules.get(name) == rule for name, rule in new.rules.items())
    if not (rules_kept and all(held.tags.get(name) == tags for name, tags in new.tags.items())):
        raise Refused(
            Code.NOT_PERMITTED,
            f"the registry did not keep the {'tags' if rules_kept else 'rules'} of {subject!r}, so "
            f"nothing protects the messages of id {schema_id}. Use `wiretag serve`, an embedded "
            "registry, or one of Confluent's paid servers.",
        )
