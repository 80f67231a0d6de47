"""Finds a small event that shows a mismatch, by describing one as a schema and sampling that."""

from contextlib import suppress
from functools import partial, reduce
from random import Random
from typing import Any, NamedTuple

from wiretag.serdes.errors import DecodeError, EncodeError, SchemaError, join_path
from wiretag.serdes.formats.json_schema.compatibility import RESHAPED, MatchPath, Violation
from wiretag.serdes.formats.json_schema.drafts import Subschema
from wiretag.serdes.formats.json_schema.encoding import Encoding
from wiretag.serdes.formats.json_schema.model import Model, Node
from wiretag.serdes.formats.json_schema.samples import PLAIN_FROM_DEPTH, ValidatingSampler
from wiretag.serdes.formats.json_schema.validation_errors import fault
from wiretag.serdes.formats.json_schema.values import at_key
from wiretag.serdes.mismatches import DEFAULT_CHANGED, Example
from wiretag.serdes.schema import Schema

_TRIES = 8


class RootedSchema(NamedTuple):
    """The writer's or the reader's schema, with its root node."""

    schema: Schema
    root: Node


def path_of(violation: Violation, way: MatchPath) -> str:
    return reduce(join_path, [*(pair.step(key) for pair, key in way), violation.name])


def example(
    writer: RootedSchema,
    reader: RootedSchema,
    encoding: Encoding,
    violation: Violation,
    way: MatchPath,
) -> Example | None:
    if violation.rule is RESHAPED:
        return None
    written, read = writer.root.model, reader.root.model
    both = Model({**written.targets, **read.targets}, binary=written.binary)
    random = Random(0)
    with suppress(SchemaError, EncodeError, RecursionError):
        events = _events(both, violation, way)
        for _ in range(_TRIES):
            event = writer.schema.from_json(
                ValidatingSampler(random).sample(events, PLAIN_FROM_DEPTH)
            )
            # None would go out as a tombstone, which no schema is asked about.
            if event is not None and (
                shown := _shown(event, writer, reader, encoding, both, violation, way)
            ):
                return shown
    return None


def _events(model: Model, violation: Violation, way: MatchPath) -> Node:
    case = violation.case
    wanted: list[Subschema] = [*case.members, violation.like]
    if violation.broken is not None:
        wanted.append({"not": violation.broken})
    for pair, key in reversed(way):
        part, case = {"allOf": wanted}, pair.writer
        if isinstance(key, int):
            around = {"type": "array", "minItems": key + 1, "prefixItems": [*[True] * key, part]}
        else:
            name = pair.made_up(key)
            around = {"type": "object", "required": [name], "properties": {name: part}}
        wanted = [*case.members, around]
    return model.node(wanted, case.decided)


def _shown(
    event: Any,
    writer: RootedSchema,
    reader: RootedSchema,
    encoding: Encoding,
    both: Model,
    violation: Violation,
    way: MatchPath,
) -> Example | None:
    body = writer.schema.writer().encode(event)
    if violation.broken is None:
        # Other readers fill in their own default, where ours give the writer's.
        taken_for = reader if violation.rule is DEFAULT_CHANGED else writer
        try:
            read = reader.schema.resolve(taken_for.schema).reader.decode(body)
        except DecodeError as error:
            return Example(event, error.located)
        return Example(event, read=read) if violation.rule is DEFAULT_CHANGED else None
    part = encoding.loads(body)
    if reader.root.accepts(part, formats=True):
        return None
    keys = [key if isinstance(key, int) else pair.made_up(key) for pair, key in way]
    part = reduce(lambda outer, key: outer[key], keys, part)
    found = fault(both.node([violation.broken]), part, formats=True)
    return Example(event, reduce(partial(at_key, declared=keys), reversed(keys), found).located)
