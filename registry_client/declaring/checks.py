"""Refuses a declaration that would leave a field unprotected, or that no client could run."""

from difflib import get_close_matches

from wiretag.registry_client.declaring.declaration import Declaration, JsonObject, RulesAndTags
from wiretag.serdes.errors import RuleError, SchemaError
from wiretag.serdes.rules.conditions import bind_condition
from wiretag.serdes.rules.encryption import Masking
from wiretag.serdes.rules.rule_sets import ENCRYPTION_TYPES, Rule
from wiretag.serdes.rules.tags import FieldTags, matches
from wiretag.serdes.schema import Schema
from wiretag.serdes.transforms.fields import fields_in
from wiretag.serdes.transforms.pipeline import Pipeline, as_stored


def check_declaration(declaration: Declaration, result: RulesAndTags, schema: Schema) -> None:
    """`result` is what the version would have. Its inherited parts may be for other versions."""
    if declaration.rules and result.rule_set.get("enableAt") not in (None, "ALL", "CLIENT"):
        raise RuleError(
            f"the subject's rule set has enableAt={result.rule_set['enableAt']!r:.40}, so no "
            "client would run these rules"
        )
    schema = as_stored(schema)
    fields = _Fields(schema, result.tags)
    for pattern, tags in declaration.tags.items():
        if tags:
            fields.require_match(pattern)
    active = [_rule(name, each) for name, each in result.rules.items() if not each.get("disabled")]
    for rule in active:
        if rule.type == "ENCRYPT":
            fields.require_encryptable(rule)
        if rule.name in declaration.names:
            _require_no_overlap(rule, active)
            fields.require_tags(rule)
            if rule.kind == "CONDITION":
                bind_condition(rule, schema, fields.tags)


def encrypting(held: RulesAndTags, schema: Schema) -> Pipeline | None:
    """Bound to the fields that these rules encrypt, with no key. None if there is no such rule."""
    tags = FieldTags(as_stored(schema), held.tags)
    rules = (_rule(name, held.rules[name]) for name in held.encryption_rules)
    masks = [Masking(each, tags, 0, schema) for each in rules]
    return Pipeline(masks, schema, None) if masks else None


def _rule(name: str, held: JsonObject) -> Rule:
    tags = frozenset(held.get("tags", ()))
    return Rule(name, held.get("type", ""), held.get("kind", ""), tags, expr=held.get("expr"))


def _require_no_overlap(rule: Rule, active: list[Rule]) -> None:
    """Whoever declares this most likely means to replace the other."""
    for other in active if rule.type in ENCRYPTION_TYPES else ():
        overlaps = rule.tags & other.tags or not (rule.tags and other.tags)
        if other is not rule and other.type == rule.type and overlaps:
            raise RuleError(
                f"the rules {rule.name!r} and {other.name!r:.80} would encrypt the same data "
                f"twice. To replace the second, add remove_rules=[{other.name!r:.80}], or "
                "--remove-rule to the command."
            )


class _Fields:
    """A schema's fields, with the tags that they have in it and by `patterns`."""

    def __init__(self, schema: Schema, patterns: dict[str, list[str]]) -> None:
        self._schema = schema
        self._fields = list(fields_in(schema.value_type()))
        self.tags = FieldTags(schema, patterns)
        self._all_tags = {tag for tags in patterns.values() for tag in tags}
        self._all_tags.update(*(field.tags for field, _ in self._fields))

    def require_match(self, pattern: str) -> None:
        names = [name for each in self._fields for name in self.tags.names(*each)]
        if not any(matches(pattern, name) for name in names):
            nearest = ", ".join(get_close_matches(pattern, names, cutoff=0)) or "none"
            raise SchemaError(f"no field matches {pattern!r:.200}; the nearest are: {nearest}")

    def require_tags(self, rule: Rule) -> None:
        for tag in sorted(rule.tags):
            if not any(self.tags.selects(frozenset([tag]), *each) for each in self._fields):
                name = next((n for each in self._fields for n in self.tags.names(*each)), "FIELD")
                raise SchemaError(
                    f"no field has the tag {tag!r}, so the rule {rule.name!r} would do nothing for "
                    f"it. Tag one in the schema, or by name, as in tags={{{name!r}: [{tag!r}]}} or "
                    f"--tag {name}={tag}."
                )

    def require_encryptable(self, rule: Rule) -> None:
        for other in sorted(self._all_tags - rule.tags):
            if other.casefold() in map(str.casefold, rule.tags):
                raise SchemaError(
                    f"a field has the tag {other!r}, which the rule {rule.name!r:.80} would not "
                    "encrypt, since case matters. Spell the tag in one way."
                )
        # Masking binds to the fields as a producer's encryption does, but needs no key.
        Pipeline([Masking(rule, self.tags, 0, self._schema)], self._schema, None).prepare()
