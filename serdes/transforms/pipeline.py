"""A serde's transforms, bound to one schema and subject, as two functions of a whole message."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

from wiretag.serdes.changes import BODY, Changes
from wiretag.serdes.codec.nodes import Writer
from wiretag.serdes.errors import ENVIRONMENT_ERRORS, DecodeError, EncodeError, ValueFault
from wiretag.serdes.limits import limits
from wiretag.serdes.schema import BodyEditor, Schema
from wiretag.serdes.schema_files import nesting_checked
from wiretag.serdes.transforms.fields import (
    Edit,
    Part,
    edit_of,
    fields_in,
    path_in,
    paths_to,
    require_text_or_bytes,
)
from wiretag.serdes.transforms.transform import Hooks, RuleTransform, Transform, TransformContext
from wiretag.serdes.values.field_paths import is_within, undeclared
from wiretag.serdes.values.value_type import RecordField

_Bound = Sequence[tuple[Transform, Hooks]]
"""In the transforms' order."""

_BRANCH = re.compile(r"\.?<[^>]*>")
_ADVICE = "Check that its producer and this consumer have the same transforms."


def as_transforms(given: Iterable[Transform]) -> tuple[Transform, ...]:
    """Refuses one that would do nothing, since a misspelt method must not mean plaintext."""
    transforms = tuple(given)
    for each in transforms:
        if not isinstance(each, Transform) or not (_has_fields(each) or _has_body(each)):
            raise TypeError(
                "transforms= takes instances of Transform that override bind_field or bind_body; "
                f"got {each.__name__ if isinstance(each, type) else type(each).__name__}"
            )
    return transforms


class Pipeline:
    """Encoding runs the conditions, changes the fields and then the body, in the transforms' order.

    Both directions take a message and the place where its body starts. As in Confluent's payload
    encryption, Protobuf's message indexes come before that, and an Avro union's index does not.
    """

    def __init__(
        self, transforms: Sequence[Transform], schema: Schema, subject: str | None
    ) -> None:
        self._schema = schema = as_stored(schema)
        self._context = context = TransformContext(schema, subject)
        self._rules = [each for each in transforms if isinstance(each, RuleTransform)]
        self._body = [(each, hooks) for each in transforms if (hooks := each.bind_body(context))]
        self._fields: dict[RecordField, _Bound] = {}
        if choosing := list(filter(_has_fields, transforms)):
            self._bind_fields(choosing, context)
        self._undo_body = _decoder(self._body) if self._body else None
        self._encoding: list[Edit] | None = None

    def prepare(self) -> None:
        """Before `encode`, and again from time to time. It blocks, to get the rules' keys."""
        for rule in self._rules:
            if any(_has(bound, rule) for bound in (self._body, *self._fields.values())):
                rule.prepare()
        if self._encoding is None:
            steps = [*self._checks(), *self._editing(self._fields, _encoder, EncodeError)]
            self._encoding = [*steps, _encoder(self._body)] if self._body else steps

    def encode(self, message: bytes, start: int) -> bytes:
        assert self._encoding is not None
        body = message[start:]
        for step in self._encoding:
            body = step(body)
        if start + len(body) > limits.message_bytes:
            raise EncodeError(
                f"after its transforms it is over {limits.message_bytes} bytes "
                "(limits.message_bytes)"
            )
        return message[:start] + body

    def decode_body(self, message: bytes, start: int) -> bytes:
        if len(message) > limits.message_bytes:
            raise DecodeError(f"it is over {limits.message_bytes} bytes (limits.message_bytes)")
        undo = self._undo_body
        return message if undo is None else message[:start] + undo(message[start:])

    def decoding(
        self, name: str | None, lacks: Callable[[str], bool]
    ) -> tuple[list[Edit], Changes]:
        """The steps after `decode_body`, for a reader of the type `name`. It blocks.

        A rule is left out if the reader `lacks` all of its fields, and cannot get its key.
        """
        checks, fields, sealed = self._checks(), dict(self._fields), tuple[str, ...]()
        for rule in self._rules if not checks else ():
            own = [field for field, bound in self._fields.items() if _has(bound, rule)]
            paths = paths_of(own, self._schema, name)
            if paths and all(map(lacks, paths)) and not rule.can_decode():
                sealed += paths
                fields = {field: bound for field, bound in fields.items() if field not in own}
        steps = [*self._editing(fields, _decoder, DecodeError), *checks]
        return steps, self.changes(name)._replace(sealed=sealed)

    def changes(self, name: str | None) -> Changes:
        """What it changes in a message of the type `name`."""

        def by(rules: bool) -> tuple[str, ...]:
            def counts(bound: _Bound) -> bool:
                return any(isinstance(each, RuleTransform) is rules for each, _ in bound)

            fields = [each for each, bound in self._fields.items() if counts(bound)]
            paths = paths_of(fields, self._schema, name)
            return (*paths, BODY) if counts(self._body) else paths

        return Changes(by(rules=False), by(rules=True))

    def changes_within(
        self, other: Schema, name: str | None, *, declared_only: bool = False
    ) -> Changes:
        """Those of its `changes` that concern data which another version can hold, by its names."""
        # An open object can hold a field that it does not declare.
        is_closed = declared_only or not other.self_describing
        absent = missing_fields(other, self._schema) if is_closed else ()
        held = self.changes(name).only(lambda path: not is_within(unlabelled(path), absent))
        return as_named_in(other, held, self._schema, name)

    def _bind_fields(self, transforms: Sequence[Transform], context: TransformContext) -> None:
        self._editor = self._schema.body_editor()
        for field, record in fields_in(self._schema.value_type()):
            if bound := [(t, h) for t in transforms if (h := t.bind_field(field, record, context))]:
                require_text_or_bytes(field)
                self._fields[field] = bound

    def _checks(self) -> list[Edit]:
        return [check for each in self._rules if (check := each.bind_check(self._context))]

    def _editing(
        self,
        fields: Mapping[RecordField, _Bound],
        hook_of: Callable[[_Bound], Edit],
        fault: type[ValueFault],
    ) -> list[Edit]:
        if not fields:
            return []
        with nesting_checked():
            hooks = {field: hook_of(bound) for field, bound in fields.items()}
            return [
                partial(_edited, self._editor, edit_of(self._schema.value_type(), hooks), fault)
            ]


