"""Turns the rules of one schema id into transforms."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from uuid import UUID

from wiretag.serdes.errors import DecodeError, EncodeError, ValueFault
from wiretag.serdes.key_store import Kms
from wiretag.serdes.rules.conditions import bind_condition
from wiretag.serdes.rules.decryption import Decryptor
from wiretag.serdes.rules.encryption import Decrypting, Encrypting, Masking
from wiretag.serdes.rules.key_ring import KeyRing, KeySettings
from wiretag.serdes.rules.rule_sets import (
    ENCRYPTION_TYPES,
    READING_BODY,
    READING_VALUE,
    WRITING,
    Rule,
    RuleCheck,
    tags_by_pattern,
)
from wiretag.serdes.rules.tags import FieldTags
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_source import Declared, SchemaSource
from wiretag.serdes.transforms.pipeline import as_stored
from wiretag.serdes.transforms.transform import RuleTransform, TransformContext


class RuleRunner(RuleCheck):
    """One serde's rules, and its keys."""

    def __init__(self, registry: SchemaSource, ignored: Iterable[str], kms: Kms | None) -> None:
        super().__init__(ignored)
        self.masks = False
        """Whether it reads a mask in place of what is encrypted."""
        self.keys = KeyRing(registry, kms)
        self._registry = registry

    def for_writing(self, subject: str, schema: Schema, declared: Declared) -> list[RuleTransform]:
        """Raises `RuleError` if there is a rule that it cannot run."""
        self.require_runnable(WRITING, subject, declared)
        if not (rules := self.runnable(WRITING, subject, declared)):
            return []
        tags = FieldTags(as_stored(schema), tags_by_pattern(declared))
        return [
            Encrypting(each, tags, self.keys, subject)
            if each.type in ENCRYPTION_TYPES
            else _Condition(each, tags, EncodeError)
            for each in rules
        ]

    def has_any_for_reading(self, schema_id: int | UUID, declared: Declared) -> bool:
        return bool(self._reading(schema_id, declared))

    def for_reading(
        self, schema_id: int | UUID, schema: Schema, declared: Declared, likely: Sequence[str]
    ) -> list[RuleTransform]:
        """`likely` are the subjects that the topic suggests."""
        if not (rules := self._reading(schema_id, declared)):
            return []
        tags = FieldTags(as_stored(schema), tags_by_pattern(declared))
        encrypting = [each for each in rules if each.type in ENCRYPTION_TYPES]
        if self.masks and encrypting:  # A condition would be judging the masks.
            return [Masking(each, tags, schema_id, schema) for each in encrypting]
        subjects = partial(self._registry.subjects_of, schema_id, tuple(likely))
        return [
            Decrypting(each, tags, Decryptor(self.keys, KeySettings.of(each), likely, subjects))
            if each in encrypting
            else _Condition(each, tags, DecodeError)
            for each in rules
        ]

    def _reading(self, schema_id: int | UUID, declared: Declared) -> list[Rule]:
        stages = READING_VALUE, READING_BODY
        return [each for stage in stages for each in self.runnable(stage, schema_id, declared)]


class _Condition(RuleTransform):
    def __init__(self, rule: Rule, tags: FieldTags, fault: type[ValueFault]) -> None:
        self._rule, self._tags, self._fault = rule, tags, fault

    def bind_check(self, context: TransformContext) -> Callable[[bytes], bytes]:
        why_not = bind_condition(self._rule, context.schema, self._tags)

        def check(body: bytes) -> bytes:
            if (reason := why_not(body)) is not None:
                raise self._fault(f"it breaks the rule {self._rule.name!r:.80}: {reason}")
            return body

        return check
