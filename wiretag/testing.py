"""For your own test suite: a registry, sample values, and guards on your schemas and handlers."""

import asyncio
import inspect
import json
import os
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any
from urllib.parse import quote

from wiretag import explanation
from wiretag.registry_client import Registry
from wiretag.serdes.compatibility import Level, check
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import DecodeError, SchemaError
from wiretag.serdes.event import Event
from wiretag.serdes.formats import parse_schema
from wiretag.serdes.given import as_schemas, classes_in
from wiretag.serdes.rewrite.newer_version import fill, newer_version
from wiretag.serdes.rewrite.refusals import UnrecognisedPart
from wiretag.serdes.schema import Schema
from wiretag.serdes.serializer import Serializer
from wiretag.serdes.typed.hints import shape_of
from wiretag.serdes.typed.sampling import suited
from wiretag.serdes.typed.shapes import Shape

__all__ = ["assert_compatible", "assert_forwards", "registry", "samples"]

_HISTORY_FORMAT = 1  # Files in it must stay readable for ever.
_RECORD = "WIRETAG_RECORD"
_MOST_REFUSALS = 20_000

if find_spec("pytest"):
    import pytest

    @pytest.fixture
    def registry() -> Iterator[Registry]:
        """An empty registry in memory, for one test."""
        with Registry("memory://") as empty:
            yield empty


def samples(schema: Any, count: int = 100, *, seed: int = 0) -> list[Any]:
    """Random values, as a deserializer of this schema or class gives them."""
    with Registry("memory://") as scratch:
        return list(islice(_samples(schema, scratch, Random(seed)), count))


def assert_compatible(
    current: Any, history: str | os.PathLike[str], *, level: Level = "FULL_TRANSITIVE"
) -> None:
    """Hold a schema or class, or each of a list, to its versions in the folder `history`.

    A compatible version that is not there yet fails too, unless WIRETAG_RECORD=1 lets it be added.
    """
    __tracebackhide__ = True
    faults = [
        f"{schema.described}:\n{fault}"
        for schema in as_schemas(current)
        if (fault := _fault(schema, Path(history), level))
    ]
    if faults:
        raise AssertionError("\n\n".join(faults))


def assert_forwards(
    handler: Callable[[Event], object],
    schema: Any,
    values: Iterable[Any] | None = None,
    *,
    into: Any = None,
) -> None:
    """Fail if `forward` would refuse the handler's edits once a producer has added fields.

    Each of `values`, by default `samples(schema)`, is written in a made-up newer version that has
    one more field in every record. `handler`, which may be async, edits the `Event` that is read.
    """
    __tracebackhide__ = True
    with Registry("memory://", compatibility="NONE") as scratch:
        serialize = Serializer(scratch, schema, subject="events")
        deserialize, as_written = Deserializer(scratch, schema, into=into), Deserializer(scratch)
        producers = {
            each: Serializer(scratch, newer_version(each), subject="events")
            for each in serialize.schemas
        }
        for value in samples(schema) if values is None else values:
            produce = producers[serialize.schema_for(value)]
            event = deserialize.read(produce(fill(as_written(serialize(value)), *produce.schemas)))
            if inspect.isawaitable(result := handler(event)):
                asyncio.run(_awaited(result))
            try:
                serialize.forward(event)
            except UnrecognisedPart as refusal:
                raise AssertionError(
                    f"Once a producer adds a field, forward will refuse this edit at "
                    f"{refusal.located}.\nThe handler was given {value!r:.500}"
                ) from None


async def _awaited(result: Awaitable[object]) -> None:
    await result


def _samples(given: Any, registry: Registry, random: Random) -> Iterator[Any]:
    def draw(schema: Schema, shape: Shape) -> Any:
        return suited(schema.sample(random), shape, random) if shape else schema.sample(random)

    kinds = [
        (
            partial(draw, schema, shape_of(cls) if cls else ()),
            Serializer(registry, schema, subject=schema.digest.hex()),
        )
        for schema, cls in zip(as_schemas(given), classes_in(given), strict=True)
    ]
    deserialize = Deserializer(registry, given)
    while True:
        yield _accepted(*random.choice(kinds), deserialize)


def _accepted(draw: Callable[[], Any], serialize: Serializer, deserialize: Deserializer) -> Any:
    """Draws only the refused field again, since several would seldom be right at once."""
    value = draw()
    for _ in range(_MOST_REFUSALS):
        try:
            return deserialize(serialize(value))
        except DecodeError as error:
            refusal, name = error, re.split(r"[.\[]", error.path)[0]
            value = value | {name: draw()[name]} if name else draw()
    raise SchemaError(f"the class refuses random values: {refusal.located}") from refusal


def _fault(schema: Schema, folder: Path, level: Level) -> str | None:
    if schema.name is None:
        raise SchemaError("a history is kept by the type's name, and this schema has none")
    path = folder / f"{quote(schema.name, safe='')}.json"
    saved, versions = _read_history(path, schema)
    report = check(schema, versions, level=level)
    if not report.compatible:
        labels = [f"version {number}" for number in range(1, len(versions) + 1)]
        return "\n".join(explanation.as_lines(explanation.as_data(report, labels)))
    if schema in versions:
        return None
    if os.environ.get(_RECORD) != "1":
        return f"It is compatible, but {path} lacks it. Run once with {_RECORD}=1, and commit that."
    folder.mkdir(parents=True, exist_ok=True)
    contents = {"format": _HISTORY_FORMAT, "versions": [*saved, _saved(schema)]}
    draft = path.with_suffix(".partial")
    draft.write_text(json.dumps(contents, indent=2) + "\n")
    draft.replace(path)
    return None


def _read_history(path: Path, schema: Schema) -> tuple[list[Any], Sequence[Schema]]:
    if not path.exists():
        return [], []
    try:
        contents = json.loads(path.read_bytes())
        if contents["format"] != _HISTORY_FORMAT:
            raise SchemaError(f"{path} is in a newer format than this wiretag reads")
        versions = [_restored(each) for each in contents["versions"]]
    except (ValueError, KeyError, TypeError) as error:
        raise SchemaError(f"{path} is not a history of schemas: {error!r}") from error
    return contents["versions"], [each.counterpart(schema) or each for each in versions]


def _saved(schema: Schema) -> dict[str, Any]:
    imports = {name: _saved(each) for name, each in schema.imports.items()}
    return {"schemaType": schema.schema_type, "schema": schema.text, "imports": imports}


def _restored(saved: dict[str, Any]) -> Schema:
    imports = {name: _restored(each) for name, each in saved["imports"].items()}
    return parse_schema(saved["schemaType"], saved["schema"], imports)
