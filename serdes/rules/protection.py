"""Finds the fields that a subject's other versions encrypt, and that one schema would not."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from wiretag.serdes.changes import BODY, Changes
from wiretag.serdes.errors import EncodeError
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_source import Version
from wiretag.serdes.transforms.pipeline import Pipeline, changes_of, missing_fields, unlabelled
from wiretag.serdes.transforms.transform import RuleTransform, TransformContext
from wiretag.serdes.values.field_paths import is_within, values_at

Bind = Callable[[Schema], Pipeline | None]
"""Binds the subject's present rules to one of its versions."""


def no_longer_encrypted(
    schema: Schema, own: Changes, history: Sequence[Version], bind: Bind
) -> Iterator[tuple[Version, str]]:
    """`own` is what `schema` encrypts. For each field, the newest version that has it decides."""
    absences: list[tuple[str, ...]] = []
    for version, other in _newest_first(schema, history):
        if pipeline := bind(other):
            needed = pipeline.changes_within(schema, schema.name, declared_only=True)
            for path in needed.beyond(own).encrypted:
                if all(is_within(unlabelled(path), each) for each in absences):
                    yield version, path
        absences.append(missing_fields(other, schema))


def not_declared(schema: Schema, history: Sequence[Version], bind: Bind) -> tuple[str, ...]:
    """The encrypted properties that an open object could carry, though its schema lacks them."""
    found: dict[str, None] = {}
    for _, other in _newest_first(schema, history) if schema.self_describing else ():
        absent = missing_fields(schema, other)
        paths = map(unlabelled, changes_of(bind(other), schema.name).encrypted)
        found |= dict.fromkeys(each for each in paths if each != BODY and is_within(each, absent))
    return tuple(found)


class Undeclared(RuleTransform):
    """Refuses a message that has one of `paths`, which no reader of its id would decrypt."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths

    def bind_check(self, context: TransformContext) -> Callable[[bytes], bytes]:
        edit = context.schema.body_editor()

        def refuse(value: Any) -> Any:
            for path in self._paths:
                if any(each is not None for each in values_at(value, path)):
                    raise EncodeError(
                        "another version encrypts this property, and this one does not declare "
                        "it. Leave it out, or pass the event on with forward",
                        path,
                    )

        def check(body: bytes) -> bytes:
            edit(body, refuse)
            return body

        return check


def _newest_first(schema: Schema, history: Sequence[Version]) -> Iterator[tuple[Version, Schema]]:
    for version in reversed(history):
        if other := version.schema.counterpart(schema):
            yield version, other
