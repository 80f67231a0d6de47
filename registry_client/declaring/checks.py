"""Refuses a declaration that would leave a field unprotected, or that no client could run."""

from difflib import get_close_matches

from wiretag.registry_client.declaring.declaration import Declaration, JsonObject, RulesAndTags
from wiretag.serdes.errors import RuleError, SchemaError
from wiretag.serdes.rules.tags import FieldTags, matches
from wiretag.serdes.schema import Schema
from wiretag.serdes.transforms.fields import edit_of, fields_in, require_text_or_bytes


def check_declaration(declaration: Declaration, result: RulesAndTags, schema: Schema) -> None:
    """`result` is what the version would have. Its inherited parts may be for other versions."""
    if declaration.rules and result.rule_set.get("enableAt") not in (None, "ALL", "CLIENT"):
        raise RuleError(
            f"the subject's rule set has enableAt={result.rule_set['enableAt']!r:.40}, so no "
            "client would run these rules"
        )
    active = {name: rule for name, rule in result.rules.items() if not rule.get("disabled")}
    if not (declaration.tags or any(rule.get("tags") for rule in active.values())):
        return
    fields = _Fields(schema, result.tags)
    for pattern, tags in declaration.tags.items():
        if tags:
            fields.require_match(pattern)
    for name, rule in active.items():
        for tag in rule.get("tags", ()) if name in declaration.names else ():
            fields.require_tag(tag, name)
        if rule.get("type") == "ENCRYPT" and rule.get("tags"):
            fields.require_encryptable(rule)


class _Fields:
    """A schema's fields, with the tags that they have in it and by `patterns`."""

    def __init__(self, schema: Schema, patterns: dict[str, list[str]]) -> None:
        self._root = schema.value_type()
        self._fields = list(fields_in(self._root))
        self._tags = FieldTags(schema, patterns)
        self._all_tags = {tag for tags in patterns.values() for tag in tags}
        self._all_tags.update(*(field.tags for field, _ in self._fields))

    def require_match(self, pattern: str) -> None:
        names = [name for each in self._fields for name in self._tags.names(*each)]
        if not any(matches(pattern, name) for name in names):
            nearest = ", ".join(get_close_matches(pattern, names, cutoff=0)) or "none"
            raise SchemaError(f"no field matches {pattern!r:.200}; the nearest are: {nearest}")

    def require_tag(self, tag: str, rule_name: str) -> None:
        if not any(self._tags.selects(frozenset([tag]), *each) for each in self._fields):
            example = next((n for each in self._fields for n in self._tags.names(*each)), "FIELD")
            raise SchemaError(
                f"no field has the tag {tag!r}, so the rule {rule_name!r} would do nothing for it. "
                f"Tag one in the schema, or by name, as in tags={{{example!r}: [{tag!r}]}} or "
                f"--tag {example}={tag}."
            )

    def require_encryptable(self, rule: JsonObject) -> None:
        tags = frozenset(rule["tags"])
        for other in sorted(self._all_tags - tags):
            if other.casefold() in map(str.casefold, tags):
                raise SchemaError(
                    f"a field has the tag {other!r}, which the rule {rule.get('name')!r} would "
                    "not encrypt, since case matters. Spell the tag in one way."
                )
        chosen = [
            field for field, record in self._fields if self._tags.selects(tags, field, record)
        ]
        for field in chosen:
            try:
                require_text_or_bytes(field)
            except SchemaError:
                raise SchemaError(
                    f"the rule {rule.get('name')!r} cannot encrypt the field {field.name!r}, which "
                    "can hold other values than strings and bytes. Tag only fields of those "
                    "types, or lists or maps of them; or use EncryptPayload."
                ) from None
        edit_of(self._root, dict.fromkeys(chosen, str))  # It refuses an ambiguous union.
