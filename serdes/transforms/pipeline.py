"""A serde's transforms, bound to one schema and subject, as two functions of a whole message."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from wiretag.serdes.codec.nodes import Writer
from wiretag.serdes.errors import ENVIRONMENT_ERRORS, DecodeError, EncodeError, ValueFault
from wiretag.serdes.limits import limits
from wiretag.serdes.schema import BodyEditor, Schema
from wiretag.serdes.schema_files import nesting_checked
from wiretag.serdes.transforms.fields import (
    Edit,
    edit_of,
    fields_in,
    paths_to,
    require_text_or_bytes,
)
from wiretag.serdes.transforms.transform import Hooks, Transform, TransformContext
from wiretag.serdes.values.value_type import RecordField

_BODY = "the body"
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
    """Encoding changes the fields and then the body, each in the transforms' order.

    Both directions take a message and the place where its body starts. As in Confluent's payload
    encryption, Protobuf's message indexes come before that, and an Avro union's index does not.
    """

    def __init__(
        self, transforms: Sequence[Transform], schema: Schema, subject: str | None
    ) -> None:
        schema = _as_stored(schema)
        context = TransformContext(schema, subject)
        self._schema = schema
        self._fields: dict[RecordField, list[Hooks]] = {}
        self._body = [hooks for each in transforms if (hooks := each.bind_body(context))]
        self._encoding: list[Edit] = []
        self._decoding: list[Edit] = []
        if any(map(_has_fields, transforms)):
            self._bind_fields(transforms, context)
        if self._body:
            self._encoding.append(_encoder(self._body))
            self._decoding.insert(0, _decoder(self._body))

    def encode(self, message: bytes, start: int) -> bytes:
        body = message[start:]
        for step in self._encoding:
            body = step(body)
        if start + len(body) > limits.message_bytes:
            raise EncodeError(
                f"after its transforms it is over {limits.message_bytes} bytes "
                "(limits.message_bytes)"
            )
        return message[:start] + body

    def decode(self, message: bytes, start: int) -> bytes:
        if len(message) > limits.message_bytes:
            raise DecodeError(f"it is over {limits.message_bytes} bytes (limits.message_bytes)")
        body = message[start:]
        for step in self._decoding:
            body = step(body)
        return message[:start] + body

    def changes(self, name: str | None) -> tuple[str, ...]:
        """What it changes in a message of the type `name`: the paths of fields, and the body."""
        found: tuple[str, ...] = ()
        if self._fields:
            root = self._schema.value_type()
            named = [each for each in root.records if each.closed and each.name == name]
            with nesting_checked():
                found = paths_to(named[0] if named else root, self._fields)
        return (*found, _BODY) if self._body else found

    def changes_within(self, other: Schema, name: str | None) -> list[str]:
        """Those of its `changes` that concern data which another version can hold."""
        if other.self_describing:  # An open object can hold a field that it does not declare.
            return list(self.changes(name))
        absent = self._schema.resolve(other).defaulted
        inside = tuple(f"{path}{step}" for path in absent for step in ".[")
        return [
            path
            for path in self.changes(name)
            if not f"{_BRANCH.sub('', path)}.".removeprefix(".").startswith(inside)
        ]

    def _bind_fields(self, transforms: Sequence[Transform], context: TransformContext) -> None:
        editor, root = self._schema.body_editor(), self._schema.value_type()
        for field, record in fields_in(root):
            if hooks := [h for t in transforms if (h := t.bind_field(field, record, context))]:
                require_text_or_bytes(field)
                self._fields[field] = hooks
        if self._fields:
            with nesting_checked():
                encode = edit_of(root, {f: _encoder(each) for f, each in self._fields.items()})
                decode = edit_of(root, {f: _decoder(each) for f, each in self._fields.items()})
            self._encoding.append(partial(_edited, editor, encode, EncodeError))
            self._decoding.append(partial(_edited, editor, decode, DecodeError))


class TransformingWriter(Writer):
    """Writes a message with another writer, and then encodes it with a pipeline."""

    def __init__(self, plain: Writer, pipeline: Pipeline, start: int) -> None:
        self._plain, self._pipeline, self._start = plain, pipeline, start

    def encode(self, value: object, prefix: bytes = b"") -> bytes:
        return self._pipeline.encode(self._plain.encode(value, prefix), self._start)


def body_start(prefix: bytes, schema: Schema) -> int:
    """`prefix` is a schema id and the marker of `schema`."""
    return len(prefix) - (0 if schema.marker_is_prefix else len(schema.marker))


def _as_stored(schema: Schema) -> Schema:
    """Producers and consumers must bind the same schema, whatever class or branch they hold."""
    if schema.marker_is_prefix:
        return schema.select(schema.marker)[0]
    return schema.from_registry(schema.text, schema.imports) if schema.marker else schema


def _has_fields(transform: Transform) -> bool:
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


def _encoder(hooks: list[Hooks]) -> Edit:
    return _chained(
        [encode for encode, _ in hooks], lambda what: EncodeError(f"a transform {what}")
    )


def _decoder(hooks: list[Hooks]) -> Edit:
    return _chained(
        [decode for _, decode in reversed(hooks)],
        lambda what: DecodeError(f"a transform {what}").advising(_ADVICE),
    )


def _chained(functions: list[Edit], fault: Callable[[str], ValueFault]) -> Edit:
    """The text of a function's error is kept out of ours, since it may quote the plaintext."""

    def call(value: Any) -> Any:
        kind = str if isinstance(value, str) else bytes
        for function in functions:
            try:
                value = function(value)
            except ENVIRONMENT_ERRORS:
                raise
            except Exception as error:
                failure = fault(f"raised {type(error).__name__}").caused_by(error)
                break
            if not isinstance(value, kind):
                raise fault(f"returned {type(value).__name__} for {kind.__name__}")
        else:
            return value
        raise failure

    return call
