"""The rules that a registry keeps beside a schema, and which of them apply at each step.

Passing one over would write plaintext where readers expect ciphertext, or return ciphertext as the
value. So a message is neither written nor read while a rule applies that cannot be run.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple
from uuid import UUID

from wiretag.serdes.errors import RuleError
from wiretag.serdes.schema_source import Declared

ENCRYPTION_TYPES = ("ENCRYPT", "ENCRYPT_PAYLOAD")

_MODES = {"WRITE", "READ", "WRITEREAD", "UPGRADE", "DOWNGRADE", "UPDOWN"}
_NOT_IN_CLIENTS = ("GATEWAY", "SERVER", "NONE")
_RUNNABLE = {
    ("domainRules", "ENCRYPT", "TRANSFORM"),
    ("encodingRules", "ENCRYPT_PAYLOAD", "TRANSFORM"),
    ("domainRules", "CEL", "CONDITION"),
    ("domainRules", "CEL_FIELD", "CONDITION"),
}


class Rule(NamedTuple):
    """One of a registry's rules."""

    name: str
    type: str
    kind: str = "TRANSFORM"
    tags: frozenset[str] = frozenset()
    """It applies to the fields that have one of these, or to all if there are none."""
    params: Mapping[str, str] = {}
    """Its own, and under them the metadata's properties."""
    expr: str | None = None


class Stage(NamedTuple):
    """A step at which rules run: those in these lists of a rule set, that have these modes."""

    verb: Literal["write", "read"]
    lists: tuple[str, ...]
    modes: tuple[str, ...]


WRITING = Stage("write", ("domainRules", "encodingRules"), ("WRITE", "WRITEREAD"))
READING_BODY = Stage("read", ("encodingRules",), ("READ", "WRITEREAD"))
READING_VALUE = Stage("read", ("domainRules",), ("READ", "WRITEREAD"))
READING_AS_ANOTHER_VERSION = Stage("read", ("migrationRules",), ("DOWNGRADE", "UPDOWN"))

Owner = int | UUID | str
"""The schema id or the subject that has a rule set."""


class RuleCheck:
    """`ignored` has the names of the rules that the user chose to pass over."""

    def __init__(self, ignored: Iterable[str] = ()) -> None:
        self._ignored = frozenset([ignored] if isinstance(ignored, str) else ignored)

    def runnable(self, stage: Stage, owner: Owner, declared: Declared) -> list[Rule]:
        """The rules for `stage` that wiretag can run, in their order."""
        return [rule for rule, can_run in self._rules(stage, owner, declared) if can_run]

    def require_runnable(self, stage: Stage, owner: Owner, declared: Declared) -> None:
        """Raise `RuleError` if there is any other rule for `stage`."""
        others = [rule for rule, can_run in self._rules(stage, owner, declared) if not can_run]
        _refuse(stage, owner, others, "wiretag", "Use a client that can")

    def require_none(self, stage: Stage, owner: Owner, *declared: Declared) -> None:
        """For a command that writes bodies by itself."""
        rules = [rule for each in declared for rule, _ in self._rules(stage, owner, each)]
        _refuse(stage, owner, rules, "this command", "Publish with a Serializer")

    def ignored_encryption(self, owner: Owner, declared: Declared) -> tuple[str, ...]:
        """The names of the rules whose ciphertext a reader takes as it is."""
        stages = (READING_VALUE, READING_BODY) if self._ignored else ()
        rules = (rule for stage in stages for rule, _ in _parsed(stage, owner, declared))
        return tuple(each.name for each in rules if self._ignores_encryption(each))

    def _rules(self, stage: Stage, owner: Owner, declared: Declared) -> list[tuple[Rule, bool]]:
        found = _parsed(stage, owner, declared)
        for rule, _ in found:
            if stage is WRITING and self._ignores_encryption(rule):
                raise RuleError(
                    f"{problem(stage, owner)}: the rule {rule.name!r:.80} encrypts, and a writer "
                    "cannot ignore that, since readers would take its plaintext for ciphertext. "
                    "Write with a Serializer that has kms=, or disable the rule in the registry."
                )
        return [each for each in found if each[0].name not in self._ignored]

    def _ignores_encryption(self, rule: Rule) -> bool:
        return rule.type in ENCRYPTION_TYPES and rule.name in self._ignored


