"""Refuses a new version in which a field that is encrypted today would go out in the clear."""

from collections.abc import Sequence
from functools import partial

from wiretag.registry_client.declaring.checks import check_declaration, encrypting
from wiretag.registry_client.declaring.declaration import Declaration, RulesAndTags
from wiretag.serdes.errors import RuleError
from wiretag.serdes.rules.protection import left_bare
from wiretag.serdes.rules.tags import FieldTags, matches
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_source import Version
from wiretag.serdes.transforms.fields import fields_in
from wiretag.serdes.transforms.pipeline import as_stored, changes_of


def require_protection_kept(
    history: Sequence[Version], schema: Schema, declaration: Declaration
) -> None:
    """A tag is lost by leaving it out of a class, or by renaming a field that has it by name.

    All versions are held to the new rules, so that removing a rule or a pattern is no loss.
    """
    result = declaration.applied_to(RulesAndTags.parse(*history[-1].declared))
    bind, stored = partial(encrypting, result), as_stored(schema)
    emptied = [pattern for pattern, tags in declaration.tags.items() if not tags]
    for version, path in left_bare(schema, changes_of(bind(schema), schema.name), history, bind):
        fields = (e for e in fields_in(stored.value_type()) if e[0].name == path.rpartition(".")[2])
        names = [name for each in fields for name in FieldTags(stored, {}).names(*each)] or [path]
        if not any(matches(pattern, name) for pattern in emptied for name in names):
            raise RuleError(
                f"version {version.number} of {version.subject!r} encrypts the field that is "
                f"{path} here, and this schema would not. Give the field its tag. To stop "
                f"encrypting it, add tags={{{names[0]!r}: []}}, or --tag {names[0]}= to the "
                "command."
            )
    check_declaration(declaration, result, schema)
