"""`wiretag redrive`: sends dead letters back to the topic or queue that they came from."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

import typer

from wiretag.adapters.tools.errors import UsageError
from wiretag.adapters.tools.redrive import (
    DeadLetterFilter,
    DeadLetterInfo,
    RedriveAction,
    RedriveRequest,
    RedriveResult,
)
from wiretag.cli import terminal
from wiretag.cli.broker_options import BrokerOptions
from wiretag.cli.messages import metadata_json
from wiretag.cli.option_groups import OptionGroup
from wiretag.cli.options import parse_time

EXAMPLE = (
    "Example: wiretag redrive orders.dlq --kafka localhost:9092\n\n"
    "Example: wiretag redrive orders.dlq --error UnknownSchema --since 2h --dry-run"
)

_FLAGS = {
    "origin": "--from",
    "error": "--error",
    "reason": "--reason",
    "schema_id": "--schema-id",
    "key": "--key",
}
_MOST_SHOWN = 10
_MOST_COUNTED = 1_000  # Every dead letter may have a key of its own.

Source = Annotated[str, typer.Argument(metavar="NAME", help="The dead-letter topic or queue.")]
To = Annotated[
    str | None,
    typer.Option("--to", metavar="NAME", help="Send them to this topic or queue instead."),
]
GroupName = Annotated[
    str,
    typer.Option(
        "--group",
        metavar="NAME",
        help="On Kafka, the consumer group whose offsets record progress.",
    ),
]
Count = Annotated[int | None, typer.Option(metavar="N", min=1, help="Send at most this many.")]
DryRun = Annotated[
    bool,
    typer.Option("--dry-run", help="Print a JSON line for each that would be sent; send none."),
]


def _filter(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel="Only dead letters that")


@dataclass(frozen=True)
class FilterOptions(OptionGroup):
    """The options that select dead letters."""

    origin: Annotated[str | None, _filter("--from", "NAME", "Came from this topic or queue.")] = (
        None
    )
    error: Annotated[
        str | None, _filter("--error", "NAME", "Have this error, such as Rejected.")
    ] = None
    reason: Annotated[
        str | None, _filter("--reason", "TEXT", "Have this text in their reason.")
    ] = None
    schema_id: Annotated[str | None, _filter("--schema-id", "ID", "Have this schema id.")] = None
    key: Annotated[str | None, _filter("--key", "TEXT", "Have this key or routing key.")] = None
    since: Annotated[
        str | None,
        _filter("--since", "TIME", "Were dead-lettered since this time, such as 2h (ago)."),
    ] = None
    until: Annotated[
        str | None, _filter("--until", "TIME", "Were dead-lettered before this time.")
    ] = None

    def parsed(self) -> DeadLetterFilter:
        given = {name: value for name, value in vars(self).items() if name != "typed"}
        for name in "since", "until":
            time = parse_time(f"--{name}", given[name])
            given[name] = time and time.timestamp()
        return DeadLetterFilter(**given)


def redrive(
    name: Source,
    *,
    to: To = None,
    group: GroupName = RedriveRequest.group,
    count: Count = None,
    dry_run: DryRun = False,
    only: FilterOptions,
    brokers: BrokerOptions,
) -> None:
    """Send dead letters back to the topic or queue that each came from.

    It handles those that are there when it starts. An interrupted run loses none, and the next
    run resumes where it stopped.
    """
    request = RedriveRequest(filter=only.parsed(), to=to, count=count, group=group, dry_run=dry_run)
    tally, verb = _Tally(request.filter), "Would send" if dry_run else "Sent"
    with brokers.open() as broker, closing(broker.redrive(name, request)) as batches:
        try:
            with terminal.working("Checking" if dry_run else "Sending back") as progress:
                for results in batches:
                    tally.add(results)
                    if dry_run:
                        terminal.show_json(_line(each) for each in results if each.destination)
                    progress(tally.actions[RedriveAction.SEND])
        except BaseException:
            if tally.actions:
                tally.report(verb)
            raise
        tally.report(verb)
    if stranded := tally.actions[RedriveAction.NO_ORIGIN]:
        raise UsageError(
            f"left {terminal.counted(stranded)} with no header that says where it came from, as "
            "when a message is too near the size limit to gain any. tail --envelope shows what "
            "was left, and redrive --to NAME sends it on."
        )


class _Tally:
    """Counts what became of the dead letters, and notes why those that stayed did not match."""

    def __init__(self, wanted: DeadLetterFilter) -> None:
        self.actions: Counter[RedriveAction] = Counter()
        self._undescribed = 0
        self._has_time_filter = wanted.since is not None or wanted.until is not None
        self._times: list[datetime] = []
        self._values = {
            name: Counter[str]() for name in _FLAGS if getattr(wanted, name) is not None
        }

    def add(self, results: list[RedriveResult]) -> None:
        for letter, action, _ in results:
            self.actions[action] += 1
            if action is RedriveAction.FILTERED_OUT:
                self._undescribed += letter.error is None
                self._note_values(letter)

    def report(self, verb: str) -> None:
        terminal.note(f"{verb} back {terminal.counted(self.actions[RedriveAction.SEND])}.")
        if others := self.actions[RedriveAction.FILTERED_OUT]:
            terminal.note(f"Left {terminal.counted(others)} that did not match.")
        if self._undescribed:
            terminal.note(
                f"{self._undescribed:,} of those had no error, reason or schema id to match, as "
                "when a message is too near the size limit for those headers."
            )
        if others and others == self.actions.total():
            terminal.note("Filters are case-sensitive, and all must match. The dead letters have:")
            for name, values in self._values.items():
                terminal.note(f"  {_FLAGS[name]}: {_commonest(values, others)}")
            if self._has_time_filter:
                span = " to ".join(each.isoformat() for each in self._times) or "none"
                terminal.note(f"  times: {span}")

    def _note_values(self, letter: DeadLetterInfo) -> None:
        for name, values in self._values.items():
            value = getattr(letter, name)
            text = value.decode(errors="replace") if isinstance(value, bytes) else value
            shown = "none" if text is None else f"{text!r:.100}"
            if shown in values or len(values) < _MOST_COUNTED:
                values[shown] += 1
        if letter.time:
            times = [*self._times, letter.time]
            self._times = [min(times), max(times)]


def _commonest(values: Counter[str], total: int) -> str:
    shown = values.most_common(_MOST_SHOWN)
    rest = total - sum(count for _, count in shown)
    listed = ", ".join(f"{value} ({count:,})" for value, count in shown)
    return f"{listed}, and other values ({rest:,})" if rest else listed


def _line(result: RedriveResult) -> dict[str, Any]:
    letter = result.letter
    facts = {
        "to": result.destination,
        "key": metadata_json.to_json(letter.key),
        "error": letter.error,
        "reason": letter.reason,
        "schema_id": letter.schema_id,
        "attempts": letter.attempts,
        "time": letter.time and letter.time.isoformat(),
    }
    return letter.position | {name: fact for name, fact in facts.items() if fact is not None}
