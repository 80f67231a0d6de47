"""Helpers for your tests: a registry fixture, sample values, and checks of schemas and handlers."""

import asyncio
import inspect
import os
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from random import Random
from typing import Any

from wiretag import compatibility_report
from wiretag.compatibility_report import STAGED_ORDERS
from wiretag.forwarding_check import LikelyLosses, fill, newer_version
from wiretag.history_file import HistoryFile
from wiretag.registry_client import Registry
from wiretag.serdes.compatibility.checker import Level, Report, check
from wiretag.serdes.compatibility.contract import Contract
from wiretag.serdes.deserializer import Deserializer
from wiretag.serdes.errors import EncodeError, SchemaError
from wiretag.serdes.event import Event
from wiretag.serdes.forwarding.errors import UnrecognisedPart
from wiretag.serdes.schema_arguments import as_schemas, classes_in, source_classes
from wiretag.serdes.serializer import Serializer

__all__ = ["assert_compatible", "assert_forwards", "registry", "samples"]

_RECORD = "WIRETAG_RECORD"

if find_spec("pytest"):
    import pytest

    @pytest.fixture
    def registry() -> Iterator[Registry]:
        """An empty registry in memory, for one test."""
        with Registry("memory://") as empty:
            yield empty


def samples(
    schema: Any, count: int = 100, *, seed: int = 0, overrides: Mapping[str, Any] | None = None
) -> list[Any]:
    """Random values, as a deserializer of this schema or class gives them.

    `overrides` has a value for some top-level fields, or a function that makes one from a `Random`.
    """
    random, given = Random(seed), overrides or {}

    def sample(contract: Contract) -> Any:
        names = _field_names(contract) if given else ()
        fixed = {n: v(random) if callable(v) else v for n, v in given.items() if n in names}
        return contract.sample(random, fixed=fixed)

    with Registry("memory://") as scratch:
        kinds = [
            (
                each,
                Serializer(scratch, each.schema.without_class(), subject=each.schema.digest.hex()),
            )
            for each in _contracts(schema)
        ]
        known = {name for each, _ in kinds if given for name in _field_names(each)}
        if unknown := given.keys() - known:
            raise SchemaError(
                f"overrides has {min(unknown)!r}, and the fields are {', '.join(sorted(known))}"
            )
        deserialize = Deserializer(scratch, schema, into=source_classes(schema))
        chosen = (random.choice(kinds) for _ in range(count))
        return [deserialize(serialize(sample(each))) for each, serialize in chosen]


def assert_compatible(
    current: Any, history: str | os.PathLike[str], *, level: Level = "FULL_TRANSITIVE"
) -> None:
    """Fail unless a schema or class, or each in a list, is compatible with those in `history`.

    `history` is a folder. A compatible version that it lacks fails too; WIRETAG_RECORD=1 adds it.
    WIRETAG_RECORD=consumers-first or producers-first adds one that is safe in that deploy order.
    """
    __tracebackhide__ = True
    faults = [
        f"{contract.schema.described}:\n{fault}"
        for contract in _contracts(current)
        if (fault := _fault(contract, Path(history), level))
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
    """Fail if `forward` would refuse the handler's edits, or they would lose a field that is added.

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
            losses = LikelyLosses(event)
            if inspect.isawaitable(result := handler(event)):
                asyncio.run(_awaited(result))
            try:
                serialize.forward(event)
            except UnrecognisedPart as refusal:
                raise AssertionError(
                    f"Once a producer adds a field, forward will refuse this edit at "
                    f"{refusal.located}.\nThe handler was given {value!r:.500}"
                ) from None
            except EncodeError as refusal:
                raise AssertionError(
                    f"forward refuses the event: {refusal.located}.\n"
                    f"The handler was given {value!r:.500}"
                ) from None
            if loss := losses.first():
                raise AssertionError(
                    f"Once a producer adds a field, {loss}.\nThe handler was given {value!r:.500}"
                )


async def _awaited(result: Awaitable[object]) -> None:
    await result


def _contracts(given: Any) -> list[Contract]:
    pairs = zip(as_schemas(given), classes_in(given), strict=True)
    return [Contract.of(cls or schema) for schema, cls in pairs]


def _field_names(contract: Contract) -> Iterable[str]:
    records = contract.schema.value_type().records
    return records[0].fields if len(records) == 1 else ()


def _fault(current: Contract, folder: Path, level: Level) -> str | None:
    history, record = HistoryFile(folder, current.schema), os.environ.get(_RECORD)
    report = check(current, history.versions, level=level)
    if report.compatible:
        if current in history:
            return None
        if record not in ("1", *STAGED_ORDERS):
            advice = f"Run once with {_RECORD}=1, and commit that."
            return f"It is compatible, but {history.path} lacks it. {advice}{_of_registry(report)}"
        history.append(current)
        return None
    flag = compatibility_report.flag_for(report.deploy_order)
    if flag is not None and record == flag:
        history.append(replace(current, accepted=STAGED_ORDERS[flag]))
        return None
    labels = [f"version {number}" for number in range(1, len(history.versions) + 1)]
    lines = list(compatibility_report.as_lines(compatibility_report.as_data(report, labels)))
    if flag is not None:
        lines.append(f"To accept that, run once with {_RECORD}={flag}, and commit {history.path}.")
    return "\n".join(lines)


def _of_registry(report: Report) -> str:
    """A registry does not remember that a break was accepted, as a history does."""
    by_schemas = check(report.new, report.history, level=report.level)
    if by_schemas.compatible:
        return ""
    return (
        "\nA registry that still has the versions from before the accepted break will refuse it. "
        "`wiretag check --subject` gives the command that accepts it there."
    )
