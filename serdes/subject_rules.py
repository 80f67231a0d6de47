"""Binds a serializer's transforms, and its subjects' rules, to the schemas that it writes."""

import logging
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from threading import Thread
from time import monotonic
from weakref import WeakValueDictionary

from wiretag.serdes.bounded_cache import remember
from wiretag.serdes.changes import BODY, NOTHING, Changes
from wiretag.serdes.errors import RegistryUnavailable, RuleError, SchemaError, WiretagError
from wiretag.serdes.registered_versions import Destination
from wiretag.serdes.rules.protection import Bind, Undeclared, no_longer_encrypted, not_declared
from wiretag.serdes.rules.rule_sets import WRITING, declares_encryption, problem
from wiretag.serdes.rules.runner import RuleRunner
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_source import NO_RULES, Declared, SchemaSource, Version, Wait
from wiretag.serdes.transforms.pipeline import Pipeline, changes_of
from wiretag.serdes.transforms.transform import Transform

logger = logging.getLogger("wiretag.registry")

_IDLE_WAIT = 1.0


class Unprotected(RuleError):
    """Under this schema id, data that the subject protects would go out in the clear."""


class SubjectRules:
    """Every method but `recheck` blocks. A pipeline of None leaves messages as they are."""

    def __init__(
        self, registry: SchemaSource, runner: RuleRunner, transforms: Sequence[Transform]
    ) -> None:
        self._registry, self._runner, self._transforms = registry, runner, transforms
        self.has_transforms = bool(transforms)
        self._pipelines: dict[Hashable, Pipeline | None] = {}
        self._in_use = WeakValueDictionary[int, Pipeline]()
        self._latest: dict[str, Version | None] = {}
        """Each subject's latest version, if that had rules when its routes were made."""
        self._fetched: dict[str, Declared] = {}
        self._has_just_changed = False
        self._check: tuple[Thread, float] | None = None

    def expected(self, subject: str, schema: Schema) -> Pipeline | None:
        """The pipeline that `schema` would have as a new version, by the rules last fetched."""
        return self._pipeline(subject, schema, self._fetched[subject])

    def before_registering(self, subject: str, schema: Schema) -> Pipeline | None:
        """A write that a rule refuses must not leave a version behind."""
        latest = self._noted(subject, self._registry.rule_sets(None, subject).latest)
        return self._ready(subject, schema, latest.declared if latest else NO_RULES, latest)

    def of_id(self, subject: str, schema: Schema, schema_id: int) -> tuple[int, Pipeline | None]:
        """A rule comes with a new version, and so the same schema may have a newer id."""
        declared, latest = self._registry.rule_sets(schema_id, subject)
        if self._noted(subject, latest) and latest and latest.declared != declared:
            versions = self._registry.history(subject)
            same = [e for e in versions if e.id == schema_id or e.schema.digest == schema.digest]
            if same and same[-1].rule_set:
                schema_id, declared = same[-1].id, same[-1].declared
        return schema_id, self._ready(subject, schema, declared, latest)

    def of_latest(self, subject: str, own: Schema, to: Destination) -> Pipeline | None:
        """For `use_latest`. Versions may differ in their tags, and that must not bare a field."""
        declared, latest = self._registry.rule_sets(to.id, subject)
        pipeline = self._ready(subject, to.schema, declared, self._noted(subject, latest))
        name, by_own_tags = to.schema.name, self._pipeline(subject, own, declared)
        needed = by_own_tags.changes_within(to.schema, name) if by_own_tags else NOTHING
        if bare := needed.beyond(changes_of(pipeline, name)):
            raise SchemaError(
                f"use_latest is on, but under {to.label} {bare.complaint()}. Register a version "
                "that has the serializer's tags."
            )
        return pipeline

    def recheck(self, wait: Wait, forget: Callable[[], object], *, was_idle: bool) -> None:
        """Looks for new rules and expired keys on a thread, since the registry may be away.

        Only a producer that has been idle waits for that, and then briefly.
        """
        if self._check is None and self._latest:
            thread = Thread(target=self._refresh, args=[forget], name="wiretag-rules", daemon=True)
            thread.start()
            self._check = thread, monotonic() + _IDLE_WAIT * was_idle
        if (check := self._check) and check[0].is_alive() and monotonic() < check[1]:
            wait(check, partial(check[0].join, check[1] - monotonic()))
        self._check = None

    def _refresh(self, forget: Callable[[], object]) -> None:
        # A route that was being made as the rules changed may have outlived the first `forget`.
        has_changed, self._has_just_changed = self._has_just_changed, False
        for subject, before in self._latest.copy().items():
            try:
                now = self._registry.rule_sets(None, subject).latest
            except RegistryUnavailable:
                break  # Producers go on through an outage.
            except WiretagError as error:
                logger.warning("Cannot look for new rules of subject %r: %s", subject, error)
                continue
            if (now and (now.id, now.declared)) != (before and (before.id, before.declared)):
                self._latest[subject] = now
                has_changed = self._has_just_changed = True
        if has_changed:
            forget()
        for pipeline in filter(None, (each() for each in self._in_use.valuerefs())):
            try:
                pipeline.prepare()
            except WiretagError as error:
                logger.warning("An expired key is still used: %s", error)

    def _noted(self, subject: str, latest: Version | None) -> Version | None:
        self._latest.setdefault(subject, latest)
        self._fetched[subject] = latest.declared if latest else NO_RULES
        return latest

    def _ready(
        self, subject: str, schema: Schema, declared: Declared, latest: Version | None
    ) -> Pipeline | None:
        pipeline = self._pipeline(subject, schema, declared)
        if latest is not None:
            history = self._registry.history(subject) or [latest]
            own = changes_of(pipeline, schema.name)
            bind = partial(self._pipeline, subject, declared=latest.declared)
            _require_as_protected(subject, schema, own, history, bind)
            if BODY not in own.encrypted and (strays := not_declared(schema, history, bind)):
                pipeline = self._pipeline(subject, schema, declared, strays)
        self._require_rule_for_kms(subject, declared, latest.declared if latest else NO_RULES)
        if pipeline is not None:
            pipeline.prepare()
            self._in_use[id(pipeline)] = pipeline
        return pipeline

    def _pipeline(
        self, subject: str, schema: Schema, declared: Declared, refused: tuple[str, ...] = ()
    ) -> Pipeline | None:
        key = subject, schema, declared, refused
        with suppress(KeyError):
            return self._pipelines[key]
        transforms = [*self._transforms, *self._runner.for_writing(subject, schema, declared)]
        transforms += [Undeclared(refused)] if refused else []
        return remember(
            self._pipelines, key, Pipeline(transforms, schema, subject) if transforms else None
        )

    def _require_rule_for_kms(self, subject: str, *declared: Declared) -> None:
        """A producer that starts before its rule is declared must not write plaintext meanwhile."""
        if self._runner.keys.has_kms and not any(map(declares_encryption, declared)):
            raise Unprotected(
                f"{problem(WRITING, subject)}: the serializer has kms=, but no rule encrypts "
                "anything there. Declare one first, with registry.register(subject, schema, "
                "rules=[Encrypt(...)]). To write plaintext, leave out kms=, or declare the rule "
                "with disabled=True."
            )


def _require_as_protected(
    subject: str, schema: Schema, own: Changes, history: Sequence[Version], bind: Bind
) -> None:
    """An id from before a rule lacks it, and a new version may have dropped a tag."""
    by_own_tags = changes_of(bind(schema), schema.name).beyond(own).encrypted
    by_others = no_longer_encrypted(schema, own, history, bind)
    for version, path in chain(by_others, ((history[-1], each) for each in by_own_tags)):
        raise Unprotected(
            f"{problem(WRITING, subject)}: version {version.number} encrypts {path:.500}, and "
            f"this version of {schema.described} would not. Register it with the same rules and "
            "tags, or pass use_latest=True."
        )
