"""Judges a new version of a schema against the old ones, at a compatibility level."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, get_args

from wiretag.serdes.compatibility.contract import Contract
from wiretag.serdes.errors import SchemaError
from wiretag.serdes.mismatches import KEY_CHANGED, AffectedReaders, Finding
from wiretag.serdes.schema import Schema

Level = Literal[
    "NONE",
    "BACKWARD",
    "BACKWARD_TRANSITIVE",
    "FORWARD",
    "FORWARD_TRANSITIVE",
    "FULL",
    "FULL_TRANSITIVE",
]
LEVELS: tuple[Level, ...] = get_args(Level)
DeployOrder = Literal["any", "consumers first", "producers first", "none"]

_PROTECTED: dict[str, tuple[AffectedReaders, ...]] = {
    "NONE": (),
    "BACKWARD": ("new readers",),
    "FORWARD": ("old readers",),
    "FULL": ("new readers", "old readers"),
}
_ORDERS: dict[frozenset[str], DeployOrder] = {
    frozenset(): "any",
    frozenset({"old readers"}): "consumers first",
    frozenset({"new readers"}): "producers first",
}
KEY_DETAIL = "the schema id is part of a key's bytes, so equal keys may go to other partitions"


@dataclass(frozen=True)
class Report:
    """The result of `check`: whether a version is compatible, why not, and how to deploy it."""

    new: Schema = field(repr=False)
    history: tuple[Schema, ...] = field(repr=False)
    level: Level
    findings: tuple[Finding, ...]
    """What hurts the readers that the level protects."""
    _contracts: tuple[Contract, ...] = field(repr=False, compare=False)
    """Of the history, and then of the new version."""

    @property
    def compatible(self) -> bool:
        return not any(finding.rule.breaking for finding in self.findings)

    @cached_property
    def tolerated(self) -> tuple[Finding, ...]:
        """What hurts the readers that the level does not protect."""
        others = [each for each in get_args(AffectedReaders) if each not in _protected(self.level)]
        *history, new = self._contracts
        return tuple(_findings(new, history, self.level, others))

    @property
    def deploy_order(self) -> DeployOrder:
        """Which side must be upgraded before the other."""
        if any(each.against is None for each in self.findings):
            return "none"
        hurt = frozenset(f.hurts for f in self.findings + self.tolerated if f.rule.breaking)
        return _ORDERS.get(hurt, "none")


def check(
    new: Schema | type | Contract,
    old: Schema | type | Sequence[Schema | type | Contract],
    *,
    level: Level = "FULL_TRANSITIVE",
    key: bool = False,
) -> Report:
    """Compare `new` with `old`: one schema or a history, oldest first. `key` says it is a key's."""
    if level not in LEVELS:
        raise SchemaError(f"unknown compatibility level {level!r}; use one of {', '.join(LEVELS)}")
    new = Contract.of(new)
    history = tuple(map(Contract.of, old if isinstance(old, Iterable) else [old]))
    findings = list(_findings(new, history, level, _protected(level)))
    for each in new.own_mismatches() if level != "NONE" else ():
        findings.append(Finding(**vars(each), hurts="new readers", against=None))
    if key and history and new.schema != history[-1].schema:
        latest = len(history) - 1
        findings.append(Finding(KEY_CHANGED, "", KEY_DETAIL, hurts="old readers", against=latest))
    schemas = tuple(each.schema for each in history)
    return Report(new.schema, schemas, level, tuple(findings), (*history, new))


def _protected(level: Level) -> tuple[AffectedReaders, ...]:
    return _PROTECTED[level.removesuffix("_TRANSITIVE")]


def _findings(
    new: Contract, history: Sequence[Contract], level: Level, sides: Sequence[AffectedReaders]
) -> Iterator[Finding]:
    places = range(len(history))
    for place in places if level.endswith("TRANSITIVE") else places[-1:]:
        old, between = history[place], history[place + 1 :]
        for hurts in sides:
            if any(each.accepted == _ORDERS[frozenset([hurts])] for each in between):
                continue  # That rollout has left none of this version's readers, or its messages.
            reader, writer = (new, old) if hurts == "new readers" else (old, new)
            for each in reader.mismatches(writer, between):
                yield Finding(**vars(each), hurts=hurts, against=place)
