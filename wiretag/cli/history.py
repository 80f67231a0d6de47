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
from wiretag.registry_client.declaring import rules
from wiretag.registry_client.declaring.declaration import RulesAndTags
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
    """Show a subject's versions, and what changed in each: fields, rules and tags."""
    with registry.open() as source:
        versions = source.history(subject)
    if not versions:
        raise UsageError(f"subject {subject!r} has no versions; `wiretag subjects` lists them")
    declared: dict[str, str] = {}
    for old, version in zip([None, *(each.schema for each in versions)], versions, strict=False):
        entry = _entry(version, old)
        if as_json:
            terminal.show_json([entry])
            continue
        terminal.show(f"version {version.number}  id {version.id}  {entry['type']}", "bold")
        before, declared = declared, _rules_and_tags(version)
        for line in _changes(entry, list(_differences(before, declared)), first=old is None):
            terminal.show(f"  {line}")
        lines = unified_diff(_lines(old), _lines(version.schema), lineterm="") if diff else ()
        for line in islice(lines, 2, None):
            terminal.show(f"    {line}", {"+": "green", "-": "red"}.get(line[0], ""))


def _entry(version: Version, old: Schema | None) -> dict[str, Any]:
    new = version.schema
    same_type = old and old.counterpart(new)
    resolution = same_type and new.resolve(same_type)
    findings = check(new, same_type or old, level="FULL").findings if old else ()
    held = RulesAndTags.parse(version.rule_set, version.metadata)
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
        "rules": list(held.rules.values()),
        "tags": held.tags,
    }


def _changes(entry: dict[str, Any], of_rules: list[str], *, first: bool) -> Iterator[str]:
    yield from (f"{verb} {path}" for verb in ("added", "removed") for path in entry[verb])
    for each in entry["findings"]:
        verb = "breaks" if each["breaking"] else "may hurt"
        yield f"{verb} {each['hurts']}: " + f"{each['path']}: {each['detail']}".removeprefix(": ")
    yield from of_rules
    if not (first or of_rules or entry["added"] or entry["removed"] or entry["findings"]):
        yield "the same fields, and nothing breaks; --diff shows the change"


def _differences(old: dict[str, str], new: dict[str, str]) -> Iterator[str]:
    for name, text in new.items():
        if old.get(name) != text:
            yield f"{'changed' if name in old else 'added'} {name}: {text}"
    yield from (f"removed {name}" for name in old if name not in new)


def _rules_and_tags(version: Version) -> dict[str, str]:
    held = RulesAndTags.parse(version.rule_set, version.metadata)
    described = {f"rule {name}": _described(rule) for name, rule in held.rules.items()}
    return described | {f"tags of {name}": ", ".join(tags) for name, tags in held.tags.items()}


def _described(rule: dict[str, Any]) -> str:
    params, tags = rule.get("params", {}), rule.get("tags")
    kms_type, key_id = params.get(rules.KMS_TYPE), params.get(rules.KMS_KEY_ID)
    parts = (
        f"{rule.get('type')} on {rule.get('mode')}",
        tags and f"fields tagged {' or '.join(tags)}",
        f"key {kms_type}://{key_id}" if kms_type else params.get(rules.KEK_NAME),
        params.get(rules.ALGORITHM),
        params.get(rules.EXPIRY_DAYS, "0") != "0"
        and f"{params[rules.EXPIRY_DAYS]} days a data key",
        rule.get("onFailure") and f"on failure {rule['onFailure']}",
        rule.get("disabled") and "disabled",
        rule.get("expr"),
    )
    return ", ".join(filter(None, parts))


def _lines(schema: Schema | None) -> list[str]:
    """Thrift's IDL is one string in a JSON document, so line ends in strings count too."""
    if schema is None:
        return []
    text = schema.text
    with suppress(ValueError):  # It is not JSON.
        text = json.dumps(json.loads(text), indent=2, ensure_ascii=False).replace("\\n", "\n")
    return text.expandtabs().splitlines()
