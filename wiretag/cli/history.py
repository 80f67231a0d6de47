"""`wiretag history`: shows a subject's versions, and what changed in each."""

import json
from collections.abc import Iterator
from contextlib import suppress
from difflib import unified_diff
from itertools import islice
from typing import Annotated, Any

import typer

from wiretag.adapters.tools.errors import UsageError
from wiretag.cli import options, terminal
from wiretag.serdes.compatibility.checker import check
from wiretag.serdes.schema import Schema
from wiretag.serdes.schema_source import Version

EXAMPLE = "Example: wiretag history orders-value --diff"

Subject = Annotated[
    str, typer.Argument(metavar="SUBJECT", help="The subject, such as orders-value.")
]
Diff = Annotated[bool, typer.Option("--diff", help="Also show the lines that changed.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print a JSON line for each version.")]


def history(
    subject: Subject,
    *,
    diff: Diff = False,
    as_json: AsJson = False,
    registry: options.RegistryOptions,
) -> None:
    """Show a subject's versions, and what changed in each."""
    with registry.open() as source:
        versions = source.history(subject)
    if not versions:
        raise UsageError(f"subject {subject!r} has no versions; `wiretag subjects` lists them")
    for old, version in zip([None, *(each.schema for each in versions)], versions, strict=False):
        entry = _entry(version, old)
        if as_json:
            terminal.show_json([entry])
            continue
        terminal.show(f"version {version.number}  id {version.id}  {entry['type']}", "bold")
        for line in _changes(entry) if old else ():
            terminal.show(f"  {line}")
        lines = unified_diff(_lines(old), _lines(version.schema), lineterm="") if diff else ()
        for line in islice(lines, 2, None):
            terminal.show(f"    {line}", {"+": "green", "-": "red"}.get(line[0], ""))


def _entry(version: Version, old: Schema | None) -> dict[str, Any]:
    new = version.schema
    same_type = old and old.counterpart(new)
    resolution = same_type and new.resolve(same_type)
    findings = check(new, same_type or old, level="FULL").findings if old else ()
    return {
        "version": version.number,
        "id": version.id,
        "type": new.described,
        "added": resolution.defaulted if resolution else (),
        "removed": resolution.unseen if resolution else (),
        "findings": [
            {
                "rule": each.rule.id,
                "breaking": each.rule.breaking,
                "path": each.path,
                "hurts": each.hurts,
                "detail": each.detail,
            }
            for each in findings
        ],
        "schema": new.text,
    }


def _changes(entry: dict[str, Any]) -> Iterator[str]:
    yield from (f"{verb} {path}" for verb in ("added", "removed") for path in entry[verb])
    for each in entry["findings"]:
        verb = "breaks" if each["breaking"] else "may hurt"
        yield f"{verb} {each['hurts']}: " + f"{each['path']}: {each['detail']}".removeprefix(": ")
    if not (entry["added"] or entry["removed"] or entry["findings"]):
        yield "the same fields, and nothing breaks; --diff shows the change"


def _lines(schema: Schema | None) -> list[str]:
    """Thrift's IDL is one string in a JSON document, so line ends in strings count too."""
    if schema is None:
        return []
    text = schema.text
    with suppress(ValueError):  # It is not JSON.
        text = json.dumps(json.loads(text), indent=2, ensure_ascii=False).replace("\\n", "\n")
    return text.expandtabs().splitlines()
