"""The rules that a registry keeps beside a schema, such as field encryption. None is run.

Passing one over would write plaintext where readers expect ciphertext, or return ciphertext as the
value. So a message is neither written nor read while a rule applies to it.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple
from uuid import UUID

from wiretag.serdes.errors import RuleError

_MODES = {"WRITE", "READ", "WRITEREAD", "UPGRADE", "DOWNGRADE", "UPDOWN"}
_NOT_IN_CLIENTS = ("GATEWAY", "SERVER", "NONE")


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


class RuleCheck:
    """`ignored` has the names of the rules that the user chose to pass over."""

    def __init__(self, ignored: Iterable[str] = ()) -> None:
        self._ignored = frozenset([ignored] if isinstance(ignored, str) else ignored)

    def require_none(self, stage: Stage, owner: int | UUID | str, *rule_sets: str | None) -> None:
        """Raise `RuleError` if one of the rule sets, which are JSON, has a rule for `stage`.

        `owner` is the schema id or the subject that has them.
        """
        named = f"subject {owner!r}" if isinstance(owner, str) else f"schema id {owner}"
        problem = f"cannot {stage.verb} a message of {named}"
        try:
            rules = {
                str(rule.get("name")): rule.get("type")
                for text in filter(None, rule_sets)
                for rule in _active(json.loads(text), stage)
            }
        except (AttributeError, TypeError):
            raise RuleError(f"{problem}: the registry's rule set for it is malformed") from None
        if names := [name for name in rules if name not in self._ignored]:
            listed = ", ".join(f"{name!r:.80} of type {rules[name]!r:.40}" for name in names)
            raise RuleError(
                f"{problem}: wiretag cannot run the registry's rule {listed}. Use a client that "
                f"can; or, to {stage.verb} as if there were no such rule, pass "
                f"ignore_rules={{{repr(names)[1:-1]:.400}}}, or --ignore-rule to a command."
            )


def _active(rule_set: Any, stage: Stage) -> Iterator[dict[str, Any]]:
    """A rule whose mode we do not know may be one for this stage."""
    if rule_set.get("enableAt") in _NOT_IN_CLIENTS:
        return
    for rule in (each for name in stage.lists for each in rule_set.get(name) or ()):
        mode = rule.get("mode")
        if rule.get("disabled") is not True and (mode in stage.modes or mode not in _MODES):
            yield rule