class TransformingWriter(Writer):
    """Writes a message with another writer, and then encodes it with a pipeline."""

    def __init__(self, plain: Writer, pipeline: Pipeline, start: int) -> None:
        self._plain, self._pipeline, self._start = plain, pipeline, start

    def encode(self, value: object, prefix: bytes = b"") -> bytes:
        return self._pipeline.encode(self._plain.encode(value, prefix), self._start)


def paths_of(fields: Collection[RecordField], schema: Schema, name: str | None) -> tuple[str, ...]:
    """Where these fields are in a message of the type `name`."""
    if not fields:
        return ()
    with nesting_checked():
        return paths_to(_root(schema, name), set(fields))


def missing_fields(one: Schema, other: Schema, *, by_branch: bool = False) -> tuple[str, ...]:
    """The paths of `other` that have no counterpart in `one`."""
    if one.self_describing:
        return undeclared(other.value_type(), one.value_type(), by_branch=by_branch)
    return other.resolve(one).defaulted


def unlabelled(path: str) -> str:
    """Without the names of a union's branches."""
    return _BRANCH.sub("", path).removeprefix(".")


def as_named_in(other: Schema, changes: Changes, own: Schema, name: str | None) -> Changes:
    """`changes` are in the type `name` of `own`, and `other` may have renamed their fields."""
    if not changes:
        return changes
    return changes.renamed(partial(path_in, _root(other, name), root=_root(own, name)))


def _root(schema: Schema, name: str | None) -> Part:
    root = schema.value_type()
    return next((each for each in root.records if each.closed and each.name == name), root)


def changes_of(pipeline: Pipeline | None, name: str | None) -> Changes:
    return Changes() if pipeline is None else pipeline.changes(name)


def body_start(prefix: bytes, schema: Schema) -> int:
    """`prefix` is a schema id and the marker of `schema`."""
    return len(prefix) - (0 if schema.marker_is_prefix else len(schema.marker))


def as_stored(schema: Schema) -> Schema:
    """Producers and consumers must bind the same schema, whatever class or branch they hold."""
    if schema.marker_is_prefix:
        return schema.select(schema.marker)[0]
    return schema.from_registry(schema.text, schema.imports) if schema.marker else schema


def _has(bound: _Bound, rule: RuleTransform) -> bool:
    return any(each is rule for each, _ in bound)


def _has_fields(transform: Transform) -> bool:
    if isinstance(transform, RuleTransform):
        return transform.chooses_fields
    return type(transform).bind_field is not Transform.bind_field


def _has_body(transform: Transform) -> bool:
    return type(transform).bind_body is not Transform.bind_body


def _edited(editor: BodyEditor, edit: Edit, fault: type[ValueFault], body: bytes) -> bytes:
    """An editor both reads and writes, and its caller expects the errors of only one of those."""
    try:
        return editor(body, edit)
    except fault:
        raise
    except ValueFault as error:
        raise fault(error.reason, error.path) from None
    except RecursionError as error:
        raise fault.of(error) from None


def _encoder(bound: _Bound) -> Edit:
    def fault(what: str) -> ValueFault:
        return EncodeError(f"a transform {what}")

    return _chained([_guarded(each, encode, fault) for each, (encode, _) in bound])


def _decoder(bound: _Bound) -> Edit:
    def fault(what: str) -> ValueFault:
        return DecodeError(f"a transform {what}").advising(_ADVICE)

    return _chained([_guarded(each, decode, fault) for each, (_, decode) in bound][::-1])


def _chained(functions: list[Edit]) -> Edit:
    return functions[0] if len(functions) == 1 else partial(reduce, _applied, functions)


def _applied(value: Any, function: Edit) -> Any:
    return function(value)


def _guarded(transform: Transform, function: Edit, fault: Callable[[str], ValueFault]) -> Edit:
    """The text of a user's error is kept out of ours, since it may quote the plaintext."""

    def call(value: Any) -> Any:
        kind = str if isinstance(value, str) else bytes
        try:
            result = function(value)
        except ENVIRONMENT_ERRORS:
            raise
        except Exception as error:
            failure = fault(f"raised {type(error).__name__}").caused_by(error)
        else:
            if isinstance(result, kind):
                return result
            failure = fault(f"returned {type(result).__name__} for {kind.__name__}")
        raise failure

    return function if isinstance(transform, RuleTransform) else call
