"""`wiretag readers`: lists the services that read a topic, by their own announcements."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated

import typer

from wiretag.adapters.readers.census import Reader
from wiretag.cli import terminal
from wiretag.cli.broker_options import ReadersOptions
from wiretag.live import judging
from wiretag.live.report import census_to_json, states

EXAMPLE = "Example: wiretag readers orders --field 'lines[].sku' --kafka localhost:9092"

_MOST_INSTANCES = 10
_UNITS = (("d", 86400), ("h", 3600), ("min", 60))

Topic = Annotated[
    str, typer.Argument(metavar="TOPIC", help="The topic; on RabbitMQ, the exchange or the queue.")
]
Field = Annotated[
    str | None,
    typer.Option(metavar="PATH", help="Only those that read this field, such as customer.email."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print it as JSON, with every instance.")]


def readers(
    topic: Topic, *, field: Field = None, as_json: AsJson = False, source: ReadersOptions
) -> None:
    """List the services that read a topic, with their versions and instances."""
    options = source.request(None, stop_at_end=True).options
    with source.open() as broker:
        census = judging.census(broker, topic, options, field)
    if as_json:
        for line in json.dumps(census_to_json(topic, census), indent=2).splitlines():
            terminal.show(line)
        return
    kind = "group" if broker.has_topics else "queue"
    for before, reader in zip([None, *census.readers], census.readers, strict=False):
        is_same = before and (before.service, before.group) == (reader.service, reader.group)
        if not is_same:
            place = f"{kind} {reader.group}" if reader.group else "temporary queues"
            terminal.show(f"{reader.service}  {place}", "bold")
        for line in _lines(reader, before if is_same and not field else None):
            terminal.show(f"  {line}")
    if not census.readers:
        terminal.show(f"No announced consumer of {topic} reads {field or 'it'}.")
    for unknown in census.unknown:
        terminal.show(f"Unknown: {unknown.kind} {unknown.name}: {unknown.reason}.", "yellow")
    for each in census.not_seen:
        terminal.show(f"Not seen: {each}", "yellow")


def _lines(reader: Reader, before: Reader | None) -> Iterator[str]:
    names = ", ".join(each or "a type with no name" for each in reader.types)
    upgrades = len(reader.profile.upgraded)
    names += f", with {terminal.counted(upgrades, 'upgrade')}" if upgrades else ""
    yield f"version {reader.version}  {names}  {states(reader)}"
    if before is not None:
        old, new = _fields(before), _fields(reader)
        for verb, paths in ("adds", new - old), ("drops", old - new):
            if paths:
                yield f"  {verb} {', '.join(sorted(paths))}"
    for each in reader.instances[:_MOST_INSTANCES]:
        yield f"  {each.name}  {each.state}, last seen {_ago(each.last_seen)}"
    if (more := len(reader.instances) - _MOST_INSTANCES) > 0:
        yield f"  and {more:,} more"


def _fields(reader: Reader) -> set[str]:
    return {path for each in reader.profile.types for path in each.fields}


def _ago(time: datetime) -> str:
    seconds = max((datetime.now(UTC) - time).total_seconds(), 0)
    unit, size = next((each for each in _UNITS if seconds >= 2 * each[1]), ("s", 1))
    return f"{seconds // size:.0f} {unit} ago"