def declares_encryption(declared: Declared) -> bool:
    """Even by a rule that is disabled. Call it after a `RuleCheck` has seen the rule set."""
    rule_set = json.loads(declared.rule_set or "{}")
    rules = (each for name in WRITING.lists for each in rule_set.get(name) or ())
    return any(each.get("type") in ENCRYPTION_TYPES for each in rules)


def tags_by_pattern(declared: Declared) -> dict[str, frozenset[str]]:
    try:
        listed = json.loads(declared.metadata or "{}").get("tags") or {}
        return {pattern: _tags(tags) for pattern, tags in listed.items()}
    except (AttributeError, TypeError):
        raise RuleError("the tags in the registry's metadata are malformed") from None


def problem(stage: Stage, owner: Owner) -> str:
    named = f"subject {owner!r}" if isinstance(owner, str) else f"schema id {owner}"
    return f"cannot {stage.verb} a message of {named}"


def _parsed(stage: Stage, owner: Owner, declared: Declared) -> list[tuple[Rule, bool]]:
    """Each rule for `stage`, and whether wiretag can run it."""
    if not declared.rule_set:
        return []
    try:
        properties = json.loads(declared.metadata or "{}").get("properties") or {}
        return list(_active(json.loads(declared.rule_set), stage, properties))
    except (AttributeError, TypeError):
        raise RuleError(
            f"{problem(stage, owner)}: the registry's rule set for it is malformed"
        ) from None


def _active(rule_set: Any, stage: Stage, properties: Any) -> Iterator[tuple[Rule, bool]]:
    """A rule whose mode we do not know may be one for this stage."""
    if rule_set.get("enableAt") in _NOT_IN_CLIENTS:
        return
    for listed_in in stage.lists:
        for each in rule_set.get(listed_in) or ():
            mode, kind = each.get("mode"), str(each.get("kind") or "TRANSFORM")
            if each.get("disabled") is True or (mode in _MODES and mode not in stage.modes):
                continue
            acts_on_success = _action(each.get("onSuccess"), stage) not in ("", "NONE")
            is_silent = _action(each.get("onFailure"), stage) == "NONE" and not acts_on_success
            if kind == "CONDITION" and is_silent:
                continue  # Its outcome is to change nothing. Encryption never fails in silence.
            params = {name: str(v) for name, v in (properties | (each.get("params") or {})).items()}
            name, type_ = str(each.get("name")), str(each.get("type"))
            rule = Rule(name, type_, kind, _tags(each.get("tags") or ()), params, each.get("expr"))
            is_known = mode in _MODES and (listed_in, type_, kind) in _RUNNABLE
            yield rule, is_known and not acts_on_success


def _action(given: str | None, stage: Stage) -> str:
    """Of two actions, the first is for writing."""
    actions = (given or "").split(",")
    return actions[0 if stage.verb == "write" else -1].strip()


def _tags(listed: Any) -> frozenset[str]:
    return frozenset([listed] if isinstance(listed, str) else map(str, listed))


def _refuse(stage: Stage, owner: Owner, rules: list[Rule], who: str, advice: str) -> None:
    if types := {each.name: each.type for each in rules}:
        listed = ", ".join(f"{name!r:.80} of type {each!r:.40}" for name, each in types.items())
        if stage is not WRITING or all(each not in ENCRYPTION_TYPES for each in types.values()):
            advice += (
                f"; or, to {stage.verb} as if there were no such rule, pass "
                f"ignore_rules={{{repr(list(types))[1:-1]:.400}}}, or --ignore-rule to a command"
            )
        raise RuleError(
            f"{problem(stage, owner)}: {who} cannot run the registry's rule {listed}. {advice}."
        )
