"""What a registration says of a subject's rules and tags, and what that makes of the old ones."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from wiretag.registry_client.declaring.rules import DeclaredRule, tag_names
from wiretag.serdes.errors import RuleError
from wiretag.serdes.rules.rule_sets import ENCRYPTION_TYPES

RULE_LISTS = ("migrationRules", "domainRules", "encodingRules")

JsonObject = dict[str, Any]


@dataclass(frozen=True)
class RulesAndTags:
    """A version's rule set and metadata, parsed, and without the members that say nothing."""

    rule_set: JsonObject
    metadata: JsonObject

    @classmethod
    def parse(cls, rule_set: str | None, metadata: str | None) -> Self:
        try:
            parsed = cls(*(_pruned(json.loads(each or "{}")) for each in (rule_set, metadata)))
            parsed.rules, parsed.tags  # noqa: B018
        except (AttributeError, TypeError):
            raise RuleError("the registry's rule set or metadata is malformed") from None
        return parsed

    @property
    def rules(self) -> dict[str, JsonObject]:
        """By name, in the order in which they run."""
        listed = (rule for name in RULE_LISTS for rule in self.rule_set.get(name, ()))
        return {rule.get("name", ""): rule for rule in listed}

    @property
    def encryption_rules(self) -> list[str]:
        """The names of those that are not disabled."""
        enabled = ((name, each) for name, each in self.rules.items() if not each.get("disabled"))
        return [name for name, each in enabled if each.get("type") in ENCRYPTION_TYPES]

    @property
    def tags(self) -> dict[str, list[str]]:
        """By pattern."""
        return {name: sorted(tags) for name, tags in self.metadata.get("tags", {}).items()}

    def agrees_with(self, other: Self) -> bool:
        return (self.rule_set, self.tags) == (other.rule_set, other.tags)


class Declaration:
    """Rules go by name and tags by pattern. What it does not mention stays as it is.

    So nobody turns encryption off by declaring something else.
    """

    def __init__(
        self,
        rules: Iterable[DeclaredRule],
        tags: Mapping[str, Iterable[str]] | None,
        remove_rules: Iterable[str],
    ) -> None:
        self.rules = list(rules) if isinstance(rules, Iterable) else [rules]
        if not all(isinstance(each, DeclaredRule) for each in self.rules):
            raise RuleError("rules is a list of Encrypt, EncryptPayload or Condition")
        if not isinstance(tags, Mapping | None) or not all(isinstance(k, str) for k in tags or ()):
            raise RuleError("tags is a dict, such as {'shop.Order.email': ['PII']}")
        self.tags = {pattern: tag_names(names) for pattern, names in (tags or {}).items()}
        self.removed = [remove_rules] if isinstance(remove_rules, str) else list(remove_rules)
        self.names = [each.as_json()["name"] for each in self.rules]
        mentioned = [*self.names, *set(self.removed)]
        if twice := [name for name in mentioned if mentioned.count(name) > 1]:
            raise RuleError(f"the rule {twice[0]!r} is named twice; give each rule its own name=")

    def __bool__(self) -> bool:
        return bool(self.rules or self.tags or self.removed)

    def removals(self) -> "Declaration":
        """The part of it that removes or disables rules."""
        return Declaration([each for each in self.rules if each.disabled], None, self.removed)

    def applied_to(self, old: RulesAndTags) -> RulesAndTags:
        rule_set = dict(old.rule_set)
        for listed_in in RULE_LISTS:
            ours = (each.as_json() for each in self.rules if each.listed_in == listed_in)
            new = {rule["name"]: rule for rule in ours}
            gone = {*self.removed, *self.names} - new.keys()
            before = {rule.get("name"): rule for rule in rule_set.get(listed_in, ())}
            rules = [rule for name, rule in (before | new).items() if name not in gone]
            # Rules run in order on writing, and a condition must not be given ciphertext.
            if new:
                rules.sort(key=lambda rule: rule.get("type") == "ENCRYPT")
            rule_set[listed_in] = rules
        metadata = old.metadata | {"tags": old.tags | self.tags}
        return RulesAndTags(_pruned(rule_set), _pruned(metadata))

    def holds_in(self, held: RulesAndTags) -> bool:
        return self.applied_to(held).agrees_with(held)


def _pruned(value: Any) -> Any:
    """Registries differ in which nulls and defaults they print, and in the order of tags."""
    if isinstance(value, dict):
        members = ((name, _pruned(each)) for name, each in value.items())
        return {name: each for name, each in members if each or each == ""}
    if isinstance(value, list):
        return (
            sorted(value) if all(isinstance(e, str) for e in value) else list(map(_pruned, value))
        )
    return value
