"""Refuses a new version in which data that is encrypted today could go out in the clear."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain

from wiretag.registry_client.declaring.checks import encrypting
from wiretag.registry_client.declaring.declaration import Declaration, RulesAndTags
from wiretag.serdes.changes import BODY
from wiretag.serdes.errors import RuleError, SchemaError
from wiretag.serdes.rules.protection import no_longer_encrypted
from wiretag.serdes.rules.tags import FieldTags, matches
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_source import Version
from wiretag.serdes.transforms.fields import can_hold_text_or_bytes, fields_in
from wiretag.serdes.transforms.pipeline import (
    Pipeline,
    as_stored,
    changes_of,
    missing_fields,
    paths_of,
    unlabelled,
)
from wiretag.serdes.values.field_paths import is_within


def require_protection_kept(
    history: Sequence[Version], schema: Schema, declaration: Declaration
) -> None:
    """Only removing or disabling its rule, or emptying its tags, ends a field's encryption.

    Replacing a rule or a field's tags does not, since their author may not know the old ones.
    """
    old = RulesAndTags.parse(*history[-1].declared)
    new, kept = declaration.applied_to(old), declaration.removals().applied_to(old)
    bind_old, bind_new = (cache(partial(_encrypting_if_possible, each)) for each in (kept, new))
    binds = [bind_old] if new.agrees_with(kept) else [bind_old, bind_new]
    types = {each: changes_of(encrypting(new, each), each.name) for each in schema.event_types()}
    for each, own in types.items():
        # A file may have hundreds of messages, so only the chosen one meets every version.
        versions = history if each == schema else history[-1:]
        lost = (no_longer_encrypted(each, own, versions, bind) for bind in binds)
        for version, path in chain.from_iterable(lost):
            if advice := _unless_untagged(each, path, declaration):
                raise RuleError(
                    f"version {version.number} of {version.subject!r} encrypts the field that is "
                    f"{path} here, and this version would not. {advice}"
                )
    # Nothing in two schemas tells a renamed field from one that was removed and one that is new.
    for before in history[-1].schema.event_types():
        if removed := next(_removed(before, bind_old(before), schema), None):
            break
    else:
        return
    for each, own in types.items():
        for path in _added(each, history) if BODY not in own.encrypted else ():
            if path not in own.encrypted and (advice := _unless_untagged(each, path, declaration)):
                raise RuleError(
                    f"version {history[-1].number} of {history[-1].subject!r} encrypts {removed}. "
                    f"This version drops that, and adds {path} in the clear, which may be the same "
                    f"data under a new name. {advice}"
                )


def require_encryption_stated(latest: Version, declaration: Declaration) -> None:
    """For a restored id, whose ciphertext would be read as values if it had lost its rule."""
    stated = {*declaration.names, *declaration.removed}
    names = RulesAndTags.parse(*latest.declared).encryption_rules
    if unstated := [each for each in names if each not in stated]:
        raise RuleError(
            f"{latest.subject!r} has the encryption rule {unstated[0]!r:.80}. Give the id the "
            "rules and tags that it had. If it did not have that one, add "
            f"remove_rules=[{unstated[0]!r:.80}], or --remove-rule to the command."
        )


def _encrypting_if_possible(held: RulesAndTags, schema: Schema) -> Pipeline | None:
    """A type whose tags cannot be encrypted has written nothing, and must not block its repair."""
    with suppress(SchemaError):
        return encrypting(held, schema)
    return None


def _removed(before: Schema, pipeline: Pipeline | None, schema: Schema) -> Iterator[str]:
    """The paths that `pipeline` encrypts in `before`, and that the document of `schema` lacks."""
    if paths := [each for each in changes_of(pipeline, before.name).encrypted if each != BODY]:
        after = schema.counterpart(before)
        missing = missing_fields(after, before, by_branch=True) if after else None
        yield from (e for e in paths if missing is None or is_within(unlabelled(e), missing))


def _added(schema: Schema, history: Sequence[Version]) -> Iterator[str]:
    """The paths of its text and bytes that no version has."""
    others = filter(None, (each.schema.counterpart(schema) for each in history))
    missing = [missing_fields(each, schema, by_branch=True) for each in others]
    stored = as_stored(schema)
    fields = [each for each, _ in fields_in(stored.value_type()) if can_hold_text_or_bytes(each)]
    for path in paths_of(fields, stored, schema.name):
        if all(is_within(unlabelled(path), each) for each in missing):
            yield path


def _unless_untagged(schema: Schema, path: str, declaration: Declaration) -> str | None:
    """What to do about the plaintext at `path`. None if the declaration empties its tags."""
    stored = as_stored(schema)
    tags = FieldTags(stored, {})
    names = [
        name
        for field, record in fields_in(stored.value_type())
        if path.endswith(field.name) and path in paths_of([field], stored, schema.name)
        for name in tags.names(field, record)
    ]
    emptied = [pattern for pattern, given in declaration.tags.items() if not given]
    if any(matches(pattern, name) for pattern in emptied for name in names):
        return None
    if not names:
        return "To stop encrypting it, remove its rule first."
    return (
        f"Give the field a tag that a rule encrypts. To leave it in the clear, add "
        f"tags={{{names[0]!r}: []}}, or --tag '{names[0]}=' to the command."
    )
