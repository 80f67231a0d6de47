"""Refuses a new version in which a field that is encrypted today would go out in the clear."""

from wiretag.registry_client.declaring.checks import encrypting
from wiretag.registry_client.declaring.declaration import Declaration, RulesAndTags
from wiretag.registry_client.references import resolver_for
from wiretag.registry_client.store import Store, VersionEntry
from wiretag.serdes.errors import RuleError
from wiretag.serdes.rules.tags import FieldTags, matches
from wiretag.serdes.schema import Schema
from wiretag.serdes.transforms.fields import fields_in
from wiretag.serdes.transforms.pipeline import as_stored, changes_of


def require_protection_kept(
    store: Store, latest: VersionEntry, schema: Schema, declaration: Declaration
) -> None:
    """A tag is lost by leaving it out of a class, or by renaming a field that has it by name.

    Both versions are held to the new rules, so that removing a rule or a pattern is no loss.
    """
    document = latest.document
    result = declaration.applied_to(RulesAndTags.parse(document.rule_set, document.metadata))
    old = resolver_for(store).schema(document).counterpart(schema)
    if old is None or (before := encrypting(result, old)) is None:
        return
    needed = before.changes_within(schema, schema.name, declared_only=True)
    bare = needed.beyond(changes_of(encrypting(result, schema), schema.name)).encrypted
    names, meant = FieldTags(stored := as_stored(schema), {}).names, set()
    emptied = [pattern for pattern, tags in declaration.tags.items() if not tags]
    full_names = {}
    for field, record in fields_in(stored.value_type()) if bare else ():
        full_names[field.name] = own = names(field, record)
        if any(matches(pattern, name) for pattern in emptied for name in own):
            meant.add(field.name)
    for path in bare:
        if (name := path.rpartition(".")[2]) not in meant:
            example = next(iter(full_names.get(name, ())), name)
            raise RuleError(
                f"version {latest.version} of {latest.subject!r} encrypts the field that is {path} "
                "here, and this schema would not. Give the field its tag. To stop encrypting it, "
                f"add tags={{{example!r}: []}}, or --tag {example}= to the command."
            )
