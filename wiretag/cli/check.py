"""`wiretag check`: shows what a new version of a schema breaks, and what to do about it."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from wiretag import compatibility_report
from wiretag.adapters.tools.errors import UsageError
from wiretag.cli import options, schema_names, terminal
from wiretag.cli.broker_options import ReadersOptions
from wiretag.cli.git_revision import checked_out
from wiretag.cli.live_check import LiveOptions, check_live
from wiretag.registry_client import Registry
from wiretag.registry_client.deploy_order import accept_command, without_password
from wiretag.serdes.compatibility import checker
from wiretag.serdes.compatibility.checker import Level, Report
from wiretag.serdes.compatibility.contract import Contract
from wiretag.serdes.mismatches import CLASS_RULES
from wiretag.serdes.schema import Schema

EXAMPLE = f"{schema_names.HELP}\n\nExample: wiretag check order.v3.avsc order.v1.avsc order.v2.avsc"

_STYLES = {"error": "bold red", "warning": "yellow", "Not": "bold red", "Compatible": "green"}
_REGISTRY_OPTIONS = {
    "url": "--registry",
    "context": "--registry-context",
    "ca_file": "--registry-ca",
    "cert_file": "--registry-cert",
    "key_file": "--registry-key",
}

New = Annotated[str, typer.Argument(metavar="NEW", help="The new version.")]
Old = Annotated[
    list[str] | None, typer.Argument(metavar="OLD", help="The earlier versions, oldest first.")
]
Subject = Annotated[
    str | None, typer.Option(metavar="NAME", help="Take the earlier versions from this subject.")
]
LevelName = Annotated[
    str | None,
    typer.Option(
        "--level",
        metavar="LEVEL",
        help="The compatibility level. By default the subject's, or FULL_TRANSITIVE.",
    ),
]
Revision = Annotated[
    str | None,
    typer.Option(
        "--git",
        metavar="REVISION",
        help="Check each file that is named against its own version in this Git revision.",
    ),
]
MayBeNew = Annotated[
    bool, typer.Option("--allow-new-subject", help="Pass if the subject has no versions yet.")
]
Key = Annotated[bool, typer.Option("--key", help="The schema is for message keys.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the report as JSON.")]


def check(
    new: New,
    old: Old = None,
    *,
    subject: Subject = None,
    revision: Revision = None,
    may_be_new: MayBeNew = False,
    level_name: LevelName = None,
    key: Key = False,
    as_json: AsJson = False,
    include: schema_names.Include = None,
    live: LiveOptions,
    broker: ReadersOptions,
    registry: options.RegistryOptions,
) -> None:
    """Show what a new version of a schema breaks, with an event that proves it.

    Exit status: 1 if it is incompatible, 2 if the input is unusable.
    """
    level = cast(Level, level_name.upper()) if level_name else None
    if live.topic is not None:
        if revision or level or may_be_new:
            raise UsageError("--live does not go with --git, --level or --allow-new-subject")
        result = check_live(
            new, old or [], subject, live.topic, live, broker, registry, include, key
        )
        _show(json.dumps(result.to_json(), indent=2).splitlines() if as_json else result.lines())
        raise typer.Exit(0 if result.compatible else 1)
    if live.typed or broker.typed:
        raise UsageError("the options for a broker and its readers need --live TOPIC")
    if revision is not None:
        if subject or as_json:
            raise UsageError("--git does not go with --subject or --json")
        return _against_revision([new, *(old or ())], revision, include or [], level, key)
    if bool(old) == bool(subject):
        raise UsageError("give either the earlier versions' files, --subject, --git or --live")
    contract = Contract.of(schema_names.load_as_given(new, include))
    if subject:
        with registry.open() as source:
            report, data = _against_subject(contract, source, subject, level, key, may_be_new)
    else:
        history = [schema_names.load_as_given(each, include) for each in old or ()]
        report = checker.check(contract, history, level=level or "FULL_TRANSITIVE", key=key)
        data = compatibility_report.as_data(report, old or ())
    if (flag := compatibility_report.flag_for(report.deploy_order)) and _is_refused(report, data):
        settings = [*(f"--include={each}" for each in include or ()), *_typed_options(registry)]
        data["accept"] = accept_command(flag, settings, subject or "SUBJECT", new)
    _print(data, as_json)
    if not (data["compatible"] and data.get("registry", data)["compatible"]):
        raise typer.Exit(1)
    return None


def _against_revision(
    references: list[str], revision: str, include: list[Path], level: Level | None, key: bool
) -> None:
    is_compatible = True
    with checked_out(revision) as earlier:
        folders = [each for each in map(earlier, include) if each.is_dir()]
        for reference in references:
            path, rest = schema_names.split_file(reference)
            parts = schema_names.load_parts(reference, include)
            if not earlier(path).is_file():
                terminal.show(f"{reference} is not in {revision}, so it is a first version.")
                continue
            old_parts = schema_names.load_parts(f"{earlier(path)}{rest}", folders)
            is_compatible &= _check_parts(reference, parts, old_parts, revision, level, key)
    if not is_compatible:
        raise typer.Exit(1)


def _check_parts(
    reference: str,
    parts: Mapping[str, Schema],
    old_parts: Mapping[str, Schema],
    revision: str,
    level: Level | None,
    key: bool,
) -> bool:
    """A file of shared definitions has no one type, or one that accepts anything. So check each."""
    is_compatible, has_main = True, "" in parts and "" in old_parts
    for name, old in old_parts.items():
        new = parts.get(name)
        if new is None and name and not has_main:  # It may have an alias, or a new namespace.
            added = (each for its_name, each in parts.items() if its_name not in old_parts)
            if (new := next((each for each in added if each.reads(old)), None)) is None:
                terminal.warn(f"{reference}{name} is gone, so nothing there reads its messages")
        if new is None or (name and (new, old) == (parts.get(""), old_parts.get(""))):
            continue
        report = checker.check(new, [old], level=level or "FULL_TRANSITIVE", key=key)
        if not (name and report.compatible):
            terminal.show(f"{reference}{name}:")
            _print(compatibility_report.as_data(report, [revision]), as_json=False)
        is_compatible &= report.compatible
    if is_compatible and not has_main:
        terminal.show(f"{reference}: each type that {revision} has too is compatible.")
    return is_compatible


def _against_subject(
    new: Contract,
    registry: Registry,
    subject: str,
    level: Level | None,
    key: bool,
    may_be_new: bool,
) -> tuple[Report, dict[str, Any]]:
    versions = registry.history(subject)
    if not (versions or may_be_new):
        close = get_close_matches(subject, registry.subjects(), 1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise UsageError(
            f"the registry has no subject {subject!r}.{hint} "
            "If this is its first version, add --allow-new-subject."
        )
    report = checker.check(
        new,
        [each.schema.counterpart(new.schema) or each.schema for each in versions],
        level=level or registry.compatibility(subject),
        key=key or subject.endswith("-key"),
    )
    data = compatibility_report.as_data(report, [f"version {each.number}" for each in versions])
    return report, data | {"registry": asdict(registry.verdict(subject, new.schema))}


def _is_refused(report: Report, data: dict[str, Any]) -> bool:
    """By the registry, or by one at the same level if none was asked."""
    if "registry" in data:
        return not data["registry"]["compatible"]
    return any(each.rule.breaking and each.rule not in CLASS_RULES for each in report.findings)


def _typed_options(registry: options.RegistryOptions) -> Iterator[str]:
    """Those that say where it is. A password or a token must not reach a build's log."""
    for field, option in _REGISTRY_OPTIONS.items():
        if field in registry.typed:
            yield f"{option}={without_password(str(getattr(registry, field)))}"


def _print(data: dict[str, Any], as_json: bool) -> None:
    _show(
        json.dumps(data, indent=2).splitlines() if as_json else compatibility_report.as_lines(data)
    )


def _show(lines: Iterable[str]) -> None:
    for line in lines:
        style = _STYLES.get(line.partition(" ")[0].rstrip(":"), "")
        terminal.show(line, style)
