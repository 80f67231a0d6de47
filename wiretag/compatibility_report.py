"""Presents the result of `check` as JSON data and as text, with an example for each finding."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from wiretag.serdes.compatibility.checker import Report
from wiretag.serdes.compatibility.contract import StagedOrder
from wiretag.serdes.mismatches import Example, Finding
from wiretag.serdes.schema import Schema

STAGED_ORDERS: dict[str, StagedOrder] = {
    "consumers-first": "consumers first",
    "producers-first": "producers first",
}
"""By their spelling on a command line."""

_DEPLOY = {
    "any": "any",
    "consumers first": "consumers first, then producers",
    "producers first": "producers first; consumers once the old messages are gone",
    "none": "none works. Publish under a new subject, and read both with upgrades=",
}
_ITSELF = "itself"
_LONGEST_VALUE = 400


def as_data(report: Report, labels: Sequence[str]) -> dict[str, Any]:
    """`labels` name the old versions."""
    return {
        "compatible": report.compatible,
        "level": report.level,
        "findings": _findings(report, report.findings, labels),
        "tolerated": _findings(report, report.tolerated, labels),
        "deploy_order": report.deploy_order,
    }


def as_lines(data: dict[str, Any]) -> Iterator[str]:
    for finding in data["findings"]:
        yield from _finding_lines("error" if finding["breaking"] else "warning", finding)
    for finding in data["tolerated"]:
        yield from _finding_lines(f"allowed at {data['level']}", finding)
    yield f"{'Compatible' if data['compatible'] else 'Not compatible'} at level {data['level']}."
    if verdict := data.get("registry"):
        yield f"The registry would {'take' if verdict['compatible'] else 'refuse'} it."
        if data["compatible"]:  # Otherwise the findings above have said why.
            yield from (f"  {line}" for each in verdict["messages"] for line in each.splitlines())
    if any(_ITSELF in each["against"] for each in data["findings"]):
        yield "Deploy order: none works, since it cannot read its own events."
    else:
        yield f"Deploy order: {_DEPLOY[data['deploy_order']]}."
    if command := data.get("accept"):
        when = (
            "Once every consumer has it" if data["deploy_order"] == "consumers first" else "First"
        )
        yield f"{when}, have the registry accept this one version:"
        yield f"  {command}"


def flag_for(deploy_order: str) -> str | None:
    """None unless a rollout in that order gets past a break."""
    return next((flag for flag, order in STAGED_ORDERS.items() if order == deploy_order), None)


def _findings(report: Report, findings: Sequence[Finding], labels: Sequence[str]) -> list[Any]:
    repeats: dict[object, list[Finding]] = {}
    for each in findings:
        repeats.setdefault((each.rule, each.path, each.hurts, each.detail), []).append(each)
    return [
        {
            "rule": latest.rule.id,
            "breaking": latest.rule.breaking,
            "path": latest.path,
            "hurts": latest.hurts,
            "against": list(dict.fromkeys(_label(each, labels) for each in (*earlier, latest))),
            "detail": latest.detail,
            "fix": latest.rule.fix,
            "example": _example(report, latest),
        }
        for *earlier, latest in repeats.values()
    ]


def _label(finding: Finding, labels: Sequence[str]) -> str:
    return _ITSELF if finding.against is None else labels[finding.against]


def _example(report: Report, finding: Finding) -> dict[str, Any] | None:
    reader = report.new
    writer = reader if finding.against is None else report.history[finding.against]
    if finding.hurts == "old readers":
        writer, reader = reader, writer
    return example_data(finding.example, writer, reader)


def example_data(example: Example | None, writer: Schema, reader: Schema) -> dict[str, Any] | None:
    if example is None:
        return None
    outcome = {"error": example.error} if example.error else {"read": reader.to_json(example.read)}
    return {"written": writer.to_json(example.written), **outcome}


def _finding_lines(severity: str, finding: dict[str, Any]) -> Iterator[str]:
    place = f" at {finding['path']}" if finding["path"] else ""
    first, *later = finding["against"]
    against = f"{first} and {len(later)} more" if len(later) > 2 else ", ".join([first, *later])
    heading = f"{severity}: {finding['rule']}{place} hurts {finding['hurts']}, against {against}"
    return finding_lines(heading, finding)


def finding_lines(heading: str, finding: dict[str, Any]) -> Iterator[str]:
    yield heading
    yield f"  {finding['detail']}"
    if example := finding["example"]:
        yield f"  written  {_shown(example['written'])}"
        if "error" in example:
            yield f"  fails    {example['error']}"
        else:
            yield f"  read as  {_shown(example['read'])}"
    yield f"  fix      {finding['fix']}"
    yield ""


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
