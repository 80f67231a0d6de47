"""`wiretag check`: what a new version breaks, for whom, and what to do."""

import json
from dataclasses import asdict
from typing import Annotated, Any, cast

import typer

from wiretag import explanation
from wiretag.cli import naming, options, terminal
from wiretag.cli.errors import UsageError
from wiretag.registry_client import Registry
from wiretag.serdes import compatibility
from wiretag.serdes.compatibility import Level
from wiretag.serdes.schema import Schema

EXAMPLE = f"{naming.HELP}\n\nExample: wiretag check order.v3.avsc order.v1.avsc order.v2.avsc"

_STYLES = {"error": "bold red", "warning": "yellow", "Not": "bold red", "Compatible": "green"}

New = Annotated[str, typer.Argument(metavar="NEW", help="The new version.")]
Old = Annotated[
    list[str] | None, typer.Argument(metavar="OLD", help="The earlier ones, oldest first.")
]
Subject = Annotated[
    str | None, typer.Option(metavar="NAME", help="Take the earlier ones from the registry.")
]
LevelName = Annotated[
    str | None,
    typer.Option("--level", metavar="LEVEL", help="FULL_TRANSITIVE, or else the subject's own."),
]
Key = Annotated[bool, typer.Option("--key", help="It is the schema of a message's key.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the report as JSON.")]


def check(
    new: New,
    old: Old = None,
    *,
    subject: Subject = None,
    level_name: LevelName = None,
    key: Key = False,
    as_json: AsJson = False,
    include: naming.Include = None,
    registry: options.RegistryAccess,
) -> None:
    """Show what a new version of a schema breaks, with an event that proves it.

    Exit status: 1 if it is incompatible, 2 if the input is unusable.
    """
    if bool(old) == bool(subject):
        raise UsageError("give either the earlier versions' files, or --subject")
    schema = naming.load(new, include)
    level = cast(Level, level_name.upper()) if level_name else None
    if subject:
        with registry.open() as source:
            data = _against_subject(schema, source, subject, level, key)
    else:
        history = [naming.load(each, include) for each in old or ()]
        report = compatibility.check(schema, history, level=level or "FULL_TRANSITIVE", key=key)
        data = explanation.as_data(report, old or ())
    _print(data, as_json)
    if not (data["compatible"] and data.get("registry", data)["compatible"]):
        raise typer.Exit(1)


def _against_subject(
    schema: Schema, registry: Registry, subject: str, level: Level | None, key: bool
) -> dict[str, Any]:
    versions = registry.history(subject)
    if not versions:
        terminal.warn(f"subject {subject!r} has no versions yet")
    report = compatibility.check(
        schema,
        [each.schema.counterpart(schema) or each.schema for each in versions],
        level=level or registry.compatibility(subject),
        key=key or subject.endswith("-key"),
    )
    data = explanation.as_data(report, [f"version {each.number}" for each in versions])
    return data | {"registry": asdict(registry.verdict(subject, schema))}


def _print(data: dict[str, Any], as_json: bool) -> None:
    for line in json.dumps(data, indent=2).splitlines() if as_json else explanation.as_lines(data):
        style = _STYLES.get(line.partition(" ")[0].rstrip(":"), "")
        terminal.show(line, style)
