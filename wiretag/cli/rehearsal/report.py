"""Shows a rehearsal's results: the table, why pairs failed, a sample event and the verdict."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from rich import box
from rich.console import Group, RenderableType
from rich.highlighter import JSONHighlighter
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from wiretag.cli.rehearsal.pair_results import PairResult
from wiretag.cli.rehearsal.participants import EventsByVersion, RehearsedVersion
from wiretag.cli.terminal import plain
from wiretag.serdes.errors import DecodeError

_OUTCOMES = {
    "whole": ("green", ""),
    "defaulted": ("cyan", "the writer lacks the field, so the reader used its default"),
    "unseen": ("yellow", "the reader lacks the field, and skipped it"),
    "changed": ("magenta", "the reader got another value, such as its enum's default"),
    "failed": ("bold red", ""),
}
_MOST_LINES = 4
_MOST_CHARACTERS = 500


def render(
    roles: list[RehearsedVersion], script: EventsByVersion, results: dict[str, list[PairResult]]
) -> Group:
    """Brokers that gave the same results share one report."""
    alike = {
        " and ".join(place for place in results if results[place] == pairs): pairs
        for pairs in results.values()
    }
    total = _counted(sum(map(len, script.values())), "event")
    parts: list[RenderableType] = []
    for places, pairs in alike.items():
        parts.append(plain(f"Rehearsed {total} on {places}", "bold"))
        parts += _sections(roles, pairs)
    return Group(*parts)


def _sections(roles: list[RehearsedVersion], pairs: list[PairResult]) -> Iterator[RenderableType]:
    yield _table(roles, pairs)
    yield _rows(
        (Text(outcome, style), Text(meaning, "dim"))
        for outcome, (style, meaning) in _OUTCOMES.items()
        if meaning and any(pair.outcomes[outcome] for pair in pairs)
    )
    yield from _sample(roles, pairs)
    failures = [(pair, _reasons(pair)) for pair in pairs if pair.failed]
    yield from _notes("Why pairs failed", failures)
    unmet = [(pair, pair.risks) for pair in pairs if pair.risks and not pair.failed]
    yield from _notes("No event failed here, but these pairs are incompatible", unmet)
    yield ""
    yield from _verdict(roles, pairs)


def _table(roles: list[RehearsedVersion], pairs: list[PairResult]) -> Table:
    headings = ["written by", *(f"read by {role.label}" for role in roles)]
    columns = [Column(heading, overflow="fold") for heading in headings]
    table = Table(*columns, box=box.ROUNDED, show_lines=True, border_style="dim")
    for role in roles:
        writer = Text.assemble((role.label, "bold"), "\n", plain(role.path.name, "dim"))
        table.add_row(writer, *(_cell(pair) for pair in pairs if pair.writer == role.label))
    return table


def _cell(pair: PairResult) -> Text:
    lines = []
    for outcome, (style, _) in _OUTCOMES.items():
        if count := pair.outcomes[outcome]:
            lines.append(Text(f"{count:,} {outcome}", style))
            paths = [path for path in pair.paths.get(outcome, ()) if path]
            lines += [plain(f"  {path}", "dim") for path in _first(paths)]
    return Text("\n").join(lines or [Text("not rehearsed", "yellow")])


def _sample(roles: list[RehearsedVersion], pairs: list[PairResult]) -> Iterator[RenderableType]:
    writer = next(pair.writer for pair in reversed(pairs) if pair.sent)
    row = [pair for pair in pairs if pair.writer == writer]
    yield Text(f"\nOne event written by {writer}, as each version read it", "bold")
    yield _rows(
        (Text(role.label, "bold"), _shown(role, pair.sample))
        for role, pair in zip(roles, row, strict=True)
    )


def _shown(reader: RehearsedVersion, value: Any) -> Text:
    if isinstance(value, DecodeError):
        return Text("failed", "red")
    data = None if value is None else reader.schema.to_json(value)
    return JSONHighlighter()(_brief(json.dumps(data, ensure_ascii=False)))


def _reasons(pair: PairResult) -> list[str]:
    return [f"{path}: {reason}" if path else reason for path, reason in pair.reasons.items()]


def _notes(title: str, notes: list[tuple[PairResult, list[str]]]) -> Iterator[RenderableType]:
    if notes:
        yield Text(f"\n{title}", "bold")
        yield _rows(
            (Text(f"{pair.writer} read by {pair.reader}"), _brief(line))
            for pair, lines in notes
            for line in _first(lines)
        )


def _verdict(roles: list[RehearsedVersion], pairs: list[PairResult]) -> Iterator[Text]:
    for role in roles:
        if not any(pair.sent for pair in pairs if pair.writer == role.label):
            yield plain(
                f"{role.label} ({role.path.name}) could write none of the events.", "yellow"
            )
    tally = Counter(pair.verdict for pair in pairs)
    verdict = f"{tally['passed']} of {_counted(len(pairs), 'pair')} passed"
    others = [name for name in ("failed", "incompatible", "not rehearsed") if tally[name]]
    verdict += "".join(f", {tally[name]} {name}" for name in others)
    color = "green" if not others else "yellow" if others == ["not rehearsed"] else "red"
    yield Text(f"{verdict}.", f"bold {color}")


def _rows(rows: Iterable[tuple[Text, Text]]) -> Padding:
    grid = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for row in rows:
        grid.add_row(*row)
    return Padding.indent(grid, 2)


def _first(lines: list[str]) -> list[str]:
    if len(lines) <= _MOST_LINES:
        return lines
    return [*lines[: _MOST_LINES - 1], f"and {len(lines) - _MOST_LINES + 1:,} more"]


def _brief(text: str) -> Text:
    return plain(text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}...")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
